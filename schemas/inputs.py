"""The columns that each input must have and may have, and the limits on its size."""

from typing import NamedTuple


class Input(NamedTuple):
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    may_be_empty: tuple[str, ...] = ()
    """Columns in which an empty cell has a meaning. Elsewhere it rejects its row."""

    @property
    def columns(self) -> tuple[str, ...]:
        return self.required + self.optional


INPUTS = {
    "events": Input(("user_id", "item_id"), ("event", "timestamp", "value", "title"), ("value", "title")),
    "items": Input(("item_id",), ("title", "available"), may_be_empty=("title", "available")),
    "users": Input(("user_id",)),
    "social": Input(("user_id", "friend_id")),
    "triples": Input(("head", "relation", "tail")),
    "links": Input(("item_id", "entity")),
    "exclusions": Input(("user_id", "item_id"), may_be_empty=("user_id",)),
    "forget": Input(("user_id",)),
}
MOST_FILES = 100_000
MOST_COLUMNS = 2_000
MOST_ROWS = 2_000_000_000
"""Walks hold their nodes in 32 bits."""
LONGEST_CELL = 1_000_000
LONGEST_ID = 4_096
MOST_EVENT_TYPES = 100

CHARGE = (
    "^((dotcom )?postage|(next day )?carriage|shipping|manual|discount|adjustment"
    "|(bank|card|delivery|handling|packing|service|shipping) (charge|cost|fee)s?)$"
)
"""Titles, in lower case, of an invoice's lines that are seldom goods. Only a person can be sure."""

USER_COLUMNS = ("user_id", "friend_id")
MISFIT = "the fields do not fit the header"
"""A reason to reject a row. Any of its cells may be the user's id."""

Place = tuple[str, str]
"""A table and one of its columns."""
# Where the known users, the catalogue and the attributes come from.
USER_PLACES = [("events", "user_id"), ("users", "user_id"), ("social", "user_id"), ("social", "friend_id")]
ITEM_PLACES = [("events", "item_id"), ("items", "item_id")]
ATTRIBUTE_PLACES = [("user_attributes", "attribute_id"), ("item_attributes", "attribute_id")]
