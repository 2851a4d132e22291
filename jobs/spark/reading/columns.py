"""Find our columns among the user's."""

import re

from nightrec.jobs.spark.reading.files import Part
from nightrec.jobs.spark.reading.layouts import Delimited, plain
from nightrec.jobs.spark.reading.values import quoted, text
from nightrec.schemas.errors import InputError
from nightrec.schemas.inputs import Input
from nightrec.schemas.sources import Log, Source

USUAL_NAMES = {
    "event": r"^(type|(event|action|behaviou?r|interaction)([ _.]?(type|name|kind))?)$",
    "timestamp": r"(time(stamp)?|date|[ _]at|^ts|^dt|^day|^epoch|^(created|updated|occurred)at)$",
}
USUAL_CELLS = {
    "event": r"((page|item|product)[ _]?)?view(ed)?|pv|click(ed)?|(add[ _]?to[ _]?)?cart|buy|purchased?",
    "timestamp": r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})([ t].*)?",
}
FIRST_ROWS = 100


def sought(table: Input, source: Source) -> dict[str, str]:
    """The user's name for each of our columns, as the config has it."""
    return {ours: theirs for ours in table.columns if (theirs := source.columns.get(ours, ours))}


def find(name: str, among: list[str]) -> str | None:
    """Letter case and padding do not count. Nor do the gaps between words, unless only they differ."""
    for spelt in (lambda each: each.strip().lower(), plain):
        if len(found := [each for each in among if spelt(each) == spelt(name)]) == 1:
            return found[0]
    return None


def resembles(ours: str, name: str, cells: list[str]) -> bool:
    """Whether a column looks like our `event` or `timestamp`, by its name or by most of its first cells."""
    usual = sum(bool(re.fullmatch(USUAL_CELLS[ours], cell.strip().lower())) for cell in cells)
    return bool(re.search(USUAL_NAMES[ours], name.lower())) or 2 * usual > len(cells)


def map_columns(label: str, table: Input, source: Source, part: Part) -> dict[str, str]:
    """The part's name for each of our columns that it has."""
    found, theirs = {}, list(part.kinds)
    for ours, wanted in sought(table, source).items():
        if column := find(wanted, theirs):
            found[ours] = column
        elif ours in table.required or ours in source.columns:
            headed = isinstance(part.head.layout, Delimited) and not source.names
            raise InputError(
                f"inputs.{label}: {part.first} has no column `{wanted}`; its columns are {theirs}. "
                f"Name the right one with `columns: {{{ours}: ...}}`"
                + (
                    f". If it has no header, write `names: [{', '.join(table.required)}, ...]`"
                    if headed
                    else ""
                )
            )
    if isinstance(source, Log):
        _refuse_doubt(label, found, source, part)
    return found


def _refuse_doubt(label: str, found: dict[str, str], source: Log, part: Part) -> None:
    """Passing over a column would make every view a purchase, or let in the events after the date."""
    if source.event and "event" in found:
        raise InputError(
            f"inputs.{label}: {part.first} has an event column, so remove `event: {source.event}`"
        )
    settled = {*found, *source.columns, *(["event"] if source.event else [])}
    unused = [theirs for theirs in part.kinds if theirs not in found.values()]
    missing = sorted(USUAL_NAMES.keys() - settled)
    first = (
        part.sound.select([text(quoted(name)) for name in unused]).head(FIRST_ROWS)
        if missing and unused
        else []
    )
    for ours in missing:
        for place, theirs in enumerate(unused):
            if resembles(ours, theirs, [row[place] for row in first if row[place]]):
                raise InputError(
                    f"inputs.{label}: {part.first} has no `{ours}` column, but has `{theirs}`. Write "
                    f"`columns: {{{ours}: {theirs}}}` to use it, or else `columns: {{{ours}: null}}`"
                )
