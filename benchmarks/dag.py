"""Run a set's night under a real scheduler and through the command, and compare their times and lists:

python -m benchmarks.dag SET [--model NAME]
"""

import shutil
import time
from datetime import datetime
from pathlib import Path

import typer
import yaml

from benchmarks.common import RESULTS, command, live_run, print_table, same_tables
from infra.local_airflow import local_airflow
from nightrec.models.registry import MODELS
from nightrec.schemas.config import load_config


def main(folder: Path, model: str | None = None) -> None:
    results = RESULTS / "dag" / folder.name
    shutil.rmtree(results, ignore_errors=True)  # or finished steps would be skipped
    results.mkdir(parents=True)
    by_dag, by_command, path = (results / name for name in ("by_dag", "by_command", "nightrec.yaml"))
    config = load_config(folder / "nightrec.yaml", by_dag)
    only = {"models": {name: name == model for name in MODELS}} if model else {}
    old = {"gate": {"max_silent_days": 10**6, "max_missed_days": 10**6}}  # the scheduler's night is yesterday
    path.write_text(yaml.safe_dump(config.model_dump(mode="json") | only | old))
    with local_airflow(results / "airflow", [path]) as airflow:
        run = airflow.finished(config.name, "scheduled", seconds=3600)
    if run["state"] != "success":
        raise SystemExit(f"the DAG run ended as {run['state']}")
    dag_time = datetime.fromisoformat(run["end_date"]) - datetime.fromisoformat(run["start_date"])
    started = time.monotonic()
    day = live_run(by_dag).manifest.date
    options = ["--date", str(day), *(["--models", model] if model else [])]
    command(path, by_command, *options)
    times = [f"{seconds:.0f}" for seconds in (time.monotonic() - started, dag_time.total_seconds())]
    same = same_tables(by_dag, by_command, day)
    print_table(
        ["set", "command, s", "DAG, s", "same tables"], [[folder.name, *times, "yes" if same else "NO"]]
    )
    raise typer.Exit(0 if same else 1)


if __name__ == "__main__":
    typer.run(main)
