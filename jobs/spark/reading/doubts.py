"""Settle how 01/02/2024 and 1.200 are to be read, from the cells that can be read in only one way."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import NamedTuple

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from nightrec.jobs.spark.reading import numbers, times
from nightrec.jobs.spark.reading.files import Part
from nightrec.jobs.spark.reading.layouts import Delimited
from nightrec.jobs.spark.reading.values import quoted
from nightrec.schemas.errors import Ambiguous
from nightrec.schemas.sources import DATE_ORDERS, Source


class Question(NamedTuple):
    answers: Sequence[str]
    shape: Callable[[Column], Column]
    read: Callable[[Column, str], Column]


QUESTIONS = {
    "time_format": Question(DATE_ORDERS, times.shape, times.written),
    "decimal": Question(
        tuple(numbers.MARKS), numbers.shape, lambda cell, mark: numbers.respelt(cell, mark).try_cast("double")
    ),
}
"""By the key of the config that answers it."""
Spellings = dict[str, list[str]]
"""For each of those keys, the answers to try on a cell, in order."""


class Cell(NamedTuple):
    """It stands for all of its shape."""

    part: int
    column: str
    text: str
    readings: dict[str, object]

    @property
    def in_doubt(self) -> bool:
        return len(set(self.readings.values())) > 1


def settle(label: str, source: Source, parts: list[Part], asked: list[dict[str, str]]) -> list[Spellings]:
    """`asked` has, for each part, the text columns that hold times or numbers, with their questions."""
    answered = {key: [answer] for key in QUESTIONS if (answer := getattr(source, key, None))}
    unsettled = [{name: key for name, key in each.items() if key not in answered} for each in asked]
    shapes = _shapes(parts, unsettled)
    spellings = [dict(answered) for _ in parts]
    for key in QUESTIONS.keys() - answered.keys():
        cells = _read(
            parts[0].frame.sparkSession, QUESTIONS[key], [each[1:] for each in shapes if each[0] == key]
        )
        for place, part in enumerate(parts):
            own = [cell for cell in cells if cell.part == place]
            spellings[place][key] = _answers(label, key, part, own, cells)
    return spellings


def _shapes(parts: list[Part], asked: list[dict[str, str]]) -> list[tuple[str, int, str, str]]:
    """One pass over the files, which brings back a cell of each shape."""

    def cell(name: str, key: str) -> Column:
        shape = QUESTIONS[key].shape(quoted(name))
        return F.struct(F.lit(key), F.lit(name), shape.alias("shape"), quoted(name).alias("text"))

    frames = [
        part.sound.select(
            F.lit(place).alias("part"), F.inline(F.array(*(cell(*each) for each in columns.items())))
        )
        for place, (part, columns) in enumerate(zip(parts, asked, strict=True))
        if columns
    ]
    if not frames:
        return []
    cells = (
        reduce(DataFrame.union, frames).toDF("part", "key", "column", "shape", "text").dropna(subset="shape")
    )
    found = cells.groupBy("key", "part", "column", "shape").agg(F.min("text").alias("text")).collect()
    return sorted(
        (row.key, row.part, row.column, row.shape if row.key == "time_format" else row.text) for row in found
    )


def _read(spark: SparkSession, question: Question, cells: list[tuple[int, str, str]]) -> list[Cell]:
    """With the very expressions that will read the rows."""
    if not cells:
        return []
    texts = spark.range(1).select(F.explode(F.split(F.lit("\0".join(text for *_, text in cells)), "\0")))
    rows = texts.select(
        [question.read(F.col("col"), way).cast("string").alias(way) for way in question.answers]
    )
    readings = ({way: value for way, value in row.asDict().items() if value} for row in rows.collect())
    return [Cell(*cell, found) for cell, found in zip(cells, readings, strict=True) if found]


def _fitting(key: str, cells: Iterable[Cell]) -> list[str]:
    return [answer for answer in QUESTIONS[key].answers if all(answer in cell.readings for cell in cells)]


def _answers(label: str, key: str, part: Part, own: list[Cell], everywhere: list[Cell]) -> list[str]:
    """A part's own cells speak first, and then those of the source's other parts."""
    doubtful, fitting = [cell for cell in own if cell.in_doubt], _fitting(key, own)
    if not doubtful:
        seen = {answer for cell in own for answer in cell.readings}
        return [answer for answer in fitting or QUESTIONS[key].answers if answer in seen]
    # Where the comma separates cells, or in JSON, 1.125 is what it seems.
    layout = part.head.layout
    pointed = not isinstance(layout, Delimited) or layout.separator == ","
    if key == "decimal" and len(fitting) > 1 and pointed and not any("," in cell.text for cell in doubtful):
        return ["point"]
    if len(fitting) > 1:
        fitting = _fitting(key, everywhere) or fitting
    if len(fitting) == 1:
        return fitting
    cell = doubtful[0]
    choices = fitting or list(cell.readings)
    ways = " or ".join(str(cell.readings[choice]).removesuffix(" 00:00:00") for choice in choices)
    why = "no other cell shows which" if fitting else "other cells are written in each way"
    lines = " or ".join(f"`{key}: {choice}`" for choice in choices)
    raise Ambiguous(
        f"inputs.{label}: `{cell.text}` in the column `{cell.column}` of {part.first} may be {ways}, "
        f"and {why}. Write {lines} beside its `path`",
        key,
        choices,
    )
