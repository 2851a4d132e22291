"""The seconds that implicit takes to recommend for every user at once. Its lists are written to a file."""

import json
import sys
import time
from pathlib import Path

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix, load_npz


def main(folder: str, k: int, threads: int) -> float:
    model, seen = AlternatingLeastSquares(num_threads=threads), csr_matrix(load_npz(Path(folder, "seen.npz")))
    model.user_factors, model.item_factors = np.load(Path(folder, "vectors.npy"))
    started = time.perf_counter()
    items, _ = model.recommend(np.arange(seen.shape[0]), seen, N=k)
    seconds = time.perf_counter() - started
    np.save(Path(folder, "lists.npy"), items)
    return seconds


if __name__ == "__main__":
    print(json.dumps(main(**json.load(sys.stdin))))
