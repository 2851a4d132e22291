"""Write the lists from cut 2: each user's, each item's, and the one for unknown visitors."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightrec.jobs.catalogue import load_titles
from nightrec.jobs.datasets import with_graphs
from nightrec.jobs.run import Columns, Result, Run
from nightrec.models import similar
from nightrec.models.data import NO_ITEM, Dataset, Indices, blocks
from nightrec.models.evidence import MISSING
from nightrec.models.ranking.panel import Panel
from nightrec.models.ranking.pool import DEPTH
from nightrec.models.ranking.ranker import Ranker
from nightrec.models.ranking.rules import SPARE
from nightrec.models.reasons.witnesses import Witnesses
from nightrec.models.reasons.wording import Wording
from nightrec.models.threads import cores, in_threads
from nightrec.models.topk import Lists
from nightrec.schemas.tables import FALLBACK

BLOCK_ROWS = 50_000
"""A block is a row group, so one user's list can be read without the others."""
FIRST_USERS = 16


class Block(NamedTuple):
    rows: pa.Table
    over_caps: int


class Server:
    """Makes the lists of any block of users. It needs nothing from another block, so any machine can."""

    def __init__(self, run: Run, panel: Panel, ranker: Ranker) -> None:
        self.run, self.panel, self.ranker, self.data = run, panel, ranker, panel.features.data
        self.titles, self.witnesses = load_titles(run, self.data), Witnesses(panel, ranker.lesson)
        self.wording = Wording(
            self.data, self.titles, run.config.graphs.neighbours, run.result("check")["voided"]
        )
        self._users = list(blocks(np.arange(self.data.n_users), BLOCK_ROWS // max(panel.top_k, DEPTH)))
        self.n_blocks = len(self._users)
        self._lists(np.flatnonzero(self.data.active)[:FIRST_USERS])  # or each thread would fill the caches

    def block(self, number: int) -> Block:
        return self._lists(self._users[number])

    def _lists(self, users: Indices) -> Block:
        proposals, rules, ids = self.panel.propose(users), self.panel.rules, self.data.ids
        lists = self.ranker.served(proposals)
        at = rows, places = np.nonzero(lists.items != NO_ITEM)
        sources, found = self.witnesses.testimony(proposals, lists.items)
        columns = {
            "user_id": ids.user.take(users[rows]),
            "rank": places + 1,
            "item_id": ids.item.take(lists.items[at]),
            "score": lists.scores[at],
            "source": pa.array([FALLBACK, *self.ranker.lesson.models]).take(sources + 1),
            "reason": self.wording.of(users[rows], lists.items[at], found),
            "because_item_id": ids.item.take(pa.array(found.own_item, mask=found.own_item == MISSING)),
        }
        return Block(pa.table(columns), int(rules.exceeded(lists.items).sum()) if rules else 0)


Spread = Callable[[Server], Iterator[Block]]
"""Has every block made somewhere, and gives them in order."""


def on_cores(server: Server) -> Iterator[Block]:
    for numbers in blocks(np.arange(server.n_blocks), 16 * cores()):
        yield from in_threads(server.block, numbers)


def serve(run: Run, panel: Panel, ranker: Ranker, spread: Spread = on_cores) -> Result:
    server, result = Server(run, panel, ranker), {"over_caps": 0}
    data, titles = server.data, server.titles
    by_id = pc.sort_indices(data.ids.item).to_numpy().astype(np.int64)

    def recommendations() -> Iterator[pa.Table]:
        for done, (rows, over_caps) in enumerate(spread(server), start=1):
            result["over_caps"] += over_caps
            yield rows
            run.progress(done, server.n_blocks, "blocks of users")

    run.write("recommendations", recommendations())
    run.write("similar_items", _similar(with_graphs(data, run, 2, similar.GRAPHS), titles, panel, by_id))
    run.write("popular", [_popular(panel)])
    run.write("items", [_catalogue(data, titles, panel, by_id)])
    return result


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
