"""Read times as people and programs write them. One with no offset is in the config's zone.

Spark's own cast also takes `now`, `2024` and `10:30`, and makes up the rest. It puts BST in Bangladesh.
"""

from collections.abc import Sequence

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from nightrec.jobs.spark.reading.values import given, trimmed
from nightrec.schemas.sources import DATE_ORDERS, TIME_UNITS

TIME_TYPES = (T.TimestampType, T.TimestampNTZType, T.DateType)
ISO = r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)?)?)?$"
DAY = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(\d{1,4}|[a-z]{3,9})[-/. ]+(\d\d?|[a-z]{3,9})[-/., ]+(\d{1,4})"
)
CLOCK = (
    r"(?:[T,: ]+(\d\d?)(?::(\d\d))?(?::(\d\d(?:[.,]\d+)?))?"
    r"\h?([ap]m)?\h?(Z|UTC|GMT|(?:UTC|GMT)?[+-][\d:]+)?)?$"
)
MONTHS = "january february march april may june july august september october november december"
PACKED = r"^((?:19|20)\d\d)(\d\d)(\d\d)(?:[T ]?(\d\d):?(\d\d):?(\d\d)?(Z?))?(?:\.0)?$"
"""20190616 and 20190616082600. As a count of any unit, these would be before 1977 or after 2500."""
MICROSECONDS = {"seconds": 1e6, "milliseconds": 1e3, "microseconds": 1, "nanoseconds": 1e-3}
EXCEL_EPOCH = 25_569


def timestamp(column: Column, kind: T.DataType, forms: Sequence[str]) -> Column:
    """`forms` has a `time_format`, or else the orders in which the column's dates are to be tried."""
    if isinstance(kind, TIME_TYPES):
        return column.cast("timestamp")
    if not isinstance(kind, T.AtomicType):
        return F.lit(None).cast("timestamp")
    cell = column.try_cast("decimal(38, 6)") if isinstance(kind, T.FractionalType) else column
    cell = F.regexp_replace(trimmed(cell), r"\.0{6}$", "") if cell is not column else trimmed(cell)
    if forms and forms[0] in TIME_UNITS:
        return _counted(cell.try_cast("decimal(29, 9)"), forms[0])
    if forms and forms[0] not in DATE_ORDERS:
        return F.try_to_timestamp(cell, F.lit(forms[0]))
    return F.coalesce(iso(cell), *(written(cell, order) for order in forms), _digits(cell))


def iso(cell: Column) -> Column:
    return F.when(cell.rlike(ISO), cell.try_cast("timestamp"))


def shape(cell: Column) -> Column:
    """The date of a time that only `written` can read."""
    return F.when(~cell.rlike(ISO), F.nullif(F.regexp_extract(trimmed(cell), DAY, 0), F.lit("")))


def written(cell: Column, order: str) -> Column:
    """A year of four digits or a month's name settles the order by itself."""

    def assembled(parts: Column) -> Column:
        first, second, third, hour, minute, seconds, half, zone = (parts[n] for n in range(8))
        dates = {
            "day_first": F.array(third, second, first),
            "month_first": F.array(third, first, second),
            "year_first": F.array(first, second, third),
        }
        date = (
            F.when(first.rlike(r"^\d{4}$"), dates["year_first"])
            .when(first.rlike(r"\D"), dates["month_first"])
            .when(second.rlike(r"\D"), dates["day_first"])
            .otherwise(dates[order])
        )
        hours, minutes = (F.concat(F.lit("0"), each).cast("int") for each in (hour, minute))
        clock = (
            F.when(half == "", hours).when(hours <= 12, hours % 12 + (half == "PM").cast("int") * 12),
            minutes,
            F.concat(F.lit("0"), F.translate(F.substring(seconds, 1, 9), ",", ".")).cast("decimal(8, 6)"),
            F.when(zone == "", F.current_timezone()).otherwise(zone),
        )
        return given(date, lambda ymd: F.try_make_timestamp(*_calendar(ymd), *clock))

    parts = F.split(F.upper(F.regexp_replace(cell, DAY + CLOCK, "$1|$2|$3|$4|$5|$6|$7|$8")), r"\|")
    return F.when(cell.rlike(DAY + CLOCK), given(parts, assembled))


def _calendar(date: Column) -> tuple[Column, Column, Column]:
    year, month, day = (date[n].try_cast("int") for n in range(3))
    digits = F.length(date[0])
    named = F.filter(
        F.sequence(F.lit(1), F.lit(12)),
        lambda n: F.split(F.lit(MONTHS.upper()), " ")[n - 1].startswith(date[1]),
    )
    return (
        F.when(digits == 4, year).when(digits == 2, year + F.when(year < 69, 2000).otherwise(1900)),
        F.coalesce(month, F.get(named, 0)),
        day,
    )


def _digits(cell: Column) -> Column:
    """A count since 1970 shows its unit by its size. A small one may be a day's number, and is not read."""
    packed = F.regexp_replace(
        F.regexp_replace(cell, PACKED, "$1-$2-$3 0$4:0$5:0$6$7"), r"(?<=[ :])0(?=\d\d)", ""
    )
    count = F.when(cell.rlike(r"^\d[\d.eE+]*$"), cell.try_cast("decimal(29, 9)"))
    scale = F.when(count < 1e11, 10**9).when(count < 1e14, 10**6).when(count < 1e17, 10**3).otherwise(1)
    nanoseconds = F.when((count == 0) | (count >= 1e8), (count * scale).try_cast("long"))
    counted = F.timestamp_micros(F.call_function("div", nanoseconds, F.lit(1000)))
    return F.when(cell.rlike(PACKED), packed.try_cast("timestamp")).otherwise(counted)


def _counted(count: Column, unit: str) -> Column:
    """Days are the calendar's, and so in the config's zone. A spreadsheet keeps them to about a second."""
    if unit not in ("days", "excel"):
        micros = count * F.lit(str(MICROSECONDS[unit])).cast("decimal(10, 3)")
        return F.when(F.abs(micros) < 2.5e17, F.timestamp_micros(micros.try_cast("long")))
    days = count - EXCEL_EPOCH * (unit == "excel")
    local = F.timestamp_seconds(F.round(days * 86_400).cast("long"))
    return F.when(F.abs(days) < 2.9e6, F.to_utc_timestamp(local, F.current_timezone()))
