"""Rerun the comparisons of MVEF's paper on a set with several event types:

python -m benchmarks.mvef SET
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import typer

from benchmarks.common import prepare, truth
from benchmarks.variants import compare, trained
from nightrec.models.data import Dataset, Interactions
from nightrec.models.metrics import PerUser, accuracy

PAPER = {"loss": "bpr", "dimensions": 64, "other_events": 0, "learning_rate": 0.01}
TARGET = "<target>"
# For each row: the model, its settings, and the one event type that it sees, if not all.
VARIANTS: dict[str, tuple[str, dict[str, Any], str | None]] = {
    "CA (the defaults)": ("mvef", {}, None),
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


def main(folder: Path) -> None:
    run = prepare(folder, "mvef")

    def marks(variant: tuple[str, dict[str, Any], str | None]) -> dict[str, PerUser]:
        name, settings, event = variant
        source = trained(run, name, settings, lambda data: only(data, event))
        wanted = truth(folder, source.popular.data)
        found = accuracy(source.items(wanted.users, run.config.top_k), wanted, 10)
        return {"HR@10": found["hit_rate@10"], "NDCG@10": found["ndcg@10"]}

    compare("mvef", folder, VARIANTS, marks)


if __name__ == "__main__":
    typer.run(main)
