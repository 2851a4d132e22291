"""A set's last night from a warm start and from a cold one: training time, and the lists' worth.

python -m benchmarks.warm SET... [--nights N]

The warm night is the last of N warm nights in a row. Nights that have finished are not run again.
"""

from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import typer

from benchmarks.common import RESULTS, command, print_table, truth
from nightrec.jobs.datasets import load_dataset
from nightrec.jobs.days import DAY
from nightrec.jobs.output.ledger import read_ledger
from nightrec.jobs.run import Run, fit_step
from nightrec.jobs.spark.ingest import default_date
from nightrec.models.data import NO_ITEM
from nightrec.models.metrics import PerUser, accuracy
from nightrec.schemas.config import load_config
from nightrec.schemas.tables import HEADLINE, HEADLINE_K


def marks(folder: Path, run: Run) -> PerUser:
    data = load_dataset(run, 2)
    top = pq.read_table(run.table("recommendations"), filters=[("rank", "<=", HEADLINE_K)])
    items = np.full((data.n_users, HEADLINE_K), NO_ITEM)
    users = np.array(pc.index_in(top["user_id"], data.ids.user))
    items[users, top["rank"].to_numpy() - 1] = pc.index_in(top["item_id"], data.ids.item)
    wanted = truth(folder, data)
    return accuracy(items[wanted.users], wanted, HEADLINE_K)[HEADLINE]


def training(run: Run) -> float:
    return sum(run.manifest.steps[fit_step(name)].seconds for name in run.manifest.models)


def compare(folder: Path, nights: int) -> list[str]:
    path, results = folder / "nightrec.yaml", RESULTS / "warm" / f"{folder.name}-{nights}"
    config = load_config(path, results / "warm")
    last = default_date(config)
    for day in (last - ago * DAY for ago in range(nights, 0, -1)):
        if day not in read_ledger(config).standing:
            command(path, config.output, "--date", str(day))
    warm, cold = (command(path, results / name, "--date", str(last)) for name in ("warm", "cold"))
    ours, theirs = marks(folder, warm), marks(folder, cold)
    return [
        folder.name,
        str(nights),
        *(f"{training(run):.0f}" for run in (cold, warm)),
        f"{training(warm) / training(cold):.2f}",
        *(f"{each.mean():.4f}" for each in (theirs, ours)),
        *(f"{each.std(ddof=1) / len(each) ** 0.5:.4f}" for each in (theirs, ours - theirs)),
    ]


def main(folders: list[Path], nights: int = 1) -> None:
    header = ["set", "warm nights", "cold, s", "warm, s", "ratio", f"cold {HEADLINE}", f"warm {HEADLINE}"]
    rows = [compare(folder, nights) for folder in folders]
    print_table([*header, "standard error", "paired error"], rows)


if __name__ == "__main__":
    typer.run(main)
