"""Write a commented config for a log."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

import yaml

from nightrec.jobs.spark.reading.read import reading
from nightrec.jobs.spark.survey.habits import habits
from nightrec.jobs.spark.survey.proposal import Proposal, Proposals
from nightrec.jobs.spark.survey.source import survey
from nightrec.schemas.config import Config, default_name
from nightrec.schemas.errors import InputError

log = logging.getLogger(__name__)

MARK = "CHECK:"
MEANINGS = {
    "name": "Names the DAG. An output folder belongs to one name.",
    "target": "The event to predict.",
    "repeats": "May an item be recommended to a user who already did the target on it?",
    "horizon_days": "How far ahead a list should be right.",
    "top_k": "The length of each list.",
    "timezone": "Where a day ends, and the zone of times that have no offset.",
    "schedule": "When the DAG runs, for the day before.",
    "output": "The folder for the tables.",
}
SIDE_TABLES = """\
  # items: items.csv       # item_id, [title], [available]; other columns are attributes
  # users: users.csv       # user_id; other columns are attributes
  # exclusions: never.csv  # user_id, item_id; an empty user_id means everyone"""


def write_config(events: Path, file: Path, output: Path | None, **known: str | None) -> str:
    """Returns what it wrote."""
    if file.exists() and file.stat().st_size:
        raise InputError(f"{file} exists, and is left as it is. Name another file with --config")
    if not file.absolute().parent.is_dir():
        raise InputError(f"there is no folder {file.parent}")
    with reading("events"):
        options, columns, rows = survey(
            {"path": str(events.absolute())} | {key: value for key, value in known.items() if value}
        )
        settings = habits(rows)
    options = {"path": Proposal(_seen_from(file, events)), **options}
    if "event" not in columns:
        options["event"] = Proposal(settings["target"].value, "the log has no column of events")
    settings |= {key: Proposal(Config.model_fields[key].default) for key in ("top_k", "timezone", "schedule")}
    settings["output"] = Proposal(_seen_from(file, output) if output else "out")
    text = "\n".join(_lines(default_name(file), options, columns, settings)) + "\n"
    file.write_text(text, encoding="utf-8")
    if doubts := [key for key, each in (options | columns | settings).items() if not each.sure]:
        log.warning(f"The log could not tell {', '.join(doubts)}. Look at the lines marked {MARK[:-1]}")
    log.info(f"Wrote {file}. Next: nightrec check {file}")
    return text


def _seen_from(file: Path, path: Path) -> str:
    return str(path) if path.is_absolute() else os.path.relpath(path.resolve(), file.resolve().parent)


def _lines(name: str, options: Proposals, columns: Proposals, settings: Proposals) -> Iterator[str]:
    yield f"# Paths are relative to this file. {MARK[:-1]} marks what the log could not tell."
    yield from (f"\n# {MEANINGS['name']}", _line("name", Proposal(name)), "\ninputs:", "  events:")
    yield from (f"    {_line(key, each)}" for key, each in options.items())
    yield "    columns:"
    yield from (f"      {_line(key, each)}" for key, each in columns.items())
    yield SIDE_TABLES
    for key, each in settings.items():
        yield from (f"\n# {MEANINGS[key]}", _line(key, each))


def _line(key: str, proposal: Proposal) -> str:
    """One line, whatever the user's names hold."""
    plain = not isinstance(proposal.value, str) or proposal.value.isprintable()
    value = yaml.safe_dump(
        [proposal.value],
        default_flow_style=True,
        default_style=None if plain else '"',
        allow_unicode=True,
        width=2**30,
    )
    why = "".join(each if each.isprintable() else " " for each in proposal.why)
    comment = why if proposal.sure else f"{MARK} {why}"
    return f"{'# ' * (not proposal.used)}{key}: {value.strip()[1:-1]}" + f"  # {comment}" * bool(comment)
