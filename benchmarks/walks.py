"""Time our walks against PecanPy's, on a set's bipartite graph and on equal threads:

python -m benchmarks.walks SET
"""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import typer
from scipy.sparse import block_array, csr_array, save_npz

from benchmarks.common import RESULTS, prepare, print_table
from benchmarks.peers import peer
from nightrec.jobs.datasets import load_dataset
from nightrec.models.data import pair_matrix
from nightrec.models.kernels.walks import Paths, walk

WALKS, STEPS, ROUNDS = 10, 80, 3
"""The first two are node2vec's own, and PecanPy's defaults."""
BLOCK = 500
# PecanPy's mode, p and q. SparseOTF is its default. The last two are its fastest for each kind of walk.
CASES = [
    ("SparseOTF", 1.0, 1.0),
    ("SparseOTF", 0.5, 2.0),
    ("FirstOrderUnweighted", 1.0, 1.0),
    ("PreComp", 0.5, 2.0),
]


def our_speed(graph: csr_array, p: float, q: float, threads: int) -> float:
    """Steps a second, with the building of our tables counted."""
    starts = np.flatnonzero(np.diff(graph.indptr))
    started = time.perf_counter()
    paths = Paths.of(graph)

    def steps_from(first: int) -> int:
        block = starts[first : first + BLOCK]
        corpus = walk(paths, block, np.full(len(block), WALKS), STEPS, 1.0, p, q, 0)
        return len(corpus.nodes) - len(corpus.bounds) + 1

    with ThreadPoolExecutor(threads) as pool:
        return sum(pool.map(steps_from, range(0, len(starts), BLOCK))) / (time.perf_counter() - started)


def main(folder: Path, threads: int = 2) -> None:
    data = load_dataset(prepare(folder, "mnher"), 2)
    half = pair_matrix(data.pairs.user, data.pairs.item, (data.n_users, data.n_items)).astype(np.float32)
    graph, path = block_array([[None, half], [half.T, None]], format="csr"), RESULTS / "bipartite.npz"
    save_npz(path, graph)
    our_speed(graph, 1.0, 1.0, threads)  # compiles
    rows = []
    for mode, p, q in CASES:
        how = {
            "graph": path,
            "mode": mode,
            "p": p,
            "q": q,
            "walks": WALKS,
            "steps": STEPS,
            "threads": threads,
        }
        rounds = [(our_speed(graph, p, q, threads), *peer("pecanpy_walks", **how)) for _ in range(ROUNDS)]
        ours, *theirs = (statistics.median(speeds) / 1e6 for speeds in zip(*rounds, strict=True))
        rows.append(
            [
                f"p {p:g}, q {q:g}",
                mode,
                f"{ours:.1f}",
                *(f"{each:.1f} ({ours / each:.1f}×)" for each in theirs),
            ]
        )
    print_table([folder.name, "PecanPy's mode", "ours, M steps/s", "PecanPy", "its inner loop"], rows)


if __name__ == "__main__":
    typer.run(main)
