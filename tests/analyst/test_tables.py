"""The tables as an analyst meets them. The docs' own lines and queries are what runs."""

import re
import shutil
from datetime import date
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from nightrec.jobs.days import DAY
from nightrec.jobs.hindsight import due, hindsight
from nightrec.jobs.output.ledger import latest, partition, read_ledger
from nightrec.jobs.rank import load_panel
from nightrec.jobs.serving import serve
from nightrec.jobs.spark.session import session
from nightrec.models.ranking.ranker import Ranker
from nightrec.schemas.ledger import Ledger
from nightrec.schemas.records import Lesson, RunKey
from nightrec.schemas.tables import TABLES
from tests.analyst.cinema import FIRST, INPUTS, QUOTED
from tests.shop import D

DOCS = Path(__file__).parents[2] / "docs"
QUERIES = dict(
    re.findall(r"^## (.+)\n(?s:.*?)```sql\n((?s:.*?))```", (DOCS / "queries.md").read_text(), re.M)
)
LINES = re.findall(r"^\w+\.(?:sql|read).*", (DOCS / "tables.md").read_text(), re.M)


def read(run, table, day=D):
    return pd.read_parquet(partition(run.config.output, table, day), partitioning=None)


@pytest.mark.parametrize("line", LINES)
def test_every_table_opens_in_one_line_with_the_same_types(run, line):
    assert len(LINES) == 8
    tools = {"duckdb": duckdb, "pandas": pd, "polars": pl, "spark": session(run.config, {})}
    for name, schema in TABLES.items():
        opened = eval(line.replace("out/", f"{run.config.output}/").replace("recommendations", name), tools)
        table = opened.toArrow() if line.startswith("spark") else pa.table(opened)
        days = [D] if "latest" in line else [FIRST, D]
        assert len(table) == sum(len(read(run, name, day)) for day in days) > 0
        assert table.column_names == schema.names + ["date"] * (len(days) > 1)
        for field in schema:
            found = table.schema.field(field.name).type
            assert found == field.type or (field.type == pa.string() and "string" in str(found))
        if len(days) > 1:
            assert set(map(str, table["date"].to_pylist())) == set(map(str, days))


def working(run):
    tonight = read(run, "metrics").query("segment == 'all' and metric == 'ndcg@10'")
    marks = {
        day: read(run, "metrics", day).query("split == 'judges' and segment == 'all' and metric == 'ndcg@10'")
        for day in (FIRST, D)
    }
    realised = {FIRST: tonight.query("split == 'realised' and model == 'nightrec'").value.item()}
    return [
        (day, *found.set_index("model").value[["nightrec", "popular"]], realised.get(day))
        for day, found in marks.items()
    ]


def audience(run):
    rows = read(run, "recommendations").query("item_id == @QUOTED").sort_values(["rank", "user_id"])
    return rows[["user_id", "rank", "reason"]]


def campaign(run):
    rows = read(run, "recommendations").query("rank <= 3").merge(INPUTS["items"], on="item_id")
    return rows.assign(title=rows.title.fillna(rows.item_id))[
        ["user_id", "rank", "item_id", "title", "reason"]
    ]


def changes(run):
    old, new = (
        read(run, "recommendations", day).query("rank <= 10").set_index(["user_id", "item_id"])["rank"]
        for day in (FIRST, D)
    )
    rows = [(*pair, "entered", new[pair]) for pair in new.index.difference(old.index)]
    rows += [(*pair, "left", old[pair]) for pair in old.index.difference(new.index)]
    return sorted(rows, key=lambda row: (row[0], *row[2:]))


def neighbours(run):
    rows = read(run, "similar_items").query("item_id == @QUOTED and score > 0")
    rows["title"] = rows.similar_item_id.map(INPUTS["items"].set_index("item_id").title)
    return rows[["rank", "similar_item_id", "title", "score"]]


def unoffered(run):
    rows = INPUTS["items"].query("available")
    rows = rows[~rows.item_id.isin(read(run, "recommendations").item_id)]
    users = rows.item_id.map(INPUTS["events"].groupby("item_id").user_id.nunique()).fillna(0)
    return rows.assign(users=users).sort_values(["users", "item_id"], ascending=[False, True])[
        ["item_id", "title", "users"]
    ]


def spreadsheet(run):
    assert "=1+1" in set(campaign(run).title)
    return campaign(run).replace({"title": {"=1+1": "'=1+1"}})


ANSWERS = {
    "Is it working?": working,
    "The audience for an item": audience,
    "A campaign list with titles": campaign,
    "The same list, for a spreadsheet": spreadsheet,
    "What changed since yesterday?": changes,
    "What goes with an item?": neighbours,
    "What is in stock, and offered to nobody?": unoffered,
}


def tuples(frame):
    return [tuple(row.values()) for row in pa.table(frame.reset_index(drop=True)).to_pylist()]


