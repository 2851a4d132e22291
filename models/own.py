"""Load a user's own model, which the config names as FILE:CLASS, and hold it to what a model promises."""

import hashlib
import sys
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any
from uuid import uuid4

import numpy as np

from nightrec.models.base import Model
from nightrec.models.data import NO_ITEM, Eligibility, Indices
from nightrec.models.topk import Lists
from nightrec.schemas.errors import InputError


def own_model(place: Path) -> type[Model[Any]]:
    file, name = _parts(place)
    found = getattr(_module(file, _source(file)), name, None)
    if not (isinstance(found, type) and issubclass(found, Model)):
        raise InputError(f"own_models: {file} has no subclass of Model named `{name}`")
    if lacking := found.__abstractmethods__:
        raise InputError(f"own_models: `{name}` in {file} does not define {', '.join(sorted(lacking))}")

    def propose(self: Model[Any], users: Indices, k: int) -> Lists:
        return _checked(found.propose(self, users, k), users, self.data.eligibility).first(k)

    return type(name, (found,), {"propose": propose})


def digest(place: Path) -> str:
    return hashlib.sha256(_source(_parts(place)[0])).hexdigest()


def _checked(proposed: Lists, users: Indices, eligibility: Eligibility) -> Lists:
    """Caught here, a fault costs this model its night. Caught by the gate, it would cost every model's."""
    items, scores = map(np.asarray, proposed)
    if items.dtype.kind not in "iu" or items.shape != scores.shape or items.shape[:-1] != users.shape:
        raise ValueError("`propose` must give item indices and scores, each with a row for every user")
    items = items.astype(np.int64)
    real, ordered = items != NO_ITEM, np.sort(items)
    if ((items < NO_ITEM) | (items >= len(eligibility.available))).any():
        raise ValueError("`propose` gave an index that is no item's")
    scores = np.where(real, scores, -np.inf).astype(np.float32)
    faults = {
        "an item twice": (ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] != NO_ITEM),
        "an item that is not eligible": ~eligibility.allows(users.repeat(real.sum(axis=1)), items[real]),
        "a score that is not a finite number": ~np.isfinite(scores[real]),
        "a list that is not best first": scores[:, 1:] > scores[:, :-1],
    }
    if fault := next((fault for fault, where in faults.items() if where.any()), None):
        raise ValueError(f"`propose` gave {fault}")
    return Lists(items, scores)


def _source(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise InputError(f"own_models: {error}") from None


def _parts(place: Path) -> tuple[Path, str]:
    file, _, name = place.name.rpartition(":")
    if not file or not name:
        raise InputError(f"own_models: write `{place.name}` as FILE:CLASS, such as mine.py:Mine")
    return place.with_name(file), name


@cache
def _module(file: Path, source: bytes) -> ModuleType:
    """Cached by its text and not its name, so that a notebook sees an edit."""
    module = ModuleType(f"own_model_{uuid4().hex}")
    module.__file__, sys.modules[module.__name__] = str(file), module
    try:
        exec(compile(source, file, "exec"), vars(module))
    except Exception as error:
        raise InputError(f"own_models: {file} cannot be imported: {type(error).__name__}: {error}") from error
    return module
