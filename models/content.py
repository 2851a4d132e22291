"""Items with the attributes of a user's own. They need no event of their own to be proposed."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack, vstack

from nightrec.models.covisits import capped
from nightrec.models.data import Has, Indices
from nightrec.models.evidence import MISSING, Evidence, Kind
from nightrec.models.kernels.contributions import nearest_by_attribute
from nightrec.models.taste import TasteSettings, scaled, unit_rows
from nightrec.models.threads import shared_property
from nightrec.models.tuned import Options
from nightrec.models.two_hop import TwoHopModel

UNMATCHED = 0.01
"""The cosine that every new item has with every history."""


class ContentSettings(TasteSettings):
    popularity: float | None = None
    """A score is multiplied by one more than the item's number of users, to this power."""


class Content(TwoHopModel[ContentSettings]):
    Settings = ContentSettings
    graphs = frozenset({"item_attributes"})
    half_lives = (4, 64, 0.25)

    @classmethod
    def unsuited(cls, has: Has) -> str | None:
        return None if has("item_attributes") else "no two items share an attribute"

    def options(self) -> Options:
        return super().options() | {"popularity": (0.1, 0, 0.3)}

    @property
    def appeal(self) -> NDArray[Any]:
        return (self.data.audience + 1.0) ** self.chosen("popularity")

    def hops(self) -> tuple[csr_array, csr_array]:
        described = unit_rows(self.data.graph("item_attributes"))
        return unit_rows(self.taste() @ described), scaled(described, rows=self.appeal).T.tocsr()

    def evidence(self, users: Indices, items: Indices) -> Evidence:
        own, shared = nearest_by_attribute(*self._witnesses, users, items)
        return Evidence.of(Kind.ATTRIBUTE, own != MISSING, own, shared)

    @shared_property
    def _witnesses(self) -> tuple[csr_array, csr_array]:
        return capped(self.taste()), unit_rows(self.data.graph("item_attributes"))


class NewItems(Content):
    """The same among the new items alone, which would else lose to the known. All of them have a score."""

    @classmethod
    def unsuited(cls, has: Has) -> str | None:
        return None if has("new_items") else "no item is new"

    @property
    def appeal(self) -> NDArray[Any]:
        appeal: NDArray[Any] = super().appeal * self.data.new
        return appeal

    def hops(self) -> tuple[csr_array, csr_array]:
        profiles, holders = super().hops()
        everyone = csr_array(np.float32(UNMATCHED) * self.data.active[:, None])
        holders = vstack([holders, csr_array(self.appeal[None])], "csr", np.float32)
        holders.eliminate_zeros()
        return hstack([profiles, everyone], "csr"), holders

    def evidence(self, users: Indices, items: Indices) -> Evidence:
        return super().evidence(users, items).otherwise(Evidence.of(Kind.NEW, self.data.new[items]))
