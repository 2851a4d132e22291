"""Take a run's steps, for one night or for many."""

import logging
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from datetime import date
from pathlib import Path
from typing import Literal
from uuid import uuid4

from nightrec.jobs import storage
from nightrec.jobs.days import days_from
from nightrec.jobs.run import Result, Run
from nightrec.jobs.sources import undated_sides
from nightrec.models.progress import Progress, silent
from nightrec.opening import open_run, refuse_future
from nightrec.plan import Step, plan
from nightrec.schemas.config import Config
from nightrec.schemas.errors import InputError, StepFailed, Stop, UnusableDate
from nightrec.schemas.records import StepRecord

log = logging.getLogger(__name__)

Watcher = Callable[[str], AbstractContextManager[Progress]]
"""Given a step's name, shows its progress for as long as it runs."""


def unwatched(step: str) -> AbstractContextManager[Progress]:
    return nullcontext(silent)


def run_night(
    config: Config,
    day: date | None = None,
    models: list[str] | None = None,
    publish: bool = True,
    force: bool = False,
    watch: Watcher = unwatched,
    cold: bool = False,
) -> Run:
    return _take_steps(open_run(config, day, models, cold), publish, force, watch)


def _take_steps(folder: Path, publish: bool, force: bool, watch: Watcher) -> Run:
    run = Run.open(folder)
    for step in plan(run.manifest.models, publish, run.config.spark.spreads_ranking):
        with watch(step.name) as progress:
            try:
                take_step(step, folder, force, progress)
            except StepFailed as failure:
                if not step.optional:
                    raise
                log.warning(f"{failure}. The night goes on without it")
    if not publish:
        with run.amending() as manifest:
            manifest.parked = True
    return Run.open(folder)


def backfill(
    config: Config,
    first: date,
    last: date,
    models: list[str] | None = None,
    publish: bool = True,
    force: bool = False,
    watch: Watcher = unwatched,
    newest_first: bool = False,
) -> dict[date, Stop | StepFailed]:
    """Run each date cold, and return what stopped those that did not get through."""
    if last < first:
        raise InputError(f"the last date, {last}, is before the first, {first}")
    refuse_future(last, config)
    if undated := undated_sides(config):
        log.info(f"With no {{date}} in their paths, these are today's on every date: {', '.join(undated)}")
    days = days_from(first, last)
    stopped: dict[date, Stop | StepFailed] = {}
    for day in reversed(days) if newest_first else days:
        folder = None
        try:
            folder = open_run(config, day, models, cold=True)
            _take_steps(folder, publish, force, watch)
        except (Stop, StepFailed) as stop:
            if not folder and not isinstance(stop, UnusableDate):
                raise  # no other date could be opened either
            log.warning(f"{day}: {stop}")
            stopped[day] = stop
    return dict(sorted(stopped.items()))


def take_step(step: Step, folder: Path, force: bool = False, progress: Progress = silent) -> None:
    Run.require_whole(folder)
    with storage.locked(folder / step.name):  # a second command on the same work waits, then skips
        run = Run.open(folder, force, progress)
        steps = run.manifest.steps
        after = {name: steps[name].token for name in step.after if name in steps}
        if step.after and not any(map(run.manifest.finished, step.after)):
            raise StepFailed(f"{step.name} needs {' or '.join(step.after)} to have finished")
        if step.reusable and (last := steps.get(step.name)) and last.stands(after, force):
            log.info(f"{step.name}: unchanged, so not run again")
            return
        if step.reusable and run.manifest.finished("publish"):
            raise InputError(
                "this run is published, so its files stand. For a new one, clear the task `open`"
            )
        started = time.monotonic()

        def record(status: Literal["done", "failed", "stopped"], result: Result) -> float:
            Run.require_whole(folder)
            seconds = round(time.monotonic() - started, 2)
            run.record(
                step.name,
                StepRecord(status=status, token=uuid4().hex, after=after, seconds=seconds, result=result),
            )
            return seconds

        try:
            result = step(run)
        except StepFailed as failure:
            record("failed", {"error": str(failure)})
            named = type(failure)(f"{step.name} failed: {failure}")
            if not step.optional:
                _report(folder, named)
            raise named from None
        except Stop as stop:
            record("stopped", {"error": str(stop)})
            _report(folder, stop)
            raise
        seconds = record("done", result)
    log.info(
        f"{step.name}: "
        + (f"skipped, as {result['skipped']}" if "skipped" in result else f"done in {seconds:.1f} s")
        + (", from a warm start" if result.get("start") == "warm" else "")
    )
    if result.get("shrunk"):
        log.warning(f"{step.name}: to fit in memory, it took {result['shrunk']}")


def _report(folder: Path, stop: Stop | StepFailed) -> None:
    """Whatever goes wrong here must not hide why the night ended."""
    try:
        from nightrec.jobs.report.write import report_stop

        report_stop(Run.open(folder), stop)
    except Exception as error:
        log.warning(f"No report could be written: {type(error).__name__}: {error}")
