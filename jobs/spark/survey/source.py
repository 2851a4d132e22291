"""Propose how a log is to be read, and read it so."""

from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from nightrec.jobs.days import today
from nightrec.jobs.sources import find_files, newest_snapshot
from nightrec.jobs.spark.cleaning import usable
from nightrec.jobs.spark.reading.files import open_files
from nightrec.jobs.spark.reading.layouts import Delimited
from nightrec.jobs.spark.reading.read import Read, read
from nightrec.jobs.spark.session import session
from nightrec.jobs.spark.survey.proposal import Proposal, Proposals
from nightrec.jobs.spark.survey.roles import KNOWN, Sample, lacks_header, roles, sample
from nightrec.schemas.config import Config
from nightrec.schemas.errors import Ambiguous, InputError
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
    if "timestamp" in columns and (unit := samples[columns["timestamp"].value].day_count):
        options["time_format"] = Proposal(unit, "the times are small numbers, taken for days", sure=False)
    mapped = {ours: theirs.value for ours, theirs in columns.items()}
    found = _settled(options, mapped, files)
    rows = found.rows.select(
        "user_id", "item_id", "event", "value", *{"timestamp"} & {*found.rows.columns}, "filtered", "rejected"
    )
    rows = rows.filter(F.col("filtered").isNull()).localCheckpoint()
    faults: dict[str | None, int] = dict(rows.groupBy("rejected").count().sort("rejected").collect())
    total = sum(faults.values())
    if None not in faults:
        reasons = ", ".join(f"{rows:,} rejected ({reason})" for reason, rows in faults.items())
        raise InputError(f"{given['path']} has no usable row, with the columns taken as {mapped}. {reasons}")
    for fault, count in faults.items():
        ours = fault and next((ours for ours in columns if ours in fault.split()[:2]), None)
        if ours:
            why = "; ".join(
                filter(None, [columns[ours].why, f"{count:,} of {total:,} rows are rejected: {fault}"])
            )
            trusted = columns[ours].sure and (fault == "no user_id" or count < total / 10)
            columns[ours] = columns[ours]._replace(why=why, sure=trusted)
    if faults.get("no user_id", 0) > config.gate.max_rejected_share * total:
        condition = f"`{columns['user_id'].value.replace('`', '``')}` IS NOT NULL"
        options["where"] = Proposal(condition, "most rows have no user, and would stop the night", sure=False)
    del options["path"]
    return Survey(options, columns, rows.filter(usable()))


def _config(options: Proposals, **more: object) -> Config:
    source = {key: each.value for key, each in options.items()} | more
    return validate(Config, {"name": "init", "inputs": {"events": source}}, "the log")


def _samples(options: Proposals, files: Files) -> dict[str, Sample]:
    """Of the first file. One with no header gets `names` among its options."""
    config, listing = _config(options), files["events"]
    source = config.inputs.sources("events")["events"]
    part = open_files(session(config, files), source, listing, KNOWN)[0]
    samples = sample(part)
    if source.names or not isinstance(part.head.layout, Delimited) or not lacks_header(samples):
        return samples
    names = [f"column_{place + 1}" for place in range(len(part.head.layout.names))]
    options["names"] = Proposal(names, "the file seems to have no header", sure=False)
    return _samples(options, files)


def _settled(options: Proposals, columns: dict[str, str], files: Files) -> Read:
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
