"""Build each cut's graphs and its rules of eligibility."""

import logging
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from nightrec.jobs.run import Result, Run
from nightrec.jobs.spark.attributes import attributes, with_titles
from nightrec.jobs.spark.cuts import Cut, is_teacher, split
from nightrec.jobs.spark.eligibility import blocked
from nightrec.jobs.spark.histories import interactions, sequences
from nightrec.jobs.spark.homogeneous import befriend, project
from nightrec.jobs.spark.indexing import IndexedCut, index
from nightrec.jobs.spark.knowledge import coverage, knowledge
from nightrec.jobs.spark.session import load, session, store, together
from nightrec.jobs.spark.titles import titles
from nightrec.models.data import SIDES
from nightrec.schemas.errors import InputError

log = logging.getLogger(__name__)


def projection(side: str, hub: str, cut: IndexedCut) -> DataFrame:
    """Users by the items that they share, or items by the users. A pair counts by its strongest day."""
    pairs = cut.tables["interactions"].groupBy(side, hub).agg(F.max("weight"))
    return project(pairs.toDF("node", "hub", "weight"), cut.sizes[side], cut.config.graphs, cut.config.seed)


def friends(cut: IndexedCut) -> DataFrame:
    social = cut.indexed(cut.tables["social"], "user").select("user", "friend_id").toDF("node", "user_id")
    pairs = cut.indexed(social, "user").select("node", F.col("user").alias("neighbour"))
    return befriend(pairs, cut.config.graphs, cut.config.seed)


def described(side: str, cut: IndexedCut) -> DataFrame:
    """From users or items to their attributes."""
    edges = cut.indexed(
        cut.tables[f"{side}_attributes"].withColumnRenamed("id", f"{side}_id"), side, "attribute"
    )
    return edges.select(F.col(side).alias("node"), F.col("attribute").alias("neighbour"), "weight", "kind")


def shared_tags(cut: IndexedCut) -> DataFrame:
    tags = described("item", cut).filter(F.col("kind") == "tag").select("node", "neighbour", "weight")
    return project(tags.toDF("node", "hub", "weight"), cut.sizes["item"], cut.config.graphs, cut.config.seed)


def barred(target: str, cut: IndexedCut) -> DataFrame:
    return cut.indexed(blocked(cut.tables, target, cut.config), "user", "item").select("user", "item")


class Graph(NamedTuple):
    sources: set[str]
    """The tables, or the log's columns, that it is built from. With none of them, there is no such graph."""
    build: Callable[[IndexedCut], DataFrame]


GRAPHS = {
    "user_projection": Graph({"events"}, partial(projection, "user", "item")),
    "item_projection": Graph({"events"}, partial(projection, "item", "user")),
    "user_friends": Graph({"social"}, friends),
    "item_tags": Graph({"item_attributes"}, shared_tags),
    "user_attributes": Graph({"user_attributes"}, partial(described, "user")),
    "item_attributes": Graph({"item_attributes"}, partial(described, "item")),
    "knowledge": Graph({"item_attributes", "triples"}, knowledge),
    "sequences": Graph({"timestamp"}, sequences),
}


def build_graphs(run: Run) -> Result:
    spark = session(run.config, run.manifest.files)
    tables = {name: load(spark, run.clean(name)) for name in run.result("ingest")["columns"]}
    if unknown := sorted({*run.manifest.graphs} - GRAPHS.keys()):
        raise InputError(f"a model asks for the graph `{unknown[0]}`; the graphs are {', '.join(GRAPHS)}")
    wanted = {name: GRAPHS[name] for name in run.manifest.graphs}
    needed = {source for graph in wanted.values() for source in graph.sources}
    titled = "item_attributes" in needed and "title" in tables["events"].columns
    for side in SIDES[:1] if titled else SIDES:
        if f"{side}s" in tables and f"{side}_attributes" in needed:
            tables[f"{side}_attributes"] = store(attributes(tables[f"{side}s"], side), run.attributes(side))
    given = {*tables, *tables["events"].columns, *["item_attributes"] * titled}
    built = {name: graph.build for name, graph in wanted.items() if graph.sources & given}
    if named := titles(tables):
        store(named, run.titles)
    cuts, holdout, summary = split(tables["events"], run.target, run.config)
    log.info(f"holdout: {summary}")
    first, second = together(partial(_index, run, *each, tables, titled) for each in cuts.items())
    held = first.indexed(holdout, "user").select("user", "item_id", is_teacher().alias("teacher"))
    builders = built | {"blocked": partial(barred, run.target)}
    jobs = [partial(_build, name, build, cut) for cut in (first, second) for name, build in builders.items()]
    together([*jobs, partial(store, held, run.holdout)])
    return {"holdout": summary, "cut1_end": first.end, "graphs": list(built)} | (
        {"knowledge": coverage(second)} if "knowledge" in built else {}
    )


def _index(run: Run, number: int, whole: Cut, tables: dict[str, DataFrame], titled: bool) -> IndexedCut:
    if titled:  # for each cut, as the holdout's events name items too
        found = attributes(with_titles(tables.get("items"), whole.events), "item")
        tables = tables | {"item_attributes": store(found, run.cut(number, "described"))}
    cut = index(run, number, whole, tables)
    cut.tables["interactions"] = _build("interactions", interactions, cut)
    return cut


def _build(name: str, build: Callable[[IndexedCut], DataFrame], cut: IndexedCut) -> DataFrame:
    return store(build(cut), cut.folder / name)
