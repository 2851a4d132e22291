"""What the command shows: progress bars on a terminal, plain lines in a log."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from nightrec.jobs.text import printable
from nightrec.models.progress import Progress

log = logging.getLogger(__name__)

# Messages quote users' ids and paths, which must not be read as markup.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
answers = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
SECONDS_BETWEEN_LINES = 10


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warning = record.levelno >= logging.WARNING
        line = f"{time.strftime('%H:%M:%S')} {'Warning: ' if warning else ''}{record.getMessage()}"
        console.print(printable(line), style="yellow" if warning else None)


def show_log(level: int = logging.INFO) -> None:
    logger = logging.getLogger("nightrec")
    logger.handlers = [_Lines()]
    logger.setLevel(level)


def logged(step: str) -> Progress:
    """Progress as an occasional line."""
    last = time.monotonic()

    def report(done: int, total: int, note: str) -> None:
        nonlocal last
        if time.monotonic() - last >= SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            log.info(f"{step}: {done:,} of {total:,}, {note}")

    return report


@contextmanager
def watch(step: str) -> Iterator[Progress]:
    if not console.is_terminal:
        yield logged(step)
        return
    columns = bars.TextColumn(step), bars.BarColumn(), bars.TimeElapsedColumn(), "{task.description}"
    with bars.Progress(*columns, console=console, transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total, note: bar.update(task, completed=done, total=total, description=note)
