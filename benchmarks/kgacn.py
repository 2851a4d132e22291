"""Rerun the comparisons of KGACN's paper, on full lists:

python -m benchmarks.kgacn SET...
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import typer

from benchmarks.common import prepare, truth
from benchmarks.variants import compare, trained, whole
from nightrec.jobs.run import Run
from nightrec.models.data import NONE, Dataset, Knowledge
from nightrec.models.kgacn.model import Kgacn
from nightrec.models.metrics import PerUser, accuracy

K = 10


def shuffled(data: Dataset) -> Dataset:
    """Each item takes another's place in the graph. Two cuts with the same items are shuffled alike."""
    places = np.arange(data.n_nodes)
    places[: data.n_items] = np.random.default_rng(0).permutation(data.n_items)
    head, relation, tail = data.knowledge
    edges = np.stack([places[head], relation, places[tail]])
    return replace(data, knowledge=Knowledge(*edges[:, np.lexsort(edges[::-1])]))


def bare(data: Dataset) -> Dataset:
    return replace(data, knowledge=Knowledge(NONE, NONE, NONE))


Variant = tuple[dict[str, Any], Callable[[Dataset], Dataset]]
VARIANTS: dict[str, Variant] = {
    "concat (the defaults)": ({}, whole),
    "sum": ({"aggregator": "sum"}, whole),
    "neighbor": ({"aggregator": "neighbor"}, whole),
    "K = 8, d = 32": ({"neighbours": 8, "dimensions": 32}, whole),
    "uniform attention": ({"exact_weight": 0}, whole),
    "the paper's loss": ({"loss": "logistic", "learning_rate": 0.01}, whole),
    "the graph shuffled": ({}, shuffled),
    "no graph": ({}, bare),
}


def marks(run: Run, folder: Path, variant: Variant) -> dict[str, PerUser]:
    source = trained(run, "kgacn", *variant)
    model, wanted = cast(Kgacn, source.model), truth(folder, source.model.data)
    items = source.items(wanted.users, K)
    found = accuracy(items, wanted, K)
    some = wanted.sample(100).users
    every_item = model.propose(some, model.data.n_items).items[:, :K]
    kept = (model.propose(some, K).items[:, :, None] == every_item[:, None]).any(axis=1)
    return {
        "exact top 10 found": kept.mean(axis=1),
        "recall@10": found["recall@10"],
        "NDCG@10": found["ndcg@10"],
    }


def main(folders: list[Path]) -> None:
    for folder in folders:
        compare("kgacn", folder, VARIANTS, partial(marks, prepare(folder, "kgacn"), folder))


if __name__ == "__main__":
    typer.run(main)
