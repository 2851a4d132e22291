"""The config file's types. A model's own settings are declared beside the model."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar
from zoneinfo import available_timezones

import yaml
from croniter import croniter
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from nightrec.schemas.errors import InputError
from nightrec.schemas.inputs import INPUTS


class Section(BaseModel):
    """A part of the config: fixed once read, and with no unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context["folder"], path) if info.context else path


Location = Annotated[Path, AfterValidator(_beside_config)]
EventName = Annotated[str, AfterValidator(lambda name: name.strip().lower())]


class Source(Section):
    """Where an input is, and how its columns map to ours."""

    path: Location
    columns: dict[str, str | None] = {}
    where: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _short_form(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value


class Log(Source):
    event: EventName | None = None


class Described(Source):
    attributes: list[str] | None = None
    """The columns to use as attributes. Left out, all the others."""


class Inputs(Section):
    events: Log
    items: Described | None = None
    users: Described | None = None
    social: Source | None = None
    triples: Source | None = None
    links: Literal["same_ids"] | Source | None = Field(None, union_mode="left_to_right")
    exclusions: Source | None = None
    forget: Source | None = None

    @property
    def sources(self) -> dict[str, Source]:
        return {name: source for name, source in self if isinstance(source, Source)}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.triples and not self.links:
            raise ValueError("`triples` needs `links`: a table of item_id and entity, or `links: same_ids`")
        for name, source in self.sources.items():
            known = INPUTS[name].columns
            if unknown := sorted(source.columns.keys() - known):
                raise ValueError(f"{name}.columns has `{unknown[0]}`; its keys can be {', '.join(known)}")
            if needed := [
                column for column in INPUTS[name].required if not source.columns.get(column, column)
            ]:
                raise ValueError(f"{name}.columns cannot do without `{needed[0]}`")
        return self


class Spark(Section):
    master: str = "local[*]"
    conf: dict[str, str | bool] = {}


class Graphs(Section):
    neighbours: int = Field(25, ge=1, le=1000)
    """The most that a node keeps, in a graph of users or of items."""
    hub_cap: int = Field(1000, ge=2)
    """The most members that an item, user or tag leads on to, when nodes are linked through it."""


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
    timezone: str = "UTC"
    schedule: str = "0 2 * * *"
    seed: int = Field(0, ge=0, lt=2**31)
    output: Location = Field(Path("out"), validate_default=True)
    models: dict[str, StrictBool | dict[str, Any]] = {}
    fit_timeout_minutes: float = Field(240, gt=0)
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


S = TypeVar("S", bound=Section)


def validate(section: type[S], values: Any, label: str, folder: Path | None = None) -> S:
    """Check `values`, and name each bad key as the user wrote it."""
    try:
        return section.model_validate(values, context={"folder": folder} if folder else None)
    except ValidationError as error:
        plain = {"extra_forbidden": "unknown key", "missing": "this key is required"}
        faults = [
            f"{'.'.join(map(str, fault['loc']))}: "
            + plain.get(fault["type"], fault["msg"].removeprefix("Value error, "))
            for fault in error.errors()
        ]
        raise InputError(f"{label}: {'; '.join(faults)}") from None


def _default_name(path: Path) -> str:
    """A config with no `name` takes its folder's."""
    folder = path.resolve().parent.name
    return "".join(c if c.isalnum() or c in "._-" else "_" for c in folder) or "nightrec"


class _Loader(yaml.SafeLoader):
    """PyYAML lets a second `exclusions:` replace the first without a word."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        if repeated := [key for key in keys if keys.count(key) > 1]:
            raise ValueError(f"`{repeated[0]}` is given twice")
        return super().construct_mapping(node, deep)


def load_config(path: Path, output: Path | None = None) -> Config:
    try:
        values = yaml.load(path.read_bytes(), _Loader)
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise InputError(f"cannot read the config {path}: {error}") from None
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold keys and values, `inputs` at the least")
    values = {"name": _default_name(path), **values, **({"output": output.resolve()} if output else {})}
    return validate(Config, values, str(path), path.parent.resolve())
