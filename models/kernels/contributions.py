"""The largest term of a score, for pairs of a user and an item. MISSING where no term is above 0."""

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from nightrec.models.data import Floats, Indices
from nightrec.models.evidence import MISSING
from nightrec.models.kernels.products import Csr, arrays


def heaviest_hubs(left: csr_array, right: csr_array, rows: Indices, columns: Indices) -> Indices:
    """The h with the largest left[row, h] * right[h, column]."""
    order = np.argsort(rows, kind="stable")
    bounds = np.flatnonzero(np.diff(rows[order], prepend=-1, append=-1))
    return _hubs(arrays(left), arrays(right), rows, columns, order, bounds, right.shape[1])


def nearest_by_vector(own: csr_array, vectors: Floats, users: Indices, items: Indices) -> Indices:
    """The i with the largest own[user, i] * vectors[i] · vectors[item]."""
    return _by_vector(arrays(own), vectors, users, items)


def nearest_by_attribute(
    own: csr_array, described: csr_array, users: Indices, items: Indices
) -> tuple[Indices, Indices]:
    """The same with sparse vectors; and the attribute that adds most to that dot product."""
    return _by_attribute(arrays(own), arrays(described), users, items, described.shape[1])


@njit(cache=True, nogil=True)
def _hubs(
    left: Csr, right: Csr, rows: Indices, columns: Indices, order: Indices, groups: Indices, width: int
) -> Indices:
    (own_bounds, hubs, own_weights), (bounds, ends, weights) = left, right
    found, best, through = np.empty_like(rows), np.zeros(width, np.float32), np.empty(width, np.int64)
    for group in range(len(groups) - 1):
        pairs = order[groups[group] : groups[group + 1]]
        row, wanted = rows[pairs[0]], columns[pairs]
        best[wanted], through[wanted] = 0, MISSING  # the other columns are never read
        for edge in range(own_bounds[row], own_bounds[row + 1]):
            hub = hubs[edge]
            for entry in range(bounds[hub], bounds[hub + 1]):
                term, end = own_weights[edge] * weights[entry], ends[entry]
                if term > best[end]:
                    best[end], through[end] = term, hub
        found[pairs] = through[wanted]
    return found


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _by_vector(own: Csr, vectors: Floats, users: Indices, items: Indices) -> Indices:
    bounds, theirs, weights = own
    found = np.full(len(users), MISSING)
    for pair, user in enumerate(users):
        best, vector = np.float32(0), vectors[items[pair]]
        for edge in range(bounds[user], bounds[user + 1]):
            dot, other = np.float32(0), vectors[theirs[edge]]
            for place in range(len(vector)):
                dot += vector[place] * other[place]
            if weights[edge] * dot > best:
                best, found[pair] = weights[edge] * dot, theirs[edge]
    return found


@njit(cache=True, nogil=True)
def _by_attribute(
    own: Csr, described: Csr, users: Indices, items: Indices, n: int
) -> tuple[Indices, Indices]:
    (own_bounds, theirs, own_weights), (bounds, attributes, weights) = own, described
    found, shared, dense = np.full(len(users), MISSING), np.full(len(users), MISSING), np.zeros(n, np.float32)
    for pair, user in enumerate(users):
        first, last, best = bounds[items[pair]], bounds[items[pair] + 1], 0.0
        dense[attributes[first:last]] = weights[first:last]
        for edge in range(own_bounds[user], own_bounds[user + 1]):
            dot, most, heaviest = 0.0, 0.0, np.int64(0)
            for entry in range(bounds[theirs[edge]], bounds[theirs[edge] + 1]):
                term = dense[attributes[entry]] * weights[entry]
                dot += term
                if term > most:
                    most, heaviest = term, np.int64(entry)
            if own_weights[edge] * dot > best:
                best, found[pair], shared[pair] = own_weights[edge] * dot, theirs[edge], attributes[heaviest]
        dense[attributes[first:last]] = 0
    return found, shared
