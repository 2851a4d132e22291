"""What items are called."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F


def titles(tables: dict[str, DataFrame]) -> DataFrame | None:
    """(item_id, title), from `items` or else from the log. None where neither has such a column."""
    named = [tables[name] for name in ("items", "events") if name in tables]
    match [usual_titles(table) for table in named if "title" in table.columns]:
        case [own, logged]:
            return own.union(logged.join(own, "item_id", "left_anti"))
        case [only]:
            return only
    return None


def usual_titles(rows: DataFrame) -> DataFrame:
    """The title that most of an item's rows give it."""
    usual = F.mode("title", deterministic=True).alias("title")
    return rows.dropna(subset="title").groupBy("item_id").agg(usual)
