"""Run a set's night under a real scheduler and through the command, and compare their times and lists:

python -m benchmarks.dag SET
"""

import time
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.parquet as pq
import typer
import yaml

from benchmarks.common import command, live_run, print_table
from infra.local_airflow import local_airflow
from nightrec.jobs.publish import latest
from nightrec.schemas.config import load_config
from nightrec.schemas.tables import TABLES


def main(folder: Path) -> None:
    with TemporaryDirectory() as scratch:
        by_dag, by_command, path = (Path(scratch, name) for name in ("dag", "command", "nightrec.yaml"))
        config = load_config(folder / "nightrec.yaml", by_dag)
        path.write_text(yaml.safe_dump(config.model_dump(mode="json")))
        with local_airflow(Path(scratch, "airflow"), [path]) as airflow:
            run = airflow.finished(config.name, "scheduled", seconds=3600)
        if run["state"] != "success":
            raise SystemExit(f"the DAG run ended as {run['state']}")
        dag_time = datetime.fromisoformat(run["end_date"]) - datetime.fromisoformat(run["start_date"])
        started = time.monotonic()
        command(path, by_command, "--date", str(live_run(by_dag).manifest.date))
        times = [f"{seconds:.0f}" for seconds in (time.monotonic() - started, dag_time.total_seconds())]
        same = all(
            pq.read_table(latest(by_dag, table)).drop("run_id")
            == pq.read_table(latest(by_command, table)).drop("run_id")
            for table in TABLES
        )
    print_table(
        ["set", "command, s", "DAG, s", "same tables"], [[folder.name, *times, "yes" if same else "NO"]]
    )
    raise typer.Exit(0 if same else 1)


if __name__ == "__main__":
    typer.run(main)
