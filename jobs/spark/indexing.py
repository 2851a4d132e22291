"""Give each id of a cut its index."""

from dataclasses import dataclass
from pathlib import Path

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from nightrec.jobs import storage
from nightrec.jobs.run import Run
from nightrec.jobs.spark.cuts import Cut
from nightrec.jobs.spark.matches import ids
from nightrec.jobs.spark.session import store
from nightrec.schemas.config import Config
from nightrec.schemas.inputs import ATTRIBUTE_PLACES, ITEM_PLACES, USER_PLACES


@dataclass(frozen=True)
class IndexedCut:
    """What a graph is built from. It holds nothing from after the cut."""

    config: Config
    tables: dict[str, DataFrame]
    end: int | None
    indices: dict[str, DataFrame]
    sizes: dict[str, int]

    def indexed(self, frame: DataFrame, *kinds: str) -> DataFrame:
        """Add `user` for `user_id`, and so on. Rows with an id from outside the cut drop out."""
        for kind in kinds:
            frame = frame.join(self.indices[kind], f"{kind}_id", "inner")
        return frame


def index(run: Run, number: int, cut: Cut, tables: dict[str, DataFrame]) -> IndexedCut:
    tables = {**tables, "events": cut.events}
    # Users go in the tables' order. Items are shuffled, so that ties owe nothing to how ids were given out.
    vocabularies = {
        "user": (ids(tables, USER_PLACES).distinct(), F.col("id")),
        "item": (_catalogue(tables), F.xxhash64(F.lit(run.config.seed), "id")),
        "event": (ids(tables, [("events", "event")]).distinct(), F.col("id")),
    }
    if any(table in tables for table, _ in ATTRIBUTE_PLACES):
        vocabularies["attribute"] = ids(tables, ATTRIBUTE_PLACES).distinct(), F.col("id")
    indices, sizes = {}, {}
    for kind, (frame, order) in vocabularies.items():
        path = run.cut(number, f"{kind}s")
        indices[kind] = _number(frame, order, path).toDF(f"{kind}_id", kind)
        sizes[kind] = storage.count_rows(path)
    return IndexedCut(run.config, tables, cut.end, indices, sizes)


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
