"""Read an input into our columns, and say of each row why it cannot be kept, if so."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from nightrec.jobs.spark import values
from nightrec.jobs.spark.files import MALFORMED, open_files, quoted
from nightrec.schemas.config import Log, Source
from nightrec.schemas.errors import InputError
from nightrec.schemas.inputs import INPUTS

NOTES = ("filtered", "rejected", "file", "row")
"""The columns that `read` adds to ours: the two kinds of reason, and where and what the row was."""


def read(spark: SparkSession, name: str, source: Source, files: list[Path]) -> DataFrame:
    frames = {
        file: _mapped(raw, _columns(raw, name, source, file), name, source)
        for file, raw in open_files(spark, source.path, files).items()
    }
    first, *others = frames
    for file in others:
        if odd := set(frames[first].columns) ^ set(frames[file].columns):
            raise InputError(f"inputs.{name}: only one of {first} and {file} has the column `{min(odd)}`")
    return reduce(DataFrame.unionByName, frames.values())


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Spark finds a damaged file or a bad `where` only as it works. Tell those from its own troubles."""
    try:
        yield
    except (PySparkException, Py4JJavaError) as error:
        cause = re.search(r"\[(FAILED_READ_FILE|[A-Z_]+(?=[\].].*SQLSTATE: (22|42))).*", str(error).strip())
        if not cause:
            raise
        raise InputError(f"inputs.{name} cannot be read: {cause[0].split(' SQLSTATE')[0]}") from None


def _columns(raw: DataFrame, name: str, source: Source, file: Path) -> dict[str, str]:
    """Our name for each of the file's columns that we use. Letter case and padding do not count."""
    theirs = {column.strip().lower(): column for column in raw.columns if column != MALFORMED}
    found = {}
    for ours in INPUTS[name].columns:
        wanted = source.columns.get(ours, ours)
        if column := theirs.get(wanted.strip().lower()):
            found[ours] = column
        elif ours in INPUTS[name].required or ours in source.columns:
            raise InputError(
                f"inputs.{name}: {file} has no column `{wanted}`; its columns are {list(theirs.values())}. "
                f"Name the right one with `columns: {{{ours}: ...}}`"
            )
    if isinstance(source, Log) and source.event and "event" in found:
        raise InputError(f"inputs.{name}: {file} has an event column, so remove `event: {source.event}`")
    return found


def _mapped(raw: DataFrame, columns: dict[str, str], name: str, source: Source) -> DataFrame:
    cells = [quoted(column) for column in raw.columns if column != MALFORMED]
    malformed = F.col(MALFORMED).isNotNull()
    ours, faults = {}, [F.when(malformed, "the fields do not fit the header")]
    for our, their in columns.items():
        parse, meaning = values.reader(our)
        kind = raw.schema[their].dataType
        present = values.present(quoted(their), kind)
        ours[our] = parse(quoted(their), kind)
        faults.append(F.when(present & ours[our].isNull(), f"{our} is not {meaning}"))
        if our not in INPUTS[name].may_be_empty:
            faults.append(F.when(~present, f"no {our}"))
    filters = [F.when(F.coalesce(*map(values.text, cells)).isNull(), "empty row")]
    row = F.coalesce(F.col(MALFORMED), F.to_json(F.struct(*cells)))
    frame = raw.withColumns({f"_{our}": column for our, column in ours.items()} | {"_row": row})
    frame = frame.withColumns({"_filtered": F.coalesce(*filters), "_rejected": F.coalesce(*faults)})
    if source.where:
        frame = _where(frame, source.where)
    return frame.withColumn("_file", F.input_file_name()).select(
        *(F.col(f"_{column}").alias(column) for column in (*ours, *NOTES))
    )


def _where(frame: DataFrame, condition: str) -> DataFrame:
    """Spark compares text with 0 as a whole number, and so fails on 2.55. Read such columns as decimals."""
    plan = frame.filter(condition)._jdf.queryExecution().analyzed().condition().toString()
    unreadable: Column = F.col(MALFORMED).isNotNull()
    for name, kind in frame.dtypes:
        if kind == "string" and re.search(rf"cast\({re.escape(name)}#\d+ as (bigint|double)\)", plan):
            number = quoted(name).try_cast("decimal(38, 12)")
            fault = F.when(values.text(quoted(name)).isNotNull() & number.isNull(), f"{name} is not a number")
            frame = frame.withColumns({name: number, "_rejected": F.coalesce("_rejected", fault)})
            unreadable |= F.col("_rejected").eqNullSafe(f"{name} is not a number")
    fails = ~F.coalesce(F.when(unreadable, True), F.expr(condition), F.lit(False))
    return frame.withColumn("_filtered", F.coalesce("_filtered", F.when(fails, "fails `where`")))
