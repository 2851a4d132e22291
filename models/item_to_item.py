"""Models in which each item of a history votes for its neighbours."""

from abc import abstractmethod
from typing import ClassVar, TypeVar

import numpy as np
import torch
from pydantic import Field
from scipy.sparse import csr_array, diags_array
from torch import Tensor

from nightrec.models.data import Dataset
from nightrec.models.progress import Progress, silent
from nightrec.models.taste import TasteSettings, scaled
from nightrec.models.tuned import Options
from nightrec.models.two_hop import TwoHopModel


class ItemToItemSettings(TasteSettings):
    neighbours: int = Field(100, ge=1, le=10_000)
    popularity: float | None = None
    """A score is multiplied by the item's number of users to this power."""
    own_items: float | None = Field(None, ge=0)
    """An item's vote for itself, against a typical best neighbour's."""


S = TypeVar("S", bound=ItemToItemSettings)


class ItemToItemModel(TwoHopModel[S]):
    linking: ClassVar[tuple[str, ...]]
    """The settings that the neighbours depend on. Trying the others costs little."""
    half_lives = (4, 64, 1, 0.25, 0.0625)
    item_neighbours: Tensor
    item_weights: Tensor

    def __init__(self, settings: S, data: Dataset, seed: int) -> None:
        super().__init__(settings, data, seed)
        shape = data.n_items, settings.neighbours
        self.register_buffer("item_neighbours", torch.zeros(shape, dtype=torch.int32))
        self.register_buffer("item_weights", torch.zeros(shape))
        self._linked_at: list[float] | None = None

    @abstractmethod
    def link(self) -> None:
        """Fill in the neighbours and their weights, which start at zero."""

    def options(self) -> Options:
        own = (1, 0, 4, 16) if self.data.eligible_history else (0,)
        return super().options() | {"own_items": own, "popularity": (0, -0.15, 0.15, 0.3)}

    def count(self) -> None:
        super().count()
        if self._linked_at != (settings := [self.chosen(name) for name in self.linking]):
            self.item_neighbours.zero_()
            self.item_weights.zero_()
            self.link()
            self._linked_at = settings

    def catch_up(self, progress: Progress = silent) -> None:
        self._linked_at = None
        self.count()

    def hops(self) -> tuple[csr_array, csr_array]:
        n, weights = self.data.n_items, self.item_weights.numpy()
        bounds = np.arange(n + 1) * weights.shape[1]
        votes = csr_array((weights.ravel(), self.item_neighbours.numpy().ravel(), bounds), (n, n), copy=True)
        votes.eliminate_zeros()
        audience = self.data.audience
        typical = np.average(weights.max(axis=1), weights=audience + 1e-9) or 1
        votes += diags_array(np.full(n, self.chosen("own_items") * typical))
        return self.taste(), scaled(votes, columns=audience.clip(1) ** self.chosen("popularity"))
