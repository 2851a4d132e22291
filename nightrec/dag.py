"""The night's plan as an Airflow DAG. Parsing imports nothing heavy."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime, timedelta
from importlib.resources import files
from pathlib import Path
from typing import Any

from airflow.sdk import (
    DAG,
    Asset,
    Context,
    CronDataIntervalTimetable,
    Param,
    TriggerRule,
    WeightRule,
    get_current_context,
    task,
)
from airflow.sdk.exceptions import AirflowFailException

from nightrec.jobs.days import DAY, day_of
from nightrec.jobs.run import Run
from nightrec.jobs.sources import dated
from nightrec.models import registry
from nightrec.night import take_step
from nightrec.opening import open_run
from nightrec.plan import Step, plan
from nightrec.schemas.config import Config, load_config
from nightrec.schemas.errors import BoundToFail, InputError, Stop
from nightrec.schemas.tables import TABLES
from nightrec.terminal import logged

log = logging.getLogger(__name__)

CONFIGS = "NIGHTREC_CONFIGS"
GPU_PLACES = {"pool": "NIGHTREC_GPU_POOL", "queue": "NIGHTREC_GPU_QUEUE"}
"""Named by the deployment: a task waits for ever on a pool that was not made, or a queue with no worker."""
LOOKS = 360
"""For the day's input, in the time allowed for it: by default, one a minute."""

Notifier = Callable[[Context], None]


def night_dags(paths: Sequence[Path | str] | None = None, notifiers: Sequence[Notifier] = ()) -> list[DAG]:
    """A DAG for each config: by default, those in NIGHTREC_CONFIGS, separated as in PATH.

    Airflow takes up every DAG that is made while it reads a file, so to call this is enough.
    The notifiers hear of each task that fails for good, with the reason as `exception`.
    """
    if paths is None:
        paths = [path for path in os.environ.get(CONFIGS, "").split(os.pathsep) if path]
    dags: dict[str, DAG] = {}
    for number, path in enumerate(dict.fromkeys(Path(path).resolve() for path in paths), start=1):
        try:
            config = load_config(path)
            if config.name in dags:
                raise InputError(f"two configs are named `{config.name}`: give {path} a `name` of its own")
            dag = _night_dag(path, config)
        except InputError as error:
            dag = _failing_dag(f"unusable_config_{number}", error)
        for each in dag.tasks:
            each.on_failure_callback = list(notifiers)
        dags[dag.dag_id] = dag
    return list(dags.values())


def _failing_dag(name: str, error: InputError) -> DAG:
    """Raising while parsing would stop every other config's nights too."""

    @task(retries=0)
    def explain() -> None:
        with _no_vain_retry():
            raise error

    with DAG(
        name, schedule=CronDataIntervalTimetable("@daily", "UTC"), catchup=False, tags={"nightrec"}
    ) as dag:
        explain()
    return dag


def _night_dag(path: Path, config: Config) -> DAG:
    """Its one leaf is `publish`, and no task ever skips. So a run is green only if it published."""
    models = registry.chosen(config)
    with DAG(
        config.name,
        description=f"Recommendations from {path}",
        doc_md=files("nightrec").joinpath("runbook.md").read_text(encoding="utf-8"),
        schedule=CronDataIntervalTimetable(config.schedule, config.timezone),
        catchup=False,
        max_active_runs=1,
        params={
            "models": Param(
                None,
                type=["null", "array"],
                items={"type": "string", "enum": models},
                examples=models,
                description="Merge only these models. With none chosen, all of them run.",
            ),
            "force": Param(
                False,
                type="boolean",
                description="Override the gate's judgement, on record, and do not wait for the input. "
                "A broken table stays refused.",
            ),
        },
        default_args={
            "retries": config.airflow.retries,
            "retry_delay": timedelta(minutes=config.airflow.retry_minutes),
            "weight_rule": WeightRule.UPSTREAM,  # or each new date of a backfill overtakes the night
            "max_active_tis_per_dag": 1,  # a backfill ignores max_active_runs, and starts ten Sparks at once
        },
        tags={"nightrec"},
    ) as dag:
        folder = _opening(path, models)
        if config.airflow.wait_for:
            _waiting(config.airflow.wait_for, config) >> folder
        tasks: dict[str, Any] = {}
        for step in plan(models, cluster=config.spark.spreads_ranking):
            tasks[step.name] = _taking(step, config)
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


def _day(config: Config) -> date:
    """`run_after` is when a manual run was asked for. Unlike its start, that stays when it is cleared."""
    run = get_current_context()["dag_run"]
    return night_of(run.run_type, run.logical_date, run.data_interval_end, run.run_after, config.timezone)


def _waiting(path: Path, config: Config) -> Any:
    seconds = config.airflow.wait_hours * 3600

    @task.sensor(mode="reschedule", timeout=seconds, poke_interval=max(seconds / LOOKS, 5))
    def wait() -> bool:
        marker = dated(path, _day(config))
        log.info(f"Looking for {marker}")
        return get_current_context()["params"]["force"] or marker.exists()

    return wait()


def _opening(path: Path, models: list[str]) -> Any:
    """The path is no argument of the task, which Airflow would read as a template."""

    @task(task_id="open")
    def open_() -> str:
        context = get_current_context()
        with _no_vain_retry():
            config, cold = load_config(path), context["dag_run"].run_type == "backfill"
            return str(open_run(config, _day(config), context["params"]["models"] or models, cold))

    return open_()


def _taking(step: Step, config: Config) -> Any:
    options: dict[str, Any] = {
        key: os.environ[name] for key, name in GPU_PLACES.items() if step.gpu and os.environ.get(name)
    }
    if len(step.after) > 1:
        options["trigger_rule"] = TriggerRule.ALL_DONE_MIN_ONE_SUCCESS
    if not step.optional:
        options["execution_timeout"] = timedelta(hours=config.airflow.step_hours)
    outlets = _assets(config) if step.name == "publish" else []

    @task(task_id=step.name, outlets=outlets, **options)
    def take() -> None:
        context = get_current_context()
        # Pulled by hand: as an argument it would make `open` a parent of every task.
        folder = Path(context["ti"].xcom_pull("open"))
        with _no_vain_retry():
            Run.require_whole(folder)
            if step.name not in (each.name for each in plan(Run.open(folder).manifest.models)):
                log.info("This model was not asked for")  # a skip would spread to `publish`, and look green
                return
            take_step(step, folder, context["params"]["force"], logged(step.name))
        for asset in outlets:
            run = Run.open(folder)
            context["outlet_events"][asset].extra = run.manifest.key.model_dump(mode="json") | run.result(
                step.name
            )

    return take()


def _assets(config: Config) -> list[Asset]:
    return [Asset(f"{config.name}.{table}", (config.output / table).as_uri()) for table in TABLES]


@contextmanager
def _no_vain_retry() -> Iterator[None]:
    try:
        yield
    except (Stop, BoundToFail) as stop:
        raise AirflowFailException(f"exit {stop.exit_code}: {stop}") from None
