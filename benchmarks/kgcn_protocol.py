"""Score KGACN under the protocol that KGCN's AUC and F1 were published with:

    python -m benchmarks.kgcn_protocol SET

Only linked items count. Each user has as many negative rows as positive ones, and the rows are split 6:2:2.
"""

from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import typer
import yaml
from scipy.stats import mannwhitneyu

from benchmarks.common import RESULTS, prepare, print_table
from nightrec.jobs.datasets import load_for_training
from nightrec.models.data import Dataset, Floats, Indices, Mask
from nightrec.models.kgacn.model import Kgacn, KgacnSettings
from nightrec.models.metrics import Holdout

SPLITS = 3
PAIR = ["user_id", "item_id"]
PUBLISHED = {"dimensions": 16, "neighbours": 8, "loss": "logistic", "l2": 1e-4, "learning_rate": 0.01}
VARIANTS: dict[str, dict[str, Any]] = {
    "the defaults": {},
    **{
        f"KGCN's size and loss, {how}": PUBLISHED | {"aggregator": how}
        for how in ("concat", "sum", "neighbor")
    },
}


class Rows(NamedTuple):
    users: Indices
    items: Indices
    liked: Mask

    @classmethod
    def of(cls, rows: pd.DataFrame, data: Dataset) -> Self:
        users, items = (
            pd.Index(ids).get_indexer(rows[name]) for ids, name in zip(data.ids, PAIR, strict=False)
        )
        return cls(users, items, rows["liked"].to_numpy())

    def auc(self, scores: Floats) -> float:
        liked, other = scores[self.liked], scores[~self.liked]
        return float(mannwhitneyu(liked, other).statistic / len(liked) / len(other))

    def f1(self, scores: Floats, threshold: float) -> float:
        chosen = scores >= threshold
        return float(2 * (chosen & self.liked).sum() / (chosen.sum() + self.liked.sum()))


class StoppedByAuc(Kgacn):
    validation: Rows

    def reading(self, teachers: Holdout) -> float:
        return self.validation.auc(self.score(*self.validation[:2]))


def labelled(folder: Path, random: np.random.Generator) -> pd.DataFrame:
    """The rows, shuffled."""
    linked = pd.read_parquet(folder / "links.parquet")["item_id"].drop_duplicates()
    liked = pd.concat(pd.read_parquet(folder / f"{name}.parquet")[PAIR] for name in ("events", "truth"))
    liked = liked[liked["item_id"].isin(linked)].drop_duplicates()
    unliked = [
        (user, item)
        for user, own in liked.groupby("user_id")["item_id"]
        for item in linked[~linked.isin(own)].sample(len(own), random_state=random)
    ]
    rows = pd.concat([liked.assign(liked=True), pd.DataFrame(unliked, columns=PAIR).assign(liked=False)])
    return rows.sample(frac=1, random_state=random)


def split(folder: Path, seed: int) -> tuple[Dataset, Rows, Rows]:
    """The training rows' positives go through a night's Spark jobs, with the triples and no attributes."""
    rows, home = (
        labelled(folder, np.random.default_rng(seed)),
        RESULTS / "kgcn" / f"{folder.name}_split_{seed}",
    )
    training, *held = (
        rows[int(a * len(rows)) : int(b * len(rows))] for a, b in ((0, 0.6), (0.6, 0.8), (0.8, 1))
    )
    tables = {
        "events": training[training["liked"]][PAIR],
        "users": rows[["user_id"]].drop_duplicates(),
        "items": pd.read_parquet(folder / "links.parquet")[["item_id"]].drop_duplicates(),
        **{name: pd.read_parquet(folder / f"{name}.parquet") for name in ("triples", "links")},
    }
    home.mkdir(parents=True, exist_ok=True)
    if not (config := home / "nightrec.yaml").exists():
        for name, table in tables.items():
            table.to_parquet(home / f"{name}.parquet", index=False)
        config.write_text(
            yaml.dump({"inputs": {name: f"{name}.parquet" for name in tables}, "repeats": False})
        )
    data = load_for_training(prepare(home, "kgacn"), 2, "kgacn")
    return data, Rows.of(held[0], data), Rows.of(held[1], data)


def marks(validation: Rows, test: Rows, on_validation: Floats, on_test: Floats) -> tuple[float, float]:
    """AUC, and F1 at the threshold that suits the validation rows best."""
    thresholds = np.quantile(on_validation, np.linspace(0, 1, 200), method="lower").tolist()
    return test.auc(on_test), test.f1(
        on_test, max(thresholds, key=lambda at: validation.f1(on_validation, at))
    )


def main(folder: Path) -> None:
    found: dict[str, list[tuple[float, float]]] = {label: [] for label in (*VARIANTS, "popularity")}
    for seed in range(SPLITS):
        data, validation, test = split(folder, seed)
        for label, settings in VARIANTS.items():
            model = StoppedByAuc(KgacnSettings(**settings), data, seed)
            model.validation = validation
            model.fit(Holdout.of(validation.users, validation.items, data.eligibility))
            found[label].append(marks(validation, test, model.score(*validation[:2]), model.score(*test[:2])))
        counts = np.bincount(data.pairs.item, minlength=data.n_items).astype(np.float32)
        found["popularity"].append(marks(validation, test, counts[validation.items], counts[test.items]))
    rows = (
        [label, *(f"{np.mean(each):.3f} ± {np.std(each, ddof=1):.3f}" for each in zip(*pairs, strict=True))]
        for label, pairs in found.items()
    )
    print_table([folder.name, "AUC", "F1"], rows)


if __name__ == "__main__":
    typer.run(main)
