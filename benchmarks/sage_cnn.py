"""Rerun the comparisons of GraphSAGE-CNN's paper:

python -m benchmarks.sage_cnn SET...
"""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import typer

from benchmarks.common import prepare, truth
from benchmarks.variants import compare, trained
from nightrec.jobs.run import Run
from nightrec.models.data import Dataset, Indices
from nightrec.models.metrics import Holdout, PerUser, accuracy
from nightrec.models.sage_cnn.model import SageCnn

SAMPLED = 99
BPR = {"layers": 0, "loss": "bpr", "learning_rate": 0.01}
VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {
    "mean, 3 blocks, t = 16 (the defaults)": ("sage_cnn", {}),
    "pool": ("sage_cnn", {"aggregator": "pool"}),
    "LSTM": ("sage_cnn", {"aggregator": "lstm"}),
    "MLP, t = 32": ("sage_cnn", {"side": 32, "blocks": 0}),
    **{f"{n} block{'s' * (n > 1)}, t = 32": ("sage_cnn", {"side": 32, "blocks": n}) for n in range(1, 6)},
    "the dot product alone": ("sage_cnn", {"shortlist": 0}),
    "without attributes": ("sage_cnn", {"attributes": False}),
    "without the unsupervised loss": ("sage_cnn", {"walk_weight": 0}),
    "BPR": ("lightgcn", BPR),
    "popular": ("popular", {}),
}


def hundreds(wanted: Holdout, data: Dataset) -> Indices:
    """A row a user: one of their truth's items, then 99 that they never had. A new item is a sure miss."""
    random, rows = np.random.default_rng(0), []
    for row, user in enumerate(wanted.users):
        truths = wanted.wanted[[row]].indices
        never = np.setdiff1d(np.arange(data.n_items), [*truths, *data.pairs.item[data.pairs.user == user]])
        rows.append([random.choice(truths), *random.choice(never, SAMPLED, replace=False)])
    return np.array(rows)


def marks(run: Run, folder: Path, variant: tuple[str, dict[str, Any]]) -> dict[str, PerUser]:
    source = trained(run, *variant)
    model, wanted = source.model, truth(folder, source.model.data)
    items = hundreds(wanted, model.data)
    known = items < model.data.n_items
    # As in the paper, the CNN scores all hundred.
    score = model.logits if isinstance(model, SageCnn) else model.score
    scores = np.full(items.shape, -np.inf)
    scores[known] = score(wanted.users[known.nonzero()[0]], items[known])
    place = (scores[:, 1:] >= scores[:, :1]).sum(axis=1)
    found: dict[str, PerUser] = {}
    for k in (5, 10):
        hit = (place < k).astype(np.float64)
        found |= {f"HR@{k} of 100": hit, f"NDCG@{k} of 100": hit / np.log2(place + 2)}
    return found | {"NDCG@10": accuracy(source.items(wanted.users, 10), wanted, 10)["ndcg@10"]}


def main(folders: list[Path]) -> None:
    for folder in folders:
        compare("sage_cnn", folder, VARIANTS, partial(marks, prepare(folder, "sage_cnn"), folder))


if __name__ == "__main__":
    typer.run(main)
