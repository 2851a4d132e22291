"""What is particular to `popular` and `history`."""

import numpy as np

from tests.models.data import BUY, CART, VIEW, create, dataset, holdout


def first_list(name, rows, wanted=(), **options):
    data = dataset(rows, 30, 4, **options)
    model = create(name, data)
    model.fit(holdout(wanted, data))
    return model.propose(np.array([0]), 4).items[0].tolist()


def test_popular_counts_users_and_lets_other_events_order_the_rest():
    one_fan = [(1, 0, BUY, day) for day in range(1, 20)]
    assert first_list("popular", [*one_fan, (2, 1, BUY, 1), (3, 1, BUY, 1), (4, 3, VIEW, 1)]) == [1, 0, 3, 2]


def test_bots_and_a_huge_order_do_not_decide_what_is_popular():
    """Six bots have each of 200 items. Two people have item 0, and eighteen have one item of their own."""
    bots = [(user, item, BUY, 1) for user in range(6) for item in range(100, 300)]
    people = [(6, 0, BUY, 1), (7, 0, BUY, 1)] + [(user, user, BUY, 1) for user in range(8, 26)]
    data = dataset(bots + people, 30, 300)
    model = create("popular", data)
    model.fit(holdout((), data))
    assert model.overall(1).tolist() == [0]
    assert model.overall(19).max() < 100


def test_the_teachers_choose_between_the_classic_and_the_trend():
    rows = [(user, 0, BUY, 20) for user in range(1, 11)] + [(user, 1, BUY, 1) for user in range(11, 14)]
    assert [first_list("popular", rows, [(20, item)])[0] for item in (0, 1)] == [0, 1]


def test_history_learns_which_event_leads_to_the_target():
    rows = [(user, item, event, 1) for user in range(30) for item, event in ((0, VIEW), (1, CART))]
    for item in (0, 1):
        wanted = [(user, item) for user in range(1, 30)]
        assert first_list("history", rows, wanted) == [item, 1 - item, -1, -1]


def test_history_puts_the_recent_first_and_offers_repeats_only_if_allowed():
    rows = [(0, 0, BUY, 30), (0, 1, BUY, 1), (0, 2, VIEW, 10)]
    assert first_list("history", rows, repeats=True) == [1, 2, 0, -1]
    assert first_list("history", rows) == [2, -1, -1, -1]


def test_a_new_users_popular_list_is_the_one_for_unknown_visitors():
    data = dataset([(1, 70, BUY, 0)], 2, 100)
    model = create("popular", data)
    model.fit(holdout([], data))
    assert model.propose(np.arange(2), 4).items.tolist() == [[70, 0, 1, 2], [0, 1, 2, 3]]
    assert model.overall(4).tolist() == [70, 0, 1, 2]


def test_an_unknown_visitor_is_offered_nothing_unavailable():
    data = dataset([(0, 2, BUY, 0)], 1, 3, unavailable=[2])
    model = create("popular", data)
    model.fit(holdout([], data))
    assert model.overall(3).tolist() == [0, 1]


def test_history_breaks_a_tie_by_how_often_an_item_sells():
    rows = [(0, 0, VIEW, 1), (0, 1, VIEW, 1), (0, 2, VIEW, 1), (1, 1, BUY, 1)]
    assert first_list("history", rows) == [1, 0, 2, -1]


def test_history_does_not_hold_it_against_an_event_that_its_item_could_not_be_offered():
    """Every cart that could be bought was, and half of the views. Three more carts hold what is sold out."""
    rows = [(user, item, CART, 1) for user in range(30) for item in (0, 3, 4, 5)]
    data = dataset(rows + [(user, 1, VIEW, 1) for user in range(30)], 30, 6, unavailable=[3, 4, 5])
    model = create("history", data)
    model.fit(holdout([(user, item) for user in range(30) for item in range(1 + user % 2)], data))
    assert model.event_worth[CART] > model.event_worth[VIEW]
