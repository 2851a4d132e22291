"""How much memory one model's training may take, and the settings that keep it within that."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from nightrec.jobs import storage
from nightrec.jobs.run import Run
from nightrec.models import registry
from nightrec.models.data import Dataset
from nightrec.schemas.errors import BoundToFail

HOST_SHARE, CARD_SHARE = 0.5, 0.8
"""The rest of the host is for Spark's driver, and for the page cache."""
EDGE_BYTES = 250
"""For each interaction of cut 2: the arrays of both cuts, and what any model works out from them."""
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def host_room(run: Run) -> float:
    """The bytes that are left once the cuts are loaded. Ask before loading them."""
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):  # there is no container, or it has no limit
        total = min(total, int(CONTAINER_LIMIT.read_text()))
    allowed = (run.config.fit_memory_gb or 0) * 1e9 or HOST_SHARE * total
    needed = EDGE_BYTES * storage.count_rows(run.cut(2, "interactions"))
    if needed > allowed:
        raise BoundToFail(
            f"the log needs about {needed / 1e9:.2g} GB, and a model may take {allowed / 1e9:.2g} GB. "
            "Use a larger machine, raise fit_memory_gb, or keep fewer events with `where`"
        )
    return allowed - needed


def shrunk(run: Run, name: str, data: Dataset, room: float) -> dict[str, Any]:
    """The settings to change. It goes by a device's size and not by what is free, so that a rerun agrees."""
    if name in registry.ON_GPU and torch.cuda.is_available():
        room = CARD_SHARE * torch.cuda.get_device_properties(0).total_memory
    return registry.model_type(name, run.config).shrunk(registry.settings_of(name, run.config), data, room)
