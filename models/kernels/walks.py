"""Random walks with node2vec's bias. A walk depends on the seed, its start and its number there."""

from typing import NamedTuple, Self

import numpy as np
from numba import njit
from numpy import uint64
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array

from nightrec.models.data import Corpus, Indices
from nightrec.models.kernels.chance import HALF, LOW, STRIDE, Aliases, alias_table, draw, keyed, mix

LANES = 256
"""Walks that advance in turn, so that one's wait for memory overlaps the others'."""


class Paths(NamedTuple):
    """A weighted, directed graph, laid out for walking. It grows with the edges."""

    bounds: NDArray[np.uint64]
    aliases: Aliases
    """Within a node's rows, the neighbours rise."""
    sieve: NDArray[np.uint8]
    """A bit set for each edge's hash. Most pairs that are no edge are known by it, with no search."""

    @classmethod
    def of(cls, graph: csr_array) -> Self:
        """A walk that reaches a node with no way out stays there."""
        graph = csr_array(graph + diags_array(np.diff(graph.indptr) == 0, dtype=float)).sorted_indices()
        bounds, neighbours = graph.indptr.astype(np.int64), graph.indices.astype(np.int64)
        aliases = alias_table(bounds, neighbours, graph.data)
        return cls(bounds.astype(uint64), aliases, _sieve(bounds, neighbours))


def walk(
    paths: Paths, starts: Indices, counts: Indices, steps: int, stop: float, p: float, q: float, seed: int
) -> Corpus:
    """So many walks from each start. One takes `steps`, then ends with chance `stop` before each other."""
    states, bounds = _streams(starts, counts, steps, stop, uint64(seed))
    nodes = np.empty(bounds[-1], np.int32)
    nodes[bounds[:-1]] = starts.repeat(counts)
    back, near, far = (uint64(2**32 * odds / max(1 / p, 1, 1 / q)) for odds in (1 / p, 1, 1 / q))
    _walk(paths, states, bounds, nodes, back, near, far)
    return Corpus(bounds, nodes)


@njit(cache=True, nogil=True)
def _streams(
    starts: Indices, counts: Indices, steps: int, stop: float, seed: uint64
) -> tuple[NDArray[np.uint64], Indices]:
    """Each walk's random state, and its place in the corpus."""
    states, bounds = np.empty(counts.sum(), uint64), np.zeros(counts.sum() + 1, np.int64)
    walk, pace = 0, 1 / np.log1p(-stop) if stop < 1 else 0.0
    for start, count in zip(starts, counts):  # noqa: B905 (numba has no `strict`)
        for number in range(count):
            states[walk] = keyed(keyed(seed, start), number)
            further = int(np.log(((states[walk] & LOW) + 1) / 2**32) * pace)  # a geometric draw
            bounds[walk + 1] = bounds[walk] + 1 + steps + further
            walk += 1
    return states, bounds


@njit(cache=True, nogil=True)
def _walk(
    paths: Paths,
    states: NDArray[np.uint64],
    bounds: Indices,
    nodes: NDArray[np.int32],
    back: uint64,
    near: uint64,
    far: uint64,
) -> None:
    """Propose a step by weight. It stands with chance `back`, `near` or `far` (of 2³²), by where it leads."""
    edges, aliases, sieve = paths
    one, unbiased = uint64(1), back == near == far
    lanes = np.empty((LANES, 4), uint64)
    for group in range(0, len(states), LANES):
        active = min(LANES, len(states) - group)
        for lane in range(active):
            walk = group + lane
            lanes[lane, 0], lanes[lane, 1], lanes[lane, 2] = states[walk], bounds[walk], bounds[walk + 1] - 1
        first_step = True
        while active:
            lane = 0
            while lane < active:
                state, place = lanes[lane, 0] + STRIDE, lanes[lane, 1]
                here, bits = uint64(nodes[place]), mix(state)
                there = uint64(draw(aliases, edges[here], edges[here + one] - edges[here], bits))
                nodes[place + one] = there
                if unbiased or first_step:
                    place += one
                else:
                    before, dart = uint64(nodes[place - one]), (bits * STRIDE) >> HALF
                    chance = back if there == before else far
                    spot = _spot(before, there, len(sieve))
                    matters = ((dart < near) != (dart < far)) & (there != before)
                    if (sieve[spot >> uint64(3)] >> (spot & uint64(7))) & uint64(matters):
                        chance = near if _linked(edges, aliases, before, there) else far
                    place += uint64(dart < chance)
                lanes[lane, 0], lanes[lane, 1] = state, place
                if place < lanes[lane, 2]:
                    lane += 1
                else:
                    active -= 1
                    for column in range(3):
                        lanes[lane, column] = lanes[active, column]
            first_step = False


@njit(cache=True, inline="always")
def _spot(node: uint64, neighbour: uint64, sieve_bytes: int) -> uint64:
    return (((node << HALF | neighbour) * STRIDE) >> HALF) * uint64(sieve_bytes) >> uint64(29)


@njit(cache=True, nogil=True)
def _sieve(bounds: Indices, neighbours: Indices) -> NDArray[np.uint8]:
    sieve = np.zeros(2 * len(neighbours), np.uint8)
    for node in range(len(bounds) - 1):
        for neighbour in neighbours[bounds[node] : bounds[node + 1]]:
            spot = _spot(uint64(node), uint64(neighbour), len(sieve))
            sieve[spot >> uint64(3)] |= uint64(1) << (spot & uint64(7))
    return sieve


@njit(cache=True, inline="always")
def _linked(edges: NDArray[np.uint64], aliases: Aliases, node: uint64, other: uint64) -> bool:
    low, count = edges[node], edges[node + uint64(1)] - edges[node]
    while count > 1:
        half = count >> uint64(1)
        low += half * uint64(aliases[low + half, 1] <= other)
        count -= half
    return bool(aliases[low, 1] == other)
