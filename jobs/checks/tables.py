"""Check the tables before they are published.

Eligibility is worked out afresh here, by id and from the cleaned inputs, so that a fault in indexing or
retrieval cannot vouch for itself.
"""

from collections.abc import Iterable, Iterator

import duckdb

from nightrec.jobs.checks.expect import Finding, enforce, measure
from nightrec.jobs.database import database
from nightrec.jobs.run import Result, Run
from nightrec.schemas.inputs import ITEM_PLACES, USER_PLACES, Place
from nightrec.schemas.suites import tables_suite
from nightrec.schemas.tables import EVERYONE, HEADLINE, HEADLINE_K, PUBLISHED_MODEL, TABLES

NO_EXCLUSIONS = "CREATE TABLE exclusions (user_id VARCHAR, item_id VARCHAR)"
MEASURES = """
WITH
known AS ({known}),
catalogue AS ({catalogue}),
offered AS (
    FROM catalogue
    EXCEPT SELECT item_id FROM exclusions WHERE user_id IS NULL
    {unavailable}
),
blocked AS (
    SELECT user_id, item_id FROM exclusions
    UNION SELECT user_id, item_id FROM events WHERE event = $target AND NOT $repeats
),
due AS (
    SELECT id AS user_id, least($top_k, (SELECT count(*) FROM offered) - count(item_id)) AS length
    FROM known LEFT JOIN (FROM blocked SEMI JOIN offered ON item_id = id) ON user_id = id
    GROUP BY id
),
lists AS (
    SELECT user_id, count(*) AS length, count(DISTINCT item_id) AS items,
        list_sort(list(rank)) = range(1, count(*) + 1) AS ranked
    FROM recommendations GROUP BY user_id
),
similar_lists AS (
    SELECT item_id, count(*) AS length,
        list_sort(list(rank)) = range(1, count(*) + 1) AND count(*) = count(DISTINCT id)
            AND bool_and(similar_item_id != item_id AND isfinite(score) IS TRUE) AS sound
    FROM similar_items LEFT JOIN offered ON similar_item_id = id GROUP BY item_id
),
neighbours AS (
    SELECT (user_id, rank) < lag((user_id, rank)) OVER () AND row_number() OVER () > 1 AS unsorted
    FROM recommendations
)
SELECT
    (SELECT count(*) FROM recommendations) AS rows,
    (SELECT count(*) FROM recommendations
        WHERE user_id IS NULL OR item_id IS NULL OR source IS NULL OR reason IS NULL
            OR isfinite(score) IS NOT TRUE
    ) AS incomplete_rows,
    (SELECT count(*) FROM due FULL JOIN lists USING (user_id)
        WHERE due.length IS DISTINCT FROM coalesce(lists.length, 0)
    ) AS wrong_length_lists,
    (SELECT count(*) FROM lists WHERE NOT ranked) AS misranked_lists,
    (SELECT count(*) FROM neighbours WHERE unsorted) AS unsorted_rows,
    (SELECT count(*) FROM lists WHERE items < length) AS repeated_items,
    (SELECT count(*) FROM recommendations ANTI JOIN offered ON item_id = id) AS unoffered_items,
    (SELECT count(*) FROM recommendations SEMI JOIN blocked USING (user_id, item_id)) AS blocked_pairs,
    (SELECT count(*) FROM (SELECT user_id, because_item_id AS item_id FROM recommendations)
        ANTI JOIN events USING (user_id, item_id) WHERE item_id IS NOT NULL
    ) AS unfounded_reasons,
    (SELECT count(*) FROM similar_lists FULL JOIN catalogue ON item_id = id
        WHERE id IS NULL OR sound IS FALSE OR coalesce(length, 0)
            != least($top_k, (SELECT count(*) FROM offered) - (id IN (FROM offered))::INT)
    ) AS similar_faults,
    (SELECT abs(count(*) - least($top_k, (SELECT count(*) FROM offered)))
            + count(*) - count(DISTINCT id)
            + count(*) FILTER (rank IS DISTINCT FROM place OR isfinite(score) IS NOT TRUE)
        FROM (SELECT *, row_number() OVER () AS place FROM popular) LEFT JOIN offered ON item_id = id
    ) AS popular_faults,
    (SELECT count(*) FROM metrics
        WHERE (0 <= low AND low <= value AND value <= high AND high <= 1) IS NOT TRUE
    ) AS impossible_metrics
"""
SPREAD = f"""
WITH
numbered AS (SELECT id, row_number() OVER () - 1 AS user FROM cut1_users),
judged AS (
    SELECT DISTINCT id FROM holdout JOIN numbered USING (user)
    WHERE NOT teacher ORDER BY hash(id) LIMIT $judges
)
SELECT
    (SELECT count(DISTINCT item_id) FROM recommendations SEMI JOIN judged ON user_id = id
        WHERE rank <= {HEADLINE_K}
    ) AS served,
    (SELECT count(*) FROM cut1_items WHERE available) * (
        SELECT value FROM metrics WHERE (model, split, segment, metric)
            = ('{PUBLISHED_MODEL}', 'judges', '{EVERYONE}', 'coverage@{HEADLINE_K}')
    ) AS marked
"""


def gate(run: Run) -> Result:
    columns, config = run.result("ingest")["columns"], run.config

    def ids(places: Iterable[Place]) -> str:
        return " UNION ".join(
            f"SELECT DISTINCT {column} AS id FROM {name}" for name, column in places if name in columns
        )

    stock = "available" in columns.get("items", ())
    query = MEASURES.format(
        known=ids(USER_PLACES),
        catalogue=ids(ITEM_PLACES),
        unavailable="EXCEPT SELECT item_id FROM items WHERE NOT available" if stock else "",
    )
    views = {name: run.table(name) for name in TABLES} | {name: run.clean(name) for name in columns}
    views |= {"holdout": run.holdout} | {f"cut1_{name}": run.cut(1, name) for name in ("users", "items")}
    with database(views) as connection:
        if "exclusions" not in views:
            connection.execute(NO_EXCLUSIONS)
        measures = measure(connection, query, target=run.target, repeats=config.repeats, top_k=config.top_k)
        findings = list(_judge(connection, run))
    return enforce(run, tables_suite(config.gate), measures, findings)


def _judge(connection: duckdb.DuckDBPyConnection, run: Run) -> Iterator[Finding]:
    judges = run.result("rank")["judges"]
    yield Finding("judges", judges, f"the holdout has {judges} judges, too few to tell good lists from bad")
    if judges < run.config.gate.min_judges:
        return
    lift, low, high = run.result("rank")["lift"]
    yield Finding(
        "best_lift",
        high,
        f"the lists are worse than `popular`: for the same judges, {HEADLINE} differs by "
        f"{lift:.4f} (95% interval {low:.4f} to {high:.4f})",
    )
    served, marked = measure(connection, SPREAD, judges=judges).values()
    if served and marked:
        yield Finding(
            "coverage_change",
            max(served / marked, marked / served),
            f"the judges' top {HEADLINE_K} hold {served:,} different items, and the lists that were marked "
            f"held {marked:,.0f}: the metrics may not describe these tables",
        )
