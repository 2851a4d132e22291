"""Turn the cells of the `users` and `items` tables into attributes: tags, bins of numbers, and words.

A column's kind follows from its values and not its type, so that text and Parquet give the same attributes.
"""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from nightrec.jobs.spark.reading import numbers, times, values
from nightrec.jobs.spark.reading.cells import cell
from nightrec.jobs.spark.titles import usual_titles

BINS = 10
NUMERIC_SHARE = 0.9
"""Of a column's cells. The rest, such as `unknown`, stay tags."""
TEXT_SHARE = 0.5
"""A column is free text where more than this share of its cells are distinct, and as many are phrases."""
PHRASE = r"\s|\p{IsHan}"
WORD = r"\p{IsHan}|[\p{L}\p{M}\p{N}&&[^\p{IsHan}]]+"


def attributes(table: DataFrame, side: str) -> DataFrame:
    """(id, attribute_id, name, kind, weight) for what two or more ids have. Weights are TF-IDF."""
    cells = table.select(F.col(f"{side}_id").alias("id"), F.inline("attributes"))
    cells = _respelt(cells.mapInArrow(_one_spelling, cells.schema).distinct()).distinct()
    tokens = _tokens(cells).select("id", "name", F.inline("tokens"))
    attribute = F.concat(F.lit(f"{side}."), "name", "value").alias("attribute_id")
    holders = F.count("*").over(Window.partitionBy("attribute_id"))
    rarity = F.log1p(table.select(f"{side}_id").distinct().count() / F.col("holders"))
    weight = ((1 + F.log("count")) * rarity).cast("float").alias("weight")
    return (
        tokens.groupBy("id", attribute, "name", "kind")
        .count()
        .withColumn("holders", holders)
        .filter(F.col("holders") > 1)
        .select("id", "attribute_id", "name", "kind", weight)
    )


def any_shared(table: DataFrame, side: str) -> bool:
    """Whether `attributes` has a row. An equal cell, or an equal word of a title, shows it far sooner."""
    value = F.col("value")
    cells = table.select(F.col(f"{side}_id").alias("id"), F.inline("attributes")).filter(value.rlike(WORD))
    parts = F.when(F.col("name") == "title", _words(value)).otherwise(F.array(value))
    holders = (
        cells.select("id", "name", F.explode(parts)).groupBy("name", "col").agg(F.min("id") != F.max("id"))
    )
    return not (
        holders.toDF("name", "part", "shared").filter("shared").isEmpty()
        and attributes(table, side).isEmpty()
    )


def with_titles(items: DataFrame | None, events: DataFrame) -> DataFrame:
    """An item that has no title of its own takes the one that most of its events give it."""
    title = F.array(cell("title", F.col("title"), F.lit(False))).alias("attributes")
    logged = usual_titles(events).select("item_id", title)
    if not items:
        return logged
    named = items.filter(F.exists("attributes", lambda each: each["name"] == "title"))
    return items.select(logged.columns).union(logged.join(named, "item_id", "left_anti"))


def _one_spelling(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Unicode can write é, or a digit, in several ways. Spark has no function to settle that."""
    for batch in batches:
        place = batch.schema.get_field_index("value")
        yield batch.set_column(place, "value", pc.utf8_normalize(batch["value"], "NFKC"))


def _tokens(cells: DataFrame) -> DataFrame:
    value, number, listed = F.col("value"), F.col("number"), F.col("listed")
    cells = cells.withColumn("number", F.when(~listed, _number(value)))
    varied = F.count_distinct("value")
    columns = cells.groupBy("name").agg(
        ((F.count("number") >= NUMERIC_SHARE * F.count("*")) & (varied > BINS)).alias("numeric"),
        F.bool_and(number == F.round(number)).alias("whole"),
        (F.least(varied, F.count_if(value.rlike(PHRASE) & ~listed)) > TEXT_SHARE * F.count("*")).alias(
            "text"
        ),
    )
    place = F.percent_rank().over(Window.partitionBy("name", number.isNull()).orderBy(number))
    tag = _token("tag", "=", value)
    band = _token("bin", "#", F.least(F.floor(place * BINS), F.lit(BINS - 1)).cast("string"))
    words = F.transform(_words(value), lambda word: _token("word", "~", word))
    binned = F.col("numeric") & number.isNotNull()
    return cells.join(F.broadcast(columns), "name", "inner").withColumn(
        "tokens",
        # A whole number may be a quantity or a code, such as an age or a brand. It is read both ways.
        F.when(binned & F.col("whole"), F.array(tag, band))
        .when(binned, F.array(band))
        .when((F.col("name") == "title") | (F.col("text") & number.isNull() & ~F.col("numeric")), words)
        .otherwise(F.array(tag)),
    )


def _respelt(cells: DataFrame) -> DataFrame:
    """Numbers and dates are written one way. Each column is read in the way that fits most of its cells."""
    value, column = F.col("value"), Window.partitionBy("name")
    digits = F.when(~F.col("listed") & (F.length(value) <= 40) & value.rlike(r"\d"), value)
    written = F.when(times.iso(F.upper(value)).isNull(), digits)
    ways = {mark: numbers.respelt(digits, mark) for mark in numbers.MARKS}
    ways |= {order: times.written(written, order).cast("string") for order in ("day_first", "month_first")}
    cells = cells.withColumns(ways)
    best = [
        F.when(F.count(second).over(column) > F.count(first).over(column), F.col(second)).otherwise(
            F.col(first)
        )
        for first, second in (("point", "comma"), ("day_first", "month_first"))
    ]
    spelt = F.regexp_replace(F.coalesce(*best, value), values.WHOLE, "$1")
    return cells.select("id", "name", spelt.alias("value"), "listed")


def _number(value: Column) -> Column:
    """A time counts as a number of days."""
    days = F.unix_seconds(times.iso(F.upper(value))) / 86_400
    return F.coalesce(numbers.number(value, T.StringType(), ["point"]), days)


def _words(value: Column) -> Column:
    return F.regexp_extract_all(value, F.lit(WORD), 0)


def _token(kind: str, mark: str, value: Column) -> Column:
    return F.struct(F.lit(kind).alias("kind"), F.concat(F.lit(mark), value).alias("value"))
