"""The counting and closed-form models, each against a plain dense reference."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array, random_array

from nightrec.models import covisits, ease, item_knn, peers
from nightrec.models.als import top_singular_value
from nightrec.models.kernels.products import product_entries, product_rows, row_dots
from nightrec.models.taste import taste
from tests.models.data import BUY, CART, VIEW, create, dataset, holdout

RANDOM = np.random.default_rng(0)
ROWS = [(RANDOM.integers(25), RANDOM.integers(12), BUY, RANDOM.integers(1, 9)) for _ in range(150)]
DATA = dataset(ROWS, 25, 12, n_events=1)
OWNED = DATA.owned.toarray().astype(float)
PLAIN = {"own_items": 0, "popularity": 0}


def fitted(name, data=DATA, wanted=(), **settings):
    model = create(name, data, **settings)
    model.fit(holdout(wanted, data))
    return model


def votes(model):
    return model.hops()[1].toarray()


def first(model, user, k=1):
    return model.propose(np.array([user]), k).items[0].tolist()


def histories():
    """Each user's baskets, oldest first, as rows of 0 and 1."""
    for user in range(25):
        ages = sorted({age for who, _, _, age in ROWS if who == user}, reverse=True)
        yield [np.array([(user, item, BUY, age) in ROWS for item in range(12)], float) for age in ages]


def unit(row):
    return row / np.linalg.norm(row)


def ridged_inverse(x, ridge):
    gram = x.T @ x
    own = gram.diagonal()
    return np.linalg.inv(gram + np.diag(ridge * np.sqrt((own + 1) * (own @ own / own.sum()))))


@given(st.integers(0, 99), st.floats(0, 1))
def test_the_product_kernels_match_scipy(seed, density):
    random = np.random.default_rng(seed)
    left, right = (
        random_array(shape, density=density, format="csr", rng=random) for shape in ((6, 9), (9, 7))
    )
    rows, columns, product = (
        random.integers(6, size=20),
        random.integers(7, size=20),
        (left @ right).toarray(),
    )
    np.testing.assert_allclose(product_rows(left, right, rows), product[rows], rtol=1e-5)
    np.testing.assert_allclose(product_entries(left, right, rows, columns), product[rows, columns], rtol=1e-5)
    np.testing.assert_allclose(
        row_dots(left, right.T.tocsr(), rows, columns), product[rows, columns], rtol=1e-5
    )


def test_a_history_fades_from_its_users_latest_event_and_weighs_a_type_by_its_conversion():
    rows = [
        (0, 0, BUY, 30),
        (0, 1, BUY, 40),
        (0, 2, VIEW, 30),
        (1, 0, VIEW, 1),
        (1, 0, BUY, 1),
        (1, 1, VIEW, 1),
    ]
    np.testing.assert_allclose(taste(dataset(rows, 2, 3), 10, 1).toarray(), [[1, 0.5, 0.5], [1.5, 0.5, 0]])


def test_item_knn_matches_its_sums_written_out():
    shared, around = OWNED.T @ np.array([unit(row) for row in OWNED]), np.zeros((12, 12))
    for baskets in histories():
        for here, there in np.ndindex(len(baskets), len(baskets)):
            weight = (item_knn.BACKWARD if there < here else 1) / max(abs(there - here), 1)
            around += weight * np.outer(baskets[here], unit(baskets[there]))
    rarity = (OWNED.sum(axis=0) + item_knn.SHRINK) ** -0.5
    expected = (0.25 * shared + 0.75 * around) * np.outer(rarity, rarity) * (1 - np.eye(12))
    np.testing.assert_allclose(votes(fitted("item_knn", covisits=0.75, **PLAIN)), expected, rtol=1e-4)


def test_ease_matches_its_closed_form():
    p = ridged_inverse(OWNED * OWNED.sum(axis=1, keepdims=True) ** -0.25, 0.5)
    found = votes(fitted("ease", ridge=0.5, directed=False, **PLAIN))
    np.testing.assert_allclose(found, np.eye(12) - p / p.diagonal(), atol=1e-5)


def test_ease_keeps_the_weights_of_greatest_size_even_below_zero():
    whole, few = (votes(fitted("ease", ridge=0.01, directed=False, neighbours=n, **PLAIN)) for n in (12, 6))
    np.testing.assert_equal(few, whole * (np.abs(whole) >= np.sort(np.abs(whole))[:, [-6]]))
    assert (few < 0).any()


def test_a_vote_grows_with_its_items_users_to_the_power_of_popularity():
    plain, tilted = (votes(fitted("item_knn", own_items=0, popularity=power)) for power in (0, 0.5))
    np.testing.assert_allclose(tilted, plain * OWNED.sum(axis=0) ** 0.5, rtol=1e-5)


def test_directed_ease_matches_its_regression():
    def faded(baskets):
        return sum(unit(basket) / step for step, basket in enumerate(baskets, start=1))

    points = [(baskets[:cut], baskets[cut:]) for baskets in histories() for cut in range(1, len(baskets))]
    x = np.array([faded(before[::-1]) for before, _ in points])
    y = np.array([faded(after[: ease.AHEAD]) for _, after in points])
    found = votes(fitted("ease", ridge=0.5, directed=True, **PLAIN))
    np.testing.assert_allclose(found, ridged_inverse(x, 0.5) @ x.T @ y, atol=1e-5)


