"""Import what is heavy only when it is needed, and quickly."""

import gc
from pkgutil import resolve_name
from typing import Any


def imported(name: str) -> Any:
    """What module:attribute names. The collector waits, as it would take a fifth of torch's import."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        return resolve_name(name)
    finally:
        if collecting:
            gc.enable()
