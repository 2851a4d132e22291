"""Clean every input, and account for each of its rows."""

import logging
from collections import Counter
from collections.abc import Callable
from datetime import date
from typing import NamedTuple

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from nightrec.jobs.days import end_of
from nightrec.jobs.spark.matches import match_rates
from nightrec.jobs.spark.reading.layouts import SEPARATORS
from nightrec.jobs.spark.reading.read import read, reading
from nightrec.jobs.spark.reading.rows import NOTES
from nightrec.schemas.config import Config
from nightrec.schemas.errors import InputError
from nightrec.schemas.inputs import INPUTS, MISFIT, MOST_EVENT_TYPES, MOST_ROWS, USER_COLUMNS
from nightrec.schemas.records import Files, Funnel

log = logging.getLogger(__name__)

BETWEEN_CELLS = rf"""(\.0+)?[\s"']*(^|[{"".join(SEPARATORS)}{{}}]|$)[\s"']*"""

Keeper = Callable[[str, DataFrame, DataFrame | None], tuple[DataFrame, int]]
"""Takes an input's name, its clean rows and any rejected. Returns the clean as kept, and their number."""


class Cleaned(NamedTuple):
    tables: dict[str, DataFrame]
    funnels: dict[str, Funnel]
    accounts: dict[str, list[str]]
    """How each input's files were read, in words."""
    target: str
    rejected_share: float
    """Of the log's worst source, so that a small one cannot fail behind a large one."""

    @property
    def rejected_rules(self) -> int:
        """The rejected rows that may have held an exclusion, an erasure or an item's availability."""
        return sum(
            sum(self.funnels[name].rejected.values())
            for name, table in self.tables.items()
            if name in ("exclusions", "forget") or "available" in table.columns
        )


def clean(config: Config, files: Files, day: date, keep: Keeper) -> Cleaned:
    tables: dict[str, DataFrame] = {}
    funnels: dict[str, Funnel] = {}
    accounts = {}
    for name in sorted(filter(config.inputs.sources, INPUTS), key=lambda name: name != "forget"):
        with reading(name):
            found = read(config, files, name)
            accounts[name] = found.account
            for line in found.account:
                log.info(line)
            rows = found.rows
            if "timestamp" in rows.columns:
                rows = _filter(rows, after(day, config), "after the night's date")
            if "forget" in tables:
                rows = _forget(rows, tables["forget"])
            tables[name], funnels[name], shares = _account(name, rows, keep)
        log.log(logging.WARNING if funnels[name].rejected else logging.INFO, f"{name}: {funnels[name]}")
        if name == "events":
            if not funnels[name].kept:
                raise InputError(f"inputs.events has no usable event up to {day}; {funnels[name]}")
            whole_log, rejected_share = found.rows, max(shares)
    for name, rate in match_rates(tables, whole_log, config).items():
        funnels[name].match_rate = rate
    _require_capped(tables.get("items"), config)
    return Cleaned(tables, funnels, accounts, _target(tables["events"], config), rejected_share)


def _require_capped(items: DataFrame | None, config: Config) -> None:
    if not config.lists.caps:
        return
    found = items.select(F.explode("attributes.name")).distinct().collect() if items else []
    names = sorted(name for (name,) in found)
    if unknown := [name for name in config.lists.caps if name not in names]:
        raise InputError(f"lists.caps names `{unknown[0]}`; the attributes of inputs.items are {names}")


def after(day: date, config: Config) -> Column:
    return F.unix_micros("timestamp") >= end_of(day, config.timezone)


def usable() -> Column:
    return F.coalesce("filtered", "rejected").isNull()


def _filter(rows: DataFrame, condition: Column, reason: str) -> DataFrame:
    """A later reason replaces an earlier one. A filtered row is never rejected, so never stored."""
    return rows.withColumn("filtered", F.when(condition, reason).otherwise(F.col("filtered")))


