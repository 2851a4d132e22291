"""Entries of a product of two sparse matrices, which may itself be far too dense to hold."""

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.sparse import csr_array

from nightrec.models.data import Floats, Indices

Csr = tuple[NDArray[np.int32 | np.int64], NDArray[np.int32 | np.int64], Floats]
SWEEP = 8
"""The cells that are read in order, in the time that it takes to follow one path."""


def product_rows(left: csr_array, right: csr_array, rows: Indices) -> Floats:
    """(left @ right)[rows], dense."""
    sums = np.zeros((len(rows), right.shape[1]), np.float32)
    _rows(arrays(left), arrays(right), rows, sums)
    return sums


def product_entries(left: csr_array, right: csr_array, rows: Indices, columns: Indices) -> Floats:
    """(left @ right)[rows, columns]"""
    order = np.argsort(rows, kind="stable")
    return _entries(arrays(left), arrays(right), rows, columns, order, np.zeros(right.shape[1], np.float32))


def row_dots(left: csr_array, right: csr_array, rows: Indices, columns: Indices) -> Floats:
    """(left @ right.T)[rows, columns], which costs less where the rows of `right` are short."""
    return _dots(arrays(left), arrays(right), rows, columns, np.zeros(left.shape[1], np.float32))


def arrays(matrix: csr_array) -> Csr:
    matrix = matrix.tocsr()  # a transpose is CSC, and has arrays of the same names
    # Unsigned indices spare numba a check for negative ones, at every step.
    bounds, columns = (each.view(f"u{each.itemsize}") for each in (matrix.indptr, matrix.indices))
    return bounds, columns, matrix.data.astype(np.float32, copy=False)


@njit(cache=True, nogil=True)
def add_row(left: Csr, right: Csr, row: int, sums: Floats) -> bool:
    """Whether its paths are so few that to walk them again costs less than to read all the sums."""
    (own_bounds, hubs, own_weights), (bounds, columns, weights), paths = left, right, 0
    for edge in range(own_bounds[row], own_bounds[row + 1]):
        hub, weight = hubs[edge], own_weights[edge]
        for entry in range(bounds[hub], bounds[hub + 1]):
            sums[columns[entry]] += weight * weights[entry]
        paths += int(np.int64(bounds[hub + 1] - bounds[hub]))
    return paths * SWEEP < len(sums)


@njit(cache=True, nogil=True)
def _clear_row(left: Csr, right: Csr, row: int, few: bool, sums: Floats) -> None:
    if not few:
        sums[:] = 0
        return
    (own_bounds, hubs, _), (bounds, columns, _) = left, right
    for hub in hubs[own_bounds[row] : own_bounds[row + 1]]:
        for entry in range(bounds[hub], bounds[hub + 1]):
            sums[columns[entry]] = 0


@njit(cache=True, nogil=True)
def _rows(left: Csr, right: Csr, rows: Indices, sums: Floats) -> None:
    for place, row in enumerate(rows):
        add_row(left, right, row, sums[place])


@njit(cache=True, nogil=True)
def _entries(left: Csr, right: Csr, rows: Indices, columns: Indices, order: Indices, sums: Floats) -> Floats:
    found, row, few = np.empty(len(rows), np.float32), -1, False
    for pair in order:
        if rows[pair] != row:
            _clear_row(left, right, row, few, sums)
            row = rows[pair]
            few = add_row(left, right, row, sums)
        found[pair] = sums[columns[pair]]
    return found


@njit(cache=True, nogil=True)
def _dots(left: Csr, right: Csr, rows: Indices, columns: Indices, dense: Floats) -> Floats:
    (own_bounds, own_hubs, own_weights), (bounds, hubs, weights) = left, right
    found, row, held = np.zeros(len(rows), np.float32), -1, own_hubs[:0]
    for pair, column in enumerate(columns):
        if rows[pair] != row:
            row, dense[held] = rows[pair], 0
            held = own_hubs[own_bounds[row] : own_bounds[row + 1]]
            dense[held] = own_weights[own_bounds[row] : own_bounds[row + 1]]
        for entry in range(bounds[column], bounds[column + 1]):
            found[pair] += dense[hubs[entry]] * weights[entry]
    return found
