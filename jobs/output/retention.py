"""Delete what is no longer needed, so that disk use levels off."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path

from nightrec.jobs import storage
from nightrec.jobs.output.ledger import commit
from nightrec.jobs.run import MANIFEST, Run, run_folder, run_folders, stored_manifest
from nightrec.schemas.config import Config
from nightrec.schemas.ledger import Ledger
from nightrec.schemas.records import RunKey

log = logging.getLogger(__name__)

ABANDONED_AFTER = 2 * 86_400
"""Seconds with no step finished. Between a DAG's tasks, nothing else shows that a run is alive."""


def tidy(config: Config, ledger: Ledger) -> None:
    """While `holding`. Trouble here is no reason to stop a night."""
    needed = ledger.needed(config.retention.rollbacks)
    with _best_effort():
        ledger = _expire(config, ledger, needed)
    with _best_effort():
        _retire_runs(config, ledger, needed)


@contextmanager
def _best_effort() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        log.warning(f"What is no longer needed could not be deleted: {error}")


def retire(run: Run, keep_manifest: bool) -> None:
    """One that is cut short is never taken for a whole run. It works on a full disk."""
    if not keep_manifest:
        storage.remove(run.folder / MANIFEST)
        _remove_folder(run.folder)
        return
    if not run.manifest.retired:
        storage.remove(run.models)  # makes room for the mark; a published run does without them
        with run.amending() as manifest:
            manifest.retired = True
    for path in run.folder.iterdir():
        if path.name != MANIFEST:
            storage.remove(path)


def too_old(day: date, config: Config, ledger: Ledger) -> bool:
    days = config.retention.published_days
    return bool(days and ledger.live and (ledger.live.date - day).days >= days)


def _expire(config: Config, ledger: Ledger, needed: set[RunKey]) -> Ledger:
    """Drop the replaced runs that no rollback is owed, and the dates that the config lets go."""
    gone = set(ledger.published) - set(ledger.standing.values())
    owed = {key.date for key in needed}
    for day, key in ledger.standing.items():
        if too_old(day, config, ledger) and day not in owed:
            log.info(f"Deleting the tables of {day}, which is past retention.published_days")
            gone.add(key)
    new = ledger.without(gone - needed)
    if new != ledger:
        commit(config.output, "deletion", ledger, new, {})
    return new


def _retire_runs(config: Config, ledger: Ledger, needed: set[RunKey]) -> None:
    touched = {}
    for folder in run_folders(config.output):
        if (folder / MANIFEST).exists():
            touched[folder] = (folder / MANIFEST).stat().st_mtime
        else:
            _remove_folder(folder)
    standing = {run_folder(config.output, key) for key in ledger.standing.values()}
    room = config.retention.runs
    for folder in sorted(touched, key=touched.__getitem__, reverse=True):
        if folder in standing and len(list(folder.iterdir())) == 1:
            continue  # retired already, as most are
        manifest = stored_manifest(folder)
        if not manifest or manifest.config.name != config.name:
            continue
        over = "publish" in manifest.steps or manifest.parked or manifest.ended_as("stopped")
        alive = not over and time.time() - touched[folder] < ABANDONED_AFTER
        room -= not manifest.retired
        if manifest.retired or not (room >= 0 or alive or manifest.key in needed):
            retire(Run(folder, manifest), keep_manifest=folder in standing)


def _remove_folder(folder: Path) -> None:
    storage.remove(folder)
    with suppress(OSError):  # the date has other runs
        folder.parent.rmdir()
