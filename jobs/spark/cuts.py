"""Divide the log into cut 1 and the holdout. Cut 2 is the whole log."""

from datetime import UTC, datetime
from typing import NamedTuple

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from nightrec.jobs.days import DAY, end_of
from nightrec.schemas.config import Config

MOST_HELD = 0.3
"""Of a timed log's target events."""
SHARE_HELD = 0.2
"""Of each user's target items, in a log with no times."""
TICK = 600 * 10**6
"""A shortened holdout starts on a multiple of ten minutes."""
PLACEHOLDERS = 86_400 * 10**6
"""1 January 1970, or any day before it, stands for a time that nobody knew."""
PAIR = ["user_id", "item_id"]


class Cut(NamedTuple):
    events: DataFrame
    end: int | None
    """Microseconds since the epoch, where the log has times."""


class Split(NamedTuple):
    cuts: dict[int, Cut]
    holdout: DataFrame
    """The (user_id, item_id) of the target events that cut 1 lacks."""
    summary: str


def split(events: DataFrame, target: str, config: Config) -> Split:
    wanted = is_wanted(target)
    if "timestamp" in events.columns:
        return _by_time(events, wanted, config)
    holdout = _seeded_share(events.filter(wanted), config.seed)
    # The views and carts of a held pair stay.
    earlier = events.join(holdout.withColumn("event", F.lit(target)), [*PAIR, "event"], "left_anti")
    summary = f"a seeded {SHARE_HELD:.0%} of each user's target items"
    return Split({1: Cut(earlier, None), 2: Cut(events, None)}, holdout, summary)


def is_wanted(target: str) -> Column:
    return (F.col("event") == target) & (F.col("value") > 0)


def is_teacher() -> Column:
    """No seed goes in, so a judge is a judge on every night."""
    return F.pmod(F.xxhash64(F.lit("teachers"), "user_id"), F.lit(2)) == 0


def _by_time(events: DataFrame, wanted: Column, config: Config) -> Split:
    time = F.unix_micros("timestamp")
    dated = wanted & (time > PLACEHOLDERS)
    newest, newest_wanted, total = events.agg(
        F.max(F.to_date("timestamp")), F.max(F.when(wanted, F.to_date("timestamp"))), F.count_if(dated)
    ).collect()[0]
    # Counted back from the last target event, so that a closed shop still has teachers.
    start = end_of(newest_wanted - config.horizon_days * DAY, config.timezone)
    ticks = events.filter(wanted & (time >= start)).groupBy(F.floor(time / TICK)).count().collect()
    held = 0
    for tick, count in sorted(ticks, reverse=True):
        held += count
        if held > MOST_HELD * total:
            start = (tick + 1) * TICK
            break
    return Split(
        {1: Cut(events.filter(time < start), start), 2: Cut(events, end_of(newest, config.timezone))},
        events.filter(wanted & (time >= start)).select(PAIR).distinct(),
        f"the target events from {datetime.fromtimestamp(start / 10**6, UTC):%Y-%m-%d %H:%M} UTC",
    )


def _seeded_share(targets: DataFrame, seed: int) -> DataFrame:
    user = Window.partitionBy("user_id")
    place = F.row_number().over(user.orderBy(F.xxhash64(F.lit(seed), *PAIR), "item_id"))
    size = F.count("*").over(user)
    # Rounded up or down by chance, so that users with few items are held out at the same rate.
    chance = F.pmod(F.xxhash64(F.lit(seed), "user_id"), F.lit(1000)) / 1000
    held = place <= F.least(F.floor(size * SHARE_HELD + chance), size - 1)
    return targets.select(PAIR).distinct().withColumn("held", held).filter("held").select(PAIR)
