"""Pick each list from its candidates, one place at a time, under the list rules."""

import numpy as np
from numba import njit

from nightrec.models.data import Floats, Indices, Mask
from nightrec.models.kernels.products import Csr

RESERVE = -1
COMPARED = 50
"""The first places, which the others should differ from. More would cost a long list its length squared."""


@njit(cache=True, nogil=True)
def select(
    candidates: Indices,
    k: int,
    reserve: Indices,
    blocked: Csr,
    values: Csr,
    caps: Indices,
    units: Csr,
    width: int,
    diversity: float,
) -> tuple[Indices, Indices]:
    """Each row's k items, and the column that each came from. Rows are best first, and padded with -1.

    Where no candidate fits the caps, `reserve` is read in order. Where nothing in it does, the caps rise.
    """
    picked, columns = np.full((len(candidates), k), -1), np.full((len(candidates), k), RESERVE)
    gains = (1 - diversity) / np.log2(np.arange(candidates.shape[1]) + 2)
    taken, dense = np.zeros(len(values[0]) - 1, np.bool_), np.zeros(width, np.float32)
    counts = np.zeros(len(caps), np.int64)
    for row, padded in enumerate(candidates):
        items, barred = padded[padded >= 0], _row(blocked, row)
        taken[barred] = True
        nearest, rounds, cursor, place = np.zeros(len(items), np.float32), 1, 0, 0
        while place < min(k, len(items)):
            item, best = -1, -np.inf
            for column, each in enumerate(items):
                worth = gains[column] - diversity * nearest[column]
                if worth > best and _fits(each, taken, values, counts, caps, rounds):
                    item, best, columns[row, place] = each, worth, column
            while item < 0 and cursor < len(reserve):
                if _fits(reserve[cursor], taken, values, counts, caps, rounds):
                    item = reserve[cursor]
                cursor += 1
            if item < 0:
                rounds, cursor = rounds + 1, 0
                continue
            picked[row, place], taken[item], place = item, True, place + 1
            counts[_row(values, item)] += 1
            if diversity and place <= COMPARED:
                _draw_near(nearest, items, item, units, dense)
        taken[barred] = False
        for item in picked[row, :place]:
            taken[item], counts[_row(values, item)] = False, 0
    return picked, columns


@njit(cache=True, nogil=True, inline="always")
def _row(matrix: Csr, row: int) -> Indices:
    bounds, columns, _ = matrix
    return columns[bounds[row] : bounds[row + 1]]  # type: ignore[return-value]


@njit(cache=True, nogil=True, inline="always")
def _fits(item: int, taken: Mask, values: Csr, counts: Indices, caps: Indices, rounds: int) -> bool:
    bounds, held, _ = values
    for entry in range(bounds[item], bounds[item + 1]):
        if counts[held[entry]] >= rounds * caps[held[entry]]:
            return False
    return not taken[item]


@njit(cache=True, nogil=True)
def _draw_near(nearest: Floats, items: Indices, picked: int, units: Csr, dense: Floats) -> None:
    """Raise each item's greatest cosine with those picked."""
    bounds, features, weights = units
    dense[_row(units, picked)] = weights[bounds[picked] : bounds[picked + 1]]
    for column, item in enumerate(items):
        cosine = 0.0
        for entry in range(bounds[item], bounds[item + 1]):
            cosine += dense[features[entry]] * weights[entry]
        nearest[column] = max(nearest[column], cosine)
    dense[_row(units, picked)] = 0
