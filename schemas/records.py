"""The JSON files that a night stores."""

from datetime import date
from pathlib import Path
from typing import Any, Final, Literal

from pydantic import BaseModel, computed_field

from nightrec.schemas.config import Config

FORMAT_VERSION: Final = 1


class Funnel(BaseModel):
    """What became of an input's rows. Filtered and rejected rows are counted by reason."""

    kept: int
    duplicate: int
    filtered: dict[str, int]
    rejected: dict[str, int]
    match_rate: float | None = None
    """For a side table, the share of its ids that the rest of the inputs know."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def rows(self) -> int:
        return self.kept + self.duplicate + sum(self.filtered.values()) + sum(self.rejected.values())

    def __str__(self) -> str:
        fates = [
            f"{self.kept:,} kept",
            *([f"{self.duplicate:,} duplicate"] if self.duplicate else []),
            *(f"{rows:,} filtered ({reason})" for reason, rows in self.filtered.items()),
            *(f"{rows:,} rejected ({reason})" for reason, rows in self.rejected.items()),
        ]
        return f"{self.rows:,} rows: {', '.join(fates)}"


class StepRecord(BaseModel):
    status: Literal["done", "failed"]
    token: str
    """New each time the step runs."""
    after: dict[str, str]
    """The tokens of the steps whose files it read."""
    seconds: float
    result: dict[str, Any]

    def stands(self, after: dict[str, str], force: bool) -> bool:
        """Whether running the step again would change nothing. A forced pass holds only under force."""
        return self.status == "done" and self.after == after and (force or not self.result.get("forced"))


class Manifest(BaseModel):
    """What a run was asked to do, and what each step has done so far."""

    format_version: Literal[1] = FORMAT_VERSION
    run_id: str
    date: date
    config: Config
    models: list[str]
    """The sources that may be served."""
    graphs: list[str]
    files: dict[str, list[Path]]
    fingerprint: str
    steps: dict[str, StepRecord] = {}

    def finished(self, step: str) -> bool:
        """Whether it ended well, on the files that its parents hold now."""
        record = self.steps.get(step)
        if record is None or record.status != "done":
            return False
        return all(self.steps[name].token == token for name, token in record.after.items())


class Lesson(BaseModel):
    """What the teachers taught the ranker."""

    format_version: Literal[1] = FORMAT_VERSION
    choice: str
    """What is served: the trees' order, the blend's, or that of the first of `models`."""
    models: list[str]
    """The sources, best first."""
    rounds: int = 0
    """The number of trees. Too few teachers get none."""
    weights: dict[str, float] = {}
    cold_weights: dict[str, float] = {}
    """The blend for users with no event."""
    features: list[str] = []
    trees: str | None = None
    """In LightGBM's text format."""


class Ledger(BaseModel):
    """Whose output folder this is, and which run stands for each published date."""

    format_version: Literal[1] = FORMAT_VERSION
    name: str
    published: dict[date, str] = {}
