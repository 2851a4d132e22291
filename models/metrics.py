"""How good lists are, against what users went on to do."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack
from scipy.special import stdtrit

from nightrec.models.data import NO_ITEM, Eligibility, Indices, Mask, look_up, pair_matrix
from nightrec.schemas.tables import HEADLINE, HEADLINE_K, TABLES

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
        width = max(n_items, int(items.max(initial=0)) + 1)
        return cls(distinct, pair_matrix(rows, items[fair], (len(distinct), width)))

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, rows: Indices) -> Self:
        return type(self)(self.users[rows], self.wanted[rows])

    def joined(self, other: Self) -> Self:
        """With a holdout of other users."""
        users, parts = np.append(self.users, other.users), (self.wanted.copy(), other.wanted.copy())
        for part in parts:
            part.resize(part.shape[0], max(each.shape[1] for each in parts))
        return type(self)(users, vstack(parts, "csr"))[np.argsort(users)]

    @property
    def sizes(self) -> Indices:
        """How many items each user wanted."""
        sizes: Indices = np.diff(self.wanted.indptr)
        return sizes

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


def _discounts(k: int) -> NDArray[np.float64]:
    return 1 / np.log2(np.arange(k) + 2)


def ideal_gain(sizes: Indices, k: int) -> PerUser:
    return _discounts(k).cumsum().take(np.minimum(sizes, k) - 1)


def accuracy(items: Indices, holdout: Holdout, k: int) -> dict[str, PerUser]:
    """`items` has a row for each holdout user."""
    return accuracy_of(holdout.hits(items[:, :k]), holdout.sizes, k)


def accuracy_of(hits: Mask, sizes: Indices, k: int) -> dict[str, PerUser]:
    """Each user's NDCG, recall, hit and reciprocal rank, from their first k places and all they want."""
    return {
        f"ndcg@{k}": hits @ _discounts(hits.shape[-1]) / ideal_gain(sizes, k),
        f"recall@{k}": hits.sum(axis=1) / sizes,
        f"hit_rate@{k}": hits.any(axis=1).astype(float),
        f"mrr@{k}": hits.any(axis=1) / (hits.argmax(axis=1) + 1),
    }


def headline(items: Indices, holdout: Holdout) -> float:
    return float(accuracy(items, holdout, HEADLINE_K)[HEADLINE].mean())


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def estimate(values: PerUser, least: float = 0) -> Estimate:
    """The mean over users of what lies in least..1, with Student's 95% interval."""
    mean, n = min(float(values.mean()), 1.0), len(values)  # rounding can pass 1
    margin = float(stdtrit(n - 1, 0.975) * values.std(ddof=1) / n**0.5) if n > 1 else 1.0
    return Estimate(mean, max(mean - margin, least), min(mean + margin, 1.0))


class Mark(NamedTuple):
    model: str
    segment: str
    metric: str
    figure: Estimate

    @staticmethod
    def columns(marks: Iterable[Mark], split: str, day: date) -> dict[str, list[object]]:
        """As the table `metrics` has them."""
        rows = [(model, split, segment, metric, *figure, day) for model, segment, metric, figure in marks]
        names = [name for name in TABLES["metrics"].names if name != "run_id"]
        return {name: [row[place] for row in rows] for place, name in enumerate(names)}
