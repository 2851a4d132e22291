"""Order the pool as the teachers chose: by the trees, by the blend, or by the best source."""

from dataclasses import dataclass, replace
from functools import cached_property

import lightgbm as lgb
import numpy as np

from nightrec.models.data import NO_ITEM, Floats
from nightrec.models.ranking.blend import blended
from nightrec.models.ranking.features import Features, absent
from nightrec.models.ranking.listwise import shares
from nightrec.models.ranking.panel import Proposals
from nightrec.models.ranking.pool import DEPTH, Pool
from nightrec.models.ranking.rules import SPARE
from nightrec.models.ranking.trees import Shortlists, corrected
from nightrec.models.topk import Lists
from nightrec.schemas.records import Lesson
from nightrec.schemas.tables import BLEND, TREES

SHORTLIST = 100
"""The top of the blend's order, which the trees may change."""


@dataclass(frozen=True)
class Ranker:
    lesson: Lesson

    @cached_property
    def trees(self) -> lgb.Booster:
        return lgb.Booster(model_str=self.lesson.trees)

    def served(self, proposals: Proposals, orders: dict[str, Lists] | None = None) -> Lists:
        choice, k = self.lesson.choice, proposals.top_k
        orders = orders or self.orders(proposals, choice == TREES)
        if not proposals.rules:
            return self.finished(proposals, choice, orders)
        candidates = self.finished(replace(proposals, top_k=k + SPARE), choice, orders)
        return proposals.rules.applied(candidates, k, proposals.pool.users)

    def orders(self, proposals: Proposals, trees: bool = True) -> dict[str, Lists]:
        """The shortlists in the blend's order, and in that of the trees. A lone source has neither."""
        if len(self.lesson.models) == 1:
            return {}
        warm, (short, scores) = proposals.warm, self.shortlists(proposals)
        found = {BLEND: in_order(short, scores)}
        if trees and self.lesson.trees:
            if warm.any():
                described = describe(short[warm], scores[warm], proposals.features, self.lesson.features)[0]
                scores[warm] = corrected(self.trees, described)
            found[TREES] = in_order(short, scores)
        return found

    def shortlists(self, proposals: Proposals) -> tuple[Pool, Floats]:
        pool, cold = proposals.pool, ~proposals.warm
        scores = blended(pool, self.lesson.weights)
        scores[cold] = blended(pool[cold], self.lesson.cold_weights)
        return shortlisted(pool, scores)

    def finished(self, proposals: Proposals, name: str, orders: dict[str, Lists]) -> Lists:
        """The blend backs a chosen source up, and stands in for it where a user has no event."""
        best = proposals.lists[self.lesson.models[0]]
        if name in orders:
            return proposals.filled(orders[name], best)
        if not orders:
            return proposals.filled(best)
        warm = proposals.warm[:, None]
        own = Lists(np.where(warm, best.items, NO_ITEM), np.where(warm, best.scores, np.float32(-np.inf)))
        return proposals.filled(own, orders[BLEND])


def shortlisted(pool: Pool, scores: Floats) -> tuple[Pool, Floats]:
    columns = np.argsort(-scores, axis=1, kind="stable")[:, :SHORTLIST]
    return pool.narrowed(columns), np.take_along_axis(scores, columns, axis=1)


def describe(
    short: Pool, blend: Floats, features: Features, names: list[str] | None = None
) -> tuple[Shortlists, list[str]]:
    """With every feature that this cut has, or else those named."""
    blend = blend - blend[:, :1].clip(-1e30)
    found = features.of(short.users, short.items)
    found |= {"blend": blend.clip(-1e30), "proposers": (short.places < DEPTH).sum(axis=0)}
    for model, scores, places in zip(short.models, short.scores, short.places, strict=True):
        found |= {f"{model} score": scores, f"{model} place": places}
    names = names or list(found)
    table = np.empty((len(names), *blend.shape), np.float32)
    for name, column in zip(names, table, strict=True):
        column[:] = found.get(name, absent(name))
    return Shortlists(np.moveaxis(table, 0, -1), blend), names


def in_order(short: Pool, scores: Floats) -> Lists:
    """Scored by each item's share of its row."""
    order = np.argsort(-scores, axis=1, kind="stable")
    items, chances = np.take_along_axis(short.items, order, 1), np.take_along_axis(shares(scores), order, 1)
    return Lists(items, np.where(items == NO_ITEM, np.float32(-np.inf), chances))
