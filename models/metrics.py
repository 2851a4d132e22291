"""How good lists are, against what users went on to do."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import stdtrit

from nightrec.models.data import Eligibility, Indices, Mask, look_up, pair_matrix
from nightrec.models.topk import NO_ITEM

HEADLINE_K = 10
HEADLINE = f"ndcg@{HEADLINE_K}"
MOST_TEACHERS = 5000
"""Enough to compare a model with itself, again and again, at a cost that does not grow."""
PerUser = NDArray[np.float64]


@dataclass(frozen=True)
class Holdout:
    """The items that some users went on to want."""

    users: Indices
    wanted: csr_array
    """A row for each of `users`. Items new since the cut lie past the catalogue's end: sure misses."""

    @classmethod
    def of(cls, users: Indices, items: Indices, eligibility: Eligibility) -> Self:
        """From pairs, less those that no list was allowed to hold."""
        n_items = len(eligibility.available)
        fair = items >= n_items
        fair[~fair] = eligibility.allows(users[~fair], items[~fair])
        distinct, rows = np.unique(users[fair], return_inverse=True)
        width = max(n_items, items.max(initial=0) + 1)
        return cls(distinct, pair_matrix(rows, items[fair], (len(distinct), width)))

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, rows: Indices) -> Self:
        return type(self)(self.users[rows], self.wanted[rows])

    def wants(self, users: Indices, items: Indices) -> Mask:
        """For pairs whose users are in this holdout."""
        return look_up(self.wanted, np.searchsorted(self.users, users), items)

    def hits(self, items: Indices) -> Mask:
        """For lists, with a row for each of `users`."""
        wanted = self.wants(self.users.repeat(items.shape[-1]), items.ravel()).reshape(items.shape)
        found: Mask = wanted & (items != NO_ITEM)
        return found

    def sample(self, most: int) -> Self:
        """At most so many users, evenly spread."""
        return self[np.linspace(0, len(self), min(most, len(self)), endpoint=False, dtype=np.int64)]


def accuracy(items: Indices, holdout: Holdout, k: int) -> dict[str, PerUser]:
    """Each user's NDCG, recall, hit and reciprocal rank at k. `items` has a row for each holdout user."""
    hits = holdout.hits(items[:, :k])
    length = hits.shape[-1]
    wanted = np.diff(holdout.wanted.indptr)
    gain = 1 / np.log2(np.arange(k) + 2)
    return {
        f"ndcg@{k}": hits @ gain[:length] / gain.cumsum()[np.minimum(wanted, k) - 1],
        f"recall@{k}": hits.sum(axis=1) / wanted,
        f"hit_rate@{k}": hits.any(axis=1).astype(float),
        f"mrr@{k}": hits.any(axis=1) / (hits.argmax(axis=1) + 1),
    }


def headline(items: Indices, holdout: Holdout) -> float:
    return float(accuracy(items, holdout, HEADLINE_K)[HEADLINE].mean())


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def estimate(values: PerUser) -> Estimate:
    """The mean over users of a metric that lies in 0..1, with Student's 95% interval."""
    mean, n = float(values.mean()), len(values)
    margin = float(stdtrit(n - 1, 0.975) * values.std(ddof=1) / n**0.5) if n > 1 else 1.0
    return Estimate(mean, max(mean - margin, 0.0), min(mean + margin, 1.0))
