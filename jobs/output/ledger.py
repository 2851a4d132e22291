"""Read the ledger, and change it together with the published files: all of them, or none."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path

from nightrec.jobs import storage
from nightrec.schemas.config import Config
from nightrec.schemas.errors import InputError
from nightrec.schemas.ledger import Action, Intent, Ledger
from nightrec.schemas.records import RunKey
from nightrec.schemas.tables import PUBLISHED, REPORT, suffix

log = logging.getLogger(__name__)

LEDGER = "nightrec.json"
PENDING = ".pending"
"""Holds a change's intent, and its files as they will lie in the output folder."""
INTENT, FILES = Path(PENDING, "intent.json"), Path(PENDING, "files")


def latest(output: Path, table: str) -> Path:
    return output / "latest" / f"{table}{suffix(table)}"


def partition(output: Path, table: str, day: date) -> Path:
    return output / table / f"date={day}" / f"{table if table == REPORT else 'part-0'}{suffix(table)}"


def pending(output: Path) -> Intent | None:
    with suppress(FileNotFoundError):
        return storage.read_record(output / INTENT, Intent)
    return None


def read_ledger(config: Config) -> Ledger:
    """It writes nothing, unless there is a change to complete."""
    if pending(config.output):
        with holding(config) as ledger:
            return ledger
    return _read(config)


@contextmanager
def holding(config: Config) -> Iterator[Ledger]:
    """Nobody else publishes, withdraws or deletes until the block ends."""
    with storage.locked(config.output / LEDGER):
        if intent := _complete(config.output):
            log.warning(f"Completed a {intent.action} that had been cut short")
        yield _read(config)


def commit(output: Path, action: Action, old: Ledger, new: Ledger, sources: dict[Path, Path]) -> None:
    """While `holding`. `sources` has a file for each target. Only copying needs room, and it comes first."""
    days = sorted(old.standing.keys() - new.standing.keys())
    removed = [partition(Path(), table, day).parent for day in days for table in PUBLISHED]
    try:
        for target, source in sources.items():
            storage.copy(source, output / FILES / target.relative_to(output))
        storage.write_record(output / FILES / LEDGER, new)
        storage.write_record(output / INTENT, Intent(action=action, removed=removed))
    finally:
        _complete(output)


def _complete(output: Path) -> Intent | None:
    """Safe to repeat from any point. A change that stored no intent is dropped."""
    if intent := pending(output):
        for staged in sorted((output / FILES).iterdir()):
            storage.merge(staged, output / staged.name)
        for number, path in enumerate(intent.removed):
            if (output / path).exists():
                storage.merge(output / path, output / PENDING / f"removed{number}")
        storage.remove(output / INTENT)
    storage.remove(output / PENDING)
    return intent


def stored_ledger(output: Path) -> Ledger | None:
    """As it lies, for a reader who may not write."""
    return storage.read_record(output / LEDGER, Ledger) if (output / LEDGER).is_file() else None


def published_run(output: Path, ledger: Ledger | None, day: date | None) -> RunKey:
    """That of a date, or else the live one."""
    if ledger and (key := ledger.standing.get(day) if day else ledger.live):
        return key
    raise InputError(f"nothing is published {f'for {day} ' if day else ''}in {output}")


def _read(config: Config) -> Ledger:
    ledger = stored_ledger(config.output) or Ledger(name=config.name)
    if ledger.name != config.name:
        raise InputError(
            f"{config.output} holds the tables of `{ledger.name}`, and this config is `{config.name}`. "
            f"Choose another output, or set `name: {ledger.name}` if they are the same"
        )
    return ledger
