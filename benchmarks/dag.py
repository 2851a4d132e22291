"""Run a set's night under a real scheduler and through the command, and compare their times and lists:

    python -m benchmarks.dag SET [--model NAME]

The demo's folder will do for a set. Last, it times the same command again, which has nothing to do.
"""

import shutil
from datetime import datetime
from pathlib import Path
from typing import Any

import typer
import yaml

from benchmarks.common import NIGHT, RESULTS, live_run, print_table, same_tables, timed_command
from infra.local_airflow import local_airflow
from nightrec.models.registry import MODELS
from nightrec.schemas.config import load_config


def lasted(record: dict[str, Any]) -> float:
    """Of a DAG run or a task."""
    start, end = (datetime.fromisoformat(record[key]) for key in ("start_date", "end_date"))
    return (end - start).total_seconds()


def under_airflow(home: Path, path: Path, dag: str) -> dict[str, float]:
    with local_airflow(home, [path]) as airflow:
        run = airflow.finished(dag, "scheduled", seconds=3600, pause=30)  # asking takes from the tasks' cores
        tasks = airflow.call("GET", f"dags/{dag}/dagRuns/~/taskInstances")["task_instances"]
    if run["state"] != "success":
        raise SystemExit(f"the DAG run ended as {run['state']}")
    return {task["task_id"]: lasted(task) for task in tasks} | {NIGHT: lasted(run)}


def main(folder: Path, model: str | None = None) -> None:
    results = RESULTS / "dag" / folder.name
    shutil.rmtree(results, ignore_errors=True)  # or finished steps would be skipped
    results.mkdir(parents=True)
    by_dag, by_command, path = (results / name for name in ("by_dag", "by_command", "nightrec.yaml"))
    config = load_config(folder / "nightrec.yaml", by_dag)
    only = {"models": {name: name == model for name in MODELS}} if model else {}
    old = {"gate": {"max_silent_days": 10**6, "max_missed_days": 10**6}}  # the scheduler's night is yesterday
    path.write_text(yaml.safe_dump(config.model_dump(mode="json") | only | old))
    tasks = under_airflow(results / "airflow", path, config.name)
    day = live_run(by_dag).manifest.date
    _, steps = timed_command(path, by_command, "--date", str(day))
    rows = [[name, f"{seconds:.1f}", f"{tasks[name]:.1f}"] for name, seconds in steps.items()]
    print_table([folder.name, "command, s", "DAG, s"], rows)
    same = same_tables(by_dag, by_command, day)
    print(
        f"\nThe DAG adds {tasks[NIGHT] / steps[NIGHT] - 1:.0%}. The tables are {'' if same else 'NOT '}equal."
    )
    for options in (["--date", str(day)], []):
        run, again = timed_command(path, by_command, *options)
        if run.manifest.date == day:  # with no --date, an old log gives a night of its own
            print(f"A rerun {'with' if options else 'without'} --date takes {again[NIGHT]:.1f} s.")
    raise typer.Exit(0 if same else 1)


if __name__ == "__main__":
    typer.run(main)
