"""Open a run, and take its steps."""

import hashlib
import logging
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, date, datetime
from pathlib import Path
from uuid import uuid4

from nightrec.jobs import storage
from nightrec.jobs.days import today
from nightrec.jobs.publish import read_ledger
from nightrec.jobs.run import MANIFEST, Run
from nightrec.jobs.sources import Files, find_files
from nightrec.models import registry
from nightrec.models.progress import Progress, silent
from nightrec.plan import Step, plan
from nightrec.schemas.config import Config
from nightrec.schemas.errors import InputError, StepFailed
from nightrec.schemas.records import Manifest, StepRecord

log = logging.getLogger(__name__)

Watcher = Callable[[str], AbstractContextManager[Progress]]
"""Given a step's name, shows its progress for as long as it runs."""


def run_night(
    config: Config,
    day: date | None = None,
    models: list[str] | None = None,
    publish: bool = True,
    force: bool = False,
    watch: Watcher = lambda _: nullcontext(silent),
) -> Run:
    folder = open_run(config, day, models)
    for step in plan(Run.open(folder).manifest.models, publish):
        with watch(step.name) as progress:
            try:
                take_step(step, folder, force, progress)
            except StepFailed as failure:
                if not step.optional:
                    raise
                log.warning(f"{failure}. The night goes on without it")
    return Run.open(folder)


def open_run(config: Config, day: date | None = None, models: list[str] | None = None) -> Path:
    """The folder of an earlier run of the same work, or else a new one. What can be refused at once, is."""
    names, files = registry.chosen(config, models), find_files(config)
    read_ledger(config)
    for name in config.models:
        registry.settings_of(name, config)
    if day is None:
        from nightrec.jobs.spark.ingest import default_date

        day = default_date(config, files)
    if day > today(config.timezone):
        raise InputError(f"{day} has not begun, and would hold `latest` until it had passed")
    manifest = Manifest(
        run_id=f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid4().hex[:6]}",
        date=day,
        config=config,
        models=names,
        graphs=registry.graphs(names),
        files=files,
        fingerprint=_fingerprint(config, names, files),
    )
    runs = config.output / "runs" / str(day)
    folder = _resumable(runs, manifest.fingerprint) or runs / manifest.run_id
    try:
        if not folder.exists():
            storage.write_record(folder / MANIFEST, manifest)
    except OSError as error:
        raise InputError(f"cannot write to the output folder: {error}") from None
    log.info(f"Night of {day} for {config.name}, in {folder}")
    return folder


def take_step(step: Step, folder: Path, force: bool = False, progress: Progress = silent) -> None:
    with storage.locked(folder / step.name):  # a second command on the same work waits, then skips
        run = Run.open(folder, force, progress)
        steps = run.manifest.steps
        after = {name: steps[name].token for name in step.after if name in steps}
        if step.after and not any(map(run.manifest.finished, step.after)):
            raise StepFailed(f"{step.name} needs {' or '.join(step.after)} to have finished")
        if step.reusable and (last := steps.get(step.name)) and last.stands(after, force):
            log.info(f"{step.name}: unchanged, so not run again")
            return
        started = time.monotonic()
        try:
            status, result = "done", step(run)
        except StepFailed as failure:
            status, result = "failed", {"error": str(failure)}
        seconds = round(time.monotonic() - started, 2)
        run.record(
            step.name,
            StepRecord(status=status, token=uuid4().hex, after=after, seconds=seconds, result=result),
        )
    if status == "failed":
        raise StepFailed(f"{step.name} failed: {result['error']}")
    log.info(
        f"{step.name}: "
        + (f"skipped, as {result['skipped']}" if "skipped" in result else f"done in {seconds:.1f} s")
    )


def _fingerprint(config: Config, models: list[str], files: Files) -> str:
    """Changes with the config, the input files and our own code."""
    stats = {file: file.stat() for paths in files.values() for file in paths}
    inputs = [(str(file), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file, stat in stats.items()]
    digest = hashlib.sha256(repr((config.model_dump_json(), models, inputs)).encode())
    package = Path(__file__).parent
    for source in sorted([*package.glob("*.py"), *package.glob("*/**/*.py")]):
        digest.update(source.read_bytes())
    return digest.hexdigest()


def _resumable(runs: Path, fingerprint: str) -> Path | None:
    """Not one that left a model out: a second try may give other tables, and those need their own run_id."""
    for path in sorted(runs.glob(f"*/{MANIFEST}"), reverse=True):
        try:
            manifest = Run.open(path.parent).manifest
        except InputError:
            continue
        if manifest.fingerprint == fingerprint and all(
            step.status == "done" for step in manifest.steps.values()
        ):
            return path.parent
    return None
