"""Find the run that a night resumes, or begin a new one."""

import hashlib
import logging
from datetime import date
from pathlib import Path

from nightrec.extras import require_spark
from nightrec.jobs import storage
from nightrec.jobs.days import today
from nightrec.jobs.output.ledger import holding, read_ledger
from nightrec.jobs.output.retention import tidy, too_old
from nightrec.jobs.run import MANIFEST, Run, new_run_id, run_folder, run_folders
from nightrec.jobs.sources import find_files
from nightrec.models import registry
from nightrec.schemas.config import Config
from nightrec.schemas.errors import InputError, UnusableDate
from nightrec.schemas.ledger import Ledger
from nightrec.schemas.records import Files, Manifest

log = logging.getLogger(__name__)

SHAPING = {"target", "repeats", "horizon_days", "timezone", "seed", "models", "own_models", "graphs"}
"""The config keys under which a model means the same from one night to the next."""


def open_run(
    config: Config, day: date | None = None, models: list[str] | None = None, cold: bool = False
) -> Path:
    """The folder of an earlier run of the same work, or else a new one. What can be refused at once, is."""
    read_ledger(config)
    names, day, files = scope(config, day, models)
    graphs, own_code = registry.graphs(names, config), registry.own_code(names, config)
    recipe = _digest(config.model_dump_json(include=SHAPING), _code(), own_code)
    try:
        with holding(config) as ledger:
            _refuse_misfit(config, ledger, day)
            start = None if cold else _start(config, ledger, day, recipe)
            manifest = Manifest(
                run_id=new_run_id(),
                date=day,
                config=config,
                models=names,
                graphs=graphs,
                files=files,
                own_code=own_code,
                recipe=recipe,
                fingerprint=_digest(
                    recipe, config.model_dump_json(), names, _stats(files), start and start.key
                ),
                start=start.key if start else None,
                last_cold=start.last_cold if start else day,
            )
            if folder := _resumable(manifest, ledger):
                (folder / MANIFEST).touch()  # so that retention counts it as recent
            tidy(config, ledger)
            if not folder:
                folder = run_folder(config.output, manifest.key)
                storage.write_record(folder / MANIFEST, manifest)
    except OSError as error:
        if error.errno in storage.NO_ROOM:
            raise
        raise InputError(f"cannot write to the output folder: {error}") from None
    log.info(f"Night of {day} for {config.name}, in {folder}")
    return folder


def scope(config: Config, day: date | None, models: list[str] | None) -> tuple[list[str], date, Files]:
    """The models, the date and the files of a night."""
    require_spark()
    names = registry.chosen(config, models)
    for name, settings in config.models.items():
        if settings:  # one that is turned off is not even imported
            registry.settings_of(name, config)
    if day is None:
        from nightrec.jobs.spark.ingest import default_date

        day = default_date(config)
    refuse_future(day, config)
    return names, day, find_files(config, day)


def refuse_future(day: date, config: Config) -> None:
    if day > today(config.timezone):
        raise InputError(f"{day} has not begun, and would hold `latest` until it had passed")


def _refuse_misfit(config: Config, ledger: Ledger, day: date) -> None:
    if ledger.forgets and not config.inputs.forget:
        raise InputError(
            f"users were erased from {config.output}, and with no `inputs.forget` they would be back"
        )
    if too_old(day, config, ledger):
        raise UnusableDate(f"{day} is past retention.published_days, so its tables would be deleted at once")


def _start(config: Config, ledger: Ledger, day: date, recipe: str) -> Manifest | None:
    """The published run of the date before. A date behind the live one is a backfill, and starts cold."""
    key = ledger.before(day)
    if not key or not ledger.live or day < ledger.live.date:
        return None
    run = Run.whole(run_folder(config.output, key))
    if run and run.manifest.recipe == recipe and (day - run.manifest.last_cold).days < config.warm_start_days:
        return run.manifest
    return None


def _resumable(wanted: Manifest, ledger: Ledger) -> Path | None:
    """Not one that left a model out: a second try may give other tables, and those need their own run_id.

    Nor one that was published under force: it would be judged again, and its record lost.
    """
    for folder in reversed(run_folders(wanted.config.output, wanted.date)):
        run = Run.whole(folder)
        if not run or run.manifest.fingerprint != wanted.fingerprint:
            continue
        key = run.manifest.key
        if not (
            key in ledger.withdrawn
            or run.manifest.left_out
            or (run.manifest.forced and key in ledger.published)
        ):
            return folder
    return None


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _code() -> list[bytes]:
    package = Path(__file__).parent
    return [source.read_bytes() for source in sorted([*package.glob("*.py"), *package.glob("*/**/*.py")])]


def _stats(files: Files) -> list[object]:
    stats = {file: file.stat() for listing in files.values() for file in listing.paths}
    return [(str(file), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file, stat in stats.items()]
