"""The knowledge graph: the items' attributes and the given triples, as one set of edges near the catalogue.

Names carry their kind (`item:7`, `entity:7`, `item.genre=war`), so that equal ids of two kinds stay apart.
"""

import logging
from functools import reduce

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from nightrec.jobs.spark.indexing import IndexedCut
from nightrec.jobs.spark.matches import ids
from nightrec.jobs.spark.session import store

log = logging.getLogger(__name__)

ITEM, ENTITY = "item:", "entity:"
EDGE = ["head", "relation", "tail"]
LINK, INVERSE = "link", "inverse "


def knowledge(cut: IndexedCut) -> DataFrame:
    """(head, relation, tail) as indices. Nodes are the items, then the entities."""
    edges = _capped(_without_dead_ends(_both_ways(_stated(cut))), cut).persist()
    try:
        facts = cut.tables["facts"] = store(_near(edges, cut), cut.folder / "facts")
    finally:
        edges.unpersist()
    ends = ids(cut.tables, [("facts", "head"), ("facts", "tail")])
    cut.number("entity", ends.filter(~_is_item("id")).distinct())
    cut.number("relation", ids(cut.tables, [("facts", "relation")]).distinct())
    items = cut.indices["item"].select(_named(ITEM, "item_id"), "item")
    nodes = items.union(cut.indices["entity"].select("entity_id", F.col("entity") + cut.sizes["item"]))
    return (
        cut.indexed(facts.toDF("head_id", "relation_id", "tail_id"), "relation")
        .join(nodes.toDF("head_id", "head"), "head_id", "inner")
        .join(nodes.toDF("tail_id", "tail"), "tail_id", "inner")
        .select(EDGE)
    )


def relates_items(cut: IndexedCut) -> bool:
    """Whether `knowledge` would have an edge."""
    return not _without_dead_ends(_both_ways(_stated(cut))).filter(_is_item("head")).isEmpty()


def coverage(cut: IndexedCut) -> dict[str, int]:
    """How many items there are, how many are linked to an entity of `triples`, and how many have an edge."""
    linked = 0
    if "triples" in cut.tables:
        known = ids(cut.tables, [("triples", "head"), ("triples", "tail")]).toDF("entity")
        linked = _links(cut).join(known, "entity", "left_semi").select("item_id").distinct().count()
    connected = cut.tables["facts"].filter(_is_item("head")).select("head").distinct().count()
    log.info(
        f"knowledge graph: of {cut.sizes['item']:,} items, {linked:,} are linked to `triples` and "
        f"{connected:,} have an edge; {cut.sizes['entity']:,} entities, {cut.sizes['relation']:,} relations"
    )
    return {"items": cut.sizes["item"], "linked": linked, "connected": connected}


def _stated(cut: IndexedCut) -> DataFrame:
    parts = []
    if "item_attributes" in cut.tables:
        relation = F.concat_ws(":", "kind", "name")
        parts.append(cut.tables["item_attributes"].select(_named(ITEM, "id"), relation, "attribute_id"))
    if "triples" in cut.tables:
        parts.append(_linked_triples(cut))
    return reduce(DataFrame.union, parts).toDF(*EDGE)


def _links(cut: IndexedCut) -> DataFrame:
    if cut.config.inputs.links == "same_ids":
        return cut.indices["item"].select("item_id", F.col("item_id").alias("entity"))
    return cut.indexed(cut.tables["links"], "item").select("item_id", "entity")


def _linked_triples(cut: IndexedCut) -> DataFrame:
    """An item takes the place of each entity that is linked to it alone, and has a LINK to any other."""
    shared = F.count("*").over(Window.partitionBy("entity")) > 1
    links = _links(cut).select(_named(ITEM, "item_id"), _named(ENTITY, "entity"), shared.alias("shared"))
    own = links.filter(~F.col("shared")).drop("shared")
    facts = cut.tables["triples"].select(
        _named(ENTITY, "head"), _named("fact:", "relation"), _named(ENTITY, "tail")
    )
    for end in ("head", "tail"):
        facts = facts.join(own.toDF("item", end), end, "left").withColumn(end, F.coalesce("item", end))
        facts = facts.select(EDGE)
    return facts.union(links.filter("shared").select("item_id", F.lit(LINK), "entity"))


def _both_ways(edges: DataFrame) -> DataFrame:
    back = F.struct(F.col("tail").alias("head"), _named(INVERSE, "relation"), F.col("head").alias("tail"))
    return edges.filter("head != tail").select(F.inline(F.array(F.struct(*EDGE), back))).distinct()


def _without_dead_ends(edges: DataFrame) -> DataFrame:
    """An entity with one neighbour relates it to nothing."""
    tail = Window.partitionBy("tail")
    leads_on = _is_item("tail") | (F.min("head").over(tail) != F.max("head").over(tail))
    return edges.withColumn("leads_on", leads_on).filter("leads_on").select(EDGE)


def _capped(edges: DataFrame, cut: IndexedCut) -> DataFrame:
    """A hub keeps a seeded sample, from its relations in turn, so that a rare one is never crowded out."""
    lot = F.xxhash64(F.lit(cut.config.seed), *EDGE)
    turn = F.row_number().over(Window.partitionBy("head", "relation").orderBy(lot, "tail"))
    place = F.row_number().over(Window.partitionBy("head").orderBy("turn", lot, "relation"))
    edges = edges.withColumn("turn", turn).filter(F.col("turn") <= cut.config.graphs.hub_cap)
    return edges.select(*EDGE, place.alias("place")).filter(F.col("place") <= cut.config.graphs.hub_cap)


def _near(edges: DataFrame, cut: IndexedCut) -> DataFrame:
    """The edges of the items and of their neighbours. Items that share an entity borrow some of its edges."""
    first = edges.filter(_is_item("head")).select(EDGE)
    lent = edges.filter(
        (F.col("relation") != INVERSE + LINK) & (F.col("place") <= cut.config.graphs.neighbours)
    )
    links = first.filter(F.col("relation") == LINK).select("head", "tail").toDF("head", "entity")
    borrowed = links.join(lent.select(EDGE).toDF("entity", "relation", "tail"), "entity", "inner")
    first = first.union(borrowed.select(EDGE).filter("head != tail")).distinct()
    second = edges.filter(~_is_item("head")).join(first.select("tail").toDF("head"), "head", "left_semi")
    return first.union(second.select(EDGE))


def _named(kind: str, column: str) -> Column:
    return F.concat(F.lit(kind), column).alias(column)


def _is_item(column: str) -> Column:
    return F.col(column).startswith(ITEM)
