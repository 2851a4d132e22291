"""What a night would read and train. Nothing is written."""

from collections.abc import Iterator
from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from nightrec.jobs.spark.cleaning import Cleaned, clean
from nightrec.jobs.spark.cuts import Split, is_wanted, split
from nightrec.jobs.spark.traits import Traits
from nightrec.models import registry
from nightrec.models.data import Has
from nightrec.opening import scope
from nightrec.schemas.config import Config
from nightrec.schemas.errors import Refusal
from nightrec.schemas.records import Files

EXAMPLE_LENGTH = 200


def check(config: Config, day: date | None, models: list[str] | None) -> Iterator[str]:
    """Lines for the user. It stops where the night would, as far as the inputs alone can tell."""
    names, day, files = scope(config, day, models)
    examples: dict[str, dict[str, str]] = {}

    def keep(name: str, table: DataFrame, rejected: DataFrame | None) -> tuple[DataFrame, int]:
        if rejected:
            examples[name] = {
                row[0]: row[1] for row in rejected.groupBy("reason").agg(F.min("row")).collect()
            }
        table = table.localCheckpoint(eager=False)
        return table, table.count()

    cleaned = clean(config, files, day, keep)
    yield f"The night of {day} would read:"
    for name in cleaned.funnels:
        yield from _input(name, cleaned, config, files, examples.get(name, {}))
    events = cleaned.tables["events"]
    _refuse_unfit(cleaned, config)
    divided = split(events, cleaned.target, config)
    yield from _log(cleaned, divided, config)
    yield from _models(names, config, Traits(cleaned.tables, cleaned.target, divided.cuts[2].end, config).has)


def _input(
    name: str, cleaned: Cleaned, config: Config, files: Files, examples: dict[str, str]
) -> Iterator[str]:
    funnel = cleaned.funnels[name]
    count = sum(len(files[label].paths) for label in config.inputs.sources(name))
    yield f"{name}: {count:,} {'file' if count == 1 else 'files'}, {funnel}"
    yield from (f"  {line}" for line in cleaned.accounts[name])
    yield from (f"  {reason}, as in {row[:EXAMPLE_LENGTH]!r}" for reason, row in sorted(examples.items()))
    if funnel.match_rate is not None:
        yield f"  {funnel.match_rate:.1%} of its ids match"


def _refuse_unfit(cleaned: Cleaned, config: Config) -> None:
    most = config.gate.max_rejected_share
    if cleaned.rejected_share > most:
        fault = f"{cleaned.rejected_share:.0%} of the log is rejected (gate.max_rejected_share is {most:g})"
    elif cleaned.rejected_rules:
        fault = "a rejected row may hold an exclusion, an erasure or an item's availability"
    elif cleaned.tables["events"].filter(is_wanted(cleaned.target)).isEmpty():
        fault = f"no `{cleaned.target}` event has a value above 0"
    else:
        return
    raise Refusal(f"the night would stop, as {fault}")


def _log(cleaned: Cleaned, divided: Split, config: Config) -> Iterator[str]:
    events = cleaned.tables["events"]
    times = [F.min, F.max] if "timestamp" in events.columns else []
    users, items, *span = events.agg(
        F.count_distinct("user_id"),
        F.count_distinct("item_id"),
        *(end("timestamp").cast("string") for end in times),
    ).collect()[0]
    when = f"from {span[0]} to {span[1]} ({config.timezone})" if span else "and no times"
    yield f"The log has {users:,} users and {items:,} items, {when}. The target is `{cleaned.target}`."
    earlier = divided.holdout.join(divided.cuts[1].events, "user_id", "left_semi")
    held = earlier.select("user_id").distinct().count()
    yield f"The holdout is {divided.summary}. It has {held:,} users who have an earlier event."


def _models(names: list[str], config: Config, has: Has) -> Iterator[str]:
    fitted = registry.with_fallback(names)
    reasons = {
        name: registry.model_type(name, config).unsuited(has) if name in fitted else "it is turned off"
        for name in registry.names(config)
    }
    yield "Would train: " + ", ".join(name for name, reason in reasons.items() if not reason)
    for reason in dict.fromkeys(filter(None, reasons.values())):
        yield f"Would not train {', '.join(name for name in reasons if reasons[name] == reason)}: {reason}"
