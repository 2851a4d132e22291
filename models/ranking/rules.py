"""The config's list rules: a diversity weight, and caps on the items that share a value."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from nightrec.models.data import NO_ITEM, Dataset, Indices, Mask
from nightrec.models.kernels.products import arrays
from nightrec.models.kernels.selection import RESERVE, select
from nightrec.models.topk import Lists
from nightrec.models.variety import as_matrix, likeness

SPARE = 50
"""The candidates past a list's end that the rules may choose from."""


@dataclass(frozen=True)
class Rules:
    data: Dataset
    diversity: float
    values: csr_array
    """Items × the values of the capped attributes."""
    caps: Indices
    """For each value."""
    reserve: Indices
    """Every available item, the most popular first."""

    def applied(self, candidates: Lists, k: int, users: Indices | None = None) -> Lists:
        """With no users, for visitors to whom nothing is barred. A cap never makes a list shorter."""
        shape = len(candidates.items), self.data.n_items
        blocked = csr_array(shape) if users is None else self.data.eligibility.blocked[users]
        items, columns = select(
            candidates.items,
            k,
            self.reserve[self._turns < k + np.diff(blocked.indptr).max(initial=0)],
            arrays(blocked),
            arrays(self.values),
            self.caps,
            arrays(self._units),
            self._units.shape[1],
            self.diversity,
        )
        scores = np.where(columns == RESERVE, np.inf, np.take_along_axis(candidates.scores, columns, axis=1))
        return Lists(items, np.where(items == NO_ITEM, -np.inf, np.minimum.accumulate(scores, axis=1)))

    def exceeded(self, items: Indices) -> Mask:
        """The lists for which there were too few eligible items to keep the caps."""
        counts = (as_matrix(items, self.data.n_items).astype(np.int32) @ self.values).tocoo()
        return np.isin(np.arange(len(items)), counts.row[counts.data > self.caps[counts.col]])

    @cached_property
    def _units(self) -> csr_array:
        return likeness(self.data)

    @cached_property
    def _turns(self) -> Indices:
        """How many before it in the reserve have the same values. No list can reach far down such a queue."""
        kinds = (self.values @ np.random.default_rng(0).random(self.values.shape[1]))[self.reserve]
        order, turns = np.argsort(kinds, kind="stable"), np.empty_like(self.reserve)
        turns[order] = np.arange(len(order)) - np.searchsorted(kinds[order], kinds[order])
        return turns
