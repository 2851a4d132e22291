"""Random numbers that depend on a key alone, and weighted draws in constant time."""

import numpy as np
from numba import njit
from numpy import uint64
from numpy.typing import NDArray

STRIDE = uint64(0x9E3779B97F4A7C15)
"""Add it to a state and `mix` the sum, for the next number of a stream (SplitMix64)."""
HALF, LOW = uint64(32), uint64(2**32 - 1)
Aliases = NDArray[np.uint32]
"""Walker's alias table, with a row a choice: the chance that it stands (of 2³²), itself, and its stand-in."""


@njit(cache=True, inline="always")
def mix(state: uint64) -> uint64:
    state = (state ^ (state >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> uint64(27))) * uint64(0x94D049BB133111EB)
    return state ^ (state >> uint64(31))


@njit(cache=True, inline="always")
def keyed(state: uint64, key: int) -> uint64:
    """The state of a stream of this key's own."""
    return mix(state + (uint64(key) + uint64(1)) * STRIDE)


@njit(cache=True, inline="always")
def draw(aliases: Aliases, first: uint64, count: uint64, bits: uint64) -> np.uint32:
    """One of the `count` choices from row `first` on."""
    row = first + ((bits >> HALF) * count >> HALF)
    choice: np.uint32 = aliases[row, uint64(1) + uint64((bits & LOW) >= aliases[row, 0])]
    return choice


@njit(cache=True, nogil=True)
def alias_table(
    bounds: NDArray[np.int64], choices: NDArray[np.int64], weights: NDArray[np.float64]
) -> Aliases:
    """For each span between two `bounds`, such as a row of a CSR matrix. By Vose's method."""
    aliases = np.empty((len(choices), 3), np.uint32)
    shares, stack = np.empty(len(choices)), np.empty(len(choices), np.int64)
    for span in range(len(bounds) - 1):
        first, end = bounds[span], bounds[span + 1]
        total = weights[first:end].sum()
        # Two stacks that grow toward each other: the rows under an even share, and the rest.
        poor, rich = first, end
        for row in range(first, end):
            aliases[row, 0], aliases[row, 1], aliases[row, 2] = 0, choices[row], choices[row]
            shares[row] = weights[row] * (end - first) / total
            if shares[row] < 1:
                stack[poor], poor = row, poor + 1
            else:
                stack[rich - 1], rich = row, rich - 1
        while poor > first and rich < end:
            taker, giver = stack[poor - 1], stack[rich]
            aliases[taker, 0], aliases[taker, 2] = shares[taker] * 2**32, choices[giver]
            shares[giver] -= 1 - shares[taker]
            if shares[giver] < 1:
                stack[poor - 1], rich = giver, rich + 1
            else:
                poor -= 1
    return aliases
