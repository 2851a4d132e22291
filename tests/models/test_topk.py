import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from nightrec.models.data import NO_ITEM, Eligibility
from nightrec.models.topk import Lists, by_dots, by_order, by_paths, top_up
from nightrec.models.trainer import best_device

cases = given(seed=st.integers(0, 999), n_items=st.integers(1, 150), k=st.integers(1, 35))


def drawn(seed, n_items):
    random = np.random.default_rng(seed)
    blocked = csr_array(random.random((9, n_items)) < 0.3)
    return random, random.permutation(9)[:7], Eligibility(random.random(n_items) < 0.8, blocked)


def plainly_sorted(scores, users, k, eligibility):
    due, blocked = Lists.empty(len(users), k), eligibility.blocked.toarray()
    for row, user in enumerate(users):
        allowed = np.flatnonzero(eligibility.available & ~blocked[user] & np.isfinite(scores[user]))
        best = sorted(allowed, key=lambda item: -scores[user, item])[:k]
        due.items[row, : len(best)], due.scores[row, : len(best)] = best, scores[user, best]
    return due


@cases
def test_by_dots_matches_a_plain_sort(seed, n_items, k):
    """Whole numbers make the products exact, and ties common."""
    random, users, eligibility = drawn(seed, n_items)
    queries, keys = (random.integers(-3, 4, (n, 3)).astype(np.float32) for n in (9, n_items))
    queries[0], keys[random.integers(n_items, size=3), 0] = np.nan, (np.nan, np.inf, -np.inf)
    with np.errstate(invalid="ignore"):
        scores = queries @ keys.T
    given = (torch.tensor(each, device=best_device()) for each in (queries[users], keys))
    with pytest.MonkeyPatch.context() as patch:
        for name, size in {"TILE_USERS": 3, "TILE_ITEMS": 70, "GPU_CELLS": 200}.items():
            patch.setattr(f"nightrec.models.topk.{name}", size)
        found, due = by_dots(*given, users, k, eligibility), plainly_sorted(scores, users, k, eligibility)
    np.testing.assert_equal(found.scores, due.scores)
    rows, places = np.nonzero(found.items != NO_ITEM)
    assert eligibility.allows(users[rows], found.items[rows, places]).all()
    np.testing.assert_equal(scores[users[rows], found.items[rows, places]], due.scores[due.items != NO_ITEM])
    if not torch.cuda.is_available():  # where ties fall as they will
        np.testing.assert_equal(found.items, due.items)


@cases
@pytest.mark.parametrize("density", [0.03, 0.6])
def test_by_paths_matches_a_plain_sort(density, seed, n_items, k):
    random, users, eligibility = drawn(seed, n_items)
    left, right = (
        random.integers(-1, 4, shape).astype(np.float32) * (random.random(shape) < share)
        for shape, share in (((9, 5), 0.5), ((5, n_items), density))
    )
    scores = np.where(left @ right > 0, left @ right, -np.inf)
    found = by_paths(csr_array(left), csr_array(right), users, k, eligibility)
    np.testing.assert_equal(found, plainly_sorted(scores, users, k, eligibility))


@cases
def test_by_order_matches_a_plain_sort(seed, n_items, k):
    random, users, eligibility = drawn(seed, n_items)
    ranked = random.permutation(n_items)
    due = plainly_sorted(np.tile(-np.argsort(ranked), (9, 1)), users, k, eligibility)
    np.testing.assert_equal(by_order(ranked, users, k, eligibility), due.items)


def test_top_up_adds_what_a_list_lacks_and_keeps_scores_falling():
    none = -np.inf
    own = Lists(
        np.array([[5, -1, -1], [-1, -1, -1], [1, -1, -1]]),
        np.array([[2, none, none], [none] * 3, [9, none, none]]),
    )
    spare = Lists(
        np.array([[7, 5, 0], [5, 1, -1], [1, -1, -1]]), np.array([[8, 4, 1], [4, 3, none], [3, none, none]])
    )
    items, scores = top_up(own, spare)
    assert items.tolist() == [[5, 7, 0], [5, 1, NO_ITEM], [1, NO_ITEM, NO_ITEM]]
    assert scores.tolist() == [[2, 2, 1], [4, 3, none], [9, none, none]]
