"""How well each side table's ids match the rest of the inputs."""

import logging
from collections.abc import Iterable
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from nightrec.schemas.config import Config
from nightrec.schemas.errors import InputError
from nightrec.schemas.inputs import ITEM_PLACES, Place

log = logging.getLogger(__name__)

MAY_MATCH_NOTHING = ("exclusions", "forget")


def ids(tables: dict[str, DataFrame], places: Iterable[Place]) -> DataFrame:
    """The values at each place that exists, as the column `id`."""
    frames = [tables[name].select(F.col(column).alias("id")) for name, column in places if name in tables]
    return reduce(DataFrame.union, frames).dropna()


def match_rates(tables: dict[str, DataFrame], whole_log: DataFrame, config: Config) -> dict[str, float]:
    users, catalogue = [("events", "user_id")], ITEM_PLACES
    entities = catalogue if config.inputs.links == "same_ids" else [("live_links", "entity")]
    # For each table: the ids that it holds, and where they should be found.
    keys = {
        "items": [([("items", "item_id")], [("events", "item_id")])],
        "users": [([("users", "user_id")], users)],
        "social": [([("social", "user_id"), ("social", "friend_id")], users)],
        "links": [([("links", "item_id")], catalogue)],
        "triples": [([("triples", "head"), ("triples", "tail")], entities)],
        "exclusions": [([("exclusions", "user_id")], users), ([("exclusions", "item_id")], catalogue)],
        "forget": [([("forget", "user_id")], [("whole_log", "user_id")])],
    }
    frames = {**tables, "whole_log": whole_log}
    if "links" in tables:
        frames["live_links"] = tables["links"].join(
            ids(tables, catalogue).toDF("item_id"), "item_id", "left_semi"
        )
    sides = [
        ids(frames, places).select(
            "id", F.lit(name).alias("table"), F.lit(key).alias("key"), F.lit(own).alias("own")
        )
        for name in keys
        if name in tables
        for key, pair in enumerate(keys[name])
        for own, places in zip((True, False), pair, strict=True)
    ]
    if not sides:
        return {}
    found = (
        reduce(DataFrame.union, sides)
        .groupBy("table", "key", "id")
        .agg(F.bool_or("own").alias("own"), F.bool_or(~F.col("own")).alias("known"))
        .filter("own")
        .groupBy("table", "key")
        .agg(F.avg(F.col("known").cast("int")).alias("rate"), F.min("id").alias("example"))
        .collect()
    )
    rates = {}
    for name in (name for name in keys if name in tables):
        worst = min((row for row in found if row.table == name), key=lambda row: row.rate, default=None)
        rates[name] = worst.rate if worst else 0.0
        _report(name, rates[name], worst.example if worst else None)
    return rates


def _report(name: str, rate: float, example: str | None) -> None:
    if rate:
        log.info(f"{name}: {rate:.1%} of its ids match")
        return
    fault = f"inputs.{name} matches nothing: " + (
        f"ids such as {example!r} are not in the other inputs" if example else "it has no usable row"
    )
    if name not in MAY_MATCH_NOTHING:
        raise InputError(fault)
    log.warning(fault)
