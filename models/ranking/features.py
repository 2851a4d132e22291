"""What the trees know of a pair, beside the models' opinions.

They learn on cut 1 and serve on cut 2, so a count is a multiple of its mean, and an age is in horizons.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from nightrec.models.data import Dataset, Floats, Indices, Mask, look_up
from nightrec.models.kernels.products import product_entries, row_dots
from nightrec.models.taste import taste, unit_rows

Column = NDArray[Any]
Columns = dict[str, Column]

GRAPHS = frozenset({"item_projection", "item_attributes", "user_friends"})
MOST_EVENTS = 6
"""The target and the commonest others have features of their own."""
HALF_LIVES = 0.25, 1, 4, 16
NEVER = 1e6
"""The age of what has not happened."""


def absent(feature: str) -> float:
    """Its value where there is no event to tell."""
    return NEVER if feature.startswith("pair age") else 0


class Features:
    def __init__(self, data: Dataset) -> None:
        self.data, self.events, self.pairs = data, data.interactions, data.pairs

    def of(self, users: Indices, items: Indices) -> Columns:
        """For a row of items a user. A column broadcasts to the shape of `items`."""
        flat = users.repeat(items.shape[1]), items.clip(0).ravel()
        pairs = look_up(self._pair_numbers, *flat).reshape(items.shape)
        found = {name: tie(*flat).reshape(items.shape) for name, tie in self._ties.items()}
        for of, columns, at in (
            ("pair", self._of_pairs, pairs),
            ("item", self._of_items, items),
            ("user", self._of_users, users[:, None]),
        ):
            found |= {f"{of} {name}": column[at].astype(np.float32) for name, column in columns.items()}
        found["fame against the user's"] = found["item fame"] - found["user fame of items"]
        found["activity against the item's"] = found["item activity of users"] - found["user activity"]
        return found

    @cached_property
    def _of_pairs(self) -> Columns:
        """Row 0 is for a pair with no event."""
        if not self.data.eligible_history:
            return {}
        found, of = {}, self.pairs.of_interaction
        for name, kind in self._kinds.items():
            found[f"days of {name}"] = _relative(self._by_pair(kind))
            found[f"weight of {name}"] = _relative(self._by_pair(kind * self.events.weight))
            found[f"age of {name}"] = self._latest(of, np.where(kind, self._age, NEVER))
        if self.data.timed:
            days, last, first = self._days(of), self._latest(of, self._age), -self._latest(of, -self._age)
            rhythm = (first - last) / (days - 1).clip(1)
            found |= {
                f"events at half-life {h}": _relative(self._by_pair(0.5 ** (self._age / h))) for h in (1, 8)
            }
            found |= {
                "share of days": days / self._days(self.events.user)[self.pairs.user],
                "rhythm": rhythm,
                "due": (days > 1) * last / rhythm.clip(1e-3),
                "first": first / self._window,
                "age in the user's time": last - self._of_users["last"][self.pairs.user],
            }
        return {  # each column is let go as soon as its narrow copy is made
            name: np.concatenate([[absent(f"pair {name}")], found.pop(name)], dtype=np.float32)
            for name in list(found)
        }

    @cached_property
    def _of_items(self) -> Columns:
        audience, item = self.data.audience, self.pairs.item
        found = self._of_side(self.events.item, item, self.data.n_items) | {"fame": self._fame}
        found["activity of users"] = _mean(item, self._activity[self.pairs.user], len(audience))
        last = self._latest(self.pairs.of_interaction, self._age)
        for half_life in HALF_LIVES if self.data.timed else ():
            recent = _relative(np.bincount(item, 0.5 ** (last / half_life), len(audience)))
            found[f"users at half-life {half_life}"] = recent
            found[f"trend at half-life {half_life}"] = (recent + 0.1) / (_relative(audience) + 0.1)
        return found

    @cached_property
    def _of_users(self) -> Columns:
        user, n = self.pairs.user, self.data.n_users
        return self._of_side(self.events.user, user, n) | {
            "activity": self._activity,
            "days": _relative(self._days(self.events.user, n)),
            "fame of items": _mean(user, self._fame[self.pairs.item], n),
        }

    def _of_side(self, of_events: Indices, of_pairs: Indices, n: int) -> Columns:
        """What is asked of users and of items alike."""
        strength = np.log(self.events.weight.clip(1e-6))
        found = {"strength": _mean(of_events, strength - strength.mean(), n, doubt=3)}
        targets = self._by_pair(self.events.event == self.data.target)
        converted = targets > 0
        for name, kind in self._kinds.items() if self.data.n_events > 1 else ():
            has = self._by_pair(kind) > 0
            found[f"pairs with {name}"] = _relative(np.bincount(of_pairs, has, n))
            found[f"share with {name}"] = _lift(of_pairs, has, n)
            if (has > converted).any():
                found[f"pairs left at {name}"] = _relative(np.bincount(of_pairs, has > converted, n))
                found[f"conversion of {name}"] = _lift(of_pairs[has], converted[has], n)
        if self.data.timed:
            found["last"] = self._latest(of_events, self._age, n)
            found["first"] = -self._latest(of_events, -self._age, n) / self._window
            found["repeat rate"] = _lift(of_pairs[converted], targets[converted] > 1, n)
        return found

    @cached_property
    def _ties(self) -> dict[str, Callable[[Indices, Indices], Floats]]:
        """Each gives the strength of one kind of tie between users and items."""
        data = self.data
        ties: dict[str, Callable[[Indices, Indices], Floats]] = {}
        alike, described = data.graph("item_projection"), unit_rows(data.graph("item_attributes"))
        alike_back = alike.T.tocsr()
        for name, history in self._histories().items():
            shares = unit_rows(history, 1)
            ties[f"neighbour of {name}"] = partial(product_entries, shares, alike)
            ties[f"neighbours in {name}"] = partial(product_entries, shares, alike_back)
            if described.nnz:
                ties[f"attribute match with {name}"] = partial(row_dots, shares @ described, described)
        if (friends := data.graph("user_friends").sign()).nnz:
            owned = (data.owned * (data.active.sum() / data.owned.nnz)).astype(np.float32)
            ties["friends"] = partial(product_entries, friends, owned)
            ties["share of friends"] = partial(product_entries, unit_rows(friends, 1), owned)
        return ties

    def _histories(self) -> dict[str, csr_array]:
        data, found = self.data, {"history": self.data.owned}
        if data.n_events > 1:
            found |= {f"event {name}": data.matrix(kind).sign() for name, kind in self._kinds.items()}
        if data.timed:
            found["latest"] = data.matrix(self.events.age == data.idle_days[self.events.user])
            found["recent"] = taste(data, data.horizon_days / 2, 0.5)
        return found

    @cached_property
    def _kinds(self) -> dict[str, Mask]:
        """The interactions of each event type. By name, since each cut numbers the types anew."""
        counts = np.bincount(self.events.event, minlength=self.data.n_events).astype(float)
        counts[self.data.target] = np.inf
        kinds = np.sort(np.argsort(-counts, kind="stable")[:MOST_EVENTS])
        return {self.data.ids.event[kind].as_py(): self.events.event == kind for kind in kinds}

    @cached_property
    def _age(self) -> Column:
        """From the newest event. A cut may end just after one, or a closed weekend later."""
        age: Column = (self.events.age - self.events.age.min()).astype(float) / self.data.horizon_days
        return age

    @cached_property
    def _window(self) -> float:
        return max(float(self._age.max()), 1e-6)

    @cached_property
    def _fame(self) -> Column:
        return _log_relative(self.data.audience)

    @cached_property
    def _activity(self) -> Column:
        return _log_relative(np.diff(self.data.owned.indptr))

    @cached_property
    def _pair_numbers(self) -> csr_array:
        owned = self.data.owned
        return csr_array((np.arange(owned.nnz) + 1, owned.indices, owned.indptr), owned.shape)

    def _by_pair(self, values: Column) -> Column:
        return np.bincount(self.pairs.of_interaction, values)

    def _days(self, groups: Indices, n: int = 0) -> Indices:
        """On how many each group has an interaction."""
        days = np.unique(groups << 32 | np.ceil(self.events.age).astype(np.int64))
        return np.bincount(days >> 32, minlength=n)

    def _latest(self, groups: Indices, ages: Column, n: int | None = None) -> Column:
        least = np.full(n or len(self.pairs.user), NEVER)
        np.minimum.at(least, groups, ages)
        return least


def _relative(counts: Column) -> Column:
    """Against the mean of those above zero."""
    relative: Column = counts * np.count_nonzero(counts) / max(counts.sum(), 1e-300)
    return relative


def _log_relative(counts: Column) -> Column:
    logs: Column = np.log(_relative(counts).clip(1e-3))
    return logs


def _mean(groups: Indices, values: Column, n: int, doubt: float = 1e-9) -> Column:
    """`doubt` adds so many zeros to each group."""
    return np.bincount(groups, values, n) / (np.bincount(groups, minlength=n) + doubt)


def _lift(groups: Indices, hits: Mask, n: int) -> Column:
    """Each group's rate of hits against everyone's, as a gain or loss. A small group's is drawn toward 0."""
    return _mean(groups, hits / hits.mean() - 1 if hits.any() else np.zeros(len(hits)), n, doubt=4)
