"""Teach the ranker and judge every model on cut 1. Then write the tables from cut 2."""

import logging
from collections.abc import Container, Iterable, Iterator
from typing import Any, cast

import numpy as np
import pyarrow as pa

from nightrec.jobs import storage
from nightrec.jobs.datasets import Holdouts, load_dataset, load_holdouts, load_model, with_graphs
from nightrec.jobs.marking import Mark, lift, mark
from nightrec.jobs.run import Result, Run, fit_step
from nightrec.models.data import blocks
from nightrec.models.popular import Popular
from nightrec.models.ranking import features
from nightrec.models.ranking.panel import Panel
from nightrec.models.ranking.pool import DEPTH
from nightrec.models.ranking.ranker import Ranker
from nightrec.models.ranking.teaching import cross_validate, teach
from nightrec.models.registry import FALLBACK
from nightrec.models.topk import NO_ITEM
from nightrec.schemas.errors import ModelFailed, StepFailed
from nightrec.schemas.tables import EVERYONE, HEADLINE, TABLES

log = logging.getLogger(__name__)

BLOCK_ROWS = 100_000
MOST_HEARD = 12_000
HEARD_ROWS = 3_000_000


def rank(run: Run) -> Result:
    """A model that crashes here is left out, and the ranker taught again without it."""
    unheard = (name for name in run.manifest.models if fit_step(name) not in run.manifest.steps)
    left_out = dict.fromkeys(unheard, "its task ended with no word")
    while True:
        try:
            return _rank(run, left_out) | {"left_out": left_out}
        except ModelFailed as failure:
            if failure.model == FALLBACK:
                raise
            log.warning(f"{failure.model} failed: {failure}. The night goes on without it")
            left_out[failure.model] = str(failure)


def _rank(run: Run, without: Container[str]) -> Result:
    ranker, result = _teach_and_judge(run, load_panel(run, 1, without))
    storage.write_record(run.lesson, ranker.lesson)
    log.info(f"Serving {ranker.lesson.choice}")
    panel = load_panel(run, 2, without)
    _write(run, "recommendations", _recommendations(run, panel, ranker))
    _write(run, "popular", [_popular(panel.popular, panel.top_k)])
    return {"served": ranker.lesson.choice, **result}


def load_panel(run: Run, cut: int, without: Container[str] = ()) -> Panel:
    def fitted(name: str) -> bool:
        step = fit_step(name)
        return name not in without and run.manifest.finished(step) and "skipped" not in run.result(step)

    if not fitted(FALLBACK):
        raise StepFailed(f"`{FALLBACK}` was not fitted, and every list depends on it")
    data = load_dataset(run, cut)
    return Panel(
        {
            name: load_model(run, cut, name, data)
            for name in list(filter(fitted, run.manifest.models)) or [FALLBACK]
        },
        cast(Popular, load_model(run, cut, FALLBACK, data)),
        features.Features(with_graphs(data, run, cut, features.GRAPHS)),
        run.config.top_k,
    )


def heard_holdouts(run: Run, panel: Panel) -> Holdouts:
    """As many of the teachers and judges as can have their proposals held at once."""
    most = min(MOST_HEARD, HEARD_ROWS // panel.top_k)
    return Holdouts(*(holdout.sample(most) for holdout in load_holdouts(run, panel.features.data)))


def _teach_and_judge(run: Run, panel: Panel) -> tuple[Ranker, Result]:
    seed = run.config.seed
    teachers, judges = heard_holdouts(run, panel)
    if not teachers:
        log.warning("The holdout has no teachers, so no model could be compared with another")
    run.progress(0, 3, "proposing")
    everyone = teachers.joined(judges)
    proposals, teaching = panel.propose(everyone.users), np.isin(everyone.users, teachers.users)
    run.progress(1, 3, "teaching the ranker")
    heard = proposals[teaching]
    lesson, orders = cross_validate(heard, teachers, seed)
    ranker = teach(lesson, heard, teachers, seed)
    marks = {"teachers": list(mark(heard, ranker, orders, teachers))}
    run.progress(2, 3, "judging")
    heard = proposals[~teaching]
    orders = ranker.orders(heard)
    marks["judges"] = list(mark(heard, ranker, orders, judges))
    verdict = {"lift": lift(heard, ranker, orders, judges) if judges else None}
    _write(run, "metrics", [_metrics(marks)])
    # With the verdict in, the ranker catches up on the judges' events, as every model has.
    return teach(lesson, proposals, everyone, seed), {
        "teachers": len(teachers),
        "judges": len(judges),
        **verdict,
    }


def _recommendations(run: Run, panel: Panel, ranker: Ranker) -> Iterator[dict[str, Any]]:
    data, models = panel.features.data, ranker.lesson.models
    for users in blocks(np.arange(data.n_users), BLOCK_ROWS // max(panel.top_k, DEPTH)):
        proposals = panel.propose(users)
        lists = ranker.served(proposals)
        rows, places = np.nonzero(lists.items != NO_ITEM)
        credited = proposals.credit(lists.items, models)[rows, places]
        yield {
            "user_id": data.ids.user.take(users[rows]),
            "rank": places + 1,
            "item_id": data.ids.item.take(lists.items[rows, places]),
            "score": lists.scores[rows, places],
            "source": pa.array([FALLBACK, *models]).take(credited + 1),
            "reason": pa.nulls(len(rows)),
            "because_item_id": pa.nulls(len(rows)),
        }
        run.progress(int(users[-1]) + 1, data.n_users, "users")


def _popular(popular: Popular, top_k: int) -> dict[str, Any]:
    items = popular.overall(top_k)
    return {
        "rank": np.arange(len(items)) + 1,
        "item_id": popular.data.ids.item.take(items),
        "score": popular.item_scores.numpy()[items],
    }


def _metrics(marks: dict[str, list[Mark]]) -> dict[str, Any]:
    for model, segment, metric, (value, low, high) in marks["judges"]:
        if (segment, metric) == (EVERYONE, HEADLINE):
            log.info(f"{model}: judges' {HEADLINE} {value:.4f} ({low:.4f} to {high:.4f})")
    rows = [
        (model, split, segment, metric, *figure)
        for split, found in marks.items()
        for model, segment, metric, figure in found
    ]
    return {name: [row[place] for row in rows] for place, name in enumerate(TABLES["metrics"].names[:-1])}


def _write(run: Run, name: str, parts: Iterable[dict[str, Any]]) -> None:
    def stamped(columns: dict[str, Any]) -> pa.Table:
        table = pa.table(columns)
        return table.append_column("run_id", pa.repeat(run.manifest.run_id, len(table))).cast(TABLES[name])

    storage.write_table(run.table(name), TABLES[name], map(stamped, parts))
