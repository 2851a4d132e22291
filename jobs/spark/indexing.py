"""Give each id of a cut its index."""

from dataclasses import dataclass, field
from pathlib import Path

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from nightrec.jobs import storage
from nightrec.jobs.run import VOCABULARY_FILES, Run
from nightrec.jobs.spark.cuts import Cut
from nightrec.jobs.spark.eligibility import catalogue
from nightrec.jobs.spark.matches import ids
from nightrec.jobs.spark.session import store
from nightrec.schemas.config import Config
from nightrec.schemas.inputs import ATTRIBUTE_PLACES, USER_PLACES


@dataclass(frozen=True)
class IndexedCut:
    """What a graph is built from. It holds nothing from after the cut."""

    config: Config
    folder: Path
    tables: dict[str, DataFrame]
    end: int | None
    indices: dict[str, DataFrame] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)

    def number(self, kind: str, vocabulary: DataFrame, *order: Column) -> None:
        """An id's index is its row in one sorted file."""
        path = self.folder / VOCABULARY_FILES[kind]
        stored = store(vocabulary.repartition(1).sortWithinPartitions(*order, "id"), path)
        self.indices[kind] = stored.select("id", "_metadata.row_index").toDF(f"{kind}_id", kind)
        self.sizes[kind] = storage.count_rows(path)

    def indexed(self, frame: DataFrame, *kinds: str) -> DataFrame:
        """Add `user` for `user_id`, and so on. Rows with an id from outside the cut drop out."""
        for kind in kinds:
            frame = frame.join(self.indices[kind], f"{kind}_id", "inner")
        return frame


def index(run: Run, number: int, cut: Cut, tables: dict[str, DataFrame]) -> IndexedCut:
    tables = {**tables, "events": cut.events}
    indexed = IndexedCut(run.config, run.cut(number), tables, cut.end)
    # Users go in the tables' order. Items are shuffled, so that ties owe nothing to how ids were given out.
    indexed.number("user", ids(tables, USER_PLACES).distinct())
    indexed.number("item", catalogue(tables), F.xxhash64(F.lit(run.config.seed), "id"))
    indexed.number("event", ids(tables, [("events", "event")]).distinct())
    if any(table in tables for table, _ in ATTRIBUTE_PLACES):
        indexed.number("attribute", ids(tables, ATTRIBUTE_PLACES).distinct())
    return indexed
