"""Models that retrieve by the dot product of a user's vector with the items'."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from pydantic import Field
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import normalize

from nightrec.models.base import Model
from nightrec.models.covisits import capped
from nightrec.models.data import Dataset, Floats, Indices, blocks
from nightrec.models.dots import dots
from nightrec.models.evidence import MISSING, Evidence, Kind
from nightrec.models.kernels.contributions import nearest_by_vector
from nightrec.models.taste import taste
from nightrec.models.threads import shared_property
from nightrec.models.topk import Lists, by_dots
from nightrec.schemas.errors import BoundToFail
from nightrec.schemas.section import Section

BLOCK = 65_536
NARROWEST = 32


class VectorSettings(Section):
    dimensions: int = Field(128, ge=1)
    """The width of a vector. Left out, it is halved where memory is short."""


class VectorModel[S: VectorSettings](Model[S]):
    item_vectors: Tensor

    @classmethod
    @abstractmethod
    def training_vectors(cls, settings: S, data: Dataset) -> float:
        """How many it holds at the peak of a step. The factors come from `benchmarks.scale`."""

    @classmethod
    def training_scores(cls, settings: S, data: Dataset) -> float:
        """Likewise the single numbers, which no narrowing makes fewer."""
        return 0

    @classmethod
    def shrunk(cls, settings: S, data: Dataset, room: float) -> dict[str, Any]:
        """Vectors are halved in width, unless the config gave theirs."""
        width = settings.dimensions
        vectors, scores = cls.training_vectors(settings, data), cls.training_scores(settings, data)
        while (needed := 4 * (width * vectors + scores)) > room:
            if width <= NARROWEST or "dimensions" in settings.model_fields_set:
                raise BoundToFail(
                    f"at {width} dimensions it needs about {needed / 1e9:.2g} GB, and there is "
                    f"room for {room / 1e9:.2g} GB. Lower its `dimensions`, or give it more memory"
                )
            width //= 2
        return {} if width == settings.dimensions else {"dimensions": width}

    @abstractmethod
    def queries(self, users: Indices) -> Tensor:
        """The vectors whose dot products with the items' are these users' scores."""

    def pair_scores(self, queries: Tensor, rows: Tensor, items: Tensor) -> Tensor:
        return self._dots(queries, rows, items)

    def score(self, users: Indices, items: Indices) -> Floats:
        return self._scored(self.pair_scores, users, items)

    def rough_score(self, users: Indices, items: Indices) -> Floats:
        return self._scored(self._dots, users, items)

    def _dots(self, queries: Tensor, rows: Tensor, items: Tensor) -> Tensor:
        return dots(queries, rows, self.item_vectors, items)

    @torch.no_grad()
    def _scored(
        self, by: Callable[[Tensor, Tensor, Tensor], Tensor], users: Indices, items: Indices
    ) -> Floats:
        scores = np.full(len(users), -np.inf, dtype=np.float32)
        by_user = np.argsort(users, kind="stable")
        for rows in blocks(by_user[self.data.active[users[by_user]]], BLOCK):
            distinct, places = np.unique(users[rows], return_inverse=True)
            scores[rows] = by(self.queries(distinct), self.put(places), self.put(items[rows])).cpu()
        return scores

    @torch.no_grad()
    def retrieve(self, users: Indices, k: int) -> Lists:
        idle = self.put(np.flatnonzero(~self.data.active[users]))
        queries = self.queries(users).index_fill(0, idle, np.nan)
        return by_dots(queries, self.item_vectors, users, k, self.data.eligibility)

    def propose(self, users: Indices, k: int) -> Lists:
        return self.retrieve(users, k)

    def evidence(self, users: Indices, items: Indices) -> Evidence:
        """The user's own item that lies nearest in this model's space. A strong or recent one has an edge."""
        own = nearest_by_vector(*self._witnesses, users, items)
        return Evidence.of(Kind.ITEM, own != MISSING, own)

    @shared_property
    def _witnesses(self) -> tuple[csr_array, Floats]:
        """Less their mean, as what all items have in common tells nothing of two."""
        units = normalize(self.item_vectors - self.item_vectors.mean(0)).float().cpu().numpy()
        return self.data.once(_liked), units

    def put(self, indices: Indices) -> Tensor:
        return torch.tensor(indices, device=self.item_vectors.device)


def _liked(data: Dataset) -> csr_array:
    weights = data.interactions.weight  # a film that the user rated low is a poor reason
    rated = data.matrix(weights / weights.mean()).minimum(1)
    return capped(taste(data, 4 * data.horizon_days, 0.5).power(0.25) * rated)
