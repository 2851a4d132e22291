"""Start a model from the one that an earlier night fitted on its cut 1, where that is sound."""

from typing import Any

import numpy as np
import pyarrow.compute as pc
from safetensors import SafetensorError

from nightrec.jobs.datasets import load_dataset
from nightrec.jobs.run import Run, fit_step
from nightrec.models.base import Model
from nightrec.models.data import Dataset

LEAST_FAMILIAR = 0.75
"""A few passes can take in a day's news, but not a log that is largely new."""


def start_warm(run: Run, name: str, model: Model[Any], shrunk: dict[str, Any]) -> str | None:
    """Or leave the model as it is, and say why it must start cold."""
    if not (start := run.sibling(run.manifest.start)):
        return "there is no run to start from"
    if not start.manifest.finished(fit_step(name)) or not start.model(name, 1).exists():
        return "the earlier run has no such model"
    if start.shrunk(name) != shrunk:
        return "the earlier model is of another size"
    ends = [each.result("graphs")["cut1_end"] for each in (start, run)]
    # With no times, a user's new event can move an old one into the holdout.
    if None in ends or ends[0] > ends[1]:
        return "the earlier model may have seen some of this holdout"
    try:
        earlier = load_dataset(start, 1)
        if _familiar(earlier, model.data) < LEAST_FAMILIAR:
            return "much of the log is new"
        model.start_from(start.model(name, 1), earlier.ids)
    except (OSError, ValueError, SafetensorError) as error:
        return f"the earlier model cannot be read: {error}"
    return None


def _familiar(earlier: Dataset, data: Dataset) -> float:
    """At most this share of the interactions can have been seen before."""
    users = np.array(pc.is_in(data.ids.user, earlier.ids.user))[data.interactions.user]
    items = np.array(pc.is_in(data.ids.item, earlier.ids.item))[data.interactions.item]
    return min(int((users & items).sum()), len(earlier.interactions.user)) / max(len(users), 1)
