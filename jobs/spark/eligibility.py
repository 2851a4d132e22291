"""Which items may be offered to anyone, and which may not be to whom."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from nightrec.jobs.spark.cuts import PAIR
from nightrec.jobs.spark.matches import ids
from nightrec.schemas.config import Config
from nightrec.schemas.inputs import ITEM_PLACES


def catalogue(tables: dict[str, DataFrame]) -> DataFrame:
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


def blocked(tables: dict[str, DataFrame], target: str, config: Config) -> DataFrame:
    """A target event of no value teaches nothing, but it has still been done."""
    pairs = tables["events"].filter((F.col("event") == target) & F.lit(not config.repeats)).select(PAIR)
    if "exclusions" in tables:
        pairs = pairs.union(tables["exclusions"].select(PAIR))
    return pairs.distinct()
