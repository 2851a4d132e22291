"""The config file's types. A model's own settings are declared beside the model."""

from itertools import chain
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import available_timezones

import yaml
from croniter import croniter
from pydantic import (
    Field,
    StrictBool,
    StringConstraints,
    field_validator,
)

from nightrec.schemas.errors import InputError
from nightrec.schemas.section import Location, Section, validate
from nightrec.schemas.sources import AS_TYPED, EventName, Inputs

Cap = Annotated[int, Field(ge=1, le=1000, strict=True)]


class Spark(Section):
    master: str = "local[*]"
    conf: dict[str, str | bool] = {}
    ranks: bool = True
    """Whether a cluster's executors make the users' lists. If not, one machine does, with its GPU if any."""

    @property
    def spreads_ranking(self) -> bool:
        return self.ranks and self.master.partition("[")[0] != "local"


class Graphs(Section):
    neighbours: int = Field(25, ge=1, le=1000)
    """The most that a node keeps, in a graph of users or of items."""
    hub_cap: int = Field(1000, ge=2)
    """The most members that an item, user or tag leads on to, when nodes are linked through it."""


class ListRules(Section):
    diversity: float = Field(0, ge=0, lt=1)
    """How much an item's likeness to those above it counts against its place."""
    caps: dict[Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)], Cap] = {}
    """By column of `items`: the most items of a list that may share one of its values."""

    def __bool__(self) -> bool:
        return bool(self.diversity or self.caps)


class Gate(Section):
    """docs/gate.md says what each is compared with."""

    max_rejected_share: float = Field(0.5, ge=0, le=1)
    max_rejected_jump: float = Field(0.25, ge=0, le=1)
    max_silent_days: int = Field(3, ge=0)
    max_missed_days: int = Field(0, ge=0)
    min_volume: float = Field(0.25, ge=0, le=1)
    max_volume: float = Field(4, ge=1)
    min_familiar_ids: float = Field(0.25, ge=0, le=1)
    max_lost_share: float = Field(0.5, ge=0, le=1)
    min_events: int = Field(30, ge=1)
    """A count that is usually lower than this is too noisy to judge."""
    min_lift: float = Field(0, ge=-1, le=1)
    min_judges: int = Field(30, ge=2)
    max_coverage_change: float = Field(2, ge=1)


class Retention(Section):
    runs: int = Field(7, ge=1)
    """The most recent runs keep all their files."""
    rollbacks: int = Field(3, ge=1, le=100)
    """So do those that this many rollbacks would bring back."""
    published_days: int | None = Field(None, ge=1)
    """Left out, no published date is ever deleted."""


class Airflow(Section):
    wait_for: Location | None = None
    """A path that exists once the day's input is complete. {date} stands for the day."""
    wait_hours: float = Field(6, gt=0)
    retries: int = Field(2, ge=0)
    retry_minutes: float = Field(5, ge=0)
    step_hours: float = Field(12, gt=0)
    """A step that hangs would hold up every later night. Training has `fit_timeout_minutes`."""


class Config(Section):
    name: str = Field(pattern=r"^[\w.-]+$", max_length=200)
    inputs: Inputs
    target: EventName | None = None
    repeats: bool = False
    horizon_days: int = Field(7, ge=1, le=3650)
    top_k: int = Field(50, ge=1, le=1000)
    lists: ListRules = ListRules()
    timezone: str = "UTC"
    schedule: str = "0 2 * * *"
    seed: int = Field(0, ge=0, lt=2**31)
    output: Location = Field(Path("out"), validate_default=True)
    models: dict[str, StrictBool | dict[str, Any]] = {}
    fit_timeout_minutes: float = Field(240, gt=0)
    fit_memory_gb: float | None = Field(None, gt=0)
    """What one model's training may take of the host. Left out, half of it."""
    warm_start_days: int = Field(7, ge=0)
    graphs: Graphs = Graphs()
    gate: Gate = Gate()
    retention: Retention = Retention()
    airflow: Airflow = Airflow()
    spark: Spark = Spark()

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, zone: str) -> str:
        if zone != "UTC" and zone not in available_timezones() - {"Factory", "localtime"}:
            raise ValueError(f"`{zone}` is not a time zone's name, such as Europe/London")
        return zone

    @field_validator("schedule")
    @classmethod
    def _is_cron(cls, schedule: str) -> str:
        if not croniter.is_valid(schedule):
            raise ValueError(f"`{schedule}` is not a cron expression, such as '0 2 * * *'")
        return schedule


def default_name(path: Path) -> str:
    """A config with no `name` takes its folder's."""
    folder = path.resolve().parent.name
    return "".join(c if c.isalnum() or c in "._-" else "_" for c in folder) or "nightrec"


class _Loader(yaml.SafeLoader):
    """PyYAML lets a second `exclusions:` replace the first without a word, and reads 010 as 8."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        if repeated := [key for key in keys if keys.count(key) > 1]:
            raise ValueError(f"`{repeated[0]}` is given twice")
        for key, value in node.value:
            if key.value in AS_TYPED and isinstance(value, yaml.CollectionNode):
                for entry in value.value if isinstance(value, yaml.SequenceNode) else chain(*value.value):
                    entry.tag = self.DEFAULT_SCALAR_TAG
            elif key.value in ("target", "event") and value.tag.endswith((":int", ":bool")):
                value.tag = self.DEFAULT_SCALAR_TAG
        return super().construct_mapping(node, deep)


def load_config(path: Path, output: Path | None = None) -> Config:
    try:
        values = yaml.load(path.read_bytes(), _Loader)
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise InputError(f"cannot read the config {path}: {error}") from None
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold keys and values, `inputs` at the least")
    values = {"name": default_name(path), **values, **({"output": output.resolve()} if output else {})}
    return validate(Config, values, str(path), path.parent.resolve())
