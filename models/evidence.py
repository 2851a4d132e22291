"""What a model can point to, when asked why it offered an item."""

from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from nightrec.models.data import Indices, Mask

MISSING = -1
COMMON, FEW = 0.25, 20
"""What over this share of the items or users have, and more than a few, says little of two of them."""


class Kind(IntEnum):
    STANDING = 0
    """Nothing of this user's: only how the item fares with everyone."""
    NEW = 1
    ITEM = 2
    """One of the user's own items."""
    ATTRIBUTE = 3
    """One of them, and an attribute that the two share."""
    FACT = 4
    """One of them, and a relation that leads from both to one node of the knowledge graph."""
    LINK = 5
    """One of them, and the first relation of any other path between the two."""
    FRIENDS = 6
    """So many friends."""
    PEERS = 7
    """The others who have an attribute of the user's."""


class Evidence(NamedTuple):
    """For each pair of a user and an item."""

    kind: Indices
    own_item: Indices
    detail: Indices
    """The attribute, the relation or the count."""

    @classmethod
    def of(
        cls, kind: Kind, found: Mask, own_item: Indices | int = MISSING, detail: Indices | int = 0
    ) -> Self:
        return cls(np.where(found, kind, Kind.STANDING), np.where(found, own_item, MISSING), found * detail)

    @classmethod
    def none(cls, pairs: int) -> Self:
        return cls.of(Kind.STANDING, np.zeros(pairs, dtype=bool))

    def otherwise(self, spare: Self) -> Self:
        return type(self)(*np.where(self.kind != Kind.STANDING, self, spare))


def common(holdings: csr_array) -> Mask:
    """The columns that so many rows hold."""
    holders = np.bincount(holdings.indices, minlength=holdings.shape[1])
    return holders > max(COMMON * holdings.shape[0], FEW)
