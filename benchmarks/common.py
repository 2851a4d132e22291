"""What the benchmarks share. A set is a folder with a nightrec.yaml and a truth.parquet."""

import subprocess
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nightrec.jobs.datasets import item_indices
from nightrec.jobs.output.ledger import partition, published_run, stored_ledger
from nightrec.jobs.run import Run, fit_step, run_folder
from nightrec.models.data import Dataset
from nightrec.models.metrics import Holdout
from nightrec.night import take_step
from nightrec.opening import open_run
from nightrec.plan import plan
from nightrec.schemas.config import load_config
from nightrec.schemas.tables import EVERYONE, FALLBACK, HEADLINE, REALISED, TABLES

RESULTS = Path(__file__).with_name("results")
NIGHT = "night"


def nightrec(*arguments: str, folder: Path | None = None) -> None:
    subprocess.run([sys.executable, "-m", "nightrec", *arguments], cwd=folder, check=True)


def command(config: Path, output: Path, *options: str) -> Run:
    """Run a night as a user would."""
    nightrec("run", str(config), "--output", str(output), *options)
    return live_run(output)


def timed_command(config: Path, output: Path, *options: str) -> tuple[Run, dict[str, float]]:
    """The run, and the seconds of the night from start to exit and of each step."""
    started = time.monotonic()
    run = command(config, output, *options)
    steps = {name: step.seconds for name, step in run.manifest.steps.items()}
    return run, {NIGHT: time.monotonic() - started} | steps


def prepare(folder: Path, model: str) -> Run:
    """A night's steps up to this model's training, and the fallback that tops its lists up."""
    config = load_config(folder / "nightrec.yaml", RESULTS / "prepared" / folder.name)
    run = open_run(config, models=[model])
    for step in plan([FALLBACK]):
        take_step(step, run)
        if step.name == fit_step(FALLBACK):
            break
    return Run.open(run)


def live_run(output: Path) -> Run:
    return Run.open(run_folder(output, published_run(output, stored_ledger(output), None)))


def judges_figures(run: Run) -> dict[str, float]:
    """The headline metric of each model."""
    row = {"split": "judges", "segment": EVERYONE, "metric": HEADLINE}
    found = pq.read_table(run.table("metrics"), filters=[(name, "==", value) for name, value in row.items()])
    return dict(zip(found["model"].to_pylist(), found["value"].to_pylist(), strict=True))


def same_tables(one: Path, other: Path, day: date) -> bool:
    """In two output folders, but for run_id and the marks of past nights."""

    def rows(output: Path, table: str) -> pa.Table:
        own = pc.field("split") != REALISED if table == "metrics" else None
        return pq.read_table(partition(output, table, day), filters=own).drop("run_id")

    return all(rows(one, table) == rows(other, table) for table in TABLES)


def truth(folder: Path, data: Dataset) -> Holdout:
    """For final scoring alone, in the indices of cut 2."""
    pairs = pq.read_table(
        folder / "truth.parquet", schema=pa.schema({"user_id": "string", "item_id": "string"})
    )
    users = np.array(pc.index_in(pairs["user_id"], data.ids.user), dtype=np.int64)
    return Holdout.of(users, item_indices(pairs["item_id"], data), data.eligibility)


def resident() -> dict[str, int]:
    """Bytes held by the processes that this one started, in Java and in Python."""
    held = {"java": 0, "python": 0}
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            held["java" if process.name() == "java" else "python"] += process.memory_info().rss
    return held


def print_table(header: list[str], rows: Iterable[list[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")
