"""Put a run's tables where readers look."""

import logging
from contextlib import ExitStack
from pathlib import Path

from nightrec.jobs import storage
from nightrec.jobs.run import Result, Run
from nightrec.schemas.config import Config
from nightrec.schemas.errors import InputError
from nightrec.schemas.records import Ledger
from nightrec.schemas.tables import TABLES

log = logging.getLogger(__name__)

LEDGER = "nightrec.json"


def read_ledger(config: Config) -> Ledger:
    path = config.output / LEDGER
    ledger = storage.read_record(path, Ledger) if path.exists() else Ledger(name=config.name)
    if ledger.name != config.name:
        raise InputError(
            f"{config.output} holds the tables of `{ledger.name}`, and this config is `{config.name}`. "
            f"Choose another output, or set `name: {ledger.name}` if they are the same"
        )
    return ledger


def latest(output: Path, table: str) -> Path:
    return output / "latest" / f"{table}.parquet"


def publish(run: Run) -> Result:
    """Every file is copied before any is replaced, so a full disk leaves the old tables as they were."""
    output, day = run.config.output, run.manifest.date
    with storage.locked(output / LEDGER), ExitStack() as drafts:
        ledger = read_ledger(run.config)
        ledger.published[day] = run.manifest.run_id
        newest = day == max(ledger.published)
        for table in TABLES:
            dated = output / table / f"date={day}" / "part-0.parquet"
            for path in (latest(output, table), dated) if newest else (dated,):
                storage.copy(
                    run.table(table), drafts.enter_context(storage.replacing(path, scratch=run.folder))
                )
        # First, so that no earlier date can take `latest` back after a kill between two renames.
        storage.write_record(output / LEDGER, ledger)
    log.info(f"Published {day} to {output}" + ("" if newest else "; `latest` stays at a later date"))
    return {"latest": newest}
