"""Skip-gram with negative sampling, by stochastic gradient ascent on one thread."""

import numpy as np
from numba import njit
from numpy import float32, uint64

from nightrec.models.data import Corpus, Floats, Indices
from nightrec.models.kernels.chance import HALF, STRIDE, Aliases, alias_table, draw, mix

FAST = {"reassoc", "contract", "nsz", "arcp", "afn"}
"""Sums may be regrouped, but the same way on every run. NaN still shows."""
NOISE_POWER = 0.75


def noise(corpus: Corpus) -> Aliases:
    """Negatives, in proportion to a node's count to the power of 3/4."""
    counts = np.bincount(corpus.nodes)
    nodes = np.flatnonzero(counts)
    aliases: Aliases = alias_table(np.array([0, len(nodes)]), nodes, np.power(counts[nodes], NOISE_POWER))
    return aliases


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy")
def skip_gram(
    corpus: Corpus,
    walks: Indices,
    vectors: Floats,
    moves: Floats,
    contexts: Floats,
    noise: Aliases,
    window: int,
    negatives: int,
    rates: tuple[float, float],
    seed: int,
) -> None:
    """For each node v of these walks and each c within a reach of it, one step up
    log σ(v·c) + Σ log σ(-v·c′), over `negatives` nodes c′. The reach is drawn from 1..window.

    The contexts step in place, at the second rate. The vectors' steps, at the first, are added to `moves`:
    pass `vectors` again to train them, or zeros to collect their gradient.
    """
    bounds, nodes = corpus
    width, rate, context_rate = vectors.shape[1], float32(rates[0]), float32(rates[1])
    rows, dots = np.empty(1 + negatives, uint64), np.empty(1 + negatives, float32)
    errors, change, state = np.empty_like(dots), np.empty(width, float32), mix(uint64(seed))
    for walk in walks:
        first, end = bounds[walk], bounds[walk + 1]
        for place in range(first, end):
            state += STRIDE
            reach = 1 + np.int64((mix(state) >> HALF) * uint64(window) >> HALF)
            for other in range(max(first, place - reach), min(end, place + reach + 1)):
                if other == place:
                    continue
                node, rows[0] = uint64(nodes[other]), nodes[place]
                for k in range(1, len(rows)):
                    state += STRIDE
                    rows[k] = draw(noise, uint64(0), uint64(len(noise)), mix(state))
                # All the products come before any step, so that the rows' waits for memory overlap.
                for k, row in enumerate(rows):
                    dot = float32(0)
                    for d in range(width):
                        dot += vectors[node, d] * contexts[row, d]
                    dots[k] = dot
                for k in range(len(rows)):
                    errors[k] = float32(k == 0) - float32(1) / (float32(1) + np.exp(-dots[k]))
                change[:] = 0
                for k, row in enumerate(rows):
                    pull, push = rate * errors[k], context_rate * errors[k]
                    for d in range(width):  # the compiler unrolls two such loops, but not one that does both
                        change[d] += pull * contexts[row, d]
                    for d in range(width):
                        contexts[row, d] += push * vectors[node, d]
                for d in range(width):
                    moves[node, d] += change[d]
