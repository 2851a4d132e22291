"""How long work reports its progress. Kept apart so that a watcher need not import torch."""

from collections.abc import Callable

Progress = Callable[[int, int, str], None]
"""Told the steps done, the most that there will be, and a short note."""


def silent(done: int, total: int, note: str) -> None:
    """The progress of a caller who is not watching."""
