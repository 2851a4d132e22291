"""The two cuts, their vocabularies and their graphs."""

import numpy as np
import pandas as pd
import pytest
import torch

from nightrec.jobs.datasets import load_dataset, load_holdouts
from nightrec.models.metrics import Holdout, accuracy
from nightrec.models.topk import by_dots
from tests.shop import random_log, rows, run_until, write_shop


def graphs(folder, events, **settings):
    return run_until("graphs", write_shop(folder, {"events": events}, target="buy", **settings))


def edges(data):
    ids, events = [each.to_pylist() for each in data.ids], data.interactions
    return {
        (ids[0][user], ids[1][item], ids[2][event], round(float(age), 3)): round(float(weight), 3)
        for user, item, event, weight, age in zip(*vars(events).values(), strict=True)
    }


def test_cut_one_knows_nothing_of_the_holdout(tmp_path):
    run = graphs(
        tmp_path,
        """user_id,item_id,event,timestamp,value
a,x,buy,2024-03-20 06:00,1
a,x,buy,2024-03-20 12:00,3
a,x,buy,2024-03-21 00:00,1
a,y,view,2024-03-24 18:00,1
b,x,buy,2024-03-10 00:00,1
b,y,buy,2024-03-11 00:00,0
c,y,buy,2024-03-12 00:00,1
c,y,buy,2024-03-13 00:00,1
c,y,buy,2024-03-14 00:00,1
a,y,buy,2024-03-25 00:00,1
a,new,buy,2024-03-31 12:00,1
late,new,share,2024-03-31 12:00,1
""",
    )
    first, second = load_dataset(run, 1), load_dataset(run, 2)
    assert [sorted(ids.to_pylist()) for ids in first.ids[:3]] == [
        ["a", "b", "c"],
        ["x", "y"],
        ["buy", "view"],
    ]
    assert [len(ids) for ids in second.ids] == [4, 3, 3, 0, 0, 0]
    assert edges(first) == {
        ("a", "x", "buy", 4.5): 3,
        ("a", "x", "buy", 4): 1,
        ("a", "y", "view", 0.25): 1,
        ("b", "x", "buy", 15): 1,
        **{("c", "y", "buy", age): 1 for age in (11, 12, 13)},
    }
    assert edges(second)["late", "new", "share", 0.5] == 1
    assert rows(run.holdout, "user", "item_id") == [(0, "new"), (0, "y")]
    assert [part.wanted.nnz for part in load_holdouts(run, first) if part] == [2]
    # b's order of no value is no edge, but it has been done.
    assert first.eligibility.blocked.sum(axis=1).tolist() == [1, 2, 1]
    assert second.eligibility.blocked.sum(axis=1).tolist() == [3, 2, 1, 0]


def test_the_holdout_is_shortened_to_thirty_percent(tmp_path):
    log = random_log(first="2024-03-22", days=10)
    run = graphs(tmp_path, log, horizon_days=7)
    first, second = (load_dataset(run, cut) for cut in (1, 2))
    bought = [
        data.interactions.weight[data.interactions.event == data.target].sum() for data in (first, second)
    ]
    assert bought[0] / bought[1] == pytest.approx(0.71, abs=0.02)
    teachers, judges = load_holdouts(run, first)
    assert min(len(teachers), len(judges)) > 10
    assert not set(teachers.users) & set(judges.users)


def test_a_row_from_1970_or_2099_moves_no_holdout(tmp_path):
    log = random_log(n=40, first="2024-03-22", days=10).assign(event="buy")
    strays = log[:8].assign(timestamp=pd.to_datetime(["1970-01-01"] * 7 + ["2099-01-01"], utc=True))
    clean, strayed = graphs(tmp_path / "a", log), graphs(tmp_path / "b", pd.concat([log, strays]))
    assert clean.result("graphs") == strayed.result("graphs")


def test_titles_come_from_each_cuts_own_events_where_items_has_none(tmp_path):
    log = """user_id,item_id,timestamp,title
a,x,2024-03-10,Red cup
b,x,2024-03-11,Red cup
c,x,2024-03-12,damaged
d,y,2024-03-10,damaged
e,z,2024-03-31,Blue cup
"""
    config = write_shop(tmp_path, {"events": log, "items": "item_id,title\ny,red pot\n"})
    run = run_until("graphs", config, models=["content"])
    first, second = (rows(run.cut(cut, "described"), "id", "attribute_id") for cut in (1, 2))
    assert first == [("x", "item.title~red"), ("y", "item.title~red")]
    assert second == sorted([*first, ("x", "item.title~cup"), ("z", "item.title~cup")])
    assert rows(run.titles, "item_id", "title") == [("x", "Red cup"), ("y", "red pot"), ("z", "Blue cup")]


def test_with_no_times_a_share_is_held_and_its_views_stay(tmp_path):
    log = random_log(n_users=300).drop(columns="timestamp")
    run = graphs(tmp_path, log)
    first, second = (load_dataset(run, cut) for cut in (1, 2))
    held = {(first.ids.user[user].as_py(), item) for user, item in rows(run.holdout, "user", "item_id")}
    assert edges(second).keys() - edges(first).keys() == {(*pair, "buy", 0) for pair in held}
    bought = log[log.event == "buy"].drop_duplicates(["user_id", "item_id"])
    assert {user for user, _, event, _ in edges(first) if event == "buy"} == set(bought.user_id)
    sizes = bought.groupby("user_id").size()
    assert len(held) / sizes[sizes > 1].sum() == pytest.approx(0.2, abs=0.04)


def test_constant_scores_gain_nothing_from_the_order_of_ids(tmp_path):
    """Everyone goes on to want the items whose ids sort first and last, which also come first in the file."""
    ids = [f"{n:04}" for n in (*range(10), *range(1990, 2000), *range(10, 1990))]
    data = load_dataset(graphs(tmp_path, pd.DataFrame({"user_id": "a", "item_id": ids}), repeats=True), 2)
    items = np.flatnonzero(np.isin(data.ids.item.to_pylist(), ids[:20]))
    wanted = Holdout.of(np.zeros(20, dtype=np.int64), items, data.eligibility)
    lists = by_dots(torch.ones(1, 1), torch.ones(2000, 1), wanted.users, 10, data.eligibility)
    assert accuracy(lists.items, wanted, 10)["recall@10"].item() <= 1 / 20
