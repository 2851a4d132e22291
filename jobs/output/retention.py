"""Delete what is no longer needed, so that disk use levels off."""

import logging
import time
from contextlib import suppress
from pathlib import Path

from nightrec.jobs import storage
from nightrec.jobs.output.ledger import commit
from nightrec.jobs.run import MANIFEST, Run, run_folder, run_folders
from nightrec.schemas.config import Config
from nightrec.schemas.errors import InputError
from nightrec.schemas.ledger import Ledger
from nightrec.schemas.records import RunKey

log = logging.getLogger(__name__)

ABANDONED_AFTER = 2 * 86_400
"""Seconds with no step finished. Between a DAG's tasks, nothing else shows that a run is alive."""


def tidy(config: Config, ledger: Ledger) -> None:
    """While `holding`. Trouble here is no reason to stop a night."""
    try:
        needed = ledger.needed(config.retention.rollbacks)
        ledger = _expire(config, ledger, needed)
        _retire_runs(config, ledger, needed)
    except OSError as error:
        log.warning(f"Old runs could not be deleted: {error}")


def retire(run: Run, keep_manifest: bool) -> None:
    """It is marked first, so that one cut short is never taken for a whole run."""
    if not run.manifest.retired:
        with run.amending() as manifest:
            manifest.retired = True
    for path in run.folder.iterdir():
        if path.name != MANIFEST:
            storage.remove(path)
    if not keep_manifest:
        _remove_folder(run.folder)


def _expire(config: Config, ledger: Ledger, needed: set[RunKey]) -> Ledger:
    """Drop the replaced runs that no rollback is owed, and the dates that the config lets go."""
    gone = set(ledger.published) - set(ledger.standing.values())
    if (days := config.retention.published_days) and ledger.live:
        old = {day for day in ledger.standing if (ledger.live.date - day).days >= days}
        old -= {key.date for key in needed}
        gone |= {ledger.standing[day] for day in old}
        for day in sorted(old):
            log.info(f"Deleting the tables of {day}, as retention.published_days is {days}")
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
        try:
            run = Run.open(folder)
        except InputError:
            continue
        if run.manifest.config.name != config.name:
            continue
        over = "publish" in run.manifest.steps or run.manifest.ended_as("stopped")
        alive = not over and time.time() - touched[folder] < ABANDONED_AFTER
        room -= not run.manifest.retired
        if run.manifest.retired or not (room >= 0 or alive or run.manifest.key in needed):
            retire(run, keep_manifest=folder in standing)


def _remove_folder(folder: Path) -> None:
    storage.remove(folder)
    with suppress(OSError):  # the date has other runs
        folder.parent.rmdir()
