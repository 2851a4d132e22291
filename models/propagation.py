"""Linear graph convolution, as CSR products."""

from functools import cached_property, reduce
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from nightrec.models.data import Dataset, Indices, Mask
from nightrec.models.ragged import fixed, pieces, spans

NO_EDGE = -1
"""Pads the interactions that are hidden."""


class Adjacency(NamedTuple):
    """A sparse matrix in CSR form."""

    starts: Tensor
    columns: Tensor
    values: Tensor
    pieces: tuple[Tensor, Tensor] | None = None

    @classmethod
    def of(cls, matrix: csr_array, like: Tensor) -> Self:
        starts, columns = (torch.tensor(each, device=like.device) for each in (matrix.indptr, matrix.indices))
        return cls(starts, columns, like.new_tensor(matrix.data), pieces(matrix.indptr, like.device))

    def times(self, dense: Tensor) -> Tensor:
        starts, rows = self.pieces or (self.starts, None)
        # The same product as torch.sparse.mm, from a kernel that is faster on a CPU.
        sums = embedding_bag(
            self.columns,
            dense,
            starts,
            mode="sum",
            per_sample_weights=self.values.to(dense.dtype),
            include_last_offset=True,
        )
        return (
            sums
            if rows is None
            else sums.new_zeros(len(self.starts) - 1, dense.shape[1]).index_add_(0, rows, sums)
        )


class _Product(torch.autograd.Function):
    """The backward pass is one more product, by the transpose."""

    @staticmethod
    def forward(ctx: Any, dense: Tensor, adjacency: Adjacency, transposed: Adjacency) -> Tensor:
        ctx.transposed = transposed
        return adjacency.times(dense.detach())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return ctx.transposed.times(gradient.contiguous()), None, None


class Sums:
    """A constant sparse matrix, for the weighted sums of a dense one's rows."""

    def __init__(self, matrix: csr_array, like: Tensor) -> None:
        self._matrix, self._forward = matrix, Adjacency.of(matrix, like)

    @classmethod
    def means(cls, rows: Indices, columns: Indices, shape: tuple[int, int], like: Tensor) -> Self:
        """For each row, the mean of the dense rows that its `columns` name. With none, zero."""
        return cls(csr_array((1 / np.bincount(rows)[rows], (rows, columns)), shape), like)

    @cached_property
    def _backward(self) -> Adjacency:
        return Adjacency.of(self._matrix.T.tocsr(), self._forward.values)

    def __call__(self, dense: Tensor) -> Tensor:
        sums: Tensor = _Product.apply(dense, self._forward, self._backward)
        return sums

    def some(self, dense: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Sums that cover these rows, and where each of the rows is among them."""
        if fixed(rows) and torch.is_grad_enabled():
            return self(dense), rows
        (starts, columns, values, _), (rows, places) = self._forward, rows.unique(return_inverse=True)
        entries, _ = spans(starts[rows].long(), starts[rows + 1].long())
        bounds = nn.functional.pad((starts[rows + 1] - starts[rows]).cumsum(0), (1, 0))
        return Adjacency(bounds, columns[entries].long(), values[entries]).times(dense), places


def propagate(adjacency: Adjacency, table: Tensor, layers: int) -> list[Tensor]:
    """Âᵏh for k = 0..layers. Â must be symmetric."""
    hops = [table]
    for _ in range(layers):
        hops.append(_Product.apply(hops[-1], adjacency, adjacency))
    return hops


def mean(layers: list[Tensor]) -> Tensor:
    return reduce(torch.add, layers) / len(layers)


class View(NamedTuple):
    """The bipartite graph of some of the interactions. Nodes are the users, then the items."""

    self_loops: bool
    pieces: tuple[Tensor, Tensor] | None
    starts: Tensor
    rows: Tensor
    columns: Tensor
    support: Tensor
    """For each entry, how many interactions make it. An edge stands while any is left."""
    entries: Tensor
    """For each interaction, its two entries. One past the last for NO_EDGE, or one outside this view."""

    @classmethod
    def of(cls, data: Dataset, chosen: Mask, self_loops: bool, device: torch.device) -> Self:
        n = data.n_users + data.n_items
        users, items = data.interactions.user[chosen], data.interactions.item[chosen] + data.n_users
        loops = np.arange(n if self_loops else 0)
        keys = np.concatenate([users * n + items, items * n + users, loops * n + loops])
        keys, places, support = np.unique(keys, return_inverse=True, return_counts=True)
        entries = np.full((2, len(chosen) + 1), len(keys))
        entries[:, np.flatnonzero(chosen)] = places[: 2 * len(users)].reshape(2, -1)
        rows, columns = np.divmod(keys, n)
        starts = np.searchsorted(rows, np.arange(n + 1)).astype(np.int32)
        arrays = starts, rows, columns, support, entries
        tensors = (torch.as_tensor(each, dtype=torch.int32, device=device) for each in arrays)
        return cls(self_loops, pieces(starts, device), *tensors)

    def normalised(self, hidden: Tensor) -> tuple[Adjacency, Tensor]:
        """Â = D^-½ A D^-½ as if the `hidden` interactions had never been, and who still has a neighbour."""
        gone = self.entries[:, hidden].flatten()
        support = nn.functional.pad(self.support, (0, 1)).index_add_(0, gone, torch.ones_like(gone), alpha=-1)
        standing = support[:-1] > 0
        degree = nn.functional.pad(standing.cumsum(0), (1, 0))[self.starts].diff()
        scale = degree.clamp(min=1).float().rsqrt()
        values = standing * scale.index_select(0, self.rows) * scale.index_select(0, self.columns)
        return Adjacency(self.starts, self.columns, values, self.pieces), degree > self.self_loops
