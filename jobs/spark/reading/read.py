"""Read every source of an input into one frame."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial, reduce
from typing import NamedTuple

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from nightrec.jobs.spark.reading.columns import map_columns, sought
from nightrec.jobs.spark.reading.doubts import Spellings, settle
from nightrec.jobs.spark.reading.files import Part, open_files
from nightrec.jobs.spark.reading.layouts import Delimited, plain
from nightrec.jobs.spark.reading.rows import Mapping
from nightrec.jobs.spark.reading.where import compared_as_numbers
from nightrec.jobs.spark.session import session
from nightrec.schemas.config import Config
from nightrec.schemas.errors import InputError
from nightrec.schemas.inputs import INPUTS, LONGEST_CELL, Input
from nightrec.schemas.records import Files
from nightrec.schemas.sources import Described, Log, Source

UNNAMED_EVENT = "interaction"
SEPARATOR_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs", " ": "spaces"}


class Read(NamedTuple):
    rows: DataFrame
    """Our columns, the notes on each row, and the label of its `source`."""
    account: list[str]
    """How each layout was read, in words."""
    spellings: list[Spellings]


def read(config: Config, files: Files, name: str) -> Read:
    spark, table = session(config, files), INPUTS[name]
    frames, account, spellings = {}, list[str](), []
    for label, source in config.inputs.sources(name).items():
        wanted = {plain(theirs) for theirs in sought(table, source).values()}
        parts = open_files(spark, source, files[label], wanted)
        mappings = [_mapping(label, table, source, part) for part in parts]
        settled = settle(label, source, parts, [mapping.questions for mapping in mappings])
        alike = {
            str(each.part.first): each.rows(spelt) for each, spelt in zip(mappings, settled, strict=True)
        }
        frames[label] = _joined(label, alike, table.optional).withColumn("source", F.lit(label))
        if isinstance(source, Log) and source.event:
            frames[label] = frames[label].withColumn("event", F.lit(source.event))
        account += map(_account, mappings, settled, strict=True)
        spellings += settled
    rows = _joined(name, frames, ("event", "timestamp"))
    return Read(_complete(rows, config) if name == "events" else rows, account, spellings)


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Spark finds a damaged file or a bad `where` only as it works. Tell those from its own troubles."""
    try:
        yield
    except (PySparkException, Py4JJavaError) as error:
        # SQL states 22, 42, 0A and P0 are bad data, bad SQL, what Spark lacks, and our own assertions.
        cause = re.search(r"\[(FAILED_READ_FILE|[A-Z_]+(?=[\].].*SQLSTATE: (22|42|0A|P0))).*", str(error))
        if not cause:
            raise
        words = cause[0].partition("] ")[2].partition(" SQLSTATE")[0].strip()
        if "exceeds the maximum number of characters" in str(error):
            words += f" A quote is left open, or a cell is over the limit of {LONGEST_CELL:,} characters"
        elif cause[1] == "FAILED_READ_FILE":
            words += " It may be cut short or damaged"
        raise InputError(f"inputs.{name} cannot be read: {words}") from None


def _mapping(label: str, table: Input, source: Source, part: Part) -> Mapping:
    columns = map_columns(label, table, source, part)
    compared = compared_as_numbers(part, source.where, columns.get("timestamp")) if source.where else []
    return Mapping(label, table, source, part, columns, compared)


def _joined(label: str, frames: dict[str, DataFrame], in_all_or_none: Iterable[str]) -> DataFrame:
    for column in set(in_all_or_none) - {"title"}:
        having = {column in frame.columns: name for name, frame in frames.items()}
        if len(having) > 1:
            remedy = ". A source with no such column takes `event: NAME`" if column == "event" else ""
            raise InputError(
                f"inputs.{label}: {having[True]} has the column `{column}`, "
                f"and {having[False]} has not{remedy}"
            )
    return reduce(partial(DataFrame.unionByName, allowMissingColumns=True), frames.values())


def _complete(events: DataFrame, config: Config) -> DataFrame:
    if "event" not in events.columns:
        events = events.withColumn("event", F.lit(config.target or UNNAMED_EVENT))
    value = F.coalesce("value", F.lit(1.0)) if "value" in events.columns else F.lit(1.0)
    return events.withColumn("value", value)


def _account(mapping: Mapping, spellings: Spellings) -> str:
    layout, columns = mapping.part.head.layout, mapping.columns
    form = layout if isinstance(layout, str) else "Parquet"
    if isinstance(layout, Delimited):
        form = f"text separated by {SEPARATOR_NAMES.get(layout.separator, repr(layout.separator))}"
    others = [name for name in mapping.part.kinds if name not in columns.values()]
    facts = [
        f"{mapping.label}: {mapping.part.first.name} and any like it: {form}",
        ", ".join(ours if ours == theirs else f"{ours} is {theirs}" for ours, theirs in columns.items()),
        *(
            f"{key}: {spellings[key][0]}"
            for key in sorted({*mapping.questions.values()})
            if len(spellings[key]) == 1
        ),
        *(
            [f"not mapped: {', '.join(others)}"]
            if others and not isinstance(mapping.source, Described)
            else []
        ),
    ]
    return "; ".join(facts)
