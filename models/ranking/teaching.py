"""Fit the blend and the trees to a holdout, and let the teachers choose what is served."""

import numpy as np

from nightrec.models.data import Floats, Indices, Mask
from nightrec.models.metrics import Holdout, PerUser, accuracy
from nightrec.models.ranking.blend import blended, fit_blend
from nightrec.models.ranking.listwise import gains_of
from nightrec.models.ranking.panel import Proposals
from nightrec.models.ranking.ranker import Ranker, describe, in_order, shortlisted
from nightrec.models.ranking.trees import grow, try_trees
from nightrec.models.topk import Lists
from nightrec.schemas.records import Lesson
from nightrec.schemas.tables import BLEND, HEADLINE, HEADLINE_K, TREES

FOLDS = 4
FEWEST_FOR_TREES = 50
"""Teachers whose shortlist holds something that they wanted."""
FEWEST_AHEAD = 20
"""Teachers who are better off with the simpler lists, for those to be served."""


def cross_validate(proposals: Proposals, teachers: Holdout, seed: int) -> tuple[Lesson, dict[str, Lists]]:
    """What to serve, and with how many trees. Also each teacher's orders, by a fold that left them out."""
    names, warm = proposals.pool.models, proposals.warm
    if len(names) == 1:
        return Lesson(choice=names[0], models=names), {}
    folds = np.random.default_rng(seed).permutation(len(teachers)) % FOLDS
    short, scores = shortlisted(proposals.pool, _blend_unseen(proposals, teachers, folds))
    orders, gains, rounds = {BLEND: in_order(short, scores)}, gains_of(short.items, teachers)[warm], 0
    if gains.any(axis=1).sum() >= FEWEST_FOR_TREES:
        described, _ = describe(short[warm], scores[warm], proposals.features)
        rounds, scores[warm] = try_trees(described, gains, folds[warm], seed)
        orders[TREES] = in_order(short, scores)

    models, choice = _contest(proposals, orders, teachers, folds)
    return Lesson(choice=choice, models=models, rounds=rounds), orders


def _contest(
    proposals: Proposals, orders: dict[str, Lists], teachers: Holdout, folds: Indices
) -> tuple[list[str], str]:
    """The sources, best first, and what to serve. Users with no event keep their blend, so have no vote."""

    def marks(lists: Lists) -> PerUser:
        return accuracy(lists.items, teachers, HEADLINE_K)[HEADLINE][proposals.warm]

    def best_first(rows: Mask) -> list[str]:
        return sorted(alone, key=lambda name: -alone[name][rows].sum())

    alone = {name: marks(proposals.lists[name]) for name in proposals.pool.models}
    folds = folds[proposals.warm]
    source = np.zeros(len(folds))
    for fold in range(FOLDS):
        backed = proposals.filled(proposals.lists[best_first(folds != fold)[0]], orders[BLEND])
        source[folds == fold] = marks(backed)[folds == fold]
    models = best_first(folds >= 0)
    merged = {name: marks(proposals.filled(each)) for name, each in orders.items()}
    return models, choose(merged, source) or models[0]


def choose(merged: dict[str, PerUser], source: PerUser) -> str | None:
    """None for the source. The trees yield to the blend, and either to the source, only to a clear lead."""
    best = TREES if TREES in merged and not _leads(merged[BLEND], merged[TREES]) else BLEND
    return None if _leads(source, merged[best]) else best


def _leads(marks: PerUser, others: PerUser) -> bool:
    """By a standard error. Less is mostly the teachers' luck."""
    lead = marks - others
    return bool((lead > 0).sum() >= FEWEST_AHEAD and lead.mean() > lead.std(ddof=1) / len(lead) ** 0.5)


def teach(lesson: Lesson, proposals: Proposals, holdout: Holdout, seed: int) -> Ranker:
    """Fit the weights and the trees. What the teachers chose stands."""
    if len(lesson.models) == 1:
        return Ranker(lesson)
    pool, warm = proposals.pool, proposals.warm
    gains = gains_of(pool.items, holdout)
    weights, cold_weights = (fit_blend(pool, gains * group[:, None]) for group in (warm, ~warm))
    lesson = lesson.model_copy(update={"weights": weights, "cold_weights": cold_weights})
    if lesson.rounds:
        short, scores = Ranker(lesson).shortlists(proposals)
        gains = gains_of(short.items, holdout)
        useful = warm & gains.any(axis=1)
        described, names = describe(short[useful], scores[useful], proposals.features)
        trees = grow(described, gains[useful], lesson.rounds, seed)
        lesson = lesson.model_copy(update={"features": names, "trees": trees})
    return Ranker(lesson)


def _blend_unseen(proposals: Proposals, teachers: Holdout, folds: Indices) -> Floats:
    pool, gains = proposals.pool, gains_of(proposals.pool.items, teachers)
    scores = np.empty_like(gains)
    for group in (proposals.warm, ~proposals.warm):
        for fold in np.unique(folds[group]):
            left_out = group & (folds == fold)
            scores[left_out] = blended(pool[left_out], fit_blend(pool, gains * (group & ~left_out)[:, None]))
    return scores
