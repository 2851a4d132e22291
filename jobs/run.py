"""A run: one attempt at one date, and the folder in which its steps leave their files."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

import pyarrow as pa

from nightrec.jobs import storage
from nightrec.models.progress import Progress, silent
from nightrec.schemas.config import Config
from nightrec.schemas.errors import InputError
from nightrec.schemas.records import Funnel, Manifest, RunKey, Sizing, StepRecord
from nightrec.schemas.tables import TABLES, suffix

MANIFEST = "manifest.json"
VOCABULARY_FILES = {
    "user": "users",
    "item": "items",
    "event": "events",
    "attribute": "attributes",
    "entity": "entities",
    "relation": "relations",
}
Columns = dict[str, Any]
Result = dict[str, Any]
"""What a step has to say for itself. It is kept in the manifest."""


@dataclass(frozen=True)
class Run:
    folder: Path
    manifest: Manifest
    """As it stood when the run was opened."""
    force: bool = False
    progress: Progress = silent

    @classmethod
    def open(cls, folder: Path, force: bool = False, progress: Progress = silent) -> Self:
        return cls(folder, storage.read_record(folder / MANIFEST, Manifest), force, progress)

    @classmethod
    def whole(cls, folder: Path) -> Self | None:
        """None where it is retired, deleted or unreadable."""
        manifest = stored_manifest(folder)
        return cls(folder, manifest) if manifest and not manifest.retired else None

    @classmethod
    def require_whole(cls, folder: Path) -> None:
        if not cls.whole(folder):
            raise InputError(f"retention or `forget` has deleted {folder}: start the night afresh")

    def sibling(self, key: RunKey | None) -> Self | None:
        """Another run of this output folder, if it is still whole."""
        return self.whole(run_folder(self.folder.parent.parent.parent, key)) if key else None

    @property
    def config(self) -> Config:
        return self.manifest.config

    @property
    def funnels(self) -> dict[str, Funnel]:
        return {name: Funnel(**rows) for name, rows in self.result("ingest")["inputs"].items()}

    @property
    def target(self) -> str:
        return str(self.result("ingest")["target"])

    @property
    def timed(self) -> bool:
        return "timestamp" in self.result("ingest")["columns"]["events"]

    def result(self, step: str) -> Result:
        return self.manifest.steps[step].result

    def record(self, step: str, record: StepRecord) -> None:
        with self.amending() as manifest:
            manifest.steps[step] = record

    @contextmanager
    def amending(self) -> Iterator[Manifest]:
        path = self.folder / MANIFEST
        with storage.locked(path):  # models train side by side
            manifest = storage.read_record(path, Manifest)
            yield manifest
            storage.write_record(path, manifest)

    def clean(self, name: str) -> Path:
        return self.folder / "clean" / name

    def rejected(self, name: str) -> Path:
        return self.folder / "rejected" / name

    def attributes(self, side: str) -> Path:
        return self.folder / "attributes" / side

    def cut(self, cut: int, name: str = "") -> Path:
        return self.folder / f"cut{cut}" / name

    def walks(self, cut: int, model: str, graph: str) -> Path:
        return self.cut(cut, "walks") / model / graph

    @property
    def holdout(self) -> Path:
        return self.folder / "holdout"

    @property
    def titles(self) -> Path:
        return self.folder / "titles"

    @property
    def models(self) -> Path:
        return self.folder / "models"

    def model(self, name: str, cut: int) -> Path:
        return self.models / name / f"cut{cut}.safetensors"

    def sizing(self, model: str) -> Path:
        return self.models / model / "sizing.json"

    def shrunk(self, model: str) -> dict[str, Any]:
        path = self.sizing(model)
        return storage.read_record(path, Sizing).shrunk if path.exists() else {}

    @property
    def lesson(self) -> Path:
        return self.models / "ranker.json"

    def table(self, name: str) -> Path:
        return run_table(self.folder, name)

    @property
    def blocks(self) -> Path:
        """Where a cluster leaves the rows of `recommendations`. `forget` looks here too."""
        return self.folder / "tables" / "blocks"

    def write(self, name: str, parts: Iterable[Columns | pa.Table]) -> None:
        """One of the tables to be published, stamped with this run's id."""

        def stamped(columns: Columns | pa.Table) -> pa.Table:
            table, schema = pa.table(columns), TABLES[name]
            table = table.append_column("run_id", pa.repeat(self.manifest.run_id, len(table)))
            return table.select(schema.names).cast(schema)

        storage.write_table(self.table(name), TABLES[name], map(stamped, parts))

    @property
    def report(self) -> Path:
        """It says how the run ended. The one among the tables is for publishing, and says so."""
        return self.folder / "report.html"

    def checks(self, suite: str) -> Path:
        return self.folder / "checks" / f"{suite}.json"


def stored_manifest(folder: Path) -> Manifest | None:
    """None where it is deleted or unreadable."""
    with suppress(FileNotFoundError, InputError):
        return storage.read_record(folder / MANIFEST, Manifest)
    return None


def run_folder(output: Path, key: RunKey) -> Path:
    return output / "runs" / str(key.date) / key.run_id


def run_folders(output: Path, day: date | None = None) -> list[Path]:
    """By date, then by age. What someone else put under runs/ is none of ours."""
    return sorted(output.glob(f"runs/{day or '????-??-??'}/????????T??????-??????"))


def run_table(folder: Path, name: str) -> Path:
    return folder / "tables" / f"{name}{suffix(name)}"


def new_run_id() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid4().hex[:6]}"


def fit_step(model: str) -> str:
    return f"fit_{model}"
