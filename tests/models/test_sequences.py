"""SASRec against its equations, and what both sequence models may and may not see."""

from itertools import islice

import numpy as np
import pytest
import torch

from nightrec.models.sequence.baskets import Rows
from nightrec.models.tensors import dropout
from nightrec.models.trainer import best_device
from tests.models import dense_sequences as dense
from tests.models.data import BUY, arrays, create, dataset, holdout, rescaled
from tests.models.dense_sequences import DATA, HISTORIES, TEMPERATURE, log_of, model_of

both = pytest.mark.parametrize("name", ["sasrec", "sr_kga"])
BASKETS = [(user, place) for user, history in enumerate(HISTORIES) for place in range(len(history))]
ACTIVE = np.flatnonzero(DATA.active)


def sasrec_outputs(w, baskets):
    items = rescaled(w["item_table"], TEMPERATURE, 0.2)
    return items, dense.encoder(w, dense.tokens(w, items, baskets) + w["positions"][: len(baskets)])


def test_sasrecs_scores_match_its_equations_for_long_and_padded_histories():
    model = model_of("sasrec", length=5)
    for user, query in zip(ACTIVE, model.queries(ACTIVE).cpu().numpy(), strict=True):
        items, outputs = sasrec_outputs(arrays(model), HISTORIES[user][-5:])
        np.testing.assert_allclose(query, rescaled(outputs[-1], TEMPERATURE), atol=1e-9)
        np.testing.assert_allclose(model.item_vectors.cpu(), items, atol=1e-9)


def test_sasrecs_loss_matches_its_equation():
    model, terms = model_of("sasrec", length=5), []
    rows = next(model_of("sasrec", length=5).batches)
    for basket, depth in zip(rows.baskets.ravel().tolist(), rows.places.ravel().tolist(), strict=True):
        user, place = BASKETS[basket]
        items, outputs = sasrec_outputs(arrays(model), HISTORIES[user][place - depth : place + 1])
        for steps, later in enumerate(HISTORIES[user][place + 1 :][:3], start=1):
            terms += [(miss, 1 / steps) for miss in dense.misses(outputs[-1], items, user, later)]
    values, weights = zip(*terms, strict=True)
    assert model.loss(torch.Generator(model.device)).item() == pytest.approx(
        np.average(values, weights=weights)
    )


@both
@pytest.mark.parametrize("padded", [False, True])
def test_a_position_sees_its_own_users_past_and_nothing_else(name, padded):
    """By the gradient of each output with respect to every input."""
    model = model_of(name, length=6)
    rows = model.baskets.latest(model.put(ACTIVE)) if padded else next(model.batches)
    tokens = model.tokens(model.item_vectors, rows.baskets).detach().requires_grad_()
    model.tokens = lambda *_: tokens
    outputs, numbers = model.read(model.item_vectors, rows), rows.baskets.tolist()
    assert any(
        len(set(row)) < len(row) if padded else len({BASKETS[b][0] for b in row}) > 1 for row in numbers
    )
    for row, column in np.ndindex(*rows.baskets.shape):
        (gradient,) = torch.autograd.grad(outputs[row, column].square().sum(), tokens, retain_graph=True)
        user, place = BASKETS[numbers[row][column]]
        past = [(row, column - back) for back in range(min(place, column) + 1)]
        due = [cell for cell in past if BASKETS[numbers[row][cell[1]]] == (user, place - column + cell[1])]
        assert {*map(tuple, gradient.any(2).nonzero().tolist())} == {*due}


@both
def test_a_users_list_does_not_depend_on_who_else_is_asked(name):
    model, users = model_of(name), np.arange(DATA.n_users)
    alone = [model.propose(users[[user]], 8) for user in users]
    np.testing.assert_equal(model.propose(users, 8).items, np.vstack([lists.items for lists in alone]))


@both
def test_the_order_within_a_basket_changes_nothing_that_is_learnt(name):
    turned = log_of([[basket[::-1] for basket in history] for history in HISTORIES])
    assert (turned.sequences.events.item != DATA.sequences.events.item).any()
    models = [model_of(name, data, dropout=0.2) for data in (DATA, turned)]
    for model in models:
        model.loss(torch.Generator(model.device).manual_seed(0)).backward()
    for one, other in zip(*(model.parameters() for model in models), strict=True):
        torch.testing.assert_close(one.grad, other.grad)


