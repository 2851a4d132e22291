"""Open a source's files as frames with their own columns. docs/inputs.md lists what Spark would drop."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Set
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import Column, DataFrame, DataFrameReader, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from nightrec.jobs.spark.reading.delimited import open_delimited
from nightrec.jobs.spark.reading.layouts import Delimited, Head, Layout, head_of
from nightrec.jobs.spark.reading.values import FILE, HEADING, MALFORMED, OURS, quoted
from nightrec.jobs.spark.session import literal
from nightrec.schemas.errors import InputError
from nightrec.schemas.inputs import MOST_COLUMNS, MOST_ROWS
from nightrec.schemas.records import Listing
from nightrec.schemas.sources import Source

log = logging.getLogger(__name__)

STRICT = {"ignoreCorruptFiles": "false", "ignoreMissingFiles": "false"}
"""Whatever the cluster's defaults are."""
JSON_NAN = r'(?<=[^\\]":\s{0,9})NaN(?=\s*[,}])'
"""How Python writes a missing number. Spark would make an id of it."""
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
    return [_open(spark, source, heads, partitions) for (_, partitions), heads in groups.items()]


def _open(spark: SparkSession, source: Source, heads: dict[Path, Head], partitions: tuple[str, ...]) -> Part:
    (first, head), paths = next(iter(heads.items())), [literal(file) for file in heads]
    reader = spark.read.options(**STRICT)
    if isinstance(head.layout, Delimited):
        titles = [row for each in heads.values() for row in each.titles]
        frame = open_delimited(reader, paths, head.layout, titles, source)
    elif isinstance(head.layout, pa.Schema):
        frame = _parquet(reader, paths, head.layout)
    else:
        frame = _json_lines(spark, paths)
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


def _parquet(reader: DataFrameReader, paths: list[str], schema: pa.Schema) -> DataFrame:
    frame = reader.parquet(*paths)
    stored = pa.Table.from_pylist([], schema)
    while any(pa.types.is_struct(kind) for kind in stored.schema.types):
        stored = stored.flatten()
    frame = frame.select(*_flattened(frame.schema, None), *_marks(F.lit(None).cast("string")))
    for field in stored.schema:
        name = field.name.strip()
        if pa.types.is_timestamp(field.type) and dict(frame.dtypes)[name] == "bigint":
            time = F.timestamp_micros(F.call_function("div", quoted(name), F.lit(1000)))  # nanoseconds
            local = F.to_utc_timestamp(time, F.current_timezone())
            frame = frame.withColumn(name, time if field.type.tz else local)
    return frame


def _json_lines(spark: SparkSession, paths: list[str]) -> DataFrame:
    """Spark's reader keeps only the first record of a line, so it just finds the keys."""
    line, record = F.col("value"), F.col("record")
    bare = F.regexp_replace(line, r"^\ufeff|,\s*$", "")
    with _case_sensitive(spark):
        keys = spark.read.options(**STRICT, primitivesAsString="true", columnNameOfCorruptRecord=MALFORMED)
        schema = keys.json(paths).drop(MALFORMED).schema
        records = F.from_json(
            F.concat(F.lit("["), F.regexp_replace(bare, JSON_NAN, "null"), F.lit("]")),
            T.ArrayType(schema),
        )
        lines = spark.read.options(**STRICT).text(paths).filter(line.rlike(r"\S"))
        frame = lines.select(line, F.explode_outer(records).alias("record"))
        return frame.select(*_flattened(schema, record), *_marks(F.when(record.isNull(), line)))


@contextmanager
def _case_sensitive(spark: SparkSession) -> Iterator[None]:
    before = spark.conf.get("spark.sql.caseSensitive")
    spark.conf.set("spark.sql.caseSensitive", "true")
    try:
        yield
    finally:
        spark.conf.set("spark.sql.caseSensitive", str(before))


def _marks(malformed: Column) -> list[Column]:
    return [malformed.alias(MALFORMED), F.lit(False).alias(HEADING)]


def _flattened(schema: T.StructType, record: Column | None) -> list[Column]:
    """A nested field is the column `outer.inner`. Keys that differ only in case or padding are one column."""
    spellings: dict[str, dict[str, Column]] = defaultdict(dict)
    for name, column in _leaves(schema, record, ""):
        spellings[name.strip().lower()][name] = column
    return [F.coalesce(*alike.values()).alias(next(iter(alike)).strip()) for alike in spellings.values()]


def _leaves(schema: T.StructType, record: Column | None, prefix: str) -> Iterator[tuple[str, Column]]:
    for field in schema:
        column = quoted(field.name) if record is None else record.getField(field.name)
        if isinstance(field.dataType, T.StructType):
            yield from _leaves(field.dataType, column, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, column
