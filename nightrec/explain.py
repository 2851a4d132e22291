"""Why one user has their list."""

import re
from collections.abc import Iterator
from datetime import date
from pathlib import Path

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from nightrec.jobs.database import UNREADABLE, database
from nightrec.jobs.output.ledger import partition, published_run, read_ledger
from nightrec.jobs.profiles import Offer, Profile, offers, profile
from nightrec.jobs.report.erasure import label
from nightrec.jobs.report.render import render
from nightrec.jobs.run import Run, run_folder
from nightrec.jobs.text import printable, shortened
from nightrec.schemas.config import Config
from nightrec.schemas.errors import InputError

HISTORY, PICTURED = 20, 10
LONGEST_CELL = 300


def explain(
    config: Config, user: str, day: date | None, top: int, picture: Path | None
) -> Iterator[RenderableType]:
    key = published_run(config.output, read_ledger(config), day)
    run = Run.whole(run_folder(config.output, key))
    views = {name: partition(config.output, name, key.date) for name in ("recommendations", "items")}
    try:
        with database(views | ({"events": run.clean("events")} if run else {})) as db:
            offered = offers(db, user, top)
            found = profile(db, user, offered, HISTORY, config.timezone) if run else None
    except UNREADABLE as error:
        raise InputError(f"the files of {key} cannot be read: {error}") from None
    if not offered:
        raise InputError(
            f"the user {user!r} has no list on {key.date}. An unknown visitor gets the table `popular`"
        )
    yield printable(f"User {user}, in {key}\n")
    yield _history(found) if found else "Retention has deleted this run's copy of the history."
    yield ""
    yield _table("List", ["rank", "item", "id", "reason", "source"], [_cells(offer) for offer in offered])
    picture = picture or Path(picture_name(user))
    picture.write_text(render("paths.svg", user=user, paths=_paths(offered[:PICTURED])), encoding="utf-8")
    yield printable(f"\nA picture of the paths is in {picture}")


def picture_name(user: str) -> str:
    """Safe on any file system and in any shell, and different for ids that differ only in case or signs."""
    plain = re.sub(r"[^a-z0-9_-]+", "_", user.lower())[:40]
    return f"explain-{plain}.svg" if plain == user else f"explain-{plain}.{label(user)[:8]}.svg"


def _history(found: Profile) -> RenderableType:
    if not found.items:
        return "They have no event."
    title = f"History: {found.items:,} item{'s' * (found.items > 1)}"
    if found.items > len(found.history):
        title += ", of which these are the latest and those that a reason names"
    rows = [[past.name, past.item_id, past.events, str(past.last or "")] for past in found.history]
    return _table(title, ["item", "id", "events", "last"], rows)


def _cells(offer: Offer) -> list[str]:
    return [str(offer.rank), offer.name, offer.item_id, offer.reason, offer.source]


def _table(title: str, headings: list[str], rows: list[list[str]]) -> Table:
    """With no column that is empty, or that only repeats the one before it, as ids do with no titles."""
    columns = list(zip(*rows, strict=True))
    kept = [
        n
        for n, cells in enumerate(columns)
        if any(cells) and (headings[n] != "id" or cells != columns[n - 1])
    ]
    table = Table(title=title, title_justify="left", title_style="bold", box=None, pad_edge=False)
    for n in kept:
        table.add_column(headings[n], overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(shortened(row[n], LONGEST_CELL))) for n in kept))
    return table


def _paths(offered: list[Offer]) -> list[list[Offer]]:
    """The offers that rest on one of the user's items, or else on one reason, go together."""
    groups: dict[tuple[str | None, str], list[Offer]] = {}
    for offer in offered:
        groups.setdefault((offer.because_item_id, "" if offer.because_item_id else offer.reason), []).append(
            offer
        )
    return list(groups.values())
