"""The expectations that a night must meet.

Each is about one measure, which a single query takes over a whole table. Great Expectations then
validates a frame of one row, and so costs the same for any size of log.
"""

from typing import Literal

from great_expectations import ExpectationSuite
from great_expectations.expectations import ExpectColumnValuesToBeBetween, ExpectColumnValuesToNotBeNull
from great_expectations.expectations.expectation import Expectation

from nightrec.schemas.config import Gate

Gravity = Literal["broken", "judgement", "warning"]
"""`--force` overrides a judgement. A warning stops nothing."""


def _expect(
    measure: str, meaning: str, least: float = 0, most: float | None = 0, gravity: Gravity = "broken"
) -> list[Expectation]:
    meta = {"meaning": meaning, "gravity": gravity}
    return [
        ExpectColumnValuesToNotBeNull(column=measure, meta=meta),  # NaN would pass the range
        ExpectColumnValuesToBeBetween(column=measure, min_value=least, max_value=most, meta=meta),
    ]


def _limit(
    measure: str, meaning: str, gate: Gate, key: str, unmeasured: float, gravity: Gravity = "judgement"
) -> Expectation:
    """For a measure that comes with its own words, and that some logs are too short or too small to give."""
    bound, floor = getattr(gate, key), key.startswith("min")
    return ExpectColumnValuesToBeBetween(
        column=measure,
        min_value=bound if floor else None,
        max_value=None if floor else bound,
        meta={
            "measure": measure,
            "meaning": meaning,
            "limit": f"gate.{key} is {bound:g}",
            "floor": floor,
            "unmeasured": unmeasured,
            "gravity": gravity,
        },
    )


def input_suite(gate: Gate) -> ExpectationSuite:
    expectations = [
        *_expect("positive_targets", "some target event has a value above 0", least=1, most=None),
        *_expect("incomplete_events", "every event has its user, item, type and a finite value"),
        *_expect("late_events", "no event is later than the night's date"),
        *_expect(
            "rejected_share",
            "few enough of the log's rows are rejected (gate.max_rejected_share)",
            most=gate.max_rejected_share,
            gravity="judgement",
        ),
        *_expect(
            "rejected_rules",
            "every row that may hold an exclusion, an erasure or an item's availability can be read",
            gravity="judgement",
        ),
        _limit("silent_days", "the log has recent events", gate, "max_silent_days", 0),
        _limit("missed_days", "no day is empty that usually has events", gate, "max_missed_days", 0),
        _limit("volume", "no event type has fallen far below its usual count", gate, "min_volume", 1),
        _limit(
            "first_volume",
            "on a first night, no event type is far below its usual count",
            gate,
            "min_volume",
            1,
            "warning",
        ),
        _limit("surge", "no event type is far above its usual count", gate, "max_volume", 1, "warning"),
        _limit("rejected_jump", "the share of rejected rows has not jumped", gate, "max_rejected_jump", 0),
        _limit("familiar_ids", "the day has its usual share of known ids", gate, "min_familiar_ids", 1),
        _limit("lost_share", "the log still has the events that the live run saw", gate, "max_lost_share", 0),
    ]
    return ExpectationSuite("input", expectations)


def tables_suite(gate: Gate) -> ExpectationSuite:
    expectations = [
        *_expect(
            "rows",
            "some user has an item left to be offered (see `repeats`, `exclusions` and `available`)",
            least=1,
            most=None,
        ),
        *_expect("incomplete_rows", "every row has its ids, a source, a reason and a finite score"),
        *_expect("wrong_length_lists", "every known user has top_k rows, or every item eligible for them"),
        *_expect("misranked_lists", "ranks run 1, 2, 3..."),
        *_expect("unsorted_rows", "rows are sorted by user, then rank"),
        *_expect("repeated_items", "no list has an item twice"),
        *_expect("unoffered_items", "every item is in the catalogue, available, and not excluded for all"),
        *_expect("blocked_pairs", "no user is offered what is excluded for them, or already done"),
        *_expect("unfounded_reasons", "every item that a reason rests on is in that user's history"),
        *_expect("similar_faults", "every item has a full list of other, distinct, available, ranked items"),
        *_expect("popular_faults", "`popular` holds the right number of distinct, available, ranked items"),
        *_expect("impossible_metrics", "every metric lies inside its interval, and that inside 0..1"),
        _limit("best_lift", "the lists are not clearly worse than `popular`", gate, "min_lift", 1),
        _limit("judges", "there are enough judges", gate, "min_judges", 0, "warning"),
        _limit(
            "coverage_change",
            "the lists spread as widely as those that were measured",
            gate,
            "max_coverage_change",
            1,
            "warning",
        ),
    ]
    return ExpectationSuite("tables", expectations)
