"""The config file's types. A model's own settings are declared beside the model.

The line under each key is its entry in docs/reference.md.
"""

import re
from itertools import chain
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import available_timezones

import yaml
from croniter import croniter
from pydantic import Field, StrictBool, StringConstraints, field_validator

from nightrec.schemas.errors import InputError
from nightrec.schemas.section import Location, Section, validate
from nightrec.schemas.sources import AS_TYPED, EventName, Inputs

Cap = Annotated[int, Field(ge=1, le=1000, strict=True)]
ModelName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$", max_length=50)]
SECRET = re.compile(r"secret|password|token|(access|account)\.?key", re.IGNORECASE)


class Spark(Section):
    master: str = "local[*]"
    """Any Spark master. Workers must see the inputs and the output at the same paths."""
    conf: dict[str, str | bool] = {}
    """Spark settings, which override ours. The driver gets 4 GB. Secrets go in `spark-defaults.conf`."""
    ranks: bool = True
    """Whether a cluster's executors make the users' lists. If not, one machine does, with its GPU if any."""

    @property
    def spreads_ranking(self) -> bool:
        return self.ranks and self.master.partition("[")[0] != "local"

    @field_validator("conf")
    @classmethod
    def _no_secret(cls, conf: dict[str, str | bool]) -> dict[str, str | bool]:
        if secret := next(filter(SECRET.search, conf), None):
            raise ValueError(
                f"`{secret}` would be stored with every run, where the tables' readers can see it. "
                "Put it in spark-defaults.conf, in the folder that SPARK_CONF_DIR names"
            )
        return conf


class Graphs(Section):
    neighbours: int = Field(25, ge=1, le=1000)
    """The most that a node keeps, in a graph of users or of items."""
    hub_cap: int = Field(1000, ge=2)
    """The most members that a shared item, user or tag leads on to, and the most edges that leave a node of
    the knowledge graph."""


class ListRules(Section):
    diversity: float = Field(0, ge=0, lt=1)
    """How much an item's likeness to those above it counts against its place."""
    caps: dict[Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)], Cap] = {}
    """By column of `items`: the most items of a list that may share one of its values."""

    def __bool__(self) -> bool:
        return bool(self.diversity or self.caps)


class Gate(Section):
    max_missed_days: int = Field(0, ge=0)
    """Refuse a log that ends in more empty days than this, of those that usually have events."""
    max_silent_days: int = Field(3, ge=0)
    """Refuse a log that ends in more empty days than this, of any kind."""
    min_volume: float = Field(0.25, ge=0, le=1)
    """Refuse an event type with under this share of its usual count on the night's day."""
    min_familiar_ids: float = Field(0.25, ge=0, le=1)
    """Refuse a day on which the user ids, or the item ids, that were seen before fall under this share of
    the usual, both in number and in proportion."""
    max_lost_share: float = Field(0.5, ge=0, le=1)
    """Refuse a log that lacks over this share of the events that the live run saw, of all types or of one."""
    max_rejected_share: float = Field(0.5, ge=0, le=1)
    """Refuse a log with over this share of its unfiltered rows rejected."""
    max_rejected_jump: float = Field(0.25, ge=0, le=1)
    """Refuse a greater rise in the rejected share: the whole log's over the live run's, or the day's over
    the highest of the same weekday."""
    min_lift: float = Field(0, ge=-1, le=1)
    """Refuse lists whose NDCG@10 less `popular`'s, paired over the judges, has a 95% interval wholly below
    this."""
    min_events: int = Field(30, ge=1)
    """A count that is usually lower is too noisy to judge. For familiar ids, it is a third of this."""
    max_volume: float = Field(4, ge=1)
    """Warn of an event type with over so many times its usual count."""
    min_judges: int = Field(30, ge=2)
    """Warn of fewer judges. The lists are then not held against `popular`."""
    max_coverage_change: float = Field(2, ge=1)
    """Warn where the judges' published top 10 hold so many times more, or fewer, different items than the
    lists that were marked."""


class Retention(Section):
    runs: int = Field(7, ge=1)
    """So many of the most recent runs keep all their files."""
    rollbacks: int = Field(3, ge=1, le=100)
    """So do those that this many rollbacks would bring back."""
    published_days: int | None = Field(None, ge=1)
    """Older dates' tables are deleted. Left out, none ever is."""


class Airflow(Section):
    wait_for: Location | None = None
    """A path that exists once the day's input is complete, such as `exports/{date}/_SUCCESS`. The night waits
    for it, holding no worker."""
    wait_hours: float = Field(6, gt=0)
    """The night fails after so long a wait."""
    retries: int = Field(2, ge=0)
    """For a crash. Exits 2 and 3 are not retried, nor is a model that diverged or timed out."""
    retry_minutes: float = Field(5, ge=0)
    """The pause before a retry."""
    step_hours: float = Field(12, gt=0)
    """A step that runs longer fails, as it would hold up later nights. Training has `fit_timeout_minutes`."""


class Config(Section):
    name: str = Field(pattern=r"^[\w.-]+$", max_length=200)
    """Names the DAG. An output folder belongs to one name. Left out, it is that of the config's folder."""
    inputs: Inputs
    """The files to read."""
    target: EventName | None = None
    """The event to predict. It is required where the log has several."""
    repeats: bool = False
    """Whether to offer an item to a user who already did `target` on it."""
    horizon_days: int = Field(7, ge=1, le=3650)
    """How far ahead a list should be right. It sets the length of the holdout."""
    top_k: int = Field(50, ge=1, le=1000)
    """The length of a list."""
    lists: ListRules = ListRules()
    """Rules that trade accuracy for variety."""
    timezone: str = "UTC"
    """Where a day ends, and the zone of a time with no offset."""
    schedule: str = "0 2 * * *"
    """When the DAG runs, for the day before."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Seeds training, the order of ties, and the holdout of a log with no times."""
    output: Location = Field(Path("out"), validate_default=True)
    """A local or mounted folder. `--output` overrides it."""
    models: dict[str, StrictBool | dict[str, Any]] = {}
    """`NAME: false` turns a model off, and `NAME: {...}` changes its settings. All the others run."""
    own_models: dict[ModelName, Location] = {}
    """Models of your own, each as `NAME: FILE.py:CLASS`."""
    fit_timeout_minutes: float = Field(240, gt=0)
    """A model that trains for longer is stopped and left out."""
    fit_memory_gb: float | None = Field(None, gt=0)
    """What one model's training may take of the host. Left out, half of it. One that needs more is made
    smaller, or left out."""
    warm_start_days: int = Field(7, ge=0)
    """A night starts cold once the last cold one is this old. 0 turns warm starts off."""
    graphs: Graphs = Graphs()
    """How far the graphs are pruned."""
    gate: Gate = Gate()
    """The thresholds of the checks."""
    retention: Retention = Retention()
    """What is kept of past nights."""
    airflow: Airflow = Airflow()
    """Waiting for input, retries and time-outs."""
    spark: Spark = Spark()
    """Where Spark runs, and how."""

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
