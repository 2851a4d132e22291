"""Load a user's own model, which the config names as FILE:CLASS."""

import sys
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any
from uuid import uuid4

from nightrec.models.base import Model
from nightrec.schemas.errors import InputError


def own_model(place: Path) -> type[Model[Any]]:
    file, name = _parts(place)
    found = getattr(_module(file, source(place)), name, None)
    if not (isinstance(found, type) and issubclass(found, Model)):
        raise InputError(f"own_models: {file} has no subclass of Model named `{name}`")
    if lacking := found.__abstractmethods__:
        raise InputError(f"own_models: `{name}` in {file} does not define {', '.join(sorted(lacking))}")
    return found


def source(place: Path) -> bytes:
    try:
        return _parts(place)[0].read_bytes()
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
