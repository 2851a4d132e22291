"""A value for one key of the config."""

from typing import Any, NamedTuple


class Proposal(NamedTuple):
    value: Any
    why: str = ""
    sure: bool = True
    """False where the log could not tell, and a person should look."""
    used: bool = True
    """False where even a guess would be unsafe."""


Proposals = dict[str, Proposal]
