"""What every model in the registry must do."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch

from nightrec.models.data import NO_ITEM, Eligibility, Interactions, Vocabulary
from nightrec.models.registry import MODELS
from tests.models.data import BUY, CART, create, dataset, edges, holdout, in_order, planted

# A model joins with a line here: its settings, and the NDCG@10 that it must reach. Chance gets 0.01, and
# 0.15 is what knowing only the 32 items that sell can be expected to get.
QUICK = {"max_steps": 60, "dimensions": 32, "catch_up_passes": 3}
SEQUENTIAL = QUICK | {"length": 8, "layers": 1}
CONTRACT = {
    "popular": ({}, 0.08),
    "history": ({}, 0.99),
    "item_knn": ({}, 0.8),
    "ease": ({}, 0.8),
    "als": ({"dimensions": 8, "catch_up_passes": 3}, 0.8),
    "trending": ({}, 0.08),
    "content": ({}, 0.85),
    "new_items": ({}, 0.85),
    "friends": ({}, 0.5),
    "lookalikes": ({}, 0.5),
    "mvef": (QUICK, 0.9),
    "lightgcn": (QUICK, 0.9),
    "mnher": (QUICK, 0.9),
    "sage_cnn": (QUICK, 0.85),
    "kgacn": (QUICK, 0.9),
    "sasrec": (SEQUENTIAL, 0.8),
    "sr_kga": (SEQUENTIAL | {"transr_steps": 20}, 0.75),
}
pytestmark = pytest.mark.parametrize("name", MODELS)
DATA, TEACHERS, JUDGES = planted()
USERS = np.arange(DATA.n_users)


def new(name, data=DATA):
    return create(name, described(name, data), **CONTRACT[name][0])


def described(name, data):
    """For the sources that read side tables alone, the log stands in for those. Every item is new."""
    if name not in ("content", "new_items", "friends", "lookalikes"):
        return data
    graphs = {"item_attributes": data.owned.T.tocsr(), "user_attributes": data.owned}
    return replace(data, horizon_days=100, graphs=graphs | {"user_friends": data.graph("user_projection")})


def fit(name, data=DATA, teachers=TEACHERS):
    model = new(name, data)
    model.fit(teachers)
    return model


fitted = cache(fit)


def test_finds_the_planted_answer(name):
    assert fitted(name).quality(JUDGES) >= CONTRACT[name][1]


def test_fits_with_no_teachers(name):
    assert fit(name, teachers=holdout([], DATA)).quality(JUDGES) >= CONTRACT[name][1] * 0.9


def test_survives_save_and_load(name, tmp_path):
    fitted(name).save(tmp_path / "model.safetensors")
    loaded = new(name)
    loaded.load(tmp_path / "model.safetensors")
    np.testing.assert_equal(loaded.propose(USERS, 20), fitted(name).propose(USERS, 20))


@pytest.mark.skipif(torch.cuda.is_available(), reason="only a CPU adds in a fixed order")
def test_the_same_seed_gives_the_same_lists(name):
    np.testing.assert_equal(fit(name).propose(USERS, 20), fitted(name).propose(USERS, 20))


def test_never_proposes_an_ineligible_item(name):
    favourites = fitted(name).propose(USERS, 1).items[:, 0]
    unavailable, excluded = favourites[:3], [(user, favourites[user]) for user in range(3, 60)]
    data, teachers, _ = planted(unavailable=unavailable, excluded=excluded)
    events = data.interactions
    done = zip(events.user[events.event == BUY], events.item[events.event == BUY], strict=True)
    lists = fit(name, data, teachers).propose(USERS, data.n_items + 5)
    proposed = [(user, item) for user in USERS for item in lists.items[user] if item != NO_ITEM]
    assert len(proposed) == len(set(proposed)) > 100
    assert not set(proposed) & {*done, *excluded}
    assert not np.isin(lists.items, unavailable).any()


def test_proposes_the_best_of_what_it_scores(name):
    model, k = fitted(name), 10
    users, items = (grid.ravel() for grid in np.indices((DATA.n_users, DATA.n_items)))
    scores = model.score(users, items)
    scores = np.where(DATA.eligibility.allows(users, items), scores, -np.inf).reshape(DATA.n_users, -1)
    lists = model.propose(USERS, k)
    listed = np.where(lists.items == NO_ITEM, -np.inf, np.take_along_axis(scores, lists.items, axis=1))
    np.testing.assert_allclose(lists.scores, listed, rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(lists.scores, -np.sort(-scores)[:, :k], rtol=1e-4, atol=1e-4)


def test_takes_no_users_and_no_pairs(name):
    assert fitted(name).propose(USERS[:0], 5).items.shape == (0, 5)
    assert fitted(name).score(USERS[:0], USERS[:0]).shape == (0,)


def test_inherits_by_id(name):
    """The later cut has every vocabulary in reverse."""
    events, (available, blocked) = DATA.interactions, vars(DATA.eligibility).values()
    last_user, last_item, last_event, *_, last_relation = (len(ids) - 1 for ids in DATA.ids)
    nodes = np.concatenate([part[::-1] for part in np.split(np.arange(DATA.n_nodes), [DATA.n_items])])
    head, relation, tail = DATA.knowledge
    flipped = last_user - events.user, last_item - events.item, last_event - events.event
    interactions = Interactions(*flipped, events.weight, events.age)
    later = replace(
        DATA,
        ids=Vocabulary(*(ids[::-1] for ids in DATA.ids)),
        interactions=interactions,
        sequences=in_order(interactions),
        knowledge=edges(np.column_stack([nodes[head], last_relation - relation, nodes[tail]])),
        target=last_event - BUY,
        eligibility=Eligibility(available[::-1], blocked[::-1, ::-1]),
        graphs={name: graph[::-1, ::-1] for name, graph in DATA.graphs.items()},
    )
    passes = {"catch_up_passes": 0} if "catch_up_passes" in CONTRACT[name][0] else {}
    heir = create(name, described(name, later), **CONTRACT[name][0] | passes)
    heir.inherit(fitted(name))
    heir.catch_up()
    np.testing.assert_allclose(
        heir.score(*flipped[:2]), fitted(name).score(events.user, events.item), atol=1e-3
    )


def test_catches_up_with_new_users_items_and_facts(name):
    events = DATA.interactions
    rows = list(zip(events.user, events.item, events.event, events.age + 7, strict=True))
    rows += [(user, 400, BUY, 1) for user in range(121, 180)]
    rows += [(user, 400, CART, 2) for user in range(121, 181)]
    facts = [(item, 0, 401 + item % 9) for item in range(401)] + [(0, 2, 410), (400, 2, 410)]
    heir = new(name, dataset(rows, 181, 401, facts=facts))
    heir.inherit(fitted(name))
    heir.catch_up()
    assert heir.propose(np.array([180]), 1).items.item() == 400


def test_fits_one_user_who_has_every_item(name):
    data = dataset([(0, 0, BUY, 0), (0, 1, BUY, 0)], 1, 2, n_events=1)
    assert (fit(name, data, holdout([], data)).propose(np.array([0]), 3).items == NO_ITEM).all()


def test_fits_where_users_have_seen_all_but_a_few_items(name):
    rows = [
        (user, (user + item) % 12, CART if item else BUY, int(name == "new_items"))
        for user in range(12)
        for item in range(1 + user)
    ]
    data = dataset(rows, 12, 12)
    assert (fit(name, data, holdout([], data)).propose(np.array([11]), 11).items != NO_ITEM).all()
