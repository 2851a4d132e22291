"""Read numbers as people write them: 1,234.5 or 1.234,5 or £1 234."""

from collections.abc import Sequence

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

MARKS = {"point": (".", ","), "comma": (",", ".")}
"""By the value of `decimal`: what comes before a fraction, and what stands between thousands."""
ORNAMENT = r"^\h*\p{Sc}?\h*|\h*\p{Sc}?\h*$|(?<=^-)\p{Sc}|(?<=\d)[\h'’](?=\d{3}(?!\d))"
"""Padding, a currency sign, or a gap between thousands."""


def respelt(cell: Column, mark: str) -> Column:
    """As 1234.5, where the cell is a number with that decimal mark."""
    point, gap = MARKS[mark]
    whole = rf"[1-9]\d{{0,2}}([{gap}]\d{{2,3}})*[{gap}]\d{{3}}|\d+|(?=[{point}]\d)"
    bare = F.regexp_replace(cell, ORNAMENT, "")
    fits = bare.rlike(rf"^[-+]?({whole})([{point}]\d*)?([eE][-+]?\d+)?$")
    return F.when(fits, F.translate(bare, point + gap, "."))


def number(column: Column, kind: T.DataType, marks: Sequence[str], to: str = "double") -> Column:
    """Text is read with the first of `marks` that fits it."""
    if isinstance(kind, T.StringType):
        column = F.when(column.rlike(r"^\d+$"), column).otherwise(
            F.coalesce(*(respelt(column, mark) for mark in marks))
        )
    elif not isinstance(kind, T.NumericType | T.BooleanType):
        return F.lit(None).cast(to)
    value = column.try_cast(to)
    return F.when(F.abs(value) < float("inf"), value)  # Spark ranks NaN above infinity


def shape(cell: Column) -> Column:
    """The same for all the numbers that are written alike. Null where there is no mark to be read."""
    marked = (cell.contains(".") | cell.contains(",")) & cell.rlike(r"^[^\p{L}]{1,40}$")
    return F.when(marked, F.regexp_replace(cell, r"(?<=[\d.,])0|[1-9]", "9"))