@both
@pytest.mark.parametrize(("gap", "learns_order"), [(1, True), (0, False)])
def test_events_of_one_timestamp_teach_no_order(name, gap, learns_order):
    """Users have item n and then n + 10, `gap` days apart, and later item 20. Twenty more have one item."""
    rows = [
        (user, item, BUY, age)
        for user in range(100)
        for item, age in ((user % 10, 5 + gap), (user % 10 + 10, 5), (20, 1))
    ]
    data = dataset(rows + [(100 + item, item, BUY, 1) for item in range(20)], 120, 21)
    model, first = create(name, data, dimensions=32, layers=1, max_steps=60, ahead=1), np.arange(10)
    model.fit(holdout([], data))
    following = model.propose(100 + np.arange(20), 1).items[:, 0]
    assert following.tolist() == [*(first + 10 if learns_order else [20] * 10), *[20] * 10]


@pytest.mark.parametrize("length", [4, 450])
def test_a_pass_reads_each_basket_that_has_a_next_one_with_no_padding(length):
    rows = [(user, n, BUY, n) for user in range(300) for n in range(1 + user % 7)]
    model = create("sasrec", dataset(rows, 300, 7), length=length)
    users = model.data.sequences.users
    read = torch.cat([rows.baskets.ravel() for rows in islice(model.batches, model.steps_per_pass)]).tolist()
    followed = np.flatnonzero(users[:-1] == users[1:])
    assert model.steps_per_pass > 1
    assert set(read) == set(followed)
    assert len(read) < len(followed) + length * model.steps_per_pass


@pytest.mark.parametrize(("days_apart", "ahead"), [(0.01, 10), (2.4, 3), (7, 1), (30, 1)])
def test_it_predicts_as_many_baskets_as_a_user_has_in_a_horizon(days_apart, ahead):
    data = dataset([(0, n, BUY, n * days_apart) for n in range(30)], 1, 30)
    assert create("sasrec", data).ahead == ahead


def test_one_busy_user_neither_sets_how_far_it_predicts_nor_fills_the_batches():
    rows = [(user, n, BUY, 7 * n) for user in range(1, 1001) for n in range(4)]
    model = create("sasrec", dataset(rows + [(0, n % 4, BUY, n / 100) for n in range(30_000)], 1001, 4))
    read = torch.cat([rows.baskets.ravel() for rows in islice(model.batches, model.steps_per_pass)]).cpu()
    assert model.ahead == 1
    assert (model.data.sequences.users[read] == 0).mean() == pytest.approx(0.25, abs=0.01)


def test_a_sample_of_a_huge_baskets_events_gives_the_same_loss(monkeypatch):
    rows = [(user, item, BUY, age) for user in range(4) for age in range(3) for item in range(age, 900, 3)]
    data = dataset(rows, 4, 900, repeats=True)
    whole = create("sasrec", data).loss(torch.Generator(best_device())).item()
    monkeypatch.setattr("nightrec.models.sequence.baskets.MOST_TARGETS", 2000)
    sampled = create("sasrec", data).loss(torch.Generator(best_device())).item()
    assert whole != sampled == pytest.approx(whole, rel=0.02)


@both
def test_it_catches_up_from_a_cut_where_nobody_had_a_second_basket(name):
    first = create(name, dataset([(user, user % 2, BUY, 0) for user in range(20)], 21, 4), max_steps=2)
    first.fit(holdout([(0, 2)], first.data))
    rows = [(user, user % 2 + 2 * later, BUY, 1 - later) for user in range(20) for later in (0, 1)]
    second = create(name, dataset([*rows, (20, 1, BUY, 0)], 21, 4), catch_up_passes=30)
    second.inherit(first)
    second.catch_up()
    assert second.propose(np.array([20]), 1).items.item() == 3


def test_a_stretch_ends_where_the_numbers_do_not_follow_on():
    assert Rows.of(torch.tensor([[4, 4, 5, 6, 8, 9, 0]])).places.tolist() == [[0, 0, 1, 2, 0, 1, 0]]


def test_dropout_keeps_the_mean_and_does_nothing_in_serving():
    ones = torch.ones(333, 1001)
    dropped = dropout(ones, 0.25, torch.Generator().manual_seed(0))
    assert [(dropped == 0).float().mean(), dropped.mean()] == pytest.approx([0.25, 1], abs=0.005)
    assert dropout(ones, 0.25, None) is ones
