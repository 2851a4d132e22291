"""The graphs within the users and within the items, their attributes, and their walks."""

import shutil
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from nightrec.jobs.datasets import load_corpus, load_dataset, load_for_training, load_graph
from nightrec.jobs.fit import fit
from nightrec.jobs.run import Run
from nightrec.jobs.spark import homogeneous
from nightrec.jobs.spark.session import session
from nightrec.jobs.spark.walks import write_corpus
from nightrec.models import registry
from nightrec.models.walking import Walker, walked
from nightrec.night import take_step
from nightrec.plan import plan
from nightrec.schemas.config import Graphs
from nightrec.schemas.errors import StepFailed
from nightrec.schemas.walks import WalkSettings
from tests.shop import random_log, run_until, write_shop

RANDOM, K = np.random.default_rng(0), 6
LOG = random_log(n=400).sort_values("timestamp").drop_duplicates(["user_id", "item_id"]).assign(event="buy")
ITEMS = pd.DataFrame(
    {
        "item_id": [f"i{n}" for n in range(44)],
        "tags": [[*RANDOM.choice([*"abcdefgh"], n % 4, False)] for n in range(44)],
    }
)
SOCIAL = pd.DataFrame(RANDOM.integers(50, size=(200, 2)), columns=["user_id", "friend_id"]).map("u{}".format)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    inputs = {"events": LOG, "items": ITEMS, "social": SOCIAL}
    config = write_shop(tmp_path_factory.mktemp("shop"), inputs, graphs={"neighbours": K})
    return run_until("walks", config, models=["mnher", "sage_cnn"])


@pytest.fixture(scope="module")
def spark(run):
    return session(run.config, run.manifest.files)


def cosines(edges):
    """networkx's projection of (node, hub, weight)."""
    network = nx.Graph()
    network.add_weighted_edges_from((node, ("hub", hub), weight) for node, hub, weight in edges)

    def dot(network, u, v):
        return sum(
            network[u][hub]["weight"] * network[v][hub]["weight"] for hub in {*network[u]} & {*network[v]}
        )

    def cosine(network, u, v):
        return dot(network, u, v) / (dot(network, u, u) * dot(network, v, v)) ** 0.5

    nodes = [node for node in network if isinstance(node, str)]
    return nx.bipartite.generic_weighted_projected_graph(network, nodes, cosine)


def assert_is_the_best_of(network, run, cut, name):
    ids, graph = getattr(load_dataset(run, cut).ids, name[:4]).to_pylist(), load_graph(run, cut, name)
    assert graph.nnz > 100
    for node, row in zip(ids, graph.toarray(), strict=True):
        due = {other: edge["weight"] for other, edge in network.adj.get(node, {}).items()}
        found = {ids[other]: row[other] for other in np.flatnonzero(row)}
        assert found == pytest.approx({other: due[other] for other in found}, rel=1e-5)
        assert sorted(found.values()) == pytest.approx(sorted(due.values())[-K:], rel=1e-5)


@pytest.mark.parametrize("cut", [1, 2])
@pytest.mark.parametrize(("side", "hub"), [("user", "item"), ("item", "user")])
def test_a_projection_matches_networkx_on_its_own_cuts_events(run, cut, side, hub):
    log = LOG[LOG.timestamp < "2024-03-25"] if cut == 1 else LOG
    network = cosines(zip(log[f"{side}_id"], log[f"{hub}_id"], np.log2(1 + log.value), strict=True))
    assert_is_the_best_of(network, run, cut, f"{side}_projection")


def test_the_tag_graph_matches_networkx(run):
    tagged = ITEMS.explode("tags").dropna()
    rarity = np.log1p(len(ITEMS) / tagged.groupby("tags").tags.transform("size"))
    assert_is_the_best_of(cosines(zip(tagged.item_id, tagged.tags, rarity, strict=True)), run, 2, "item_tags")


def test_the_social_graph_matches_networkx(run):
    network = nx.Graph((one, other) for one, other in SOCIAL.values if one != other)
    for one, other, edge in network.edges(data=True):
        edge["weight"] = (network.degree[one] * network.degree[other]) ** -0.5
    assert_is_the_best_of(network, run, 2, "user_friends")


def test_a_projection_does_not_depend_on_its_blocks_or_the_order_of_rows(spark, monkeypatch):
    edges = pd.DataFrame({"node": np.arange(600) // 3, "hub": np.arange(600) % 7, "weight": 1.0})
    limits, found = Graphs(neighbours=4, hub_cap=20), []
    for sizes, rows in (((1000, 1000), edges), ((1, 30), edges[::-1])):
        monkeypatch.setattr(homogeneous, "BLOCK_NODES", sizes)
        found.append(sorted(homogeneous.project(spark.createDataFrame(rows), 200, limits, 0).collect()))
    assert found[0] == found[1]
    assert len(found[0]) == 800


def test_a_hub_of_50000_leads_on_to_a_sample_and_no_node_is_left_out(spark):
    everyone = spark.range(50_000).selectExpr("id AS node", "0L AS hub", "1.0D AS weight")
    graph = homogeneous.project(everyone, 50_001, Graphs(neighbours=5, hub_cap=100), 0).toArrow()
    assert np.bincount(graph["node"]).tolist() == [5] * 50_000
    # Ties are spread over the whole sample.
    assert len(graph["neighbour"].unique()) == 100
    assert np.bincount(graph["neighbour"]).max() < 3000


def test_cosines_hold_for_weights_of_any_size(spark):
    edges = [(0, 0, 3e9), (0, 1, 4e9), (1, 0, 1e-3), (2, 1, 0.0)]
    graph = homogeneous.project(spark.createDataFrame(edges, ["node", "hub", "weight"]), 3, Graphs(), 0)
    found = {(node, other): weight for node, other, weight in graph.collect()}
    assert found == pytest.approx({(0, 1): 0.6, (1, 0): 0.6, (0, 2): 0.8, (2, 0): 0.8})


def test_one_models_failed_walks_stop_that_model_alone(run, tmp_path):
    moved = shutil.copytree(run.folder, tmp_path / "run")
    next(Run.open(moved).cut(2, "user_friends").glob("*.parquet")).write_text("damaged")
    steps = {step.name: step for step in plan(run.manifest.models)}
    take_step(replace(steps["walks"], reusable=False), moved)
    assert Run.open(moved).result("walks")["failed"].keys() == {"mnher"}
    with pytest.raises(StepFailed, match="its walks were not written"):
        fit(Run.open(moved), "mnher")
    assert "device" in fit(Run.open(moved), "popular")


def test_the_stored_corpora_are_each_models_own_walks_on_each_cut(run):
    for cut in (1, 2):
        for name, count in (("mnher", 4), ("sage_cnn", 2)):
            data = load_for_training(run, cut, name)
            assert len(data.corpora) == count
            np.testing.assert_equal(data.corpora, walked(data, registry.corpora(name, run.config), 0).corpora)


def test_walks_do_not_depend_on_the_partitions(run, spark, tmp_path):
    walker = Walker.of(load_graph(run, 2, "user_projection"), WalkSettings(p=0.5, q=2), 3)
    for partitions in (1, 7):
        write_corpus(spark, walker, tmp_path / str(partitions), partitions)
    assert len(list((tmp_path / "7").glob("*.parquet"))) == 7
    np.testing.assert_equal(load_corpus(tmp_path / "1"), load_corpus(tmp_path / "7"))
