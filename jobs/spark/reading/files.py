"""Open a source's files as frames with their own columns. docs/inputs.md lists what Spark would drop."""

import logging
from collections import defaultdict
from collections.abc import Set
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from nightrec.jobs.spark.reading.delimited import open_delimited
from nightrec.jobs.spark.reading.layouts import Delimited, Head, Layout, head_of
from nightrec.jobs.spark.reading.records import open_json_lines, open_parquet
from nightrec.jobs.spark.reading.values import FILE, HEADING, MALFORMED, OURS, quoted
from nightrec.jobs.spark.session import literal
from nightrec.schemas.errors import InputError
from nightrec.schemas.inputs import MOST_COLUMNS, MOST_ROWS
from nightrec.schemas.records import Listing
from nightrec.schemas.sources import Source

log = logging.getLogger(__name__)

NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class Part(NamedTuple):
    """The files of one layout. Read together, Spark would force one file's layout on the rest."""

    frame: DataFrame
    first: Path
    head: Head

    @property
    def kinds(self) -> dict[str, T.DataType]:
        """The user's columns."""
        return {field.name: field.dataType for field in self.frame.schema if not field.name.startswith(OURS)}

    @property
    def sound(self) -> DataFrame:
        """The rows that fit, and are no title or header."""
        return self.frame.filter(quoted(MALFORMED).isNull() & ~quoted(HEADING).eqNullSafe(True))


def open_files(spark: SparkSession, source: Source, listing: Listing, wanted: Set[str]) -> list[Part]:
    groups: dict[tuple[Layout, tuple[str, ...]], dict[Path, Head]] = defaultdict(dict)
    for file in listing.paths:
        if head := head_of(file, source, wanted):
            folders = file.relative_to(listing.root).parts[:-1]
            partitions = tuple(sorted({folder.partition("=")[0] for folder in folders if "=" in folder[1:]}))
            groups[head.layout, partitions][file] = head
        else:
            log.warning(f"{file} has no rows")
    if not groups:
        raise InputError(f"{listing.paths[0]} is empty")
    stored = (
        file for (layout, _), heads in groups.items() if isinstance(layout, pa.Schema) for file in heads
    )
    if sum(pq.read_metadata(file).num_rows for file in stored) > MOST_ROWS:
        raise InputError(f"{listing.root} has over {MOST_ROWS:,} rows, which is the limit")
    return [_open(spark, source, heads, partitions, wanted) for (_, partitions), heads in groups.items()]


def _open(
    spark: SparkSession,
    source: Source,
    heads: dict[Path, Head],
    partitions: tuple[str, ...],
    wanted: Set[str],
) -> Part:
    (first, head), paths = next(iter(heads.items())), [literal(file) for file in heads]
    if isinstance(head.layout, Delimited):
        titles = [row for each in heads.values() for row in each.titles]
        frame = open_delimited(spark, paths, head.layout, titles, source, wanted)
    elif isinstance(head.layout, pa.Schema):
        frame = open_parquet(spark, paths, head.layout)
    else:
        frame = open_json_lines(spark, paths)
    frame = frame.withColumn(FILE, _unescaped(F.input_file_name()))
    # Spark would let a folder's name replace the file's own column, and refuses folders of unequal depth.
    own = {name.lower() for name in frame.columns}
    part = Part(
        frame.withColumns({name: _partition(name) for name in partitions if name.lower() not in own}),
        first,
        head,
    )
    if len(part.kinds) > MOST_COLUMNS:
        raise InputError(f"{first} has over {MOST_COLUMNS:,} columns, which is the limit")
    if not source.nulls:
        return part
    cells = {name: quoted(name) for name, kind in part.kinds.items() if isinstance(kind, T.AtomicType)}
    nulled = {
        name: F.when(~F.trim(cell.cast("string")).isin(source.nulls), cell) for name, cell in cells.items()
    }
    return part._replace(frame=part.frame.withColumns(nulled))


def _unescaped(text: Column) -> Column:
    return F.coalesce(F.try_url_decode(F.replace(text, F.lit("+"), F.lit("%2B"))), text)


def _partition(name: str) -> Column:
    value = F.substring_index(F.substring_index(quoted(FILE), f"/{name}=", -1), "/", 1)
    return F.nullif(_unescaped(value), F.lit(NO_PARTITION))
