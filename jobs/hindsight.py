"""Mark the lists of earlier dates against what then happened, and add that to tonight's `metrics`."""

import logging
from datetime import date

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nightrec.jobs.database import UNREADABLE, Database, database
from nightrec.jobs.days import DAY, end_of
from nightrec.jobs.output.ledger import partition, read_ledger
from nightrec.jobs.run import Columns, Result, Run
from nightrec.models.data import Mask
from nightrec.models.metrics import Mark, accuracy_of, estimate
from nightrec.schemas.ledger import Ledger
from nightrec.schemas.tables import (
    EVERYONE,
    FALLBACK,
    HEADLINE,
    HEADLINE_K,
    PUBLISHED_MODEL,
    REALISED,
)

log = logging.getLogger(__name__)

MOST_DATES = 7
MOST_ROWS = 5_000_000

BARRED = """
CREATE TEMP TABLE barred AS
SELECT user_id, item_id FROM events WHERE event = $target AND epoch_us(timestamp) < $start AND NOT $repeats
UNION {exclusions}
"""
WANTED = """
CREATE TEMP TABLE wanted AS
SELECT DISTINCT user_id, item_id FROM events
ANTI JOIN barred USING (user_id, item_id)
ANTI JOIN (FROM items WHERE NOT available) USING (item_id)
SEMI JOIN (FROM recommendations WHERE rank = 1) USING (user_id)
WHERE event = $target AND value > 0 AND epoch_us(timestamp) >= $start AND epoch_us(timestamp) < $end
"""
MARKED = """
CREATE TEMP TABLE marked AS
SELECT user_id, count(*) AS size, row_number() OVER (ORDER BY hash(user_id), user_id) - 1 AS place
FROM wanted GROUP BY user_id QUALIFY place < $most
"""
LISTS = {
    PUBLISHED_MODEL: "FROM recommendations",
    FALLBACK: """
        SELECT user_id, item_id, row_number() OVER (PARTITION BY user_id ORDER BY popular_rank) AS rank
        FROM (
            SELECT user_id, unnest(range(1, {length} + count(item_id) + 1)) AS popular_rank
            FROM marked LEFT JOIN barred USING (user_id) GROUP BY user_id
        )
        JOIN items USING (popular_rank) ANTI JOIN barred USING (user_id, item_id) QUALIFY rank <= {length}
    """,
}
HITS = "SELECT place, rank FROM ({}) JOIN marked USING (user_id) SEMI JOIN wanted USING (user_id, item_id)"


def hindsight(run: Run) -> Result:
    """Tables that someone has deleted or damaged are no reason to stop a night."""
    if not run.timed:
        return {"skipped": "the log has no timestamps"}
    rows: list[Columns] = []
    marked = {}
    for day in due(read_ledger(run.config), run.manifest.date, run.config.horizon_days):
        try:
            if found := _mark(run, day):
                marks, marked[str(day)] = found
                rows.append(Mark.columns(marks, REALISED, day))
        except UNREADABLE as error:
            log.warning(f"The lists of {day} cannot be marked: {error}")
    held_out = pq.read_table(run.table("metrics"), filters=pc.field("split") != REALISED, partitioning=None)
    run.write("metrics", [held_out.drop("run_id").to_pydict(), *rows])
    return {"marked": marked}


def due(ledger: Ledger, tonight: date, horizon_days: int) -> list[date]:
    """Those whose horizon has passed since the last published night, or else the newest whose horizon has."""
    passed = [day for day in ledger.standing if day + horizon_days * DAY <= tonight]
    last = ledger.before(tonight)
    fresh = [day for day in passed if last and day + horizon_days * DAY > last.date]
    return fresh[-MOST_DATES:] or passed[-1:]


def _mark(run: Run, day: date) -> tuple[list[Mark], Result] | None:
    """None where nobody who had a list wanted anything, or the log no longer reaches back so far."""
    config, excluding = run.config, "exclusions" in run.result("ingest")["columns"]
    start, end = (end_of(day + days * DAY, config.timezone) for days in (0, config.horizon_days))
    views = {name: partition(config.output, name, day) for name in ("recommendations", "items")}
    with database(views | {name: run.clean(name) for name in ("events", *["exclusions"] * excluding)}) as db:
        if not db.execute("FROM events WHERE epoch_us(timestamp) < ? LIMIT 1", [start]).fetchall():
            return None
        exclusions = "SELECT user_id, item_id FROM exclusions" if excluding else "SELECT NULL, NULL"
        known = {"target": run.target, "start": start}
        db.execute(BARRED.format(exclusions=exclusions), known | {"repeats": config.repeats})
        db.execute(WANTED, known | {"end": end})
        ((length,),) = db.sql("SELECT coalesce(max(rank), 1) FROM recommendations").fetchall()
        db.execute(MARKED, {"most": MOST_ROWS // length})
        sizes = np.asarray(db.sql("SELECT size FROM marked ORDER BY place").fetchnumpy()["size"])
        if not len(sizes):
            return None
        hits = {model: _hits(db, lists, len(sizes), length) for model, lists in LISTS.items()}
    marks = {
        (model, metric): values
        for model, found in hits.items()
        for k in sorted({HEADLINE_K, length})
        for metric, values in accuracy_of(found[:, :k], sizes, k).items()
    }
    lift = estimate(marks[PUBLISHED_MODEL, HEADLINE] - marks[FALLBACK, HEADLINE], least=-1)
    rows = [Mark(model, EVERYONE, metric, estimate(values)) for (model, metric), values in marks.items()]
    return rows, {"users": len(sizes), "lift": lift}


def _hits(db: Database, lists: str, users: int, length: int) -> Mask:
    found = db.sql(HITS.format(lists.format(length=length))).fetchnumpy()
    hits = np.zeros((users, length), dtype=bool)
    hits[found["place"], found["rank"] - 1] = True
    return hits
