"""The night's plan as an Airflow DAG. Parsing imports nothing heavy."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, CronDataIntervalTimetable, TriggerRule, get_current_context, task
from airflow.sdk.exceptions import AirflowFailException

from nightrec.jobs.days import DAY, day_of
from nightrec.models import registry
from nightrec.night import open_run, take_step
from nightrec.plan import Step, plan
from nightrec.schemas.config import Config, load_config
from nightrec.schemas.errors import InputError, Stop
from nightrec.terminal import logged

CONFIGS = "NIGHTREC_CONFIGS"


def night_dags(paths: list[Path] | None = None) -> list[DAG]:
    """A DAG for each config: by default, those in NIGHTREC_CONFIGS, separated as in PATH."""
    if paths is None:
        paths = [Path(path) for path in os.environ.get(CONFIGS, "").split(os.pathsep) if path]
    dags: dict[str, DAG] = {}
    for number, path in enumerate(dict.fromkeys(path.resolve() for path in paths), start=1):
        try:
            config = load_config(path)
            if config.name in dags:
                raise InputError(f"two configs are named `{config.name}`: give {path} a `name` of its own")
            dag = _night_dag(path, config)
        except InputError as error:
            dag = _failing_dag(f"unusable_config_{number}", error)
        dags[dag.dag_id] = dag
    return list(dags.values())


def _failing_dag(name: str, error: InputError) -> DAG:
    """Raising while parsing would stop every other config's nights too."""

    @task
    def explain() -> None:
        with _no_retry_on_stop():
            raise error

    with DAG(
        name, schedule=CronDataIntervalTimetable("@daily", "UTC"), catchup=False, tags={"nightrec"}
    ) as dag:
        explain()
    return dag


def _night_dag(path: Path, config: Config) -> DAG:
    steps = plan(registry.chosen(config))
    with DAG(
        config.name,
        description=f"Recommendations from {path}",
        schedule=CronDataIntervalTimetable(config.schedule, config.timezone),
        catchup=False,
        max_active_runs=1,
        tags={"nightrec"},
    ) as dag:
        folder = _open(str(path))
        tasks: dict[str, Any] = {}
        for step in steps:
            rule = TriggerRule.ALL_DONE_MIN_ONE_SUCCESS if len(step.after) > 1 else TriggerRule.ALL_SUCCESS
            tasks[step.name] = _task(step, rule)()
            ([tasks[name] for name in step.after] or folder) >> tasks[step.name]
    return dag


def night_of(
    run_type: str, logical: datetime | None, interval_end: datetime | None, due: datetime, zone: str
) -> date:
    """The day before the schedule fires. For a manual run, its logical date, but yesterday at the latest."""
    if run_type in ("scheduled", "backfill") and interval_end:
        return day_of(interval_end, zone) - DAY
    yesterday = day_of(due, zone) - DAY
    return min(day_of(logical, zone), yesterday) if logical else yesterday


@task(task_id="open")
def _open(path: str) -> str:
    run = get_current_context()["dag_run"]
    with _no_retry_on_stop():
        config = load_config(Path(path))
        day = night_of(
            run.run_type,
            run.logical_date,
            run.data_interval_end,
            run.start_date or run.run_after,
            config.timezone,
        )
        return str(open_run(config, day))


def _task(step: Step, rule: TriggerRule) -> Any:
    @task(task_id=step.name, trigger_rule=rule)
    def take() -> None:
        # Pulled by hand: as an argument it would make `open` a parent of every task.
        folder = Path(get_current_context()["ti"].xcom_pull("open"))
        with _no_retry_on_stop():
            take_step(step, folder, progress=logged(step.name))

    return take


@contextmanager
def _no_retry_on_stop() -> Iterator[None]:
    try:
        yield
    except Stop as stop:
        raise AirflowFailException(f"exit {stop.exit_code}: {stop}") from None
