"""The step that stores a night's inputs, cleaned; and what must be read of them before a run exists."""

import logging
from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from nightrec.jobs import storage
from nightrec.jobs.days import DAY, today
from nightrec.jobs.run import Result, Run
from nightrec.jobs.sources import find_files, is_snapshot, newest_snapshot
from nightrec.jobs.spark.cleaning import after, clean, usable
from nightrec.jobs.spark.reading.read import read, reading
from nightrec.jobs.spark.session import store
from nightrec.schemas.config import Config
from nightrec.schemas.errors import InputError
from nightrec.schemas.inputs import INPUTS

log = logging.getLogger(__name__)

OLD_AFTER = 2 * DAY


def ingest(run: Run) -> Result:
    def keep(name: str, table: DataFrame, rejected: DataFrame | None) -> tuple[DataFrame, int]:
        if rejected:
            store(rejected, run.rejected(name))
        if name == "forget":  # a run must not hold even the list of those who are erased
            return table, table.count()
        return store(table, run.clean(name)), storage.count_rows(run.clean(name))

    cleaned = clean(run.config, run.manifest.files, run.manifest.date, keep)
    return {
        "target": cleaned.target,
        "inputs": {name: funnel.model_dump() for name, funnel in cleaned.funnels.items()},
        "rejected_share": cleaned.rejected_share,
        "rejected_rules": cleaned.rejected_rules,
        "columns": {name: table.columns for name, table in cleaned.tables.items() if name != "forget"},
    }


def default_date(config: Config) -> date:
    """Today's events are not all in yet."""
    yesterday = today(config.timezone) - DAY
    newest = newest_date(config, yesterday)
    if yesterday - newest >= OLD_AFTER:
        log.warning(f"The newest event is from {newest}, {(yesterday - newest).days + 1} days ago")
    return newest


def newest_date(config: Config, last: date) -> date:
    """Of the newest snapshot or event up to `last`; that day where there is none, or there are no times."""
    return newest_snapshot(config, last) or _newest_event(config, last) or last


def _newest_event(config: Config, last: date) -> date | None:
    undated = [name for name in INPUTS if not any(map(is_snapshot, config.inputs.sources(name).values()))]
    files = find_files(config, last, *undated)  # all that can be, as Spark is sized to them
    with reading("events"):
        rows = read(config, files, "events").rows
        if "timestamp" not in rows.columns:
            return None
        newest: date | None = (
            rows.filter(usable() & ~after(last, config)).agg(F.max(F.to_date("timestamp"))).collect()[0][0]
        )
    return newest


def forgotten_ids(config: Config) -> list[str]:
    with reading("forget"):
        rows = read(config, find_files(config, today(config.timezone), "forget"), "forget").rows
        found = rows.filter(F.col("filtered").isNull()).select("user_id", "rejected").distinct().collect()
    if fault := next((row.rejected for row in found if row.rejected), None):
        raise InputError(f"inputs.forget has a row that cannot be read: {fault}")
    return [row.user_id for row in found]
