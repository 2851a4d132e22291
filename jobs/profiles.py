"""One user's history and list, as the report and `explain` show them."""

from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from nightrec.jobs.database import Database
from nightrec.jobs.days import day_of

OFFERS = """
SELECT rank, item_id, coalesce(items.title, item_id), source, reason,
    because_item_id, coalesce(theirs.title, because_item_id)
FROM (FROM recommendations WHERE user_id = $user AND rank <= $most)
LEFT JOIN items USING (item_id) LEFT JOIN items AS theirs ON theirs.item_id = because_item_id
ORDER BY rank
"""
HISTORY = """
WITH
own AS (
    SELECT item_id, event, count(*) AS times, {last} AS last FROM events WHERE user_id = $user GROUP BY ALL
),
by_item AS (
    SELECT item_id, list((event, times) ORDER BY last, event) AS events, max(last) AS last,
        list_contains($cited::VARCHAR[], item_id) AS cited, count(*) OVER () AS total
    FROM own GROUP BY item_id ORDER BY cited DESC, last DESC, count(*) DESC, item_id LIMIT $most
)
SELECT item_id, coalesce(title, item_id), events, last, cited, total
FROM by_item LEFT JOIN items USING (item_id) ORDER BY last DESC, cited DESC, item_id
"""
UNCITED = 3
EPOCH = datetime.fromtimestamp(0, UTC)


class Offer(NamedTuple):
    rank: int
    item_id: str
    name: str
    source: str
    reason: str
    because_item_id: str | None
    because_name: str | None


class Past(NamedTuple):
    item_id: str
    name: str
    events: str
    last: date | None
    cited: bool
    """A reason rests on it."""


class Profile(NamedTuple):
    user_id: str
    offers: list[Offer]
    history: list[Past]
    """The items that the offers cite, and the latest of the others."""
    items: int
    """In the whole history."""


def offers(db: Database, user: str, most: int) -> list[Offer]:
    """From the views `recommendations` and `items`. Only the row group that holds the user is read."""
    return [Offer(*row) for row in db.execute(OFFERS, {"user": user, "most": most}).fetchall()]


def profile(db: Database, user: str, offered: list[Offer], fewest: int, zone: str) -> Profile:
    """From the view `events` too."""
    cited = list({offer.because_item_id for offer in offered} - {None})
    last = "max(epoch_us(timestamp))" if "timestamp" in db.table("events").columns else "NULL::BIGINT"
    known = {"user": user, "cited": cited, "most": max(fewest, len(cited) + UNCITED)}
    rows = db.execute(HISTORY.format(last=last), known).fetchall()
    history = [
        Past(
            item,
            name,
            ", ".join(event + f" ×{times:,}" * (times > 1) for event, times in events),
            None if time is None else day_of(EPOCH + timedelta(microseconds=time), zone),
            is_cited,
        )
        for item, name, events, time, is_cited, _ in rows
    ]
    return Profile(user, offered, history, rows[0][-1] if rows else 0)
