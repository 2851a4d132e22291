"""left[i] · right[j] for pairs of rows, and its gradient."""

import numpy as np
from numba import njit

from nightrec.models.data import Floats, Indices


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def pair_dots(left: Floats, left_rows: Indices, right: Floats, right_rows: Indices) -> Floats:
    found = np.zeros(len(left_rows), left.dtype)
    for pair in range(len(found)):
        one, other, dot = left[left_rows[pair]], right[right_rows[pair]], found[pair]
        for place in range(len(one)):
            dot += one[place] * other[place]
        found[pair] = dot
    return found


@njit(cache=True, nogil=True, fastmath={"contract"})
def add_slopes(
    left: Floats,
    left_rows: Indices,
    right: Floats,
    right_rows: Indices,
    gradient: Floats,
    of_left: Floats,
    of_right: Floats,
) -> None:
    for pair, slope in enumerate(gradient):
        one, other = left_rows[pair], right_rows[pair]
        for place in range(left.shape[1]):
            of_left[one, place] += slope * right[other, place]
        for place in range(left.shape[1]):
            of_right[other, place] += slope * left[one, place]