@pytest.mark.parametrize("question", QUERIES)
def test_each_query_of_the_docs_gives_the_right_answer(run, question, monkeypatch):
    monkeypatch.chdir(run.config.output)
    query, expected = QUERIES[question], ANSWERS[question](run)
    found = duckdb.connect().execute(query, {"item": QUOTED} if "$item" in query else {}).fetchall()
    if query.startswith("COPY"):
        found = tuples(pd.read_csv("../campaign.csv"))
    assert found == (expected if isinstance(expected, list) else tuples(expected)) != []


def test_every_item_has_neighbours_of_its_kind_or_else_popular_ones(run):
    similar = read(run, "similar_items").groupby("item_id")
    assert similar.size().to_dict() == dict.fromkeys(INPUTS["items"].item_id, 12)
    assert (similar.score.diff().dropna() <= 0).all()
    assert "i7" not in set(similar.obj.similar_item_id)  # sold out, though it has neighbours itself
    for item in (7, 8, 9, 67, 68):  # the last two have no event
        clubs = [int(other[1:]) % 6 for other in similar.get_group(f"i{item}").similar_item_id[:3]]
        assert clubs.count(item % 6) >= 2
    assert set(similar.get_group("bare").score) == {0}


def test_the_rules_hold_in_every_list_and_their_cost_is_measured(run):
    genres = INPUTS["items"].set_index("item_id").Genres
    for day, holds in ((FIRST, False), (D, True)):
        lists = read(run, "recommendations", day)
        shared = lists.assign(genre=lists.item_id.map(genres)).explode("genre").groupby(["user_id", "genre"])
        assert (shared.size().max() <= 5) == holds
    marks = (
        read(run, "metrics").query("split == 'judges' and segment == 'all'").set_index(["metric", "model"])
    )
    gains = marks.value.unstack().eval("nightrec - without_rules")
    assert gains["diversity@10"] > 0
    assert run.result("rank")["rules_lift"][0] == pytest.approx(gains["ndcg@10"])


def test_an_earlier_dates_lists_are_marked_against_what_then_happened(run):
    buys = INPUTS["events"].query("event == 'buy'")
    early, lists = buys.timestamp < "2024-03-25", read(run, "recommendations", FIRST)
    popular = read(run, "items", FIRST).query("available").sort_values("popular_rank").item_id
    assert popular[:12].tolist() == read(run, "popular", FIRST).item_id.tolist()
    marks = {"nightrec": [], "popular": []}
    for user, later in buys[~early & buys.user_id.isin(lists.user_id)].groupby("user_id"):
        barred = {*buys[early & (buys.user_id == user)].item_id, "i7", {"u1": "i1", "u2": "i2"}.get(user)}
        offered = {
            "nightrec": lists.item_id[lists.user_id == user],
            "popular": popular[~popular.isin(barred)],
        }
        for model, items in offered.items() if (wanted := set(later.item_id) - barred) else ():
            gain = sum(1 / np.log2(place + 2) for place, item in enumerate(items[:10]) if item in wanted)
            marks[model].append(gain / sum(1 / np.log2(place + 2) for place in range(min(len(wanted), 10))))
    realised = read(run, "metrics").query("split == 'realised' and metric == 'ndcg@10'").set_index("model")
    assert realised.value.to_dict() == pytest.approx({model: np.mean(each) for model, each in marks.items()})
    assert set(realised.lists_date) == {FIRST}
    assert "realised" not in set(read(run, "metrics", FIRST).split)


def test_lists_that_are_populars_have_no_lift_over_it(run):
    first = run.sibling(read_ledger(run.config).standing[FIRST])
    serve(first, load_panel(first, 2, {"item_knn"}), Ranker(Lesson(choice="popular", models=["popular"])))
    shutil.copy(first.table("recommendations"), partition(run.config.output, "recommendations", FIRST))
    assert hindsight(run)["marked"][str(FIRST)]["lift"] == (0, 0, 0)
    realised = pd.read_parquet(run.table("metrics")).query("split == 'realised'")
    assert set(realised.groupby("metric").value.nunique()) == {1}


def test_marking_again_adds_nothing_and_a_lost_table_stops_no_night(run, caplog):
    hindsight(run)
    assert pd.read_parquet(run.table("metrics")).equals(pd.read_parquet(latest(run.config.output, "metrics")))
    partition(run.config.output, "recommendations", FIRST).write_text("damaged")
    assert hindsight(run) == {"marked": {}}
    assert f"The lists of {FIRST} cannot be marked" in caplog.text


@pytest.mark.parametrize(
    ("published", "tonight", "marked"),
    [
        ([1, 2, 3], 3, []),
        ([1, 2, 3, 4], 5, [2]),
        ([1, 2, 3, 4], 7, [2, 3, 4]),
        ([1, 4], 5, [1]),
        ([1, 2, 9], 5, [1, 2]),
    ],
)
def test_which_dates_a_night_marks(published, tonight, marked):
    zero = date(2024, 2, 29)
    ledger = Ledger(name="", published=[RunKey(date=zero + day * DAY, run_id="") for day in published])
    assert [day.day for day in due(ledger, zero + tonight * DAY, 3)] == marked
