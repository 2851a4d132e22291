import runpy
from math import log2
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from nightrec.models.data import NO_ITEM
from nightrec.models.metrics import accuracy, estimate
from tests.models.data import BUY, dataset, holdout

JUDGE = Path(__file__).parents[3] / "shared" / "bench" / "score.py"
DATA = dataset([(0, 29, BUY, 0)], 200, 30, repeats=True)


def test_a_worked_example():
    wanted = holdout([(0, 3), (0, 4), (0, 35), (1, 29)], DATA)  # item 35 is new since the cut
    marks = accuracy(np.array([[9, 3, 4], [1, NO_ITEM, NO_ITEM]]), wanted, 2)
    assert {name: values.tolist() for name, values in marks.items()} == {
        "ndcg@2": [pytest.approx(1 / log2(3) / (1 + 1 / log2(3))), 0],
        "recall@2": [pytest.approx(1 / 3), 0],
        "hit_rate@2": [1, 0],
        "mrr@2": [0.5, 0],
    }


def test_padding_is_not_a_hit_on_the_last_item():
    assert accuracy(np.array([[NO_ITEM]]), holdout([(0, 29)], DATA), 10)["hit_rate@10"].tolist() == [0]


def test_a_repeat_purchase_is_one_hit():
    marks = accuracy(np.array([[3, 8]]), holdout([(0, 3)] * 256 + [(0, 4)], DATA), 10)
    assert marks["recall@10"].tolist() == [0.5]
    assert marks["ndcg@10"].tolist() == [pytest.approx(1 / (1 + 1 / log2(3)))]


def test_what_no_list_may_hold_is_not_wanted():
    data = dataset([(0, 0, BUY, 0), (1, 0, BUY, 0)], 2, 4, unavailable=[1], excluded=[(0, 2)])
    wanted = holdout([(0, 0), (0, 1), (0, 2), (0, 3), (1, 0)], data)
    assert wanted.users.tolist() == [0]
    assert wanted.wanted.indices.tolist() == [3]


@pytest.mark.skipif(not JUDGE.exists(), reason="the independent scorer is not beside this checkout")
def test_agrees_with_the_independent_scorer():
    random = np.random.default_rng(0)
    items = random.permuted(np.tile(np.arange(30), (200, 1)), axis=1)[:, :15]
    items[np.arange(15) >= random.integers(16, size=(200, 1))] = NO_ITEM
    pairs = np.column_stack([(200 * random.random(2000) ** 2).astype(int), random.integers(36, size=2000)])
    wanted = holdout(pairs, DATA)
    users, places = np.nonzero(items != NO_ITEM)
    lists = pd.DataFrame({"user_id": users, "item_id": items[users, places], "rank": places + 1})
    truth = pd.DataFrame(pairs, columns=["user_id", "item_id"]).drop_duplicates()
    theirs, ours = runpy.run_path(JUDGE)["accuracy"](lists, truth), accuracy(items[wanted.users], wanted, 10)
    np.testing.assert_allclose(ours["ndcg@10"], theirs.ndcg)
    np.testing.assert_allclose(ours["recall@10"], theirs.recall)


def test_the_interval_is_students_and_stays_in_range():
    values = np.random.default_rng(0).random(12)
    assert estimate(values)[1:] == pytest.approx(tuple(stats.ttest_1samp(values, 0).confidence_interval()))
    assert estimate(np.array([0.3])) == (0.3, 0, 1)
