"""Read an input into our columns, and say of each row why it cannot be kept, if so."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial, reduce
from operator import and_
from pathlib import Path

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from nightrec.jobs.spark import values, where
from nightrec.jobs.spark.cells import attribute_cells
from nightrec.jobs.spark.files import MALFORMED, open_files, quoted
from nightrec.schemas.config import Described, Log, Source
from nightrec.schemas.errors import InputError
from nightrec.schemas.inputs import INPUTS, MISFIT

NOTES = ("filtered", "rejected", "file", "row")
"""The columns that `read` adds to ours: the two kinds of reason, and where and what the row was."""
USUAL_NAMES = {
    "event": r"^(type|(event|action|behaviou?r|interaction)([ _]?(type|name|kind))?)$",
    "timestamp": r"(time(stamp)?|date|_at|^ts|^day)$",
}


def read(spark: SparkSession, name: str, source: Source, files: list[Path]) -> DataFrame:
    frames = {
        file: _mapped(raw, _columns(raw, name, source, file), name, source)
        for file, raw in open_files(spark, source.path, files).items()
    }
    first, *others = frames
    for file in others:
        if odd := (set(frames[first].columns) ^ set(frames[file].columns)) - {"title"}:
            raise InputError(f"inputs.{name}: only one of {first} and {file} has the column `{min(odd)}`")
    return reduce(partial(DataFrame.unionByName, allowMissingColumns=True), frames.values())


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Spark finds a damaged file or a bad `where` only as it works. Tell those from its own troubles."""
    try:
        yield
    except (PySparkException, Py4JJavaError) as error:
        # SQL states 22, 42 and P0 are bad data, bad SQL, and our own assertions.
        cause = re.search(r"\[(FAILED_READ_FILE|[A-Z_]+(?=[\].].*SQLSTATE: (22|42|P0))).*", str(error))
        if not cause:
            raise
        words = cause[0].partition("] ")[2].partition(" SQLSTATE")[0]
        raise InputError(f"inputs.{name} cannot be read: {words}") from None


def _columns(raw: DataFrame, name: str, source: Source, file: Path) -> dict[str, str]:
    """Our name for each of the file's columns that we use. Letter case and padding do not count."""
    theirs = {column.strip().lower(): column for column in raw.columns if column != MALFORMED}
    found = {}
    for ours in INPUTS[name].columns:
        wanted = source.columns.get(ours, ours)
        if wanted is None:
            continue
        if column := theirs.get(wanted.strip().lower()):
            found[ours] = column
        elif ours in INPUTS[name].required or ours in source.columns:
            raise InputError(
                f"inputs.{name}: {file} has no column `{wanted}`; its columns are {list(theirs.values())}. "
                f"Name the right one with `columns: {{{ours}: ...}}`"
            )
    if isinstance(source, Log):
        _refuse_doubt(raw.drop(*found.values()), found, source, file)
    return found


def _refuse_doubt(unused: DataFrame, found: dict[str, str], source: Log, file: Path) -> None:
    """Passing over a column would make every view a purchase, or let in the events after the date."""
    if source.event and "event" in found:
        raise InputError(f"inputs.events: {file} has an event column, so remove `event: {source.event}`")
    settled = {*found, *source.columns, *(["event"] if source.event else [])}
    for ours in sorted(USUAL_NAMES.keys() - settled):
        for theirs, kind in unused.dtypes:
            holds_times = ours == "timestamp" and kind.startswith(("date", "timestamp"))
            if holds_times or re.search(USUAL_NAMES[ours], theirs.strip().lower()):
                raise InputError(
                    f"inputs.events: {file} has no `{ours}` column, but has `{theirs}`. Write "
                    f"`columns: {{{ours}: {theirs}}}` to use it, or else `columns: {{{ours}: null}}`"
                )


def _mapped(raw: DataFrame, columns: dict[str, str], name: str, source: Source) -> DataFrame:
    cells = [quoted(column) for column in raw.columns if column != MALFORMED]
    malformed = F.col(MALFORMED).isNotNull()
    ours, faults = {}, [F.when(malformed, MISFIT)]
    for our, their in columns.items():
        parse, meaning = values.reader(our)
        kind = raw.schema[their].dataType
        present = values.present(quoted(their), kind)
        ours[our] = parse(quoted(their), kind)
        faults.append(F.when(present & ours[our].isNull(), values.complaint(our, quoted(their), meaning)))
        if our not in INPUTS[name].may_be_empty:
            faults.append(F.when(~present, f"no {our}"))
    if isinstance(source, Described):
        ours["attributes"] = attribute_cells(raw, columns, name, source)
    names = [F.lower(values.text(quoted(their))) == their.lower() for their in columns.values()]
    filters = [
        F.when(F.coalesce(*map(values.text, cells)).isNull(), "empty row"),
        F.when(reduce(and_, names), "repeated header"),
    ]
    row = F.coalesce(F.col(MALFORMED), F.to_json(F.struct(*cells)))
    frame = raw.withColumns({f"_{our}": column for our, column in ours.items()} | {"_row": row})
    frame = frame.withColumns({"_filtered": F.coalesce(*filters), "_rejected": F.coalesce(*faults)})
    if source.where:
        frame = where.judge(frame, source.where, where.compared_as_numbers(raw, source.where))
    return frame.withColumn("_file", F.input_file_name()).select(
        *(F.col(f"_{column}").alias(column) for column in (*ours, *NOTES))
    )
