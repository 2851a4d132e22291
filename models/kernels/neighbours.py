"""Each node's best neighbours by the hubs that they share, without ever holding all the pairs."""

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.sparse import csr_array

from nightrec.models.data import Floats
from nightrec.models.kernels.chance import keyed

Ints = NDArray[np.int32]
Csr = tuple[NDArray[np.int64], Ints, Floats]


def best_neighbours(own: csr_array, members: csr_array, k: int, seed: int) -> tuple[Ints, Ints, Floats]:
    """The k largest entries off the diagonal in each row of own @ members, as (node, neighbour, weight).

    `own` is nodes × hubs and `members` hubs × nodes, both with entries above 0. Ties fall by a seeded hash.
    """
    nodes = np.flatnonzero(np.diff(own.indptr)).astype(np.int32)
    neighbours, weights = _best(nodes, _arrays(own), _arrays(members), members.shape[1], k, np.uint64(seed))
    found = weights > 0
    return nodes.repeat(found.sum(axis=1)), neighbours[found], weights[found]


def _arrays(matrix: csr_array) -> Csr:
    if not matrix.has_sorted_indices:  # sums must run in one order, however the rows arrived
        matrix = matrix.sorted_indices()
    return (
        matrix.indptr.astype(np.int64),
        np.asarray(matrix.indices, np.int32),
        np.asarray(matrix.data, np.float32),
    )


@njit(cache=True, nogil=True)
def _best(nodes: Ints, own: Csr, members: Csr, n: int, k: int, seed: np.uint64) -> tuple[Ints, Floats]:
    (own_bounds, hubs, own_weights), (bounds, others, other_weights) = own, members
    neighbours, weights = np.zeros((len(nodes), k), np.int32), np.zeros((len(nodes), k), np.float32)
    sums, met, lots = np.zeros(n), np.empty(n + 1, np.int32), np.zeros(k, np.uint64)
    for row, node in enumerate(nodes):
        count = 0
        for edge in range(own_bounds[node], own_bounds[node + 1]):
            for member in range(bounds[hubs[edge]], bounds[hubs[edge] + 1]):
                other = met[count] = others[member]
                count += sums[other] == 0
                sums[other] += np.float64(own_weights[edge]) * other_weights[member]
        best, chosen, stream = weights[row], neighbours[row], keyed(seed, node)
        for other in met[:count]:
            weight, sums[other] = np.float32(sums[other]), 0
            if weight < best[k - 1] or other == node:
                continue
            place, lot = k, keyed(stream, other)
            while place and (weight, lot) > (best[place - 1], lots[place - 1]):
                if place < k:
                    best[place], chosen[place], lots[place] = (
                        best[place - 1],
                        chosen[place - 1],
                        lots[place - 1],
                    )
                place -= 1
            if place < k:
                best[place], chosen[place], lots[place] = weight, other, lot
    return neighbours, weights
