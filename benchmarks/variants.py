"""Rerun a paper's comparisons. Each row is kept under benchmarks/results, so a second call resumes."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import typer

from benchmarks.common import RESULTS, print_table
from nightrec.jobs.datasets import load_dataset, load_for_training, load_holdouts, load_model
from nightrec.jobs.run import Run
from nightrec.models import registry
from nightrec.models.base import Model
from nightrec.models.data import Dataset, Indices
from nightrec.models.metrics import PerUser
from nightrec.models.progress import Progress, silent
from nightrec.models.topk import top_up
from nightrec.models.walking import walked
from nightrec.schemas.tables import FALLBACK

HEADLINE = "NDCG@10"


class Source(NamedTuple):
    model: Model[Any]
    popular: Model[Any]

    def items(self, users: Indices, k: int) -> Indices:
        """The model's lists, topped up as a user would get them."""
        return top_up(self.model.propose(users, k), self.popular.propose(users, k)).items


def whole(data: Dataset) -> Dataset:
    return data


def trained(
    run: Run,
    name: str,
    settings: dict[str, Any],
    view: Callable[[Dataset], Dataset] = whole,
    progress: Progress = silent,
) -> Source:
    """By the steps of a night: walk, fit on cut 1, catch up, top up. The model sees a `view` of each cut."""
    config = run.config.model_copy(update={"models": {name: settings}})
    corpora = registry.corpora(name, config)
    cuts = (walked(view(load_for_training(run, cut, name)), corpora, config.seed) for cut in (1, 2))
    first, second = (registry.create(name, config, data) for data in cuts)
    first.fit(load_holdouts(run, first.data).teachers, progress)
    second.inherit(first)
    second.catch_up()
    return Source(second, load_model(run, 2, FALLBACK, load_dataset(run, 2)))


def compare[Variant](
    paper: str, folder: Path, variants: Mapping[str, Variant], marks: Callable[[Variant], dict[str, PerUser]]
) -> None:
    """Print each variant's means, and its gap from the first with a 95% interval, paired over users."""
    results = RESULTS / paper / folder.name
    rows: list[list[str]] = []
    results.mkdir(parents=True, exist_ok=True)
    for label, variant in variants.items():
        if not (path := results / f"{label}.npz").exists():
            np.savez(path, allow_pickle=False, **marks(variant))
        found = np.load(path)
        gap = found[HEADLINE] - np.load(results / f"{next(iter(variants))}.npz")[HEADLINE]
        against = f"{gap.mean():+.4f} ± {1.96 * gap.std(ddof=1) / len(gap) ** 0.5:.4f}" if rows else ""
        rows.append(
            [
                label,
                *(f"{each.mean():.4f}" if len(each) > 1 else str(*each) for each in found.values()),
                against,
            ]
        )
        typer.echo(rows[-1], err=True)
    print_table([folder.name, *found, "against the first"], rows)
    print()
