"""Read a user's cells as ids, names and flags. Whatever cannot be read becomes null."""

from collections.abc import Callable

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from nightrec.schemas.inputs import LONGEST_ID

OURS = "nightrec:"
"""Starts the name of each column that we put beside the user's."""
MALFORMED, HEADING, FILE = (OURS + name for name in ("malformed", "heading", "file"))
"""The text of a line that does not fit, whether a row is a title or a header, and the row's file."""

STRICT = {"ignoreCorruptFiles": "false", "ignoreMissingFiles": "false"}
"""Options of every reader, whatever the cluster's defaults are."""

FLOATS = (T.FloatType, T.DoubleType)
SPACES = " \t\r\n\xa0\u3000"
NO_NUMBER = ("na", "n/a", "#n/a", "nan", "null", "none", r"\n")
"""Each may be an id, but is no number and no flag."""
WHOLE = r"^(-?(?:0|[1-9]\d*))\.0+$"
EXPONENT = r"^-?\d(\.\d+[eE]\+?|[eE]\+)\d\d?$"
"""How Java, R and Python write a large float."""
ROUNDED = r"^-?\d(\.\d{1,5})?E\+(1[1-9]|[2-9]\d)$"
"""What a spreadsheet leaves of a long id."""


def quoted(name: str) -> Column:
    return F.col("`" + name.replace("`", "``") + "`")


def given(value: Column, use: Callable[[Column], Column]) -> Column:
    """Work `value` out once. Spark would copy its expression into each place that uses it."""
    return F.transform(F.array(value), lambda each: use(each))[0]


def text(column: Column) -> Column:
    """Null where the cell is blank."""
    cell = column.cast("string")
    return F.when(F.btrim(cell, F.lit(SPACES)) != "", cell)


def trimmed(column: Column) -> Column:
    return F.btrim(column.cast("string"), F.lit(SPACES))


def present(column: Column, kind: T.DataType) -> Column:
    """Data frames mark a missing number as NaN."""
    return (F.nanvl(column, F.lit(None)) if isinstance(kind, FLOATS) else text(column)).isNotNull()


def stated(column: Column) -> Column:
    """`present`, for a number or a flag."""
    return F.coalesce(~F.lower(trimmed(column)).isin("", *NO_NUMBER), F.lit(False))


def identifier(column: Column, kind: T.DataType) -> Column:
    """As it came, except that 17850.0 is 17850."""
    if isinstance(kind, FLOATS):
        return _whole(column, 2**24 if isinstance(kind, T.FloatType) else 2**53, text(column))
    if not isinstance(kind, T.AtomicType):
        return F.lit(None).cast("string")
    cell = column.cast("string")
    # Bytes that cannot be decoded all become U+FFFD, which would merge different ids.
    return (
        F.when(F.make_valid_utf8(cell).contains("\ufffd") | (F.octet_length(cell) > LONGEST_ID), None)
        .when(~cell.contains(".") & ~cell.contains("+"), text(column))
        .when(cell.rlike(ROUNDED), None)
        .when(cell.rlike(EXPONENT), _whole(cell.try_cast("double"), 2**53, cell))
        .otherwise(F.regexp_replace(cell, WHOLE, "$1"))
    )


def _whole(number: Column, exact_below: int, otherwise: Column) -> Column:
    """From `exact_below` on a float skips whole numbers, so the id that was meant is lost."""
    whole = number.try_cast("long")
    return F.when(
        F.abs(number) < exact_below, F.when(number == whole, whole.cast("string")).otherwise(otherwise)
    )


def event(column: Column, kind: T.DataType, names: dict[str, str]) -> Column:
    name = F.lower(trimmed(identifier(column, kind)))
    if not names:
        return name
    renamed = F.create_map(*(F.lit(each) for pair in names.items() for each in pair))
    return F.coalesce(F.try_element_at(renamed, name), name)


def flag(column: Column) -> Column:
    """A number is a count of the stock."""
    cell = F.lower(F.translate(trimmed(column), "_ ", ""))
    words = F.when(cell.isin("instock", "available"), True).when(
        cell.isin("outofstock", "unavailable"), False
    )
    return F.coalesce(cell.try_cast("boolean"), F.nanvl(cell.try_cast("double"), F.lit(None)) > 0, words)


def title(column: Column) -> Column:
    """A stray byte in a title is no reason to lose the row."""
    return text(trimmed(F.make_valid_utf8(column.cast("string"))))
