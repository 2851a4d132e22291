"""A run: one attempt at one date, and the folder in which its steps leave their files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from nightrec.jobs import storage
from nightrec.models.progress import Progress, silent
from nightrec.schemas.config import Config
from nightrec.schemas.records import Funnel, Manifest, StepRecord

MANIFEST = "manifest.json"
VOCABULARY_FILES = {
    "user": "users",
    "item": "items",
    "event": "events",
    "attribute": "attributes",
    "entity": "entities",
    "relation": "relations",
}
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

    @property
    def config(self) -> Config:
        return self.manifest.config

    @property
    def funnels(self) -> dict[str, Funnel]:
        return {name: Funnel(**rows) for name, rows in self.result("ingest")["inputs"].items()}

    @property
    def target(self) -> str:
        return str(self.result("ingest")["target"])

    def result(self, step: str) -> Result:
        return self.manifest.steps[step].result

    def record(self, step: str, record: StepRecord) -> None:
        path = self.folder / MANIFEST
        with storage.locked(path):  # models train side by side
            manifest = storage.read_record(path, Manifest)
            manifest.steps[step] = record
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

    def model(self, name: str, cut: int) -> Path:
        return self.folder / "models" / name / f"cut{cut}.safetensors"

    @property
    def lesson(self) -> Path:
        return self.folder / "models" / "ranker.json"

    def table(self, name: str) -> Path:
        return self.folder / "tables" / f"{name}.parquet"

    def checks(self, suite: str) -> Path:
        return self.folder / "checks" / f"{suite}.json"


def fit_step(model: str) -> str:
    return f"fit_{model}"
