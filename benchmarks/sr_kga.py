"""Rerun the comparisons of SR-KGA's paper, and plot hits against diversity as λ changes:

python -m benchmarks.sr_kga SET...
"""

from functools import partial
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import typer

from benchmarks.common import RESULTS, prepare, truth
from benchmarks.variants import compare, trained
from nightrec.jobs.datasets import load_graph
from nightrec.jobs.run import Run
from nightrec.models.metrics import PerUser, accuracy
from nightrec.models.taste import unit_rows
from nightrec.models.variety import diversity

K, LONG = 10, 50
WEIGHTS = {"λ = 0": 0, "λ = 0.1 (the defaults)": 0.1, "λ = 1": 1, "λ = 3": 3, "λ = 10": 10}
Variant = tuple[str, dict[str, Any]]
VARIANTS: dict[str, Variant] = {
    "λ = 0.1 (the defaults)": ("sr_kga", {}),
    "no TransR": ("sr_kga", {"transr_steps": 0}),
    "no graph": ("sr_kga", {"graph": False}),
    "SASRec": ("sasrec", {}),
}
DECODER_VARIANTS: dict[str, Variant] = {
    "no decoder": ("sr_kga", {"shortlist": 0}),
    **{label: ("sr_kga", {"diversity": weight}) for label, weight in WEIGHTS.items()},
}


def marks(run: Run, folder: Path, variant: Variant) -> dict[str, PerUser]:
    readings: dict[int, float] = {}
    source = trained(
        run, *variant, progress=lambda done, _, note: readings.update({done: float(note.split()[-1])})
    )
    wanted = truth(folder, source.model.data)
    items = source.items(wanted.users, LONG)
    near_best = min(done for done, reading in readings.items() if reading >= 0.95 * max(readings.values()))
    return {
        "steps to 95%": np.array([near_best]),
        "diversity@10": diversity(items[:, :K], unit_rows(load_graph(run, 2, "item_attributes"))),
        "hits@10": wanted.hits(items[:, :K]).sum(axis=1),
        "recall@50": accuracy(items, wanted, LONG)["recall@50"],
        "NDCG@10": accuracy(items, wanted, K)["ndcg@10"],
    }


def plot(results: Path) -> None:
    """Means over users, with 95% intervals."""
    figure, axes = plt.subplots(figsize=(6, 4), layout="constrained")
    path = []
    for label in (*WEIGHTS, "no decoder", "SASRec"):
        found = np.load(results / f"{label}.npz")
        both = np.stack([found["diversity@10"], found["hits@10"]])
        (x, y), (wide, high) = both.mean(axis=1), 1.96 * both.std(axis=1, ddof=1) / both.shape[1] ** 0.5
        axes.errorbar(x, y, high, wide, "o" if label in WEIGHTS else "s", elinewidth=0.5, label=label)
        path += [(x, y)] * (label in WEIGHTS)
    axes.plot(*zip(*path, strict=True), color="grey", linewidth=1)
    axes.set(xlabel="diversity of the top 10, by attributes", ylabel="hits in the top 10", title=results.name)
    figure.legend(loc="outside right center", frameon=False)
    with plt.rc_context({"svg.fonttype": "none"}):
        figure.savefig(results / "diversity.svg", metadata={"Date": None})


def main(
    folders: list[Path], decoder: bool = typer.Option(False, help="Vary the decoder too, and plot.")
) -> None:
    for folder in folders:
        variants = VARIANTS | DECODER_VARIANTS if decoder else VARIANTS
        compare("sr_kga", folder, variants, partial(marks, prepare(folder, "sr_kga"), folder))
        if decoder:
            plot(RESULTS / "sr_kga" / folder.name)


if __name__ == "__main__":
    typer.run(main)
