"""Rerun the comparisons of MNHER's paper, on sets whose truth is a random fifth:

python -m benchmarks.mnher SET...
"""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import typer

from benchmarks.common import prepare, truth
from benchmarks.variants import compare, trained
from nightrec.jobs.run import Run
from nightrec.models.metrics import PerUser, accuracy

K = 10
NO_WALKS = {"projections": False, "friends": False, "tags": False}
VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {
    "PageRank (the defaults)": ("mnher", {}),
    **{kind: ("mnher", {"walks": {"centrality": kind}}) for kind in ("eigenvector", "betweenness")},
    "no centrality": ("mnher", {"walks": {"centrality": "none"}}),
    "without tags": ("mnher", {"tags": False}),
    "without friends": ("mnher", {"friends": False}),
    "without either": ("mnher", {"friends": False, "tags": False}),
    "interactions alone": ("mnher", NO_WALKS),
    "without similar users": ("mnher", {"own_share": 1}),
    "the paper's loss": ("mnher", {"loss": "logistic", "learning_rate": 0.01}),
    "BPR": ("mnher", {**NO_WALKS, "own_share": 1, "loss": "bpr", "learning_rate": 0.01}),
}


def marks(run: Run, folder: Path, variant: tuple[str, dict[str, Any]]) -> dict[str, PerUser]:
    source = trained(run, *variant)
    wanted = truth(folder, source.model.data)
    items = source.items(wanted.users, K)
    hits = wanted.hits(items)
    found, sizes = accuracy(items, wanted, K), np.diff(wanted.wanted.indptr)
    return {
        "F1@10": 2 * hits.sum(axis=1) / (K + sizes),
        "MAP@10": (hits * hits.cumsum(axis=1) / np.arange(1, K + 1)).sum(axis=1) / sizes.clip(max=K),
        "MRR@10": found["mrr@10"],
        "NDCG@10": found["ndcg@10"],
    }


def main(folders: list[Path]) -> None:
    for folder in folders:
        compare("mnher", folder, VARIANTS, partial(marks, prepare(folder, "mnher"), folder))


if __name__ == "__main__":
    typer.run(main)
