"""Compare tonight's log with the one that the live run saw."""

from collections.abc import Iterator

import duckdb

from nightrec.jobs.checks.expect import Finding, event_time
from nightrec.jobs.days import end_of
from nightrec.jobs.run import Run

LOST = """
WITH
old AS (SELECT user_id, item_id, event, {old_time} AS time FROM live_events),
new AS (SELECT user_id, item_id, event, {new_time} AS time FROM events),
-- An export of the last so many days may drop a day for each that has passed, and no more.
aged AS (SELECT least((SELECT min(time) FROM new), (SELECT min(time) FROM old) + $passed)),
seen AS (
    SELECT user_id, item_id, event, count(*) AS seen FROM old
    WHERE time < $end AND time >= (FROM aged) GROUP BY ALL
),
kept AS (SELECT user_id, item_id, event, count(*) AS kept FROM new WHERE time < $end GROUP BY ALL)
SELECT event, sum(seen), sum(greatest(seen - coalesce(kept, 0), 0))
FROM seen LEFT JOIN kept USING (user_id, item_id, event) GROUP BY ROLLUP (event) ORDER BY event NULLS FIRST
"""


def compare_history(database: duckdb.DuckDBPyConnection, run: Run, live: Run) -> Iterator[Finding]:
    ends = [end_of(each.manifest.date, run.config.timezone) for each in (live, run)]
    query = LOST.format(old_time=event_time(live), new_time=event_time(run))
    counts = database.execute(query, {"end": min(ends), "passed": max(ends[1] - ends[0], 0)}).fetchall()
    for event, seen, lost in counts:
        if seen and seen >= run.config.gate.min_events:
            yield Finding(
                "lost_share",
                lost / seen,
                f"{lost:,} of the {seen:,} {f'`{event}` ' if event else ''}events that the live run saw are "
                "not in this log: it may be cut short, or its ids may have changed format",
            )
    # Rows whose time cannot be read belong to no weekday.
    if live.manifest.date <= run.manifest.date and run.funnels["events"].rows >= run.config.gate.min_events:
        before, now = (each.funnels["events"].rejected_share for each in (live, run))
        words = f"{now:.0%} of the log's rows are rejected, and for the live run it was {before:.0%}"
        yield Finding("rejected_jump", now - before, words)
