"""What tonight's lists hold, and how they differ from the last."""

from datetime import date
from typing import NamedTuple

from nightrec.jobs.database import UNREADABLE, database
from nightrec.jobs.output.ledger import partition
from nightrec.jobs.profiles import Profile, offers, profile
from nightrec.jobs.run import Run
from nightrec.schemas.inputs import CHARGE
from nightrec.schemas.records import RunKey
from nightrec.schemas.tables import HEADLINE_K

TOP = f"WHERE rank <= {HEADLINE_K}"
SPREAD = f"""
SELECT
    (SELECT count(*) FROM recommendations WHERE rank = 1),
    (SELECT count(*) FROM items WHERE available),
    (SELECT count(DISTINCT item_id) FROM recommendations {TOP}),
    (SELECT count(DISTINCT item_id) FROM recommendations)
"""
LEADERS = f"""
SELECT item_id, coalesce(title, item_id), shown
FROM (SELECT item_id, count(*) AS shown FROM recommendations {TOP} GROUP BY ALL) JOIN items USING (item_id)
WHERE regexp_matches(lower(coalesce(title, '')), ?) ORDER BY shown DESC, item_id LIMIT 5
"""
EXAMPLES = """
SELECT user_id FROM (
    SELECT user_id, ntile(20) OVER (ORDER BY count(*), hash(user_id), user_id) AS level
    FROM events GROUP BY user_id
)
WHERE level IN (2, 9, 15, 19)
QUALIFY row_number() OVER (PARTITION BY level ORDER BY hash(user_id), user_id) = 1
ORDER BY level
"""
CHANGE = f"""
SELECT entered, count(*) FROM (
    SELECT count(*) FILTER (earlier.rank IS NULL) AS entered
    FROM (FROM recommendations {TOP})
    SEMI JOIN (FROM earlier WHERE rank = 1) USING (user_id)
    LEFT JOIN (FROM earlier {TOP}) AS earlier USING (user_id, item_id)
    GROUP BY user_id
) GROUP BY ALL
"""


class Survey(NamedTuple):
    users: int
    available: int
    in_a_top: int
    in_a_list: int
    leaders: list[tuple[str, str, int]]
    """The items in most users' top: the id, the name, and the number of those users."""
    charges: list[tuple[str, str, int]]
    """The same, of those that look like no goods."""
    examples: list[Profile]


class Change(NamedTuple):
    since: date
    users: list[int]
    """How many have no new item in their top, how many have one, and so on."""

    @property
    def mean(self) -> float:
        return sum(entered * users for entered, users in enumerate(self.users)) / sum(self.users)


def survey(run: Run) -> Survey:
    views = {name: run.table(name) for name in ("recommendations", "items")} | {"events": run.clean("events")}
    with database(views) as db:
        examples = [
            profile(db, user, offers(db, user, HEADLINE_K), HEADLINE_K, run.config.timezone)
            for (user,) in db.sql(EXAMPLES).fetchall()
        ]
        leaders = (db.execute(LEADERS, [titles]).fetchall() for titles in ("", CHARGE))
        return Survey._make([*db.sql(SPREAD).fetchall()[0], *leaders, examples])


def change(run: Run, last: RunKey | None) -> Change | None:
    """Among the users who have a list on both dates."""
    if not last:
        return None
    earlier = partition(run.config.output, "recommendations", last.date)
    try:
        with database({"recommendations": run.table("recommendations"), "earlier": earlier}) as db:
            found = dict(db.sql(CHANGE).fetchall())
    except UNREADABLE:
        return None
    most = min(HEADLINE_K, run.config.top_k)
    return Change(last.date, [found.get(entered, 0) for entered in range(most + 1)]) if found else None
