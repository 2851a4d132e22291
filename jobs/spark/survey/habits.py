"""What a log shows of its users' habits: what they aim at, whether they repeat it, and how soon."""

import re

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from nightrec.jobs.spark.cleaning import event_counts
from nightrec.jobs.spark.cuts import PAIR, is_wanted
from nightrec.jobs.spark.survey.proposal import Proposal, Proposals
from nightrec.schemas.config import Config

TARGETS = (
    "^(buy|bought|purchased?|order(ed)?|transaction|sale)$",
    "buy|purchase|order|transaction|checkout",
    "cart|basket",
    "^(rat(e|ing)|like|fav|play|watch|listen|read)",
    "click",
)
"""Names of events, from the most wanted."""
REPEATING = 0.1
LONGEST_HORIZON, HORIZONS_IN_A_LOG = 60, 5


def habits(events: DataFrame) -> Proposals:
    target = _target(event_counts(events))
    if "timestamp" not in events.columns:
        return {
            "target": target,
            "repeats": Proposal(
                False, "with no times, the log cannot show whether users come back to an item", False
            ),
            "horizon_days": Proposal(_usual_horizon(), "not used, as the log has no times"),
        }
    day = F.unix_date(F.to_date("timestamp")).alias("day")
    days = events.filter(is_wanted(target.value)).select(*PAIR, day).distinct().localCheckpoint()
    return {"target": target, "repeats": _repeats(days), "horizon_days": _horizon(days)}


def _usual_horizon() -> int:
    return int(Config.model_fields["horizon_days"].default)


def _target(counts: dict[str, int]) -> Proposal:
    seen = "the log has " + ", ".join(f"{rows:,} `{name}`" for name, rows in counts.items())
    if len(counts) == 1:
        return Proposal(min(counts), "the only event")
    for place, pattern in enumerate(TARGETS):
        if named := [name for name in counts if re.search(pattern, name)]:
            return Proposal(min(named, key=len), seen, sure=place == 0 and len(named) == 1)
    if all(map(str.isdecimal, counts)):
        return Proposal(max(counts, key=int), f"the highest code; {seen}", sure=False)
    return Proposal(min(counts, key=counts.__getitem__), f"the rarest; {seen}", sure=False)


def _repeats(days: DataFrame) -> Proposal:
    every, first = days.agg(F.count("*"), F.count_distinct(*PAIR)).collect()[0]
    share = 1 - first / every if every else 0
    why = f"{share:.0%} of the target events repeat one of an earlier day"
    return Proposal(share >= REPEATING, why, sure=every >= 100 and not REPEATING / 2 < share < 2 * REPEATING)


def _horizon(days: DataFrame) -> Proposal:
    gap = F.col("day") - F.lag("day").over(Window.partitionBy("user_id").orderBy("day"))
    visits = days.select("user_id", "day").distinct().withColumn("gap", gap)
    # Without the outermost days, which may be strays.
    usual, ends = visits.agg(F.median("gap"), F.percentile("day", [0.01, 0.99])).collect()[0]
    most = min(max(int(ends[1] - ends[0] + 1) // HORIZONS_IN_A_LOG, 1), LONGEST_HORIZON) if ends else 1
    if usual is None:
        return Proposal(min(_usual_horizon(), most), "no user has target events on two days", sure=False)
    why = f"half of the users' returns come within {usual:.0f} days"
    return Proposal(min(round(usual), most), why + ", but the holdout must be shorter" * (usual > most))
