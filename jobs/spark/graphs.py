"""Index each cut's ids, and build its graphs and its rules of eligibility."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from nightrec.jobs.run import Result, Run
from nightrec.jobs.spark.cuts import PAIR, Cut, is_teacher, split
from nightrec.jobs.spark.matches import ids
from nightrec.jobs.spark.session import load, session, store
from nightrec.schemas.inputs import ITEM_PLACES, USER_PLACES

log = logging.getLogger(__name__)

MICROSECONDS_A_DAY = 86_400 * 10**6


@dataclass(frozen=True)
class IndexedCut:
    """What a graph is built from. It holds nothing from after the cut."""

    tables: dict[str, DataFrame]
    end: int | None
    indices: dict[str, DataFrame]

    def indexed(self, frame: DataFrame, *kinds: str) -> DataFrame:
        """Add `user` for `user_id`, and so on. Rows with an id from outside the cut drop out."""
        for kind in kinds:
            frame = frame.join(self.indices[kind], f"{kind}_id", "inner")
        return frame


def interactions(cut: IndexedCut) -> DataFrame:
    """The heterogeneous graph: an edge for each user, item, event type and day."""
    age = F.lit(0.0) if cut.end is None else (cut.end - F.unix_micros("timestamp")) / MICROSECONDS_A_DAY
    # A sum of decimals does not depend on the order of the rows, as one of floats does.
    damped = F.log2(1 + F.col("value")).cast("decimal(18, 9)")
    edges = (
        cut.tables["events"]
        .filter(F.col("value") > 0)
        .groupBy(*PAIR, F.col("event").alias("event_id"), F.ceil(age))
        .agg(F.sum(damped).cast("float").alias("weight"), F.min(age).cast("float").alias("age"))
    )
    return cut.indexed(edges, "user", "item", "event").select("user", "item", "event", "weight", "age")


GRAPHS: dict[str, Callable[[IndexedCut], DataFrame]] = {"interactions": interactions}


def build_graphs(run: Run) -> Result:
    spark = session(run.config, run.manifest.files)
    tables = {name: load(spark, run.clean(name)) for name in run.manifest.files}
    cuts, holdout, summary = split(tables["events"], run.target, run.config)
    log.info(f"holdout: {summary}")
    for number, cut in cuts.items():
        indexed = _index(run, number, cut, tables)
        store(_blocked(run, indexed), run.cut(number, "blocked"))
        for graph in run.manifest.graphs:
            store(GRAPHS[graph](indexed), run.cut(number, graph))
        if number == 1:
            store(
                indexed.indexed(holdout, "user").select("user", "item_id", is_teacher().alias("teacher")),
                run.holdout,
            )
    return {"holdout": summary}


def _index(run: Run, number: int, cut: Cut, tables: dict[str, DataFrame]) -> IndexedCut:
    tables = {**tables, "events": cut.events}
    # Users go in the tables' order. Items are shuffled, so that ties owe nothing to how ids were given out.
    vocabularies = {
        "user": (ids(tables, USER_PLACES).distinct(), F.col("id")),
        "item": (_catalogue(tables), F.xxhash64(F.lit(run.config.seed), "id")),
        "event": (ids(tables, ["events.event"]).distinct(), F.col("id")),
    }
    indices = {
        kind: _number(frame, order, run.cut(number, f"{kind}s")).toDF(f"{kind}_id", kind)
        for kind, (frame, order) in vocabularies.items()
    }
    return IndexedCut(tables, cut.end, indices)


def _number(vocabulary: DataFrame, order: Column, path: Path) -> DataFrame:
    """An id's index is its row in one sorted file."""
    stored = store(vocabulary.repartition(1).sortWithinPartitions(order, "id"), path)
    return stored.select("id", "_metadata.row_index")


def _catalogue(tables: dict[str, DataFrame]) -> DataFrame:
    """Every item, and whether anyone may be offered it."""
    items = ids(tables, ITEM_PLACES).withColumns({"listed": F.lit(True), "available": F.lit(True)})
    withdrawn = []
    if "items" in tables and "available" in tables["items"].columns:
        withdrawn.append(tables["items"].filter(~F.col("available")))
    if "exclusions" in tables:
        withdrawn.append(tables["exclusions"].filter(F.col("user_id").isNull()))
    for frame in withdrawn:
        items = items.union(frame.select("item_id", F.lit(False), F.lit(False)))
    verdicts = items.groupBy("id").agg(
        F.bool_or("listed").alias("listed"), F.bool_and("available").alias("available")
    )
    return verdicts.filter("listed").select("id", "available")


def _blocked(run: Run, cut: IndexedCut) -> DataFrame:
    """A target event of no value teaches nothing, but it has still been done."""
    done = (F.col("event") == run.target) & F.lit(not run.config.repeats)
    pairs = cut.tables["events"].filter(done).select(PAIR)
    if "exclusions" in cut.tables:
        pairs = pairs.union(cut.tables["exclusions"].select(PAIR))
    return cut.indexed(pairs.distinct(), "user", "item").select("user", "item")
