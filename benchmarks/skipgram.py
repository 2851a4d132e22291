"""Time our skip-gram against gensim's on equal threads, and compare what they learn:

    python -m benchmarks.skipgram SET

Both train on walks of the user and the item projection, from which a tenth of the links are first removed.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import typer
from scipy.sparse import csr_array, triu

from benchmarks.common import RESULTS, prepare, print_table
from benchmarks.peers import peer
from nightrec.jobs.datasets import load_graph
from nightrec.models.data import Corpus, Floats, Indices
from nightrec.models.kernels.skipgram import noise, skip_gram
from nightrec.models.walking import Walker
from nightrec.schemas.walks import WalkSettings

GRAPHS = "user_projection", "item_projection"
WALKS = WalkSettings(centrality="none", most=10, steps=40, stop=1)
WIDTH, WINDOW, NEGATIVES, RATE, THREADS = 128, 5, 5, 0.025, 2
SEEDS, PARTS = 3, 100


class Task(NamedTuple):
    corpus: Corpus
    kept: csr_array
    removed: csr_array


def task(graph: csr_array) -> Task:
    random = np.random.default_rng(0)
    links = triu(graph.maximum(graph.T), format="csr")
    removed = links.copy()
    removed.data *= random.random(links.nnz) < 0.1
    kept, removed = (csr_array(half + half.T) for half in (links - removed, removed))
    bounds, nodes = Walker.of(kept, WALKS, 0).walks_from(np.arange(graph.shape[0]))
    return Task(Corpus(bounds, random.permutation(nodes.reshape(len(bounds) - 1, -1)).ravel()), kept, removed)


def train(each: Task, seed: int) -> Floats:
    shape = each.kept.shape[0], WIDTH
    start = np.random.default_rng(seed).uniform(-1 / WIDTH, 1 / WIDTH, shape).astype(np.float32)
    # As in MNHER, the tables are torch's. Their rows start on a cache line, and numpy's do not.
    vectors, contexts = torch.tensor(start).numpy(), torch.zeros(shape).numpy()
    negatives = noise(each.corpus)
    for part, walks in enumerate(np.array_split(np.arange(len(each.corpus.bounds) - 1), PARTS)):
        # gensim's schedule: each of its threads sets its own progress against the whole corpus.
        rate = RATE * (1 - part / PARTS / THREADS)
        skip_gram(
            each.corpus,
            walks,
            vectors,
            vectors,
            contexts,
            negatives,
            WINDOW,
            NEGATIVES,
            (rate, rate),
            seed * PARTS + part,
        )
    return vectors


def quality(each: Task, vectors: Floats) -> tuple[float, float]:
    """By cosine: the removed links' AUC against all unlinked pairs, and their recall in a node's best 10."""
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
    ranks: list[Indices] = []
    for node in np.flatnonzero(np.diff(each.removed.indptr)):
        cosines, wanted = unit @ unit[node], each.removed[[node]].indices
        rivals = np.delete(cosines, [node, *wanted, *each.kept[[node]].indices])
        ranks.append((rivals >= cosines[wanted, None]).sum(axis=1))
    beaten = np.concatenate(ranks)
    return 1 - beaten.mean() / len(unit), (beaten < 10).mean()


def gensim(each: Task, seed: int) -> tuple[float, Floats]:
    corpus, vectors = RESULTS / "corpus.txt", RESULTS / "vectors.npy"
    np.savetxt(corpus, each.corpus.nodes.reshape(-1, WALKS.steps + 1), fmt="%d")
    how = {"vector_size": WIDTH, "window": WINDOW, "negative": NEGATIVES, "alpha": RATE, "epochs": 1}
    seconds = peer(
        "gensim_skipgram",
        corpus=corpus,
        vectors=vectors,
        nodes=each.kept.shape[0],
        threads=THREADS,
        seed=seed,
        **how,
    )
    return seconds, np.load(vectors)


def ours(tasks: list[Task], seed: int) -> tuple[float, list[Floats]]:
    started = time.perf_counter()
    with ThreadPoolExecutor(THREADS) as pool:  # a graph each, as in MNHER
        tables = list(pool.map(partial(train, seed=seed), tasks))
    return time.perf_counter() - started, tables


def theirs(tasks: list[Task], seed: int) -> tuple[float, list[Floats]]:
    seconds, tables = zip(*(gensim(each, seed) for each in tasks), strict=True)
    return sum(seconds), list(tables)


def main(folder: Path) -> None:
    run = prepare(folder, "mnher")
    tasks = [task(load_graph(run, 2, name)) for name in GRAPHS]
    tokens, (_, first) = sum(len(each.corpus.nodes) for each in tasks), ours(tasks, 0)  # compiles
    rounds: dict[str, list[list[float]]] = {"ours": [], "gensim": []}
    for seed in range(SEEDS):
        for name, trainer in (("ours", ours), ("gensim", theirs)):
            seconds, tables = trainer(tasks, seed)
            marks = [mark for pair in zip(tasks, tables, strict=True) for mark in quality(*pair)]
            rounds[name].append([tokens / seconds / 1e6, *marks])
            if (name, seed) == ("ours", 0):
                same = all(map(np.array_equal, first, tables, strict=True))
    rows = [
        [
            name,
            *(
                f"{mean:.4f} ± {spread:.4f}"
                for mean, spread in zip(np.mean(found, 0), np.std(found, 0, ddof=1), strict=True)
            ),
        ]
        for name, found in rounds.items()
    ]
    measures = [f"{side}' {measure}" for side in ("users", "items") for measure in ("AUC", "recall@10")]
    print_table([folder.name, "M tokens/s", *measures], rows)
    ratio = np.mean(rounds["ours"], 0)[0] / np.mean(rounds["gensim"], 0)[0]
    print(f"\n{ratio:.1f} times as fast, on {tokens:,} tokens. One seed gave the same vectors twice: {same}")


if __name__ == "__main__":
    typer.run(main)
