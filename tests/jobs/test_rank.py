"""The ranker in a night: what cut 1 may know, cold starts, and the `metrics` table."""

import numpy as np
import pandas as pd
import pytest

from nightrec.jobs.rank import heard_holdouts, load_panel
from nightrec.jobs.storage import read_record
from nightrec.models.metrics import headline
from nightrec.models.ranking.teaching import cross_validate, teach
from nightrec.schemas.records import Lesson
from tests.shop import run_until, write_shop

MODELS = "popular", "item_knn", "trending", "content", "new_items", "friends", "lookalikes"
TOWNS = "north", "south"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Each town buys from its own 30 items, and buys what is launched there in the last week."""
    random, rows = np.random.default_rng(0), []
    for user in range(300):
        town, days = TOWNS[user % 2], [*random.integers(1, 24, 7), 28]
        items = random.choice(30, 8, replace=False, p=np.arange(30, 0, -1) / 465)
        rows += [(f"u{user}", f"{town}{item}", day) for item, day in zip(items, days, strict=True)]
        rows.append((f"u{user}", f"{town} launch", 29))
    rows += [("once", "south3", 30)]
    events = pd.DataFrame(rows, columns=["user_id", "item_id", "timestamp"])
    events["timestamp"] = pd.to_datetime(events.timestamp - 1, unit="D", origin="2024-03-01")
    stock = [(f"{town}{item}", town) for town in TOWNS for item in (*range(30), " launch")]
    people = [(f"u{user}", TOWNS[user % 2]) for user in range(300)]
    inputs = {
        "events": events,
        "items": pd.DataFrame([*stock, ("unsold", "north")], columns=["item_id", "made in"]),
        "users": pd.DataFrame([*people, ("northerner", "north")], columns=["user_id", "town"]),
        "social": "user_id,friend_id\nfriend,u1\nfriend,u3\nfriend,u5\n",
    }
    config = write_shop(tmp_path_factory.mktemp("shop"), inputs, top_k=20, gate={"max_missed_days": 1})
    return run_until("gate", config, models=MODELS)


@pytest.fixture(scope="module")
def table(run):
    return pd.read_parquet(run.table("recommendations")).set_index("user_id")


@pytest.mark.parametrize(("user", "town"), [("once", "south"), ("northerner", "north"), ("friend", "south")])
def test_one_event_an_attribute_or_a_friend_is_enough_for_a_personal_list(table, user, town):
    assert table.item_id[user][:5].str.startswith(town).sum() >= 4


def test_an_item_known_only_from_its_attributes_goes_to_those_it_suits(table):
    offered = table.query("item_id == 'unsold' and rank == 1")
    assert set(offered.source) == {"new_items"}
    assert offered.index.isin([f"u{user}" for user in range(0, 300, 2)]).sum() > 140 > len(offered) - 20


def test_metrics_has_every_measure_for_every_list_and_segment(run):
    metrics = pd.read_parquet(run.table("metrics")).set_index(["split", "segment", "metric", "model"]).value
    metrics = metrics.sort_index()
    accuracy = {f"{name}@{k}" for name in ("ndcg", "recall", "hit_rate", "mrr") for k in (10, 20)}
    for split in ("teachers", "judges"):
        for segment in ("all", "medium"):
            found = metrics[split, segment].unstack()
            for model in (*MODELS, "blend", "ranker", "nightrec"):
                measures = set(found[model].dropna().index) - {"added_recall"}
                assert measures == accuracy | {"coverage@10", "novelty@10", "diversity@10"}
            best = found.loc["recall@20"].max()
            assert 0 <= found.loc["added_recall", list(MODELS)].sum() < best <= found.union["recall"]
    choice, marks = read_record(run.lesson, Lesson).choice, metrics["judges", "all", "ndcg@10"]
    assert marks["nightrec"] == marks[choice] > marks[list(MODELS)].max()


def test_the_judges_mark_a_ranker_that_only_the_teachers_taught(run):
    panel = load_panel(run, 1)
    teachers, judges = heard_holdouts(run, panel)
    assert set(teachers.users) == set(pd.read_parquet(run.holdout).query("teacher").user)
    heard = panel.propose(teachers.users)
    ranker = teach(cross_validate(heard, teachers, 0)[0], heard, teachers, 0)
    metrics = pd.read_parquet(run.table("metrics")).set_index(["split", "segment", "metric", "model"]).value
    for name, lists in ranker.orders(panel.propose(judges.users)).items():
        assert metrics["judges", "all", "ndcg@10", name] == pytest.approx(headline(lists.items, judges))


def test_the_served_models_have_caught_up_on_the_holdout(run):
    assert set(pd.read_parquet(run.table("popular")).item_id[:2]) == {"north launch", "south launch"}


def test_the_models_share_one_copy_of_the_cut(run):
    panel = load_panel(run, 2)
    assert {id(model.data) for model in panel.sources.values()} == {id(panel.features.data)}
