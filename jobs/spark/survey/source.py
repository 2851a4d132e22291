"""Propose how a log is to be read, and read it so."""

from collections import Counter
from functools import partial
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from nightrec.jobs.days import today
from nightrec.jobs.sources import find_files, newest_snapshot
from nightrec.jobs.spark.cleaning import usable
from nightrec.jobs.spark.reading.files import open_files
from nightrec.jobs.spark.reading.layouts import Delimited, plain
from nightrec.jobs.spark.reading.read import Read, read
from nightrec.jobs.spark.session import session
from nightrec.jobs.spark.survey.proposal import Proposal, Proposals
from nightrec.jobs.spark.survey.roles import KNOWN, roles
from nightrec.jobs.spark.survey.samples import Samples, sample
from nightrec.schemas.config import Config
from nightrec.schemas.errors import Ambiguous, InputError
from nightrec.schemas.inputs import CHARGE
from nightrec.schemas.records import Files
from nightrec.schemas.section import validate

DUMPED_NULL = r"\N"


class Survey(NamedTuple):
    options: Proposals
    """Of the long form, beside `path` and `columns`."""
    columns: Proposals
    events: DataFrame


def survey(given: dict[str, str]) -> Survey:
    """`given` has the `path`, and any options that the user knows."""
    options = {key: Proposal(value) for key, value in given.items()}
    config = _config(options)
    files = find_files(config, newest_snapshot(config, today(config.timezone)) or today(config.timezone))
    samples = _samples(options, files)
    columns = roles(samples, named="names" not in options)
    if any(DUMPED_NULL in column.cells for column in samples.values()):
        options["nulls"] = Proposal([DUMPED_NULL], "how a database writes an empty cell")
    readable = "timestamp" not in columns or _propose_times(options, columns, samples)
    mapped = {ours: theirs.value for ours, theirs in columns.items()} | (
        {} if readable else {"timestamp": None}
    )
    rows = (
        _settled(options, mapped, files)
        .rows.drop("file", "row")
        .filter(F.col("filtered").isNull())
        .localCheckpoint()
    )
    faults = Counter[str | None](dict(rows.groupBy("rejected").count().sort("rejected").collect()))
    if not faults[None]:
        reasons = ", ".join(f"{rows:,} rejected ({reason})" for reason, rows in faults.items())
        raise InputError(f"{given['path']} has no usable row, with the columns taken as {mapped}. {reasons}")
    _note_faults(columns, faults)
    if "title" in columns and not _names_items(rows):
        why = f"{columns['title'].value} differs from row to row of an item, so it is not the item's title"
        columns["title"] = Proposal(None, why, sure=False)
    userless = faults["no user_id"] > config.gate.max_rejected_share * faults.total()
    if filters := _filters(columns, rows, userless):
        options["where"] = Proposal(" AND ".join(filters), "; ".join(filters.values()), sure=False)
    del options["path"]
    return Survey(options, columns, rows.filter(usable()))


def _config(options: Proposals, **more: object) -> Config:
    source = {key: each.value for key, each in options.items()} | more
    return validate(Config, {"name": "init", "inputs": {"events": source}}, "the log")


def _samples(options: Proposals, files: Files) -> Samples:
    """Of the first file. One with no header gets `names` among its options."""
    config = _config(options)
    open_with = partial(
        open_files, session(config, files), config.inputs.sources()["events"], files["events"]
    )
    part = open_with(KNOWN)[0]
    layout = part.head.layout
    if "names" in options or not isinstance(layout, Delimited) or len(KNOWN & {*map(plain, part.kinds)}) > 1:
        return sample(part)
    part = open_with({"userid", "itemid"})[0]  # one known name may be a cell, such as a song called Time
    samples = sample(part)
    if not any(column.could_hold(name) for name, column in samples.items()):
        return samples
    names = [f"column_{place + 1}" for place in range(len(layout.names))]
    options["names"] = Proposal(names, "the file seems to have no header", sure=False)
    return _samples(options, files)


def _propose_times(options: Proposals, columns: Proposals, samples: Samples) -> bool:
    """Whether they can be read as proposed."""
    name = columns["timestamp"].value
    times = samples[name]
    if plain(name) == "day" and "month" in map(plain, samples) and not times.past:
        columns["timestamp"] = Proposal(
            None, "the date is in several columns; join them to use it", sure=False
        )
    elif unit := times.day_count:
        options["time_format"] = Proposal(unit, "the times are small numbers, taken for days", sure=False)
    elif not times.past:
        why = f"write the pattern of times such as {times.commonest}"
        options["time_format"] = Proposal("yyyyMMddHH", why, sure=False, used=False)
        return False
    return True


def _note_faults(columns: Proposals, faults: Counter[str | None]) -> None:
    """Rows with no user are usual. Many of another kind suggest the wrong column."""
    for fault, count in faults.items():
        for ours in columns.keys() & (fault or "").split()[:2]:
            value, why, sure, _ = columns[ours]
            note = f"{count:,} of {faults.total():,} rows are rejected: {fault}"
            usual = fault == "no user_id" or count < faults.total() / 10
            columns[ours] = Proposal(value, f"{why}; {note}" if why else note, sure and usual)


def _filters(columns: Proposals, rows: DataFrame, userless: bool) -> dict[str, str]:
    """Conditions in SQL, each with its reason."""
    quoted = {ours: f"`{each.value.replace('`', '``')}`" for ours, each in columns.items() if each.value}
    filters = {}
    if userless:
        filters[f"{quoted['user_id']} IS NOT NULL"] = "most rows have no user, and would stop the night"
    if "title" in quoted:
        found = rows.select(F.lower("title").alias("title")).filter(F.col("title").rlike(CHARGE)).distinct()
        if charges := ", ".join(sorted(f"'{title}'" for (title,) in found.collect())):
            condition = f"lower(trim(coalesce({quoted['title']}, ''))) NOT IN ({charges})"
            filters[condition] = "these look like charges, which nobody should be offered"
    return filters


def _names_items(rows: DataFrame) -> bool:
    """Whether most rows have their item's commonest title, as a review's headline has not."""
    titles = rows.dropna(subset="title").groupBy("item_id", "title").count()
    items = titles.groupBy("item_id").agg(F.max("count").alias("same"), F.sum("count").alias("every"))
    share = items.agg(F.try_divide(F.sum(F.col("same") - 1), F.sum(F.col("every") - 1))).collect()[0][0]
    return share is None or bool(share > 0.5)


def _settled(options: Proposals, columns: dict[str, str | None], files: Files) -> Read:
    """What the cells settle today is written down, since a later export may not settle it."""
    try:
        found = read(_config(options, columns=columns), files, "events")
    except Ambiguous as doubt:
        why = f"the log may be {' or '.join(doubt.choices)}. No night runs until this line says which"
        options[doubt.key] = Proposal(doubt.choices[0], why, sure=False, used=False)
        return _settled(options, columns, files)
    for key in ("time_format", "decimal"):
        ways = {way for each in found.spellings for way in each[key]}
        if len(ways) == 1 and key not in options:
            options[key] = Proposal(min(ways), "as the cells show")
    return found
