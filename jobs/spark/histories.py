"""What the users did in a cut: by day for the graph models, and in order for the sequence models."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from nightrec.jobs.spark.cuts import PAIR
from nightrec.jobs.spark.indexing import IndexedCut

MICROSECONDS_A_DAY = 86_400 * 10**6
COLUMNS = ["user", "item", "event", "weight", "age"]


def interactions(cut: IndexedCut) -> DataFrame:
    """The heterogeneous graph: an edge for each user, item, event type and day."""
    return _summed(cut, F.ceil(_age(cut))).select(COLUMNS)


def sequences(cut: IndexedCut) -> DataFrame:
    """Each user's events, by `basket`: those of one timestamp share a number, and have no order."""
    basket = F.dense_rank().over(Window.partitionBy("user").orderBy("timestamp"))
    return _summed(cut, F.col("timestamp")).select(*COLUMNS, basket.alias("basket"))


def _summed(cut: IndexedCut, period: Column) -> DataFrame:
    # A sum of decimals does not depend on the order of the rows, as one of floats does.
    damped = F.log2(1 + F.col("value")).cast("decimal(18, 9)")
    edges = (
        cut.tables["events"]
        .filter(F.col("value") > 0)
        .groupBy(*PAIR, F.col("event").alias("event_id"), period)
        .agg(F.sum(damped).cast("float").alias("weight"), F.min(_age(cut)).cast("float").alias("age"))
    )
    return cut.indexed(edges, "user", "item", "event")


def _age(cut: IndexedCut) -> Column:
    return F.lit(0.0) if cut.end is None else (cut.end - F.unix_micros("timestamp")) / MICROSECONDS_A_DAY
