"""EASE (Steck, 2019): a ridge regression of each item on all the others, in closed form."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from pydantic import Field
from scipy.sparse import csr_array
from torch import Tensor

from nightrec.models.covisits import capped, contents, onward
from nightrec.models.data import Dataset, Indices, Sequences, blocks
from nightrec.models.item_to_item import ItemToItemModel, ItemToItemSettings, Links
from nightrec.models.kernels.products import product_rows
from nightrec.models.progress import Progress, silent
from nightrec.models.taste import scaled, unit_rows
from nightrec.models.trainer import best_device
from nightrec.models.tuned import Options

TRIAL_ITEMS = 3000
"""Settings are tried on so many, as the cost is their cube."""
BYTES_A_CELL = 8
"""Two matrices of items × items are held at once."""
BEHIND, AHEAD = 16, 5
"""The baskets that a directed regression reads, and predicts."""
BLOCK = 512
Weights = Callable[[Indices], Tensor]
"""Gives rows of B."""


class EaseSettings(ItemToItemSettings):
    neighbours: int = Field(400, ge=1, le=10_000)
    memory_gb: float = Field(1, gt=0)
    """For its two matrices of items × items."""
    ridge: float | None = Field(None, gt=0)
    """λ, against the diagonal of the Gram matrix."""
    directed: bool | None = None
    """Whether to regress what a user did next on what they did before, and not each item on the others."""


class Ease(ItemToItemModel[EaseSettings]):
    Settings = EaseSettings
    graphs = frozenset({"sequences"})
    linking = ("directed", "ridge")

    def __init__(self, settings: EaseSettings, data: Dataset, seed: int) -> None:
        super().__init__(settings, data, seed)
        self.room = math.isqrt(int(settings.memory_gb * 1e9 / BYTES_A_CELL))
        self._most = min(self.room, TRIAL_ITEMS)

    @classmethod
    def shrunk(cls, settings: EaseSettings, data: Dataset, room: float) -> dict[str, Any]:
        """It keeps fewer of the items. A power of two stays the same from night to night."""
        needed = min(settings.memory_gb * 1e9, BYTES_A_CELL * data.n_items**2)
        return {} if needed <= room else {"memory_gb": 2 ** math.floor(math.log2(max(room, 1) / 1e9))}

    def options(self) -> Options:
        return super().options() | {"directed": (0, 1) if self.data.timed else (0,), "ridge": (3, 1, 10)}

    def catch_up(self, progress: Progress = silent) -> None:
        self._most = self.room
        super().catch_up(progress)

    def link(self) -> Links:
        """Each item keeps its weights of greatest size."""
        audience, sequences = self.data.audience, self.data.sequences
        items = np.argsort(-audience, kind="stable")[: min(self._most, np.count_nonzero(audience > 1))]
        if len(items) < 2:
            return items, items, np.zeros(len(items), np.float32)
        weights = (
            self._directed(sequences, items)
            if sequences and self.chosen("directed")
            else self._classic(items)
        )
        width = min(self.settings.neighbours, len(items))
        neighbours, kept = np.empty((len(items), width), np.int64), np.empty((len(items), width), np.float32)
        for rows in blocks(np.arange(len(items)), BLOCK):
            b = weights(rows)
            columns = b.abs().topk(width, sorted=False).indices
            neighbours[rows], kept[rows] = items[columns.cpu().numpy()], b.gather(1, columns).cpu()
        return items.repeat(width), neighbours.ravel(), kept.ravel()

    def _classic(self, items: Indices) -> Weights:
        """B = I − P / diag(P). A user of many items says less about any two of them."""
        owned = self.data.owned
        p = self._inverse(scaled(owned, rows=np.diff(owned.indptr).clip(1) ** -0.25)[:, items])
        b = p.div_(-p.diagonal()).fill_diagonal_(0)
        return lambda rows: b[rows]

    def _directed(self, sequences: Sequences, items: Indices) -> Weights:
        """B = P XᵀY, where X has a row for each point in a history, and Y what came after it."""
        baskets = unit_rows(contents(sequences, self.data.n_items))[:, items]
        after = onward(sequences, 1, AHEAD)
        followed = np.flatnonzero(np.diff(after.indptr))
        x = capped(onward(sequences, 0, BEHIND).T.tocsr()[followed] @ baskets)
        p, xy = self._inverse(x), _product(x, capped(after[followed] @ baskets))
        return lambda rows: p[rows] @ xy

    def _inverse(self, x: csr_array) -> Tensor:
        """P = (XᵀX + Λ)⁻¹. An item's λ grows with the root of its users, so that rare ones are heard."""
        gram = _product(x, x).mT  # in LAPACK's own order, which spares a copy
        diagonal = gram.diagonal()
        typical = diagonal.square().sum() / diagonal.sum().clamp(min=1e-6)
        diagonal += self.chosen("ridge") * ((diagonal + 1) * typical.clamp(min=1)).sqrt()
        return torch.cholesky_inverse(torch.linalg.cholesky(gram, out=gram)).mT


def _product(x: csr_array, y: csr_array) -> Tensor:
    """XᵀY"""
    return torch.from_numpy(product_rows(x.T.tocsr(), y, np.arange(x.shape[1]))).to(best_device())
