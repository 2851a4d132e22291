"""Walks against their exact probabilities, and centralities against networkx's."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.stats import chi2

from nightrec.models.centrality import centrality
from nightrec.models.kernels.chance import alias_table
from nightrec.models.walking import Walker
from nightrec.schemas.walks import WalkSettings


def random_graph(n, density, seed=0):
    """Directed and weighted, with a ring through every node."""
    random = np.random.default_rng(seed)
    linked = (random.random((n, n)) < density) | np.roll(np.eye(n, dtype=bool), 1, axis=1)
    return csr_array(random.uniform(0.2, 3, (n, n)) * linked * (1 - np.eye(n)))


def walks(graph, starts=None, seed=0, **settings):
    walker = Walker.of(graph, WalkSettings(**{"centrality": "none", **settings}), seed)
    bounds, nodes = walker.walks_from(np.arange(graph.shape[0]) if starts is None else np.array(starts))
    return np.split(nodes, bounds[1:-1]) if len(nodes) else []


def assert_drawn_from(counts, odds):
    """Pearson's test, on rows of counts that each have their own odds."""
    seen = counts.sum(axis=-1) > 0
    counts, odds = counts[seen], odds[seen]
    expected = odds / odds.sum(axis=-1, keepdims=True) * counts.sum(axis=-1, keepdims=True)
    possible = expected > 0
    assert not counts[~possible].any()
    misfit = ((counts - expected)[possible] ** 2 / expected[possible]).sum()
    assert chi2.sf(misfit, possible.sum() - len(counts)) > 0.001


@given(st.lists(st.floats(1e-6, 1e6), min_size=1, max_size=30))
def test_an_alias_table_holds_the_exact_chances(weights):
    n, weights = len(weights), np.array(weights)
    stands, own, other = alias_table(np.array([0, n]), np.arange(n), weights).T
    chances = np.bincount(own, stands / 2**32, n) + np.bincount(other, 1 - stands / 2**32, n)
    np.testing.assert_allclose(chances / n, weights / weights.sum(), atol=1e-8)


@pytest.mark.parametrize(("p", "q"), [(1, 1), (0.5, 2), (4, 0.25), (0.2, 0.5), (3, 1), (10, 10)])
def test_transition_frequencies_match_node2vecs_probabilities(p, q):
    graph = random_graph(8, 0.45)
    found, weights = np.array(walks(graph, most=1000, steps=100, stop=1, p=p, q=q)), graph.toarray()
    first, later = np.zeros((8, 8)), np.zeros((8, 8, 8))
    np.add.at(first, (found[:, 0], found[:, 1]), 1)
    np.add.at(later, (found[:, :-2], found[:, 1:-1], found[:, 2:]), 1)
    bias = np.where(np.eye(8), 1 / p, np.where(weights > 0, 1, 1 / q))  # by the last node and the next
    assert_drawn_from(first, weights)
    assert_drawn_from(later, bias[:, None, :] * weights[None, :, :])


def test_a_walk_takes_its_steps_and_then_stops_by_chance():
    lengths = np.array([len(walk) - 1 for walk in walks(random_graph(50, 0.1), most=1000, steps=6, stop=0.2)])
    assert lengths.min() == 6
    odds = np.append(0.2 * 0.8 ** np.arange(20), 0.8**20)
    assert_drawn_from(np.bincount((lengths - 6).clip(max=20))[None], odds[None])


def test_a_walk_depends_on_the_seed_and_its_start_alone():
    graph, how = random_graph(40, 0.2), {"most": 20, "p": 0.5, "q": 2}
    everyone = walks(graph, **how)
    np.testing.assert_equal(walks(graph, [31, 2], **how), everyone[620:640] + everyone[40:60])
    assert not any(map(np.array_equal, walks(graph, seed=1, **how), everyone, strict=True))


def test_walk_counts_follow_centrality():
    graph = random_graph(30, 0.1)
    rank = np.array(list(nx.pagerank(nx.DiGraph(graph), tol=1e-10).values()))
    due = np.maximum(np.ceil(32 * (rank - rank.min()) / np.ptp(rank)), 3)
    starts = [walk[0] for walk in walks(graph, centrality="pagerank", least=3)]
    assert np.bincount(starts).tolist() == due.tolist()


@pytest.mark.parametrize("kind", ["pagerank", "eigenvector", "betweenness", "none"])
def test_a_star_isolated_nodes_and_a_dead_end(kind):
    network = nx.DiGraph(nx.star_graph(2000))
    network.add_nodes_from([2001, 2002])
    network.add_edge(2003, 2004)
    found = walks(nx.to_scipy_sparse_array(network), centrality=kind, most=2, p=10, q=0.1)
    assert {walk[0] for walk in found} == {*range(2001), 2003}
    assert set(found[-1][1:]) == {2004}
    assert all(((walk[1:] == 0) != (walk[:-1] == 0)).all() for walk in found if walk[0] <= 2000)
    assert walks(csr_array((3, 3)), centrality=kind) == []


def test_centralities_match_networkx():
    graph = random_graph(30, 0.1)
    with_dead_ends = csr_array(graph * (np.arange(30) % 7 > 0)[:, None])
    with_dead_ends.eliminate_zeros()
    for kind, each, oracle in [
        ("pagerank", with_dead_ends, lambda network: nx.pagerank(network, tol=1e-12, max_iter=1000)),
        ("eigenvector", graph, lambda network: nx.eigenvector_centrality_numpy(network, weight="weight")),
        ("betweenness", graph, nx.betweenness_centrality),
    ]:
        found, due = centrality(each, kind, 0), np.array(list(oracle(nx.DiGraph(each)).values()))
        np.testing.assert_allclose(found / found.sum(), due / due.sum(), atol=1e-5)
