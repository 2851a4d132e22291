"""PecanPy's steps a second in `simulate_walks`, and in its inner loop alone. Set-up is not counted."""

import json
import sys
import time

import numba
import numpy as np
from numba_progress import ProgressBar
from pecanpy import pecanpy


def main(graph: str, mode: str, p: float, q: float, walks: int, steps: int, threads: int) -> list[float]:
    numba.set_num_threads(threads)
    walker = getattr(pecanpy, mode)(p=p, q=q, workers=threads)
    walker.read_npz(graph, weighted=False, implicit_ids=True)
    walker.preprocess_transition_probs()
    starts = np.random.default_rng(0).permutation(np.flatnonzero(np.diff(walker.indptr)).repeat(walks))
    moves = walker.get_has_nbrs(), walker.get_move_forward()
    with ProgressBar(total=len(starts), disable=True) as progress:
        for some in (starts[:10], starts):
            started = time.perf_counter()
            found = walker._random_walks(len(some), steps, 0, some.astype(np.uint32), *moves, progress)
            seconds = time.perf_counter() - started
    named = [walker._map_walk(walk) for walk in found]
    return [len(named) * steps / taken for taken in (time.perf_counter() - started, seconds)]


if __name__ == "__main__":
    print(json.dumps(main(**json.load(sys.stdin))))
