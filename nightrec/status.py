"""What an output folder holds, as the terminal shows it."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow.parquet as pq
from rich.console import RenderableType
from rich.table import Table

from nightrec.jobs.output.forget import Erasure
from nightrec.jobs.output.ledger import partition, read_ledger
from nightrec.jobs.run import Run, run_folder, run_folders, stored_manifest
from nightrec.jobs.text import printable
from nightrec.schemas.config import Config
from nightrec.schemas.ledger import Ledger
from nightrec.schemas.records import Manifest
from nightrec.schemas.tables import EVERYONE, FALLBACK, HEADLINE, PUBLISHED_MODEL


def status(config: Config) -> Iterator[RenderableType]:
    ledger, output = read_ledger(config), config.output
    if ledger.live:
        yield _dates(output, ledger)
        yield f"Live: {ledger.live}"
        earlier = ledger.rolled_back().live
        yield f"A rollback would bring back {earlier}" if earlier else "There is no run to roll back to"
    else:
        yield f"Nothing is published in {output}"
    for key in ledger.withdrawn[-1:]:
        yield f"Last withdrawn: {key}"
    newest = {folder.parent: folder for folder in run_folders(output)}
    for run in filter(None, map(Run.whole, newest.values())):
        if run.manifest.key not in (*ledger.published, *ledger.withdrawn) and (why := _why_not(run.manifest)):
            yield f"Not published: {run.manifest.key}: {printable(why)}"
            if run.report.exists():
                yield f"  Its report is {run.report}"


def _dates(output: Path, ledger: Ledger) -> Table:
    table = Table(box=None, pad_edge=False)
    for heading in ("date", "run", f"judges' {HEADLINE}", FALLBACK, "notes"):
        table.add_column(heading, no_wrap=heading != "notes", overflow="fold")
    headline = [("split", "=", "judges"), ("segment", "=", EVERYONE), ("metric", "=", HEADLINE)]
    for day, key in ledger.standing.items():
        marks, notes = {}, ["live"] if key == ledger.live else []
        try:
            rows = pq.read_table(partition(output, "metrics", day), filters=headline, partitioning=None)
            marks = {row["model"]: f"{row['value']:.4f}" for row in rows.to_pylist()}
        except FileNotFoundError:
            notes.append("its metrics are missing")
        if manifest := stored_manifest(run_folder(output, key)):
            notes += _notes(manifest)
        figures = (marks.get(model, "none") for model in (PUBLISHED_MODEL, FALLBACK))
        table.add_row(str(day), key.run_id, *figures, ", ".join(notes))
    return table


def _notes(manifest: Manifest) -> Iterator[str]:
    if manifest.forced:
        yield "forced"
    if any(step.result.get("warnings") for step in manifest.steps.values()):
        yield "warned"
    if manifest.left_out:
        yield f"without {', '.join(manifest.left_out)}"


def _why_not(manifest: Manifest) -> str | None:
    if manifest.finished("publish"):
        return None  # it was, and has been replaced
    if manifest.finished("gate") and "publish" not in manifest.steps:
        return "it has passed the gate"
    return next(iter(manifest.ended_as("stopped").values()), "it is running, or has crashed")


def erased(config: Config, users: int, erasure: Erasure) -> Iterator[str]:
    yield (
        f"{users:,} users are to be forgotten. Removed {erasure.published_rows:,} rows of theirs from the "
        f"published tables, and {erasure.run_rows:,} from stored runs."
    )
    for key in erasure.deleted:
        yield f"Deleted {key}, which was not published. If it was running, repeat this once it stops."
    if erasure.shaped:
        yield (
            "What remains: their own vectors are erased, but their events shaped the item vectors, counts "
            "and rankers of these runs' models, and other users' lists:"
        )
        yield from (f"  {key}" for key in erasure.shaped)
        yield (
            "Those models go as retention deletes the runs. Warm starts carry that influence on for at most "
            f"{config.warm_start_days} days, and `nightrec run --cold` ends it at once."
        )
    for folder in erasure.unread:
        yield f"{folder} may still hold them. Its manifest cannot be read, so delete it by hand."
    yield "Your input files, and any backups, are not changed."
