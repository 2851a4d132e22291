"""The fitted models of a cut, and what they propose for a block of users."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np

from nightrec.models.base import Model
from nightrec.models.data import Floats, Indices, Mask
from nightrec.models.popular import Popular
from nightrec.models.ranking.features import Features
from nightrec.models.ranking.pool import DEPTH, Pool
from nightrec.models.ranking.rules import SPARE, Rules
from nightrec.models.topk import Lists, places_in, top_up
from nightrec.schemas.errors import blaming
from nightrec.schemas.tables import FALLBACK


@dataclass(frozen=True)
class Proposals:
    lists: Mapping[str, Lists]
    """Each source's own, and those of `popular`."""
    pool: Pool
    features: Features
    top_k: int
    rules: Rules | None = None

    def __getitem__(self, rows: Indices | Mask) -> Self:
        lists = {name: Lists(items[rows], scores[rows]) for name, (items, scores) in self.lists.items()}
        return replace(self, lists=lists, pool=self.pool[rows])

    @property
    def warm(self) -> Mask:
        """The users who have an event."""
        return self.features.data.active[self.pool.users]

    def filled(self, *lists: Lists) -> Lists:
        """As a user would get them: the first, topped up from each of the next, and then from `popular`."""
        return reduce(top_up, (each.first(self.top_k) for each in (*lists, self.lists[FALLBACK])))

    def places(self, items: Indices, models: list[str]) -> Floats:
        """A table a model, with infinity where it did not propose the item."""
        return np.stack([places_in(self.lists[name].items, items) for name in models])


def highest(places: Floats) -> Indices:
    """Which of the models placed each item highest. The first wins a tie, and -1 is none of them."""
    return np.where(np.isfinite(places.min(axis=0)), places.argmin(axis=0), -1)


@dataclass(frozen=True)
class Panel:
    sources: Mapping[str, Model[Any]]
    popular: Popular
    """It tops up every list, even where it is no source."""
    features: Features
    top_k: int
    rules: Rules | None = None

    def propose(self, users: Indices) -> Proposals:
        models = {FALLBACK: self.popular, **self.sources}
        k = max(DEPTH, self.top_k + SPARE * bool(self.rules))
        lists = {}
        for name, model in models.items():
            with blaming(name):
                lists[name] = model.propose(users, k)
        return Proposals(lists, Pool.of(self.sources, users, lists), self.features, self.top_k, self.rules)
