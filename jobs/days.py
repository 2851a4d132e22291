"""Calendar days in the config's time zone."""

from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

DAY = timedelta(days=1)


def day_of(moment: datetime, zone: str) -> date:
    return moment.astimezone(ZoneInfo(zone)).date()


def today(zone: str) -> date:
    return day_of(datetime.now(UTC), zone)


def days_from(first: date, last: date) -> list[date]:
    return [first + n * DAY for n in range((last - first).days + 1)]


def end_of(day: date, zone: str) -> int:
    """The first microsecond of the next day, since the epoch."""
    return int(datetime.combine(day + DAY, time(), ZoneInfo(zone)).timestamp()) * 10**6
