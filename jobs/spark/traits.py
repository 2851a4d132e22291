"""What `Dataset.has` will answer, told from the clean tables with no graph built."""

from functools import cached_property
from pathlib import Path

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from nightrec.jobs.spark.attributes import any_shared, attributes, with_titles
from nightrec.jobs.spark.cuts import PAIR
from nightrec.jobs.spark.eligibility import blocked, catalogue
from nightrec.jobs.spark.histories import MICROSECONDS_A_DAY
from nightrec.jobs.spark.indexing import IndexedCut
from nightrec.jobs.spark.knowledge import relates_items
from nightrec.schemas.config import Config


class Traits:
    """Each is measured once, and only if a model asks."""

    def __init__(self, tables: dict[str, DataFrame], target: str, end: int | None, config: Config) -> None:
        self.tables, self.target, self.end, self.config = tables, target, end, config
        self.edges, self.times = tables["events"].filter(F.col("value") > 0), end is not None

    def has(self, trait: str) -> bool:
        return bool(getattr(self, trait))

    @cached_property
    def sequences(self) -> bool:
        return self.times and self._varies("timestamp", within="user_id")

    @cached_property
    def user_projection(self) -> bool:
        return self._varies("user_id", within="item_id")

    @cached_property
    def item_projection(self) -> bool:
        return self._varies("item_id", within="user_id")

    @cached_property
    def user_friends(self) -> bool:
        return "social" in self.tables and _any(self.tables["social"].filter("user_id != friend_id"))

    @cached_property
    def user_attributes(self) -> bool:
        return "users" in self.tables and any_shared(self.tables["users"], "user")

    @cached_property
    def item_attributes(self) -> bool:
        return self._items is not None and any_shared(self._items, "item")

    @cached_property
    def item_tags(self) -> bool:
        return self._items is not None and _any(attributes(self._items, "item").filter("kind = 'tag'"))

    @cached_property
    def knowledge(self) -> bool:
        if self.item_attributes or "triples" not in self.tables:
            return self.item_attributes
        items = catalogue(self.tables).select(F.col("id").alias("item_id"))
        return relates_items(IndexedCut(self.config, Path(), self.tables, self.end, {"item": items}))

    @cached_property
    def new_items(self) -> bool:
        old = self.edges
        if self.end is not None:
            old = old.filter(
                F.unix_micros("timestamp") < self.end - self.config.horizon_days * MICROSECONDS_A_DAY
            )
        return _any(catalogue(self.tables).join(old, F.col("id") == F.col("item_id"), "left_anti"))

    @cached_property
    def eligible_history(self) -> bool:
        own = self.edges.join(blocked(self.tables, self.target, self.config), PAIR, "left_anti")
        offered = catalogue(self.tables).filter("available")
        return _any(own.join(offered, F.col("id") == F.col("item_id"), "left_semi"))

    @cached_property
    def _items(self) -> DataFrame | None:
        items, events = self.tables.get("items"), self.tables["events"]
        return with_titles(items, events) if "title" in events.columns else items

    def _varies(self, column: str, within: str) -> bool:
        varies = (F.min(column) != F.max(column)).alias("varies")
        return _any(self.edges.groupBy(within).agg(varies).filter("varies"))


def _any(rows: DataFrame) -> bool:
    return not rows.isEmpty()
