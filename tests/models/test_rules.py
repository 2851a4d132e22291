"""The list rules and the similar items, against plain references."""

from dataclasses import replace
from unittest.mock import patch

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
def test_similar_items_are_the_best_by_dense_arithmetic_with_one_item_for_each_title(seed, k):
    random = np.random.default_rng(seed)
    (data, _), titles = shop(random), ["twin"] * 3 + ["other"] * 2 + [None] * 15
    vectors, known = similar.item_vectors(data).toarray(), data.audience + 1
    fame = 0.5 + 0.5 * np.log1p(data.audience) / np.log1p(data.audience.max())
    groups = [[0, 1, 2], [3, 4], *([item] for item in range(5, N_ITEMS))]
    envoys = {max(set(group) - {0}, key=known.__getitem__): group for group in groups}
    with patch.object(similar, "BLOCK_CELLS", 7 * k):
        order, popular = random.permutation(N_ITEMS), np.arange(1, N_ITEMS)[: k + 1]
        found = list(similar.similar_items(data, pa.array(titles), order, k, popular))
    assert np.concatenate([block for block, _ in found]).tolist() == order.tolist()
    for item, row, marks in (each for block, lists in found for each in zip(block, *lists, strict=True)):
        scores = {
            envoy: fame[envoy] * np.average(vectors[group] @ vectors[item], weights=known[group])
            for envoy, group in envoys.items()
            if item not in group
        }
        expected = sorted(filter(None, scores.values()), reverse=True)[:k]
        np.testing.assert_allclose(marks[marks > 0], expected, rtol=1e-4)
        np.testing.assert_allclose([scores[other] for other in row[marks > 0]], expected, rtol=1e-4)
        assert len(set(row) - {NO_ITEM, 0, item}) == min(k, N_ITEMS - 1 - (item > 0))
        assert marks.max() <= 1


def test_a_column_that_says_nothing_of_who_has_an_item_counts_for_little():
    """Item 0 has no event. It shares a genre, which users keep to, with some, and a word with others."""
    rows = [(user, item, BUY, 0) for user in range(40) for item in range(1, 80) if item % 8 == user % 8]
    data, items = dataset(rows, 40, 80), np.arange(80)
    names = [*(f"item.genre={n}" for n in range(8)), *(f"item.title~{n}" for n in range(10))]
    graph = csr_array(np.hstack([np.eye(8)[items % 8], 2 * np.eye(10)[items // 8]]).astype(np.float32))
    data = replace(data, ids=data.ids._replace(attribute=pa.array(names)), graphs={"item_attributes": graph})
    ((_, found),) = similar.similar_items(data, pa.nulls(80, "string"), items[:1], 9, items[:10])
    assert set(found.items[0] % 8) == {0}
