"""Turn a user's column into ours. Whatever cannot be read becomes null."""

from collections.abc import Callable

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

# Spark's own cast also takes `now`, `2024` and `10:30`, and makes up the rest. It puts BST in Bangladesh.
ISO_TIME = r"^\d{4}-\d{1,2}-\d{1,2}([ T][\d:.]+ ?(Z|UTC|GMT|[+-][\d:]+)?)?$"
HAS_A_COMMA = "is a number with a comma"
FLOATS = (T.FloatType, T.DoubleType)


def text(column: Column) -> Column:
    """Null where the cell is blank."""
    cell = column.cast("string")
    return F.when(F.btrim(cell, F.lit(" \t\r\n")) != "", cell)


def present(column: Column, kind: T.DataType) -> Column:
    """Data frames mark a missing number as NaN."""
    return (F.nanvl(column, F.lit(None)) if isinstance(kind, FLOATS) else text(column)).isNotNull()


def identifier(column: Column, kind: T.DataType) -> Column:
    """As it came, except that 17850.0 is 17850."""
    if isinstance(kind, FLOATS):
        # From here on a float skips whole numbers, so the id that was meant is lost.
        exact = F.abs(column) < (2**24 if isinstance(kind, T.FloatType) else 2**53)
        whole = column.try_cast("long")
        return F.when(exact, F.when(column == whole, whole.cast("string")).otherwise(text(column)))
    if not isinstance(kind, T.AtomicType):
        return F.lit(None).cast("string")
    cell = column.cast("string")
    # Bytes that are not UTF-8 all become U+FFFD, which would merge different ids.
    return (
        F.when(F.make_valid_utf8(cell).contains("\ufffd"), None)
        .when(cell.contains(".0"), F.regexp_replace(cell, r"^(-?(?:0|[1-9]\d*))\.0+$", "$1"))
        .otherwise(text(column))
    )


def event(column: Column, kind: T.DataType) -> Column:
    return F.lower(F.trim(identifier(column, kind)))


def timestamp(column: Column, kind: T.DataType) -> Column:
    """A time with no offset is in the config's zone."""
    if isinstance(kind, T.TimestampType | T.TimestampNTZType | T.DateType):
        return column.cast("timestamp")
    cell = F.trim(text(column))
    return F.when(cell.rlike(ISO_TIME), cell.try_cast("timestamp"))


def number(column: Column, kind: T.DataType) -> Column:
    value = column.try_cast("double")
    return F.when(F.abs(value) < float("inf"), value)  # Spark ranks NaN above infinity


def flag(column: Column, kind: T.DataType) -> Column:
    return identifier(column, kind).try_cast("boolean")


def title(column: Column, kind: T.DataType) -> Column:
    """A stray byte in a title is no reason to lose the row."""
    return text(F.make_valid_utf8(column.cast("string")))


def complaint(name: str, column: Column, meaning: str) -> Column:
    """About a cell that could not be read."""
    comma = column.cast("string").rlike(r"^[-+]?\d[\d.]*,[\d.,]*\d$")
    return F.when(comma, f"{name} {HAS_A_COMMA}").otherwise(f"{name} is not {meaning}")


Reader = Callable[[Column, T.DataType], Column]
_READERS: dict[str, tuple[Reader, str]] = {
    "event": (event, "a name"),
    "timestamp": (timestamp, "a time such as 2024-06-16 08:26:00"),
    "value": (number, "a number"),
    "title": (title, "text"),
    "available": (flag, "true or false"),
}


def reader(name: str) -> tuple[Reader, str]:
    """How to read this column of ours, and what its cells should be."""
    return _READERS.get(name, (identifier, "an exact id in UTF-8"))
