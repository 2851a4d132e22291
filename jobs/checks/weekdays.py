"""Compare the night's day with the same weekday in the weeks before it.

The usual is counted in tonight's own log, so it does not matter which nights ran, or were refused.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from statistics import median_low

import duckdb

from nightrec.jobs.checks.expect import Finding
from nightrec.jobs.days import DAY, end_of
from nightrec.schemas.config import Config

WEEKS = 4
WINDOW = 70
"""Days that are counted one by one. All earlier ones count as one more."""
DATED = f"""
CREATE VIEW dated_{{0}} AS SELECT {{0}}.*, coalesce(ago, {WINDOW}) AS ago
FROM {{0}} ASOF LEFT JOIN days ON epoch_us(timestamp) >= start WHERE timestamp IS NOT NULL
"""
FAMILIAR = """
SELECT ago, count(*), count(*) FILTER (first >= ago + $lag) FROM (
    SELECT ago, max(ago) OVER (PARTITION BY id) AS first
    FROM (SELECT DISTINCT {} AS id, ago FROM dated_events)
) GROUP BY ago
"""
Daily = Mapping[int, float]
"""By the number of days before the night's."""


def compare_weekdays(
    database: duckdb.DuckDBPyConnection,
    day: date,
    published: date | None,
    levels: dict[str, float],
    config: Config,
    rejects: bool,
) -> Iterator[Finding]:
    """`published` is the newest date before `day` that got through. Its `levels` are brought up to date."""
    starts = [end_of(day - (ago + 1) * DAY, config.timezone) for ago in range(WINDOW)]
    database.execute(
        f"CREATE TABLE days AS SELECT unnest(range({WINDOW})) AS ago, unnest($1) AS start", [starts]
    )
    database.execute(DATED.format("events"))
    volumes: dict[str, dict[int, int]] = defaultdict(dict)
    totals: dict[int, int] = defaultdict(int)
    for event, ago, rows in database.sql(
        "SELECT event, ago, count(*) FROM dated_events GROUP BY ALL"
    ).fetchall():
        volumes[event][ago] = rows
        totals[ago] += rows
    weeks = Weeks(
        day, max(totals), (day - published).days if published else None, levels, config.gate.min_events
    )
    yield from weeks.silence(totals)
    if rejects:
        database.execute(DATED.format("rejected"))
        query = "SELECT ago, count(*) FROM dated_rejected GROUP BY ALL"
        yield from weeks.rejections(dict(database.sql(query).fetchall()), totals)
    if 0 not in totals:
        return
    for event in sorted(volumes):
        yield from weeks.volume(event, volumes[event])
    for kind in ("user", "item"):
        counts = database.execute(FAMILIAR.format(f"{kind}_id"), {"lag": weeks.published or 1}).fetchall()
        yield from weeks.familiarity(kind, *({row[0]: row[n] for row in counts} for n in (1, 2)))


@dataclass(frozen=True)
class Weeks:
    day: date
    oldest: int
    """How long ago the log begins."""
    published: int | None
    """How long ago the last night got through."""
    levels: dict[str, float]
    fewest: int

    def like(self, ago: int) -> range:
        """The same weekday, in the weeks before."""
        return range(ago + 7, min(ago + 7 * WEEKS, self.oldest, WINDOW - 1) + 1, 7)

    def usual(self, counts: Daily, ago: int = 0) -> float:
        """The lower median of the open days, so that no sale or holiday sets it. 0 if half were closed."""
        past = [counts.get(each, 0) for each in self.like(ago)]
        return median_low(past or [0]) and median_low(filter(None, past))

    def silence(self, totals: Daily) -> Iterator[Finding]:
        silent = min(totals)
        since = f"since {self.day - silent * DAY}" if silent < WINDOW else f"in the last {WINDOW} days"
        yield Finding("silent_days", silent, f"the input is stale: it has no event {since}")
        if missed := [
            ago
            for ago in range(min(silent, self.published or silent))
            if self.usual(totals, ago) >= self.fewest
        ]:
            day = self.day - missed[-1] * DAY
            words = f"{day} has no event, and a {day:%A} usually has {self.usual(totals, missed[-1]):,}"
            yield Finding(
                "missed_days", len(missed), f"the input is stale, or the day was a holiday: {words}"
            )

    def volume(self, event: str, counts: Daily) -> Iterator[Finding]:
        usual, found = self.usual(counts), counts.get(0, 0)
        words = f"{self.day} has {found:,} `{event}` events, and a {self.day:%A} usually has {usual:,}"
        if usual < self.fewest:
            return
        yield Finding("surge", found / usual, words)
        if (expected := usual * self._accepted(f"{event} events", found / usual)) >= self.fewest:
            # With nothing published there are no better lists to keep, and the export may end in mid-day.
            measure = "volume" if self.published or not found else "first_volume"
            yield Finding(measure, found / expected, words)

    def _accepted(self, subject: str, level: float) -> float:
        """The share of the usual that the last published night had. Tonight's takes its place."""
        accepted, self.levels[subject] = self.levels.get(subject, 1), min(level, 1)
        return accepted

    def rejections(self, rejected: Daily, kept: Daily) -> Iterator[Finding]:
        rows = {ago: rejected.get(ago, 0) + kept.get(ago, 0) for ago in range(7 * WEEKS + 1)}
        shares = {ago: rejected.get(ago, 0) / n for ago, n in rows.items() if n >= self.fewest}
        if 0 not in shares or not (like := [shares[ago] for ago in self.like(0) if ago in shares]):
            return
        # A share that swings from day to day is allowed its swing, as far as nights that got through saw it.
        seen = [*like, *(share for ago, share in shares.items() if ago >= (self.published or 1))]
        yield Finding(
            "rejected_jump",
            shares[0] - max(like) - (max(seen) - min(seen)),
            f"{shares[0]:.0%} of the rows of {self.day} are rejected, "
            f"and on the last {self.day:%A}s it was at most {max(like):.0%}",
        )

    def familiarity(self, kind: str, ids: Daily, familiar: Daily) -> Iterator[Finding]:
        """A quiet day has fewer familiar ids, and a campaign a smaller share. A new format has both."""
        share = median_low([familiar[ago] / ids[ago] for ago in self.like(0) if ago in ids] or [0])
        if (usual := min(share * ids[0], self.usual(familiar))) < self.fewest / 3:
            return
        if (expected := usual * self._accepted(f"{kind} ids", familiar[0] / usual)) >= self.fewest / 3:
            yield Finding(
                "familiar_ids",
                familiar[0] / expected,
                f"only {familiar[0]:,} of the {ids[0]:,} {kind} ids of {self.day} were seen before, and on a "
                f"{self.day:%A} {share:.0%} usually are: their format may have changed",
            )