def test_ease_keeps_to_the_items_that_its_memory_allows():
    found = votes(fitted("ease", memory_gb=5**2 * ease.BYTES_A_CELL / 1e9 + 1e-12, **PLAIN))
    kept, audience = found.any(axis=0), OWNED.sum(axis=0)
    assert kept.sum() == 5
    assert audience[kept].min() >= audience[~kept].max()


def test_als_reaches_the_least_squares_solution_for_its_items():
    model = fitted("als", dimensions=3, passes=100, ridge=0.05, confidence=4)
    strength = np.sqrt(model.taste().toarray())
    confidence = 1 + 4 * strength / strength[strength > 0].mean()
    ridge = 0.05 * np.linalg.norm(confidence * OWNED, 2)
    assert top_singular_value(csr_array(confidence * OWNED)) == pytest.approx(ridge / 0.05, rel=1e-3)
    users = model.user_vectors.numpy()
    for item, (weights, owned) in enumerate(zip(confidence.T, OWNED.T, strict=True)):
        best = np.linalg.solve(users.T * weights @ users + ridge * np.eye(3), users.T @ (weights * owned))
        np.testing.assert_allclose(model.item_vectors[item], best, atol=2e-3)


@pytest.mark.parametrize(("name", "setting"), [("item_knn", "covisits"), ("ease", "directed")])
def test_the_teachers_choose_order_where_it_matters_unless_the_config_says_otherwise(name, setting):
    """Everyone walks along a ring of items, the same way. The teachers have taken one step."""
    rows = [(user, (user + step) % 40, BUY, 9 - step) for user in range(200) for step in range(3)]
    data = dataset(rows + [(user, user % 40, BUY, 1) for user in range(200, 240)], 240, 40)
    wanted = [(user, (user + 1) % 40) for user in range(200, 240)]
    free, told = (fitted(name, data, wanted, **given) for given in ({}, {setting: 0}))
    assert told.quality(holdout(wanted, data)) < 0.9
    assert free.quality(holdout(wanted, data)) == pytest.approx(1)


def test_a_hub_leads_on_to_its_strongest_items_alone(monkeypatch):
    monkeypatch.setattr(covisits, "HUB_CAP", 2)
    hubs = csr_array(np.array([[1.0, 3, 1, 2], [0, 1, 0, 1]]))
    assert covisits.capped(hubs).toarray().tolist() == [[0, 3, 0, 2], [0, 1, 0, 1]]


def described(data, **graphs):
    return replace(
        data, graphs={name: csr_array(np.array(rows, np.float32)) for name, rows in graphs.items()}
    )


def test_trending_prefers_this_weeks_views_to_last_months_sales():
    rows = [(user, 0, BUY, 30) for user in range(1, 9)] + [(user, 1, VIEW, 1) for user in range(1, 4)]
    assert [first(fitted(name, dataset(rows, 9, 2)), 0) for name in ("popular", "trending")] == [[0], [1]]


def test_an_item_with_no_event_is_proposed_through_its_attributes():
    """Items 0, 2 and 3 are red, and 1 and 4 blue. Nobody has had 3 or 4."""
    data = dataset([(0, 0, BUY, 20), (1, 1, BUY, 20), (2, 2, CART, 20)], 4, 5, n_attributes=2)
    data = described(data, item_attributes=[[1, 0], [0, 1], [1, 0], [1, 0], [0, 1]])
    assert [first(fitted("content", data), user, 3) for user in (0, 1, 3)] == [
        [2, 3, -1],
        [4, -1, -1],
        [-1] * 3,
    ]
    assert [first(fitted("new_items", data), user, 3) for user in (0, 1)] == [[3, 4, -1], [4, 3, -1]]
    assert first(fitted("new_items", data), 3) == [-1]


def test_an_item_is_new_for_one_horizon():
    data = dataset([(0, 0, BUY, 1), (1, 1, BUY, 8), (2, 1, BUY, 1), (1, 2, BUY, 6)], 3, 3)
    assert first(fitted("new_items", data), 0, 2) == [2, -1]


def test_a_user_with_no_event_gets_what_their_friends_or_their_like_have():
    data = dataset([(0, 0, BUY, 1), (1, 1, BUY, 1), (2, 1, BUY, 1), (2, 2, BUY, 1)], 4, 3, n_attributes=2)
    friends = [[0, 0, 0, 1], [0] * 4, [0] * 4, [1, 0, 0, 0]]
    data = described(data, user_friends=friends, user_attributes=[[1, 0], [0, 1], [0, 1], [0, 1]])
    assert first(fitted("friends", data), 3, 3) == [0, -1, -1]
    assert first(fitted("lookalikes", data), 3, 3) == [1, 2, -1]


def test_friends_and_lookalikes_match_their_sums_written_out():
    random = np.random.default_rng(1)
    ties, traits = (random.random((25, n)) * (random.random((25, n)) < 0.4) for n in (25, 12))
    data = described(dataset(ROWS, 25, 12, n_attributes=12), user_friends=ties, user_attributes=traits)
    cast = taste(data, 3, 0.5).toarray().clip(max=1) / (1 + data.idle_days[:, None] / 3)
    shares = (traits > 0).T @ cast / ((traits > 0).sum(axis=0)[:, None] + peers.SHRINK)
    due = {"friends": ties @ cast, "lookalikes": traits / traits.sum(axis=1)[:, None].clip(1e-9) @ shares}
    for name, expected in due.items():
        left, right = fitted(name, data, half_life_days=3).hops()
        np.testing.assert_allclose((left @ right).toarray(), expected, rtol=1e-4)
