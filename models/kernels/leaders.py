"""Keep each user's best eligible items, as scores go by.

Until it is settled, a row of `items` and `scores` is a heap with its worst on top. Few scores beat that one,
and only those are checked for eligibility.
"""

from typing import Any

import numpy as np
from numba import njit
from numpy import uint64
from numpy.typing import NDArray

from nightrec.models.data import Floats, Indices, Mask
from nightrec.models.kernels.products import Csr, add_row

Rules = tuple[Mask, NDArray[Any], NDArray[Any]]
"""Which items are available, and the bounds and rising columns of the blocked pairs."""
RUN = 512
"""Scores that are compared with the worst in one go, by vector instructions."""
ABOVE_ZERO = np.finfo(np.float32).smallest_subnormal


@njit(cache=True, nogil=True)
def offer_tile(
    tile: Floats, first: int, users: Indices, rules: Rules, items: Indices, scores: Floats
) -> None:
    """A row of scores for each user, of the items from `first` on."""
    (available, bounds, blocked), flags = rules, np.zeros(RUN, np.uint8)
    for row, user in enumerate(users):
        barred = blocked[bounds[user] : bounds[user + 1]]
        _offer_row(tile[row], first, np.float32(-np.inf), flags, available, barred, items[row], scores[row])


@njit(cache=True, nogil=True)
def offer_paths(left: Csr, right: Csr, rules: Rules, users: Indices, items: Indices, scores: Floats) -> None:
    (own_bounds, hubs, _), (hub_bounds, ends, _), (available, bounds, blocked) = left, right, rules
    sums, flags = np.zeros(len(available), np.float32), np.zeros(RUN, np.uint8)
    for row, user in enumerate(users):
        barred, kept, theirs = blocked[bounds[user] : bounds[user + 1]], items[row], scores[row]
        if not add_row(left, right, user, sums):
            _offer_row(sums, 0, ABOVE_ZERO, flags, available, barred, kept, theirs)
            sums[:] = 0
            continue
        for hub in hubs[own_bounds[user] : own_bounds[user + 1]]:
            for entry in range(hub_bounds[hub], hub_bounds[hub + 1]):
                item = ends[entry]
                score, sums[item] = sums[item], 0
                if score > 0 and score >= theirs[0]:
                    _offer(int(np.int64(item)), score, available, barred, kept, theirs)


@njit(cache=True, nogil=True)
def settle(items: Indices, scores: Floats) -> None:
    """Turn each heap into a list, best first."""
    for row in range(len(items)):
        kept, theirs = items[row], scores[row]
        for size in range(len(kept) - 1, 0, -1):
            item, score = kept[size], theirs[size]
            kept[size], theirs[size] = kept[0], theirs[0]
            _sink(item, score, size, kept, theirs)


@njit(cache=True, nogil=True)
def take_first(ranked: Indices, users: Indices, rules: Rules, items: Indices) -> None:
    available, bounds, blocked = rules
    for row, user in enumerate(users):
        barred, place = blocked[bounds[user] : bounds[user + 1]], 0
        for item in ranked:
            if place == items.shape[1]:
                break
            if _allows(item, available, barred):
                items[row, place], place = item, place + 1


@njit(cache=True, nogil=True, inline="always")
def _offer_row(
    row: Floats,
    first: int,
    least: np.float32,
    flags: NDArray[np.uint8],
    available: Mask,
    barred: Indices,
    items: Indices,
    scores: Floats,
) -> None:
    eights = flags.view(np.uint64)
    for start in range(0, len(row), RUN):
        floor, size = max(scores[0], least), min(RUN, len(row) - start)
        for step in range(size):
            flags[uint64(step)] = row[uint64(start) + uint64(step)] >= floor
        for eight in range((size + 7) // 8):
            if eights[uint64(eight)]:
                for column in range(start + 8 * eight, start + min(8 * eight + 8, size)):
                    if row[uint64(column)] >= floor:
                        _offer(first + column, row[uint64(column)], available, barred, items, scores)


@njit(cache=True, nogil=True, inline="always")
def _offer(item: int, score: float, available: Mask, barred: Indices, items: Indices, scores: Floats) -> None:
    if _worse(items[0], scores[0], item, score) and score < np.inf and _allows(item, available, barred):
        _sink(item, score, len(items), items, scores)


@njit(cache=True, nogil=True, inline="always")
def _allows(item: int, available: Mask, barred: Indices) -> bool:
    low, count = 0, len(barred)
    while count > 1:
        half = count >> 1
        low, count = low + half * (barred[uint64(low + half)] <= item), count - half
    return bool(available[uint64(item)] and not (count and barred[uint64(low)] == item))


@njit(cache=True, nogil=True, inline="always")
def _sink(item: int, score: float, size: int, items: Indices, scores: Floats) -> None:
    """In place of the top of a heap of this size."""
    place, one = uint64(0), uint64(1)
    while place + place + one < uint64(size):
        child = place + place + one
        other = min(child + one, uint64(size - 1))
        child += uint64(_worse(items[other], scores[other], items[child], scores[child]))
        if not _worse(items[child], scores[child], item, score):
            break
        items[place], scores[place], place = items[child], scores[child], child
    items[place], scores[place] = item, score


@njit(cache=True, nogil=True, inline="always")
def _worse(item: int, score: float, other: int, other_score: float) -> bool:
    return (score < other_score) | ((score == other_score) & (item > other))
