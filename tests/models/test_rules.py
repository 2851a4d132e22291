"""The list rules and the similar items, against plain references."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from nightrec.models import similar
from nightrec.models.data import NO_ITEM
from nightrec.models.ranking.rules import Rules
from nightrec.models.topk import Lists
from tests.models.data import BUY, dataset

N_USERS, N_ITEMS = 6, 20


def shop(random):
    rows = [
        (user, item, BUY, 1 + item % 3)
        for user in range(N_USERS)
        for item in random.choice(N_ITEMS, 3 * user)
    ]
    described = random.random((N_ITEMS, 5), np.float32) * (random.random((N_ITEMS, 5)) < 0.4)
    data = dataset(rows, N_USERS, N_ITEMS, unavailable=[0], n_attributes=5)
    return replace(data, graphs={"item_attributes": csr_array(described)}), described


def units(rows):
    return rows / np.sqrt(np.square(rows).sum(axis=1, keepdims=True)).clip(1e-9)


def plainly(candidates, reserve, k, values, cap, cosines, diversity):
    picked, rounds = [], 1

    def fits(item):
        return item not in picked and (values[[*picked, item]].sum(axis=0) <= rounds * cap).all()

    def worth(item):
        gain = (1 - diversity) / np.log2(candidates.index(item) + 2)
        return gain - diversity * cosines[item, picked].max(initial=0)

    while len(picked) < min(k, len(candidates)):
        options = sorted(filter(fits, candidates), key=worth, reverse=True) or list(filter(fits, reserve))
        picked, rounds = picked + options[:1], rounds + (not options)
    return picked, rounds > 1


@given(st.integers(0, 999), st.integers(1, 12), st.integers(1, 3), st.sampled_from([0, 0.2, 0.7]))
def test_the_rules_pick_as_the_plain_loop_does_and_never_shorten_a_list(seed, k, cap, diversity):
    random = np.random.default_rng(seed)
    (data, described), users = shop(random), np.arange(N_USERS)
    values, reserve = random.random((N_ITEMS, 4)) < 0.4, random.permutation(np.arange(1, N_ITEMS))
    allowed = [reserve[data.eligibility.allows(np.full(len(reserve), user), reserve)] for user in users]
    own = [random.permutation(items)[: k + 2].tolist() for items in allowed]
    items = np.array([row + [NO_ITEM] * (k + 2 - len(row)) for row in own])
    rules = Rules(data, diversity, csr_array(values), np.full(4, cap), reserve)
    found = rules.applied(Lists(items, -np.indices(items.shape)[1].astype(np.float32)), k, users)
    cosines = units(described) @ units(described).T
    for user, (row, scores) in enumerate(zip(*found, strict=True)):
        expected, rose = plainly(own[user], allowed[user], k, values, cap, cosines, diversity)
        assert row[row != NO_ITEM].tolist() == expected
        assert rules.exceeded(found.items)[user] == rose
        assert np.isfinite(scores[: len(expected)]).all()
        assert (np.diff(scores[: len(expected)]) <= 0).all()


@given(st.integers(0, 999), st.integers(1, 25))
def test_similar_items_are_the_best_by_dense_arithmetic_with_no_title_twice(seed, k):
    data, _ = shop(np.random.default_rng(seed))
    titles, popular = ["twin", "twin", "twin", "other", "other", *[None] * 15], np.arange(1, N_ITEMS)[: k + 1]
    found, vectors = similar.similar_items(data, pa.array(titles), k, popular), similar.item_vectors(data)
    fame = 0.5 + 0.5 * np.log1p(data.audience) / np.log1p(data.audience.max())
    scores = (vectors @ vectors.T).toarray() * fame * data.eligibility.available
    assert scores.max() <= 1
    for item, (row, marks) in enumerate(zip(*found, strict=True)):
        best = {titles[other] or other: scores[item, other] for other in np.argsort(scores[item])}
        del best[titles[item] or item]
        expected = sorted(filter(None, best.values()), reverse=True)[:k]
        np.testing.assert_allclose(marks[marks > 0], expected, rtol=1e-4)
        np.testing.assert_allclose(scores[item, row[marks > 0]], expected, rtol=1e-4)
        assert len(set(row) - {NO_ITEM, 0, item}) == min(k, N_ITEMS - 1 - (item > 0))


def test_a_column_that_says_nothing_of_who_has_an_item_counts_for_little():
    """Item 0 has no event. It shares a genre, which users keep to, with some, and a word with others."""
    rows = [(user, item, BUY, 0) for user in range(40) for item in range(1, 80) if item % 8 == user % 8]
    data, items = dataset(rows, 40, 80), np.arange(80)
    names = [*(f"item.genre={n}" for n in range(8)), *(f"item.title~{n}" for n in range(10))]
    graph = csr_array(np.hstack([np.eye(8)[items % 8], 2 * np.eye(10)[items // 8]]).astype(np.float32))
    data = replace(data, ids=data.ids._replace(attribute=pa.array(names)), graphs={"item_attributes": graph})
    assert set(similar.similar_items(data, pa.nulls(80, "string"), 9, items[:10]).items[0] % 8) == {0}
