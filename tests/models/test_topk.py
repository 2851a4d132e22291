import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from nightrec.models.data import NO_ITEM, Eligibility
from nightrec.models.topk import Lists, Scores, top_k, top_up


@given(seed=st.integers(0, 999), n_items=st.integers(1, 30), k=st.integers(1, 35), subset=st.booleans())
def test_top_k_matches_a_plain_sort(seed, n_items, k, subset):
    random = np.random.default_rng(seed)
    scores = random.normal(size=(9, n_items)).astype(np.float32)
    odd = random.random(scores.shape) < 0.2
    scores[odd] = random.choice([np.nan, np.inf, -np.inf], odd.sum())
    available, blocked = random.random(n_items) < 0.8, random.random(scores.shape) < 0.3
    items = random.permutation(n_items)[: n_items // 2] if subset else np.arange(n_items)
    users = random.permutation(9)[:7]

    def score(block):
        return Scores(torch.tensor(scores[block][:, items]), items if subset else None)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("nightrec.models.topk.MIN_BLOCK_USERS", 3)
        patch.setattr("nightrec.models.topk.BLOCK_CELLS", 1)
        lists = top_k(score, users, k, Eligibility(available, csr_array(blocked)))
    for user, found, found_scores in zip(users, *lists, strict=True):
        allowed = [i for i in items if available[i] and not blocked[user, i] and np.isfinite(scores[user, i])]
        best = sorted(allowed, key=lambda item: -scores[user, item])[:k]
        assert found.tolist() == best + [NO_ITEM] * (k - len(best))
        assert found_scores[: len(best)].tolist() == scores[user, best].tolist()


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
