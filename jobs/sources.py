"""Which files an input's path covers."""

import logging
import os
import re
from collections.abc import Iterator
from datetime import date
from glob import iglob
from itertools import islice
from pathlib import Path

from nightrec.jobs.days import DAY
from nightrec.schemas.config import Config
from nightrec.schemas.errors import InputError, UnusableDate
from nightrec.schemas.inputs import INPUTS, MOST_FILES
from nightrec.schemas.records import Files, Listing
from nightrec.schemas.sources import Source

log = logging.getLogger(__name__)

DATE = re.compile(r"\{date(?::([^}]+))?\}")
OLDEST_SNAPSHOT = 20 * 365
MARKER = re.compile(
    r"_(SUCCESS|(common_)?metadata|(started|committed)_\w+)|\..*\.crc|\.DS_Store|\._.*|\.(git)?keep"
)
"""What writers and desktops leave beside the data."""
DRAFT = re.compile(r"\..*|_temporary|.*\._COPYING_")
TABLE_LOG = re.compile(r"_delta_log|_spark_metadata|\.hoodie")
"""Such a folder says which of the files beside it still count."""


def dated(path: Path, day: date) -> Path:
    return Path(DATE.sub(lambda found: format(day, found[1] or ""), str(path)))


def is_snapshot(source: Source) -> bool:
    return bool(DATE.search(str(source.path)))


def undated_sides(config: Config) -> list[str]:
    """The side tables that are today's on every date."""
    sides = config.inputs.sources(*INPUTS.keys() - {"events", "forget"})
    return sorted(label for label, source in sides.items() if not is_snapshot(source))


def find_files(config: Config, day: date, *names: str) -> Files:
    """Of these inputs, or of all. A user who was forgotten on any date is forgotten on every date."""
    files = {}
    for label, source in config.inputs.sources(*names).items():
        whole = label == "forget"
        try:
            files[label] = _listing(
                Path(DATE.sub("*", str(source.path))) if whole else dated(source.path, day)
            )
        except OSError as error:
            kind = UnusableDate if is_snapshot(source) and not whole else InputError
            raise kind(f"inputs.{label}: {error}") from None
    return files


def newest_snapshot(config: Config, last: date) -> date | None:
    """The last day that the log has a snapshot of, where its path picks one."""
    paths = [source.path for source in config.inputs.sources("events").values() if is_snapshot(source)]
    if not paths:
        return None
    for day in (last - ago * DAY for ago in range(OLDEST_SNAPSHOT)):
        if any(any(_matches(dated(path, day))) for path in paths):
            return day
    raise InputError(f"inputs.events: there is no file at {paths[0]} for any date up to {last}")


def _root(path: Path) -> Path:
    return next(folder for folder in (path, *path.parents) if folder.exists())


def _matches(path: Path) -> Iterator[Path]:
    root = _root(path)
    if root == path:
        return iter([path])
    pattern = str(path.relative_to(root))
    return (root / match for match in iglob(pattern, root_dir=root, recursive=True, include_hidden=True))  # noqa: PTH207


def _listing(path: Path) -> Listing:
    root, files = _root(path), set[Path]()
    for match in _matches(path):
        files.update(islice((file for file in _inside(match) if _is_data(file, root)), MOST_FILES + 1))
        if len(files) > MOST_FILES:
            raise OSError(
                f"{path} covers over {MOST_FILES:,} files, which is the limit. Join them into fewer"
            )
    if not files:
        raise OSError(f"there is no file at {path}")
    for file in files:
        if not file.is_file():
            raise OSError(f"{file} is a pipe, or a link that leads nowhere")
        if file.name.startswith(("_", ".")) or ":" in file.name or DRAFT.fullmatch(file.name):
            raise OSError(f"Spark cannot read a file named {file.name}; rename it, or move it out")
    return Listing(root=root, paths=sorted(files))


def _inside(path: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    if not path.is_dir():
        yield path
        return
    for folder, _, names in os.walk(path, onerror=fail, followlinks=True):
        yield from (Path(folder, name) for name in names)


def _is_data(file: Path, root: Path) -> bool:
    parts = file.relative_to(root).parts
    if any(map(TABLE_LOG.fullmatch, parts)):
        raise OSError(f"{root} is a table with a log, so some of its files may be void. Export it as Parquet")
    if parts and MARKER.fullmatch(file.name):
        return False
    if draft := next(filter(DRAFT.fullmatch, parts), None):
        log.warning(f"{file} is not read: the name {draft} marks a draft")
    return not draft
