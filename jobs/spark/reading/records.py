"""Open Parquet and JSON Lines, whose fields may be nested, as flat frames."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_type

from nightrec.jobs.spark.reading.layouts import unreadable
from nightrec.jobs.spark.reading.values import HEADING, MALFORMED, STRICT, quoted

log = logging.getLogger(__name__)

JSON_NAN = r'(?<=[^\\]":\s{0,9})NaN(?=\s*[,}])'
"""How Python writes a missing number. Spark would make an id of it."""


def open_parquet(spark: SparkSession, paths: list[str], schema: pa.Schema) -> DataFrame:
    reader, odd = spark.read.options(**STRICT), [field for field in schema if unreadable(field.type)]
    for field in odd:
        log.warning(f"The column `{field.name}` is not read, as Spark has no type for {field.type}")
    schema = pa.schema(field for field in schema if field not in odd)
    if odd or pa.uuid() in schema.types:  # left to find the types, Spark would refuse the whole file
        reader.schema(T.StructType([T.StructField(field.name, _as_spark(field.type)) for field in schema]))
    frame, stored = reader.parquet(*paths), schema.empty_table()
    while any(pa.types.is_struct(kind) for kind in stored.schema.types):
        stored = stored.flatten()
    frame = frame.select(*_flattened(frame.schema, None), *_marks(F.lit(None).cast("string")))
    for field in stored.schema:
        name = field.name.strip()
        if field.type == pa.uuid():
            dashed = F.regexp_replace(
                F.lower(F.hex(quoted(name))), "(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-"
            )
            frame = frame.withColumn(name, dashed)
        elif pa.types.is_timestamp(field.type) and dict(frame.dtypes)[name] == "bigint":
            time = F.timestamp_micros(F.call_function("div", quoted(name), F.lit(1000)))  # nanoseconds
            local = F.to_utc_timestamp(time, F.current_timezone())
            frame = frame.withColumn(name, time if field.type.tz else local)
    return frame


def _as_spark(kind: pa.DataType) -> T.DataType:
    if kind == pa.uuid():
        return T.BinaryType()
    if kind == pa.uint64():
        return T.DecimalType(20)
    if pa.types.is_unsigned_integer(kind) or (pa.types.is_timestamp(kind) and kind.unit == "ns"):
        return T.LongType()
    return from_arrow_type(kind, prefer_timestamp_ntz=True)


def open_json_lines(spark: SparkSession, paths: list[str]) -> DataFrame:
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
