"""A user's baskets as rows of sparse matrices, from which to count what follows what."""

import numpy as np
from scipy.sparse import csr_array, diags_array

from nightrec.models.data import Sequences

HUB_CAP = 500
"""The most items that one user or basket leads on to. It keeps the work linear in the events."""


def contents(sequences: Sequences, n_items: int) -> csr_array:
    """Baskets × items."""
    items, bounds = sequences.events.item, sequences.bounds
    baskets = np.arange(len(bounds) - 1).repeat(np.diff(bounds))
    return csr_array((np.ones(len(items), np.float32), (baskets, items)), (len(bounds) - 1, n_items)).sign()


def onward(sequences: Sequences, first: int, count: int, power: float = 1) -> csr_array:
    """Baskets × baskets: `count` of the same user's, from `first` steps on. The nth weighs 1/n to a power."""
    users = sequences.users
    band = csr_array((len(users),) * 2, dtype=np.float32)
    for n, step in enumerate(range(first, min(first + count, len(users))), start=1):
        same = users[step:] == users[: len(users) - step]
        band += diags_array(same * np.float32(n**-power), offsets=step, format="csr")
    return band


def capped(hubs: csr_array) -> csr_array:
    """Each row's largest entries above zero. Ties fall by index, which is a seeded shuffle."""
    hubs = hubs.copy()
    for row in np.flatnonzero(np.diff(hubs.indptr) > HUB_CAP):
        span = slice(*hubs.indptr[row : row + 2])
        hubs.data[span][np.lexsort((hubs.indices[span], -hubs.data[span]))[HUB_CAP:]] = 0
    hubs.eliminate_zeros()
    return hubs
