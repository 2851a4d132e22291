"""Write the lists from cut 2: each user's, each item's, and the one for unknown visitors."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightrec.jobs.catalogue import load_titles
from nightrec.jobs.datasets import with_graphs
from nightrec.jobs.run import Columns, Result, Run
from nightrec.models import similar
from nightrec.models.data import NO_ITEM, Dataset, Indices, blocks
from nightrec.models.evidence import MISSING
from nightrec.models.ranking.panel import Panel, Proposals
from nightrec.models.ranking.pool import DEPTH
from nightrec.models.ranking.ranker import Ranker
from nightrec.models.ranking.rules import SPARE
from nightrec.models.reasons.witnesses import Witnesses
from nightrec.models.reasons.wording import Wording
from nightrec.models.topk import Lists
from nightrec.schemas.tables import FALLBACK

BLOCK_ROWS = 100_000
"""A block is a row group, so one user's list can be read without the others."""


def serve(run: Run, panel: Panel, ranker: Ranker) -> Result:
    data, result = panel.features.data, {"over_caps": 0}
    titles, by_id = load_titles(run, data), pc.sort_indices(data.ids.item).to_numpy().astype(np.int64)
    witnesses = Witnesses(panel, ranker.lesson)
    wording = Wording(data, titles, run.config.graphs.neighbours, run.result("check")["voided"])

    def recommendations() -> Iterator[Columns]:
        for users in blocks(np.arange(data.n_users), BLOCK_ROWS // max(panel.top_k, DEPTH)):
            proposals = panel.propose(users)
            lists = ranker.served(proposals)
            result["over_caps"] += int(panel.rules.exceeded(lists.items).sum()) if panel.rules else 0
            yield _recommended(proposals, lists, witnesses, wording)
            run.progress(int(users[-1]) + 1, data.n_users, "users")

    run.write("recommendations", recommendations())
    run.write("similar_items", _similar(with_graphs(data, run, 2, similar.GRAPHS), titles, panel, by_id))
    run.write("popular", [_popular(panel)])
    run.write("items", [_catalogue(data, titles, panel, by_id)])
    return result


def _recommended(proposals: Proposals, lists: Lists, witnesses: Witnesses, wording: Wording) -> Columns:
    ids, users, models = proposals.features.data.ids, proposals.pool.users, witnesses.lesson.models
    at = rows, places = np.nonzero(lists.items != NO_ITEM)
    sources, found = witnesses.testimony(proposals, lists.items)
    return {
        "user_id": ids.user.take(users[rows]),
        "rank": places + 1,
        "item_id": ids.item.take(lists.items[at]),
        "score": lists.scores[at],
        "source": pa.array([FALLBACK, *models]).take(sources + 1),
        "reason": wording.of(users[rows], lists.items[at], found),
        "because_item_id": ids.item.take(pa.array(found.own_item, mask=found.own_item == MISSING)),
    }


def _similar(data: Dataset, titles: pa.Array, panel: Panel, by_id: Indices) -> Iterator[Columns]:
    popular = panel.popular.overall(panel.top_k + 1)
    for items, found in similar.similar_items(data, titles, by_id, panel.top_k, popular):
        at = rows, places = np.nonzero(found.items != NO_ITEM)
        yield {
            "item_id": data.ids.item.take(items[rows]),
            "rank": places + 1,
            "similar_item_id": data.ids.item.take(found.items[at]),
            "score": found.scores[at],
        }


def _popular(panel: Panel) -> Columns:
    best = panel.popular.overall(panel.top_k + SPARE)[None]
    lists = Lists(best, panel.popular.item_scores.numpy()[best]).first(panel.top_k + SPARE)
    items, scores = panel.rules.applied(lists, panel.top_k) if panel.rules else lists.first(panel.top_k)
    real = items != NO_ITEM
    return {
        "rank": np.arange(real.sum()) + 1,
        "item_id": panel.features.data.ids.item.take(items[real]),
        "score": scores[real],
    }


def _catalogue(data: Dataset, titles: pa.Array, panel: Panel, by_id: Indices) -> Columns:
    best, ranks = panel.popular.overall(data.n_items), np.zeros(data.n_items, np.int64)
    ranks[best] = np.arange(len(best)) + 1  # with a null among them, pandas would read floats
    return {
        "item_id": data.ids.item.take(by_id),
        "title": titles.take(by_id),
        "available": data.eligibility.available[by_id],
        "users": data.audience[by_id],
        "popular_rank": ranks[by_id],
    }
