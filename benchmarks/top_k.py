"""Time the top 50 with exclusions against implicit's, and against the matrix product alone:

python -m benchmarks.top_k
"""

import timeit
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
import typer
from scipy.sparse import save_npz

from benchmarks.common import print_table
from benchmarks.peers import peer
from nightrec.models.data import Eligibility, Floats, pair_matrix
from nightrec.models.topk import by_dots

K, SEEN = 50, 50
BLOCK = 2000


def bare_product(users: Floats, items: Floats) -> float:
    """Seconds, by the faster of numpy and torch. The scores go to one buffer, and nothing reads them."""
    room = np.empty((BLOCK, len(items)), np.float32)
    blocks = np.split(users, len(users) // BLOCK)
    ways = (
        lambda block: np.matmul(block, items.T, out=room),
        lambda block: torch.mm(
            torch.from_numpy(block), torch.from_numpy(items).T, out=torch.from_numpy(room)
        ),
    )
    fastest = min(ways, key=lambda way: min(timeit.repeat(partial(way, blocks[0]), number=1, repeat=3)))
    return timeit.timeit(lambda: [fastest(block) for block in blocks], number=1)


def measure(n: int, width: int) -> list[str]:
    random, everyone = np.random.default_rng(0), np.arange(n)
    vectors = random.standard_normal((2, n, width), np.float32)
    seen = pair_matrix(everyone.repeat(SEEN), random.integers(n, size=n * SEEN), (n, n))
    (users, items), eligibility = torch.from_numpy(vectors), Eligibility(np.ones(n, dtype=bool), seen)
    by_dots(users[:1], items, everyone[:1], K, eligibility)  # loads the kernels
    started = timeit.default_timer()
    lists = by_dots(users, items, everyone, K, eligibility)
    ours, bare = timeit.default_timer() - started, bare_product(*vectors)
    with TemporaryDirectory() as folder:
        np.save(Path(folder, "vectors.npy"), vectors)
        save_npz(Path(folder, "seen.npz"), seen.astype(np.float32))
        theirs = peer("implicit_top_k", folder=folder, k=K, threads=torch.get_num_threads())
        same = (np.sort(np.load(Path(folder, "lists.npy"))) == np.sort(lists.items)).all(axis=1).mean()
    figures = f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.1f}", f"{bare:.1f}", f"{bare / ours:.0%}"
    return [str(width), *figures, f"{same:.2%}"]


def main(n: int = 100_000) -> None:
    header = [
        "dimensions",
        "ours, s",
        "implicit, s",
        "ratio",
        "bare product, s",
        "of its speed",
        "same lists",
    ]
    print_table(header, [measure(n, width) for width in (64, 128)])


if __name__ == "__main__":
    typer.run(main)
