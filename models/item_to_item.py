"""Models in which each item of a history votes for its neighbours."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from scipy.sparse import csr_array, diags_array
from torch import Tensor

from nightrec.models.data import Dataset, Floats, Indices
from nightrec.models.evidence import MISSING, Evidence, Kind
from nightrec.models.progress import Progress, silent
from nightrec.models.taste import TasteSettings, scaled
from nightrec.models.tuned import Options
from nightrec.models.two_hop import TwoHopModel

Links = tuple[NDArray[np.integer[Any]], NDArray[np.integer[Any]], Floats]
"""Item, neighbour and weight."""


class ItemToItemSettings(TasteSettings):
    neighbours: int = Field(100, ge=1, le=10_000)
    """The links that an item keeps."""
    popularity: float | None = None
    """A score is multiplied by the item's number of users to this power."""
    own_items: float | None = Field(None, ge=0)
    """An item's vote for itself, against a typical best neighbour's."""


class ItemToItemModel[S: ItemToItemSettings](TwoHopModel[S]):
    linking: ClassVar[tuple[str, ...]]
    """The settings that the neighbours depend on. Trying the others costs little."""
    half_lives = (4, 64, 1, 0.25, 0.0625)
    links: Tensor
    """Two rows: the items, and their neighbours."""
    weights: Tensor

    def __init__(self, settings: S, data: Dataset, seed: int) -> None:
        super().__init__(settings, data, seed)
        self.register_buffer("links", torch.zeros(2, 0, dtype=torch.int32))
        self.register_buffer("weights", torch.zeros(0))
        self.register_load_state_dict_pre_hook(_make_room)
        self._linked_at: list[float] | None = None

    @abstractmethod
    def link(self) -> Links:
        """Each item's neighbours."""

    def options(self) -> Options:
        own = (1, 0, 4, 16) if self.data.eligible_history else (0,)
        return super().options() | {"own_items": own, "popularity": (0, -0.15, 0.15, 0.3)}

    def count(self) -> None:
        super().count()
        if self._linked_at != (settings := [self.chosen(name) for name in self.linking]):
            *ends, weights = self.link()
            self.links, self.weights = torch.tensor(np.stack(ends), dtype=torch.int32), torch.tensor(weights)
            self._linked_at = settings

    def catch_up(self, progress: Progress = silent) -> None:
        self._linked_at = None
        self.count()

    def hops(self) -> tuple[csr_array, csr_array]:
        n, audience = self.data.n_items, self.data.audience
        votes = csr_array((self.weights.numpy(), tuple(self.links.numpy())), (n, n))
        typical = np.average(votes.max(axis=1).toarray(), weights=audience + 1e-9) or 1
        votes += diags_array(np.full(n, self.chosen("own_items") * typical))
        return self.taste(), scaled(votes, columns=audience.clip(1) ** self.chosen("popularity"))

    def evidence(self, users: Indices, items: Indices) -> Evidence:
        voters = self.heaviest(users, items)
        return Evidence.of(Kind.ITEM, voters != MISSING, voters)


def _make_room(model: ItemToItemModel[Any], state: dict[str, Tensor], *_: object) -> None:
    """The number of links is not known until they are loaded."""
    model.links, model.weights = torch.empty_like(state["links"]), torch.empty_like(state["weights"])
