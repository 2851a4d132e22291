"""How central each node of a weighted, directed graph is."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from nightrec.schemas.walks import Centrality

PerNode = NDArray[np.float64]
DAMPING = 0.85
ROUNDS = 100
SOURCES = 32
"""The nodes whose shortest paths stand for all."""


def centrality(graph: csr_array, kind: Centrality, seed: int) -> PerNode:
    match kind:
        case "pagerank":
            return pagerank(graph)
        case "eigenvector":
            # Adding the identity keeps a bipartite graph from swinging between its sides.
            return _settle(lambda share: share + share @ graph, graph.shape[0])
        case "betweenness":
            return _betweenness(graph, seed)
        case "none":
            return np.ones(graph.shape[0])


def pagerank(graph: csr_array) -> PerNode:
    out = graph.sum(axis=1, dtype=float)

    def step(share: PerNode) -> PerNode:
        followed: PerNode = DAMPING * np.divide(share, out, np.zeros_like(out), where=out > 0) @ graph
        return followed + (1 - float(followed.sum())) / len(share)

    return _settle(step, len(out))


def _settle(step: Callable[[PerNode], PerNode], n: int) -> PerNode:
    """Power iteration, on shares that sum to 1."""
    share = np.full(n, 1 / n)
    for _ in range(ROUNDS):
        last, share = share, step(share)
        share /= share.sum()
        if np.abs(share - last).sum() < 1e-6:
            break
    return share


def _betweenness(graph: csr_array, seed: int) -> PerNode:
    """By the number of steps, since a weight here is a closeness and not a length."""
    import networkx as nx

    network = nx.from_scipy_sparse_array(graph, create_using=nx.DiGraph)
    found = nx.betweenness_centrality(network, k=min(SOURCES, len(network)), normalized=False, seed=seed)
    return np.array([found[node] for node in range(len(network))])
