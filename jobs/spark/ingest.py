"""Clean every input, and account for each of its rows."""

import logging
from datetime import date

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from nightrec.jobs import storage
from nightrec.jobs.days import DAY, end_of, today
from nightrec.jobs.run import Result, Run
from nightrec.jobs.sources import Files
from nightrec.jobs.spark.files import SEPARATORS
from nightrec.jobs.spark.matches import match_rates
from nightrec.jobs.spark.read import NOTES, read, reading
from nightrec.jobs.spark.session import session, store
from nightrec.jobs.spark.values import HAS_A_COMMA
from nightrec.schemas.config import Config
from nightrec.schemas.errors import InputError
from nightrec.schemas.inputs import MISFIT, USER_COLUMNS
from nightrec.schemas.records import Funnel

log = logging.getLogger(__name__)

UNNAMED_EVENT = "interaction"
OLD_AFTER = 2 * DAY
MOST_EVENT_TYPES = 50
BETWEEN_CELLS = rf'(\.0+)?[\s"]*(^|[{SEPARATORS}]|$)[\s"]*'


def default_date(config: Config, files: Files) -> date:
    """The day of the newest event before today; yesterday where there is none, or there are no times."""
    yesterday = today(config.timezone) - DAY
    with reading("events"):
        rows = read(session(config, files), "events", config.inputs.events, files["events"])
        if "timestamp" not in rows.columns:
            return yesterday
        usable = F.coalesce("filtered", "rejected").isNull() & ~_after(yesterday, config)
        newest: date = rows.filter(usable).agg(F.max(F.to_date("timestamp"))).collect()[0][0] or yesterday
    if yesterday - newest >= OLD_AFTER:
        log.warning(f"The newest event is from {newest}, {(yesterday - newest).days + 1} days ago")
    return newest


def forgotten_ids(config: Config, files: Files) -> list[str]:
    assert config.inputs.forget
    with reading("forget"):
        rows = read(session(config, files), "forget", config.inputs.forget, files["forget"])
        found = rows.filter(F.col("filtered").isNull()).select("user_id", "rejected").distinct().collect()
    if fault := next((row.rejected for row in found if row.rejected), None):
        raise InputError(f"inputs.forget has a row that cannot be read: {fault}")
    return [row.user_id for row in found]


def ingest(run: Run) -> Result:
    config, files = run.config, run.manifest.files
    spark = session(config, files)
    tables: dict[str, DataFrame] = {}
    funnels: dict[str, Funnel] = {}
    raw: dict[str, DataFrame] = {}
    for name in sorted(files, key=lambda name: name != "forget"):
        with reading(name):
            rows = raw[name] = read(spark, name, config.inputs.sources[name], files[name])
            if "timestamp" in rows.columns:
                rows = _filter(rows, _after(run.manifest.date, config), "after the night's date")
            if "forget" in tables:
                rows = _forget(rows, tables["forget"])
            if name == "events":
                rows = _complete(rows, config)
            tables[name], funnels[name] = _account(run, name, rows)
        _report(name, funnels[name])
    if not funnels["events"].kept:
        raise InputError(f"inputs.events has no usable event up to {run.manifest.date}; {funnels['events']}")
    for name, rate in match_rates(tables, raw["events"], config).items():
        funnels[name].match_rate = rate
    return {
        "target": _target(tables["events"], config),
        "inputs": {name: funnel.model_dump() for name, funnel in funnels.items()},
        "columns": {name: table.columns for name, table in tables.items() if name != "forget"},
    }


def _report(name: str, funnel: Funnel) -> None:
    log.log(logging.WARNING if funnel.rejected else logging.INFO, f"{name}: {funnel}")
    # Rejecting these would drop just the fractions, or just the thousands, and skew what is left.
    if reason := next((reason for reason in funnel.rejected if reason.endswith(HAS_A_COMMA)), None):
        raise InputError(f"inputs.{name}: {reason}, which can be read two ways. Write 1200.5, not 1.200,5")


def _after(day: date, config: Config) -> Column:
    return F.unix_micros("timestamp") >= end_of(day, config.timezone)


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


def _complete(events: DataFrame, config: Config) -> DataFrame:
    if "event" not in events.columns:
        events = events.withColumn(
            "event", F.lit(config.inputs.events.event or config.target or UNNAMED_EVENT)
        )
    if "timestamp" not in events.columns:
        log.info("events: there is no `timestamp` column, so the log is taken to have no times")
    value = F.coalesce("value", F.lit(1.0)) if "value" in events.columns else F.lit(1.0)
    return events.withColumn("value", value)


def _account(run: Run, name: str, rows: DataFrame) -> tuple[DataFrame, Funnel]:
    rejected = F.when(F.col("filtered").isNull(), F.col("rejected"))
    evidence = {note: F.when(rejected.isNotNull(), F.col(note)) for note in ("file", "row")}
    rows = rows.withColumns({"rejected": rejected, **evidence}).persist()
    try:
        fates = sorted(
            rows.groupBy("filtered", "rejected").count().collect(), key=lambda fate: -fate["count"]
        )
        usable = rows.filter(F.coalesce("filtered", "rejected").isNull()).drop(*NOTES)
        if name == "forget":  # a run must not hold even the list of those who are erased
            table = usable.distinct()
            kept = table.count()
        else:
            table = store(usable.distinct(), run.clean(name))
            kept = storage.count_rows(run.clean(name))
        if any(fate.rejected for fate in fates):
            # For `forget` to find them by, and for the gate to date them by.
            keys = [column for column in (*USER_COLUMNS, "timestamp") if column in rows.columns]
            evident = rows.select(F.col("rejected").alias("reason"), "file", "row", *keys)
            store(evident.dropna(subset="reason"), run.rejected(name))
    finally:
        rows.unpersist()
    return table, Funnel(
        kept=kept,
        duplicate=sum(fate["count"] for fate in fates if not (fate.filtered or fate.rejected)) - kept,
        filtered={fate.filtered: fate["count"] for fate in fates if fate.filtered},
        rejected={fate.rejected: fate["count"] for fate in fates if fate.rejected},
    )


def _target(events: DataFrame, config: Config) -> str:
    kinds: list[str] = [
        row.event for row in events.select("event").distinct().sort("event").head(MOST_EVENT_TYPES + 1)
    ]
    if len(kinds) > MOST_EVENT_TYPES:
        raise InputError(
            f"inputs.events has over {MOST_EVENT_TYPES} event types, such as {kinds[:3]}. "
            "Map `event` to the right column, or keep fewer with `where`"
        )
    if config.target is None and len(kinds) > 1:
        raise InputError(f"the log has the events {kinds}: name the one to predict with `target:`")
    if config.target is not None and config.target not in kinds:
        raise InputError(f"`target: {config.target}` is not among the log's events, {kinds}")
    return config.target or kinds[0]
