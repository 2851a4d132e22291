"""The rows of `metrics`, for one split of the holdout."""

from collections.abc import Iterator, Mapping

import numpy as np

from nightrec.models.data import Dataset, Indices, Mask
from nightrec.models.metrics import Estimate, Holdout, Mark, PerUser, accuracy, estimate
from nightrec.models.ranking.panel import Proposals
from nightrec.models.ranking.pool import DEPTH, Pool
from nightrec.models.ranking.ranker import Ranker
from nightrec.models.topk import Lists
from nightrec.models.variety import coverage, diversity, likeness, novelty
from nightrec.schemas.tables import (
    EVERYONE,
    HEADLINE,
    HEADLINE_K,
    PUBLISHED_MODEL,
    SEGMENTS,
    UNION,
    UNRULED,
)


def mark(proposals: Proposals, ranker: Ranker, orders: dict[str, Lists], holdout: Holdout) -> Iterator[Mark]:
    """Every list is marked as a user would get it. A segment with no user has no row."""
    data = proposals.features.data
    lists = {name: proposals.filled(own) for name, own in proposals.lists.items()}
    lists |= {name: ranker.finished(proposals, name, orders) for name in orders}
    if proposals.rules:
        lists[UNRULED] = ranker.finished(proposals, ranker.lesson.choice, orders)
    lists[PUBLISHED_MODEL] = ranker.served(proposals, orders)
    segments, available = _segments(data, holdout.users), int(data.eligibility.available.sum())
    for model, metric, marks in (*_of_lists(lists, holdout, data), *_of_pool(proposals.pool, holdout)):
        for segment, within in segments.items():
            yield Mark(model, segment, metric, estimate(marks[within]))
    for model, (items, _) in lists.items():
        for segment, within in segments.items():
            yield Mark(
                model, segment, f"coverage@{HEADLINE_K}", coverage(items[within, :HEADLINE_K], available)
            )


def gains(
    proposals: Proposals, ranker: Ranker, orders: dict[str, Lists], holdout: Holdout
) -> dict[str, Estimate]:
    """What the served lists gain, user by user: over `popular`, and by any list rules."""

    def marks(lists: Lists) -> PerUser:
        return accuracy(lists.items, holdout, HEADLINE_K)[HEADLINE]

    served, rivals = marks(ranker.served(proposals, orders)), {"lift": proposals.filled()}
    if proposals.rules:
        rivals["rules_lift"] = ranker.finished(proposals, ranker.lesson.choice, orders)
    return {name: estimate(served - marks(lists), least=-1) for name, lists in rivals.items()}


def _segments(data: Dataset, users: Indices) -> dict[str, Mask]:
    places = np.searchsorted(list(SEGMENTS.values()), np.diff(data.owned.indptr)[users], side="right") - 1
    segments = {EVERYONE: places >= 0} | {name: places == place for place, name in enumerate(SEGMENTS)}
    return {name: within for name, within in segments.items() if within.any()}


def _of_lists(
    lists: Mapping[str, Lists], holdout: Holdout, data: Dataset
) -> Iterator[tuple[str, str, PerUser]]:
    units = likeness(data)
    for model, (items, _) in lists.items():
        for k in sorted({HEADLINE_K, items.shape[1]}):
            yield from ((model, metric, marks) for metric, marks in accuracy(items, holdout, k).items())
        yield model, f"novelty@{HEADLINE_K}", novelty(items[:, :HEADLINE_K], data)
        yield model, f"diversity@{HEADLINE_K}", diversity(items[:, :HEADLINE_K], units)


def _of_pool(pool: Pool, holdout: Holdout) -> Iterator[tuple[str, str, PerUser]]:
    hits, proposed = holdout.hits(pool.items), pool.places < DEPTH
    yield UNION, "recall", hits.sum(axis=1) / holdout.sizes
    lone_hits = hits & (proposed.sum(axis=0, dtype=np.uint8) == 1)
    for model, own in zip(pool.models, proposed, strict=True):
        yield model, "added_recall", (lone_hits & own).sum(axis=1) / holdout.sizes
