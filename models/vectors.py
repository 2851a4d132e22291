"""Models that retrieve by the dot product of a user's vector with the items'."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import normalize

from nightrec.models.base import Model
from nightrec.models.covisits import capped
from nightrec.models.data import Floats, Indices, blocks
from nightrec.models.evidence import MISSING, Evidence, Kind
from nightrec.models.kernels.contributions import nearest_by_vector
from nightrec.models.taste import taste
from nightrec.models.topk import Lists, Scores, top_k
from nightrec.schemas.section import Section

BLOCK = 65_536
CACHED_PAIRS = 2048
"""Their vectors fit in a processor's cache, which makes scoring several times as fast."""


class VectorModel[S: Section](Model[S]):
    item_vectors: Tensor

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
        parts = zip(rows.split(CACHED_PAIRS), items.split(CACHED_PAIRS), strict=True)
        return torch.cat([dots(queries, some, self.item_vectors, their) for some, their in parts])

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
        def all_items(block: Indices) -> Scores:
            scores = self.queries(block) @ self.item_vectors.T
            return Scores(scores.index_fill_(0, self.put(np.flatnonzero(~self.data.active[block])), -np.inf))

        return top_k(all_items, users, k, self.data.eligibility)

    def propose(self, users: Indices, k: int) -> Lists:
        return self.retrieve(users, k)

    def evidence(self, users: Indices, items: Indices) -> Evidence:
        """The user's own item that lies nearest in this model's space. A strong or recent one has an edge."""
        own = nearest_by_vector(*self._witnesses, users, items)
        return Evidence.of(Kind.ITEM, own != MISSING, own)

    @cached_property
    def _witnesses(self) -> tuple[csr_array, Floats]:
        """Less their mean, as what all items have in common tells nothing of two."""
        units = normalize(self.item_vectors - self.item_vectors.mean(0)).float().cpu().numpy()
        weights = self.data.interactions.weight  # a film that the user rated low is a poor reason
        liked = self.data.matrix(weights / weights.mean()).minimum(1)
        return capped(taste(self.data, 4 * self.data.horizon_days, 0.5).power(0.25) * liked), units

    def put(self, indices: Indices) -> Tensor:
        return torch.tensor(indices, device=self.item_vectors.device)


def dots(left: Tensor, left_rows: Tensor, right: Tensor, right_rows: Tensor) -> Tensor:
    # Unlike plain indexing, index_select has a backward pass that adds in a fixed order on a CPU.
    return (left.index_select(0, left_rows) * right.index_select(0, right_rows)).sum(1)
