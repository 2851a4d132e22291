"""Rerun the comparisons of MVEF's paper on a set with several event types:

    python -m benchmarks.mvef SET

Each finished variant is kept under benchmarks/results, so a second call resumes.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import typer

from benchmarks.common import RESULTS, command, print_table, truth
from nightrec.jobs.datasets import load_dataset, load_holdouts
from nightrec.jobs.rank import Source
from nightrec.jobs.run import Run
from nightrec.models import registry
from nightrec.models.data import Dataset, Interactions
from nightrec.models.metrics import HEADLINE, HEADLINE_K, accuracy

PAPER = {"loss": "bpr", "dimensions": 64, "other_events": 0, "learning_rate": 0.01}
OURS = "CA (the defaults)"
TARGET = "<target>"
# For each row: the model, its settings, and the one event type that it sees, if not all.
VARIANTS: dict[str, tuple[str, dict[str, Any], str | None]] = {
    OURS: ("mvef", {}, None),
    "CC": ("mvef", {"variant": "CC"}, None),
    "AC": ("mvef", {"variant": "AC"}, None),
    "layers concatenated": ("mvef", {"pooling": "concat"}, None),
    **{f"K = {layers}": ("mvef", {"layers": layers}, None) for layers in (0, 1, 2, 4)},
    "positives left in the graph": ("mvef", {"hide_positives": False}, None),
    "target positives only": ("mvef", {"other_events": 0}, None),
    "the paper's loss": ("mvef", PAPER, None),
    "LightGCN, all events": ("lightgcn", {}, None),
    "LightGCN, target only, the paper's loss": ("lightgcn", PAPER, TARGET),
    "BPR, target only": ("lightgcn", {**PAPER, "layers": 0}, TARGET),
    "in the cart, not yet bought": ("history", {}, "cart"),
    "history": ("history", {}, None),
}


def only(data: Dataset, event: str | None) -> Dataset:
    if event is None:
        return data
    kept = data.interactions.event == (
        data.target if event == TARGET else data.ids.event.to_pylist().index(event)
    )
    return replace(
        data, interactions=Interactions(*(column[kept] for column in vars(data.interactions).values()))
    )


def marks(run: Run, folder: Path, name: str, settings: dict[str, Any], event: str | None) -> Any:
    """Each user's hit and NDCG, by the steps of a night: fit on cut 1, catch up, top up."""
    earlier, whole = load_dataset(run, 1), load_dataset(run, 2)
    config = run.config.model_copy(update={"models": {name: settings}})
    first, second = (registry.create(name, config, only(data, event)) for data in (earlier, whole))
    first.fit(load_holdouts(run, earlier).teachers)
    second.inherit(first)
    second.catch_up()
    wanted = truth(folder, whole)
    lists, _ = Source(second, Source.load(run, registry.FALLBACK, 2, whole).popular).lists(
        wanted.users, run.config.top_k
    )
    found = accuracy(lists.items, wanted, HEADLINE_K)
    return np.stack([found[f"hit_rate@{HEADLINE_K}"], found[HEADLINE]])


def main(folder: Path) -> None:
    results = RESULTS / "mvef" / folder.name
    run = command(folder / "nightrec.yaml", results / "out", "--models", registry.FALLBACK)
    rows = []
    for label, variant in VARIANTS.items():
        path = results / f"{label}.npy"
        if not path.exists():
            np.save(path, marks(run, folder, *variant))
        hits, ndcg = np.load(path)
        gap = ndcg - np.load(results / f"{OURS}.npy")[1]
        margin = 1.96 * gap.std(ddof=1) / len(gap) ** 0.5
        rows.append([label, f"{hits.mean():.4f}", f"{ndcg.mean():.4f}", f"{gap.mean():+.4f} ± {margin:.4f}"])
        typer.echo(rows[-1], err=True)
    print_table([folder.name, "HR@10", "NDCG@10", "against CA"], rows)


if __name__ == "__main__":
    typer.run(main)
