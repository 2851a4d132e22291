"""Open Parquet and delimited text as frames with the files' own columns."""

import csv
import io
import re
from collections import defaultdict
from functools import reduce
from operator import or_
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import Column, DataFrame, DataFrameReader, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from nightrec.jobs.sources import root_of
from nightrec.jobs.spark.session import literal
from nightrec.schemas.errors import InputError

MALFORMED = "_malformed"
"""The text of a line that does not fit its header; null for every other row."""

SEPARATORS = ",;\t|"
TEXT_OPTIONS = {
    "header": "true",
    "escape": '"',
    "multiLine": "true",
    "ignoreLeadingWhiteSpace": "true",
    "ignoreTrailingWhiteSpace": "true",
    "columnNameOfCorruptRecord": MALFORMED,
}


class Header(NamedTuple):
    separator: str
    line_end: str
    names: tuple[str, ...]


def quoted(name: str) -> Column:
    return F.col("`" + name.replace("`", "``") + "`")


def open_files(spark: SparkSession, path: Path, files: list[Path]) -> dict[Path, DataFrame]:
    """A frame for each layout, under its first file. Spark would force one file's layout on the rest."""
    layouts = defaultdict(list)
    for file in files:
        try:
            layouts[_layout(file)].append(file)
        except (OSError, ValueError, csv.Error) as error:
            raise InputError(f"cannot read {file} as Parquet or UTF-8 text: {error}") from None
    frames, root = {}, root_of(path)
    for layout, alike in layouts.items():
        reader = spark.read
        if partitions := [part for part in alike[0].parents if "=" in part.name and root in part.parents]:
            reader = reader.option("basePath", str(partitions[-1].parent))  # Hive partitions are columns
        paths = [literal(file) for file in alike]
        frames[alike[0]] = (_text if isinstance(layout, Header) else _parquet)(reader, paths, layout)
    return frames


def _layout(file: Path) -> Header | pa.Schema:
    with pa.input_stream(file) as stream:
        if stream.read(4) == b"PAR1":
            return pq.read_schema(file).remove_metadata()
    with io.TextIOWrapper(pa.input_stream(file), encoding="utf-8-sig", newline="") as lines:
        first = next((line for line in lines if line.strip()), None)
    if first is None:
        raise InputError(f"{file} is empty")
    splits = {mark: next(csv.reader([first], delimiter=mark, skipinitialspace=True)) for mark in SEPARATORS}
    separator = max(splits, key=lambda mark: len(splits[mark]))
    names = tuple(name.strip() or f"_c{n}" for n, name in enumerate(splits[separator]))
    # Told nothing, Spark takes the first line's ending for every line's, and runs the others together.
    return Header(separator, "\r" if first.endswith("\r") else "\n", names)


def _text(reader: DataFrameReader, paths: list[str], header: Header) -> DataFrame:
    schema = T.StructType([T.StructField(name, T.StringType()) for name in (*header.names, MALFORMED)])
    frame = reader.options(sep=header.separator, lineSep=header.line_end, **TEXT_OPTIONS).csv(paths, schema)
    fault = F.format_string("a quote in %s is left open, and takes in the rows after it", F.input_file_name())
    return frame.filter(F.assert_true(~_swallowed_rows(header), fault).isNull())


def _swallowed_rows(header: Header) -> Column:
    """Whether a row runs over several lines, and either does not fit or has a line shaped like a row."""
    mark, end = re.escape(header.separator), header.line_end
    row = f"{end}[^{mark}{end}]*({mark}[^{mark}{end}]*){{{len(header.names) - 1}}}({end}|$)"
    signs = [F.col(MALFORMED).rlike(rf"\S\s*{end}\s*\S"), *(quoted(name).rlike(row) for name in header.names)]
    return F.coalesce(reduce(or_, signs), F.lit(False))


def _parquet(reader: DataFrameReader, paths: list[str], schema: pa.Schema) -> DataFrame:
    frame = reader.parquet(*paths).withColumn(MALFORMED, F.lit(None).cast("string"))
    for field in schema:
        if pa.types.is_timestamp(field.type) and dict(frame.dtypes)[field.name] == "bigint":
            time = F.timestamp_micros(F.call_function("div", quoted(field.name), F.lit(1000)))  # nanoseconds
            local = F.to_utc_timestamp(time, F.current_timezone())
            frame = frame.withColumn(field.name, time if field.type.tz else local)
    return frame
