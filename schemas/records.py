"""The JSON files that a night stores."""

from datetime import date
from pathlib import Path
from typing import Any, Final, Literal

from pydantic import BaseModel, computed_field

from nightrec.schemas.config import Config

FORMAT_VERSION: Final = 1
Day = date
"""For a record that has a field named `date`."""


class Listing(BaseModel):
    """The files that a source's path covers."""

    root: Path
    """The path itself or, for a glob, the folder that it starts from."""
    paths: list[Path]


Files = dict[str, Listing]
"""By the source's label."""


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

    @property
    def rejected_share(self) -> float:
        """Filtered rows are left out of it: later events must not sway an earlier night."""
        return sum(self.rejected.values()) / max(self.rows - sum(self.filtered.values()), 1)

    def __str__(self) -> str:
        fates = [
            f"{self.kept:,} kept",
            *([f"{self.duplicate:,} duplicate"] if self.duplicate else []),
            *(f"{rows:,} filtered ({reason})" for reason, rows in self.filtered.items()),
            *(f"{rows:,} rejected ({reason})" for reason, rows in self.rejected.items()),
        ]
        return f"{self.rows:,} rows: {', '.join(fates)}"


class RunKey(BaseModel, frozen=True):
    date: date
    run_id: str

    def __str__(self) -> str:
        return f"run {self.run_id} of {self.date}"


class StepRecord(BaseModel):
    status: Literal["done", "failed", "stopped"]
    """A step fails by a crash, and is stopped by a refusal or an input that cannot be used."""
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
    files: Files
    own_code: dict[str, str] = {}
    """A digest of the file of each model that is the user's own."""
    recipe: str
    """A digest of the code, and of the settings that shape a model."""
    fingerprint: str
    """A digest of all that shapes the tables."""
    start: RunKey | None = None
    """The run whose cut-1 models this one may start from."""
    last_cold: Day
    """The date of the run that this chain of warm starts began with."""
    parked: bool = False
    """It was told not to publish, and has ended."""
    retired: bool = False
    """Its other files are deleted, or are being."""
    steps: dict[str, StepRecord] = {}

    @property
    def key(self) -> RunKey:
        return RunKey(date=self.date, run_id=self.run_id)

    @property
    def left_out(self) -> dict[str, str]:
        """Each model that crashed, in training or in ranking, with the reason."""
        fits = {name.removeprefix("fit_"): why for name, why in self.ended_as("failed").items()}
        return fits | (self.steps["rank"].result.get("left_out", {}) if "rank" in self.steps else {})

    @property
    def forced(self) -> bool:
        return any(step.result.get("forced") for step in self.steps.values())

    def ended_as(self, status: str) -> dict[str, str]:
        """Each step that failed or was stopped, with its reason."""
        return {name: step.result["error"] for name, step in self.steps.items() if step.status == status}

    def finished(self, step: str) -> bool:
        """Whether it ended well, on the files that its parents hold now."""
        record = self.steps.get(step)
        if record is None or record.status != "done":
            return False
        return all(self.steps[name].token == token for name, token in record.after.items())


class Sizing(BaseModel):
    """The settings that were changed for a model to fit its device. It is loaded with the same."""

    format_version: Literal[1] = FORMAT_VERSION
    shrunk: dict[str, Any]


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


class Check(BaseModel):
    measure: str
    meaning: str
    outcome: Literal["failed", "forced", "warning", "passed", "not measured"]
    value: float | None
    least: float | None
    most: float | None


class Checks(BaseModel):
    """A suite's results: for each measure, and as Great Expectations gave them."""

    format_version: Literal[1] = FORMAT_VERSION
    success: bool
    checks: list[Check]
    validation: dict[str, Any]
