"""Judge every model on cut 1, and write the tables from the teachers' favourite on cut 2."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
import pyarrow as pa

from nightrec.jobs import storage
from nightrec.jobs.datasets import load_dataset, load_holdouts, with_graphs
from nightrec.jobs.run import Result, Run, fit_step
from nightrec.models import registry
from nightrec.models.base import Model
from nightrec.models.data import Dataset, Indices, blocks
from nightrec.models.metrics import HEADLINE, HEADLINE_K, Estimate, Holdout, accuracy, estimate
from nightrec.models.popular import Popular
from nightrec.models.registry import FALLBACK
from nightrec.models.topk import NO_ITEM, Lists, top_up
from nightrec.schemas.errors import StepFailed
from nightrec.schemas.tables import PUBLISHED_MODEL, TABLES

log = logging.getLogger(__name__)

BLOCK_ROWS = 500_000
Marks = dict[str, Estimate]


@dataclass(frozen=True)
class Source:
    """A model's lists as a user would get them: topped up from `popular`."""

    model: Model[Any]
    popular: Popular

    @classmethod
    def load(cls, run: Run, name: str, cut: int, data: Dataset) -> Self:
        data = with_graphs(data, run, cut, name)
        models = {each: registry.create(each, run.config, data) for each in (name, FALLBACK)}
        for each, model in models.items():
            model.load(run.model(each, cut))
        return cls(models[name], cast(Popular, models[FALLBACK]))

    def lists(self, users: Indices, k: int) -> tuple[Lists, Indices]:
        """The lists, and how many items of each are the model's own."""
        lists = self.model.propose(users, k)
        own = (lists.items != NO_ITEM).sum(axis=1)
        short = own < k
        filled = top_up(Lists(lists.items[short], lists.scores[short]), self.popular.propose(users[short], k))
        lists.items[short], lists.scores[short] = filled
        return lists, own


def rank(run: Run) -> Result:
    fitted = _fitted(run)
    earlier, whole = load_dataset(run, 1), load_dataset(run, 2)
    holdouts = load_holdouts(run, earlier)
    marks: dict[str, dict[str, Marks]] = {}
    for name in fitted:
        source = Source.load(run, name, 1, earlier)
        marks[name] = {
            split: _mark(source, holdout, run.config.top_k)
            for split, holdout in holdouts._asdict().items()
            if holdout
        }
    served = _choose([name for name in fitted if name in run.manifest.models] or [FALLBACK], marks)
    marks[PUBLISHED_MODEL] = marks[served]
    _report(marks, served)
    source = Source.load(run, served, 2, whole)
    _write(run, "recommendations", _recommendations(run, source, served))
    _write(run, "popular", [_popular(source.popular, run.config.top_k)])
    _write(run, "metrics", [_metrics(marks)])
    return {"served": served, "teachers": len(holdouts.teachers), "judges": len(holdouts.judges)}


def _fitted(run: Run) -> list[str]:
    fitted = []
    for name in registry.with_fallback(run.manifest.models):
        if run.manifest.finished(fit_step(name)) and "skipped" not in run.result(fit_step(name)):
            fitted.append(name)
        elif name == FALLBACK:
            raise StepFailed(f"`{FALLBACK}` was not fitted, and every list depends on it")
    return fitted


def _mark(source: Source, holdout: Holdout, top_k: int) -> Marks:
    lengths = sorted({HEADLINE_K, top_k})
    parts = []
    for rows in blocks(np.arange(len(holdout)), BLOCK_ROWS // top_k):
        lists, _ = source.lists(holdout.users[rows], top_k)
        parts.append(
            {name: value for k in lengths for name, value in accuracy(lists.items, holdout[rows], k).items()}
        )
    return {metric: estimate(np.concatenate([part[metric] for part in parts])) for metric in parts[0]}


def _choose(names: list[str], marks: dict[str, dict[str, Marks]]) -> str:
    if "teachers" not in marks[names[0]]:
        log.warning("The holdout has no teachers, so no model could be compared with another")
        return names[0]
    return max(names, key=lambda name: marks[name]["teachers"][HEADLINE].value)


def _report(marks: dict[str, dict[str, Marks]], served: str) -> None:
    for name, splits in marks.items():
        if name != PUBLISHED_MODEL and "judges" in splits:
            value, low, high = splits["judges"][HEADLINE]
            log.info(f"{name}: judges' {HEADLINE} {value:.4f} ({low:.4f} to {high:.4f})")
    log.info(f"Serving {served}")


def _recommendations(run: Run, source: Source, name: str) -> Iterator[dict[str, Any]]:
    data, top_k = source.model.data, run.config.top_k
    for users in blocks(np.arange(data.n_users), BLOCK_ROWS // top_k):
        lists, own = source.lists(users, top_k)
        rows, places = np.nonzero(lists.items != NO_ITEM)
        yield {
            "user_id": data.ids.user.take(users[rows]),
            "rank": places + 1,
            "item_id": data.ids.item.take(lists.items[rows, places]),
            "score": lists.scores[rows, places],
            "source": pa.array([name, FALLBACK]).take((places >= own[rows]).astype(np.int8)),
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


def _metrics(marks: dict[str, dict[str, Marks]]) -> dict[str, Any]:
    rows = [
        (model, split, "all", metric, *figures)
        for model, splits in marks.items()
        for split, metrics in splits.items()
        for metric, figures in metrics.items()
    ]
    return {name: [row[place] for row in rows] for place, name in enumerate(TABLES["metrics"].names[:-1])}


def _write(run: Run, name: str, parts: Iterable[dict[str, Any]]) -> None:
    def stamped(columns: dict[str, Any]) -> pa.Table:
        table = pa.table(columns)
        return table.append_column("run_id", pa.repeat(run.manifest.run_id, len(table))).cast(TABLES[name])

    storage.write_table(run.table(name), TABLES[name], map(stamped, parts))
