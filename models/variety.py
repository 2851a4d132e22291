"""How far lists stray from the obvious. Each measure lies in 0..1, and takes rows padded with NO_ITEM."""

import numpy as np
from scipy.sparse import csr_array

from nightrec.models.data import NO_ITEM, Dataset, Indices, pair_matrix
from nightrec.models.metrics import Estimate, PerUser
from nightrec.models.taste import unit_rows

SKETCH = 256


def coverage(items: Indices, n_available: int) -> Estimate:
    """The share of the available items that these users are shown. The interval is the jackknife's."""
    real = items != NO_ITEM
    shown = np.bincount(items[real], minlength=items.max(initial=0) + 1)
    only_theirs = (real & (shown[items] == 1)).sum(axis=1)
    value, margin = np.array([np.count_nonzero(shown), 1.96 * only_theirs.std() * len(items) ** 0.5])
    return Estimate(*np.clip(np.array([value, value - margin, value + margin]) / max(n_available, 1), 0, 1))


def novelty(items: Indices, data: Dataset) -> PerUser:
    """The mean surprise of a list's items: 0 for one that every user has, and 1 for one that none has."""
    surprise, real = 1 - np.log1p(data.audience) / np.log1p(max(data.n_users, 1)), items != NO_ITEM
    mean: PerUser = (surprise[items] * real).sum(axis=1) / real.sum(axis=1).clip(1)
    return mean


def likeness(data: Dataset) -> csr_array:
    """A unit row an item: its attributes or, where items have none, a signed hash of its users."""
    if (described := data.graph("item_attributes")).nnz:
        return unit_rows(described)
    random, users = np.random.default_rng(0), np.arange(data.n_users)
    signs, buckets = random.choice([-1.0, 1.0], len(users)), random.permutation(users) % SKETCH
    return unit_rows((data.owned.T @ csr_array((signs, (users, buckets)), (len(users), SKETCH))).tocsr())


def as_matrix(items: Indices, n_items: int) -> csr_array:
    """Lists × items."""
    rows, places = np.nonzero(items != NO_ITEM)
    return pair_matrix(rows, items[rows, places], (len(items), n_items))


def diversity(items: Indices, units: csr_array) -> PerUser:
    """1 − the mean cosine between two items of a list, or 0 where it has no two."""
    listed = as_matrix(items, units.shape[0]).astype(np.float32)
    sizes = listed.sum(axis=1)
    between = (listed @ units).power(2).sum(axis=1) - listed @ units.power(2).sum(axis=1)
    unlike: PerUser = (sizes > 1) - between / (sizes * (sizes - 1)).clip(1)
    return unlike.clip(0, 1, dtype=np.float64)