def _forget(rows: DataFrame, forgotten: DataFrame) -> DataFrame:
    erased = forgotten.select(F.col("user_id").alias("erased"))
    for column in (column for column in USER_COLUMNS if column in rows.columns):
        rows = rows.join(erased, F.col(column) == F.col("erased"), "left")
        rows = _filter(rows, F.col("erased").isNotNull(), "forgotten user").drop("erased")
    every = erased.agg(F.collect_list("erased")).scalar()
    doubtful = F.when(F.col("rejected") == MISFIT, F.arrays_overlap(every, F.split("row", BETWEEN_CELLS)))
    return rows.withColumn("row", F.when(doubtful, "(it may name a forgotten user)").otherwise(F.col("row")))


def _account(name: str, rows: DataFrame, keep: Keeper) -> tuple[DataFrame, Funnel, list[float]]:
    rejected = F.when(F.col("filtered").isNull(), F.col("rejected"))
    evidence = {note: F.when(rejected.isNotNull(), F.col(note)) for note in ("file", "row")}
    rows = rows.withColumns({"rejected": rejected, **evidence}).persist()
    try:
        fates = rows.groupBy("source", "filtered", "rejected").agg(F.count("*").alias("rows")).collect()
        if sum(fate.rows for fate in fates) > MOST_ROWS:
            raise InputError(f"inputs.{name} has over {MOST_ROWS:,} rows, which is the limit")
        # For `forget` to find them by, and for the gate to date them by.
        keys = [column for column in (*USER_COLUMNS, "timestamp") if column in rows.columns]
        evident = rows.select(F.col("rejected").alias("reason"), "file", "row", *keys).dropna(subset="reason")
        table = _distinct(name, rows.filter(usable()).drop("source", *NOTES))
        table, kept = keep(name, table, evident if any(fate.rejected for fate in fates) else None)
    finally:
        rows.unpersist()
    sources = [
        _funnel([fate for fate in fates if fate.source == each]) for each in {fate.source for fate in fates}
    ]
    whole = _funnel(fates)
    whole.kept, whole.duplicate = kept, whole.kept - kept
    return table, whole, [funnel.rejected_share for funnel in sources]


def _distinct(name: str, table: DataFrame) -> DataFrame:
    """A title describes the item. It does not make a second event of one."""
    if name == "events" and "title" in table.columns:
        return table.groupBy(*table.drop("title").columns).agg(F.min("title").alias("title"))
    return table.distinct()


def _funnel(fates: list[Row]) -> Funnel:
    """With the duplicates still among the kept."""
    filtered, rejected = Counter[str](), Counter[str]()
    for fate in sorted(fates, key=str):
        (filtered if fate.filtered else rejected)[fate.filtered or fate.rejected] += fate.rows
    kept = rejected.pop(None, 0)  # type: ignore[call-overload]
    return Funnel(
        kept=kept, duplicate=0, filtered=dict(filtered.most_common()), rejected=dict(rejected.most_common())
    )


def event_counts(events: DataFrame) -> dict[str, int]:
    counts: dict[str, int] = dict(events.groupBy("event").count().sort("event").head(MOST_EVENT_TYPES + 1))
    if len(counts) > MOST_EVENT_TYPES:
        raise InputError(
            f"inputs.events has over {MOST_EVENT_TYPES} event types, such as {list(counts)[:3]}. "
            "Map `event` to the right column, or keep fewer with `where`"
        )
    return counts


def _target(events: DataFrame, config: Config) -> str:
    counts = event_counts(events)
    kinds = list(counts)
    log.info("events: " + ", ".join(f"{rows:,} `{kind}`" for kind, rows in counts.items()))
    if "timestamp" not in events.columns:
        log.info("events: there is no `timestamp` column, so the log is taken to have no times")
    if config.target is None and len(kinds) > 1:
        raise InputError(f"the log has the events {kinds}: name the one to predict with `target:`")
    if config.target is not None and config.target not in kinds:
        raise InputError(f"`target: {config.target}` is not among the log's events, {kinds}")
    return config.target or kinds[0]
