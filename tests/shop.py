"""Write a shop's files, and run a night or a part of one on them. All tests share one Spark session."""

import gzip
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import yaml
from typer.testing import CliRunner

from nightrec.cli import app
from nightrec.jobs.output.ledger import latest
from nightrec.jobs.run import Run
from nightrec.night import take_step
from nightrec.opening import open_run
from nightrec.plan import plan
from nightrec.schemas.config import load_config
from nightrec.schemas.tables import TABLES

D = date(2024, 3, 31)
EXAMPLE = Path(__file__).parents[1] / "examples/random_walk.py"
QUICK = {
    name: {"max_steps": 20, "dimensions": 16, "catch_up_passes": 2}
    for name in ("mvef", "lightgcn", "mnher", "sage_cnn", "kgacn", "sasrec", "sr_kga")
}
QUICK["sr_kga"]["transr_steps"] = 10


def write_shop(folder, inputs, **settings):
    """Each input is a frame, the text of a CSV, or its own entry in the config. Returns the config's path."""
    folder.mkdir(parents=True, exist_ok=True)
    entries = {}
    for name, given in inputs.items():
        content, options = given if isinstance(given, tuple) else (given, {})
        if isinstance(content, str):
            entries[name] = {"path": f"{name}.csv.gz", **options}
            (folder / f"{name}.csv.gz").write_bytes(gzip.compress(content.encode()))
        elif isinstance(content, dict):
            entries[name] = content
        else:
            entries[name] = {"path": f"{name}.parquet", **options}
            pq.write_table(pa.table(content), folder / f"{name}.parquet")
    (folder / "nightrec.yaml").write_text(yaml.safe_dump({"name": "shop", "inputs": entries, **settings}))
    return folder / "nightrec.yaml"


def nightrec(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)


def run_until(last, config, day=D, models=("popular",), force=False):
    folder = open_run(load_config(config), day, list(models))
    for step in plan(list(models)):
        take_step(step, folder, force)
        if step.name == last:
            return Run.open(folder, force)
    raise AssertionError(f"there is no step {last}")


def random_log(seed=0, n=3000, n_users=60, n_items=40, first="2024-03-01", days=31):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "user_id": [f"u{user}" for user in random.integers(n_users, size=n)],
            "item_id": [f"i{item}" for item in (n_items * random.random(n) ** 2).astype(int)],
            "event": random.choice(["view", "cart", "buy"], n, p=[0.6, 0.2, 0.2]),
            "timestamp": pd.Timestamp(first, tz="UTC")
            + pd.to_timedelta(random.integers(days * 86400, size=n), "s"),
            "value": random.random(n) * 5,
        }
    )


def rows(path, *columns):
    table = pq.read_table(path, partitioning=None)
    return sorted(zip(*(table[column].to_pylist() for column in columns), strict=True))


def published(output):
    """The newest tables, without the one column that differs between runs."""
    return {table: pq.read_table(latest(output, table)).drop("run_id") for table in TABLES}


def weekly_log():
    """Seven weeks up to D, of a shop that is closed on Saturdays."""
    log = random_log(n=14_000, n_users=300, n_items=80, first="2024-02-12", days=49)
    return log[log.timestamp.dt.day_name() != "Saturday"].reset_index(drop=True)
