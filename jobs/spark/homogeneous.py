"""Graphs within the users or within the items, as (node, neighbour, weight): each node's best neighbours."""

import math

import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from scipy.sparse import csr_array

from nightrec.models.kernels.neighbours import best_neighbours
from nightrec.schemas.config import Graphs

SCHEMA = "node int, neighbour int, weight float"
TINY = 1e-6
BLOCK_NODES = 20_000, 500_000
"""The fewest that are worth a task, and the most that one should hold."""


def project(edges: DataFrame, n_nodes: int, limits: Graphs, seed: int) -> DataFrame:
    """Link nodes by the cosine of their (node, hub, weight) edges.

    A hub leads on to a seeded sample of its members, so the work is at most edges × hub_cap. The pairs are
    never rows: each block of nodes is sent the hubs that it touches, and sums its products in one task.
    """
    # Most hubs are sent to every block, so there are only as many blocks as there are cores to keep busy.
    most, fewest = (math.ceil(n_nodes / size) for size in BLOCK_NODES)
    blocks = max(fewest, min(most, edges.sparkSession.sparkContext.defaultParallelism))
    # A sum of decimals does not depend on the order of the rows. Shares of the largest weight fit in one.
    node, weight = Window.partitionBy("node"), F.greatest("weight", F.lit(TINY))
    square = F.sum(F.pow("weight", 2).cast("decimal(28, 18)")).over(node)
    edges = edges.withColumn("weight", weight / F.max(weight).over(node)).select(
        F.pmod("node", F.lit(blocks)).alias("block"),
        "node",
        "hub",
        (F.col("weight") / F.sqrt(square)).cast("float").alias("weight"),
    )
    members = _first(
        edges.drop("block"), limits.hub_cap, "hub", F.xxhash64(F.lit(seed), "hub", "node"), "node"
    )
    needed = edges.select("block", "hub").distinct().join(members, "hub", "inner")

    def multiply(own: pa.Table, members: pa.Table) -> pa.Table:
        shape = n_nodes, own["hub"].to_numpy().max() + 1
        left, right = (
            csr_array((each["weight"].to_numpy(), (each["node"].to_numpy(), each["hub"].to_numpy())), shape)
            for each in (own, members)
        )
        found = best_neighbours(left, right.T.tocsr(), limits.neighbours, seed)
        return pa.table(list(found), names=["node", "neighbour", "weight"])

    # Spark cannot tell two frames of one ancestry apart until their columns are named anew.
    own, others = (frame.toDF(*frame.columns).groupBy("block") for frame in (edges, needed))
    return own.cogroup(others).applyInArrow(multiply, SCHEMA)


def befriend(pairs: DataFrame, limits: Graphs, seed: int) -> DataFrame:
    """From (node, neighbour), taken both ways. A tie weighs 1/√(dᵤ dᵥ), so a celebrity's counts little."""
    ties = pairs.union(pairs.select("neighbour", "node")).filter("node != neighbour").distinct()
    own, other = (F.count("*").over(Window.partitionBy(end)) for end in ("node", "neighbour"))
    ties = ties.withColumn("weight", (1 / F.sqrt(own * other)).cast("float"))
    lot = F.xxhash64(F.lit(seed), "node", "neighbour")
    return _first(ties, limits.neighbours, "node", F.desc("weight"), lot, "neighbour")


def _first(rows: DataFrame, most: int, group: str, *order: Column | str) -> DataFrame:
    place = F.row_number().over(Window.partitionBy(group).orderBy(*order))
    return rows.withColumn("place", place).filter(F.col("place") <= most).drop("place")
