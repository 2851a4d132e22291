"""nightrec from Python: run a night, load a published one, or fit one model on data frames."""

import datetime as dt
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nightrec.extras import require_spark
from nightrec.jobs.days import today
from nightrec.jobs.output.ledger import partition, published_run, stored_ledger
from nightrec.jobs.recommender import Recommender
from nightrec.jobs.run import Run, run_folder
from nightrec.night import run_night
from nightrec.schemas.config import Config, load_config
from nightrec.schemas.errors import InputError
from nightrec.schemas.inputs import INPUTS
from nightrec.schemas.section import validate
from nightrec.schemas.tables import PUBLISHED, REPORT, TABLES

Day = dt.date | str


@dataclass(frozen=True)
class Night:
    """One run's tables, report and models."""

    date: dt.date
    run_id: str
    folder: Path
    files: Mapping[str, Path]

    def table(self, name: str) -> pd.DataFrame:
        """One of recommendations, similar_items, popular, items and metrics."""
        if name not in TABLES:
            raise InputError(f"there is no table `{name}`; the tables are {', '.join(TABLES)}")
        with suppress(FileNotFoundError):
            table = pq.read_table(self.files[name], partitioning=None)
            if not pc.any(pc.not_equal(table["run_id"], self.run_id)).as_py():
                return table.to_pandas()
        raise InputError(f"this run of {self.date} has been replaced or deleted: load it again")

    @property
    def report(self) -> Path:
        self.table("popular")  # the report lies where its successor's will
        return self.files[REPORT]

    def model(self, name: str) -> Recommender:
        """As it was trained on the whole history."""
        if not (whole := Run.whole(self.folder)):
            raise InputError(f"retention has deleted the models of {self.date}")
        return Recommender.of(whole, name)


def run(
    config: Path | str,
    date: Day | None = None,
    *,
    models: Iterable[str] | str | None = None,
    publish: bool = True,
    force: bool = False,
    cold: bool = False,
    output: Path | str | None = None,
) -> Night:
    """Run one night, as `nightrec run` does."""
    settings = load_config(Path(config), Path(output) if output else None)
    names = [models] if isinstance(models, str) else list(models or ())
    done = run_night(settings, _day(date), names, publish, force, cold=cold)
    if publish:
        return load(settings.output, done.manifest.date)
    files = {name: done.table(name) for name in TABLES} | {REPORT: done.report}
    return Night(done.manifest.date, done.manifest.run_id, done.folder, files)


def load(output: Path | str, date: Day | None = None) -> Night:
    """The run that is published for a date, or else the live one. It only reads the folder."""
    output = Path(output).absolute()
    key = published_run(output, stored_ledger(output), _day(date))
    files = {name: partition(output, name, key.date) for name in PUBLISHED}
    return Night(key.date, key.run_id, run_folder(output, key), files)


def fit(model: str, events: Any, *, settings: Mapping[str, Any] | None = None, **more: Any) -> Recommender:
    """Train one model on frames, as a night would. `more` holds other inputs, and keys of the config."""
    require_spark()
    from nightrec.jobs.spark.ingest import newest_date

    frames = {"events": events} | {name: more.pop(name) for name in INPUTS if name in more}
    plain = json.loads(
        json.dumps(dict(settings or {}), default=np.generic.item)
    )  # a sweep gives numpy's numbers
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        inputs = {name: _source(frame, name, folder) for name, frame in frames.items() if frame is not None}
        ours = {"inputs": inputs, "output": folder / "out", "models": {model: plain}}
        if taken := more.keys() & ours:
            raise InputError(f"fit takes no `{min(taken)}`. The model's settings go in `settings`")
        config = validate(Config, {"name": "fit"} | more | ours, "fit", Path.cwd())
        day = newest_date(config, today(config.timezone))
        return Recommender.of(run_night(config, day, [model], publish=False, force=True), model)


def _source(frame: Any, name: str, folder: Path) -> Any:
    """What the config itself takes, such as a path or `same_ids`, stays as it is."""
    if isinstance(frame, str | dict | list):
        return frame
    if isinstance(frame, Path):
        return str(frame)
    if isinstance(frame, pd.DataFrame):
        named = [level for level in frame.index.names if level and level not in frame.columns]
        frame = frame.reset_index(named).reset_index(drop=True)
    try:  # Polars' own conversion gives categories in a form that Parquet takes
        table = frame.to_arrow() if hasattr(frame, "to_arrow") else pa.table(frame)
        pq.write_table(table, path := folder / f"{name}.parquet")
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise InputError(
            f"`{name}` is no frame with plain values of one type in each column: {error}"
        ) from None
    return str(path)


def _day(given: Day | None) -> dt.date | None:
    """A datetime, as pandas gives, stands for its day."""
    try:
        return None if given is None else dt.datetime.fromisoformat(str(given)).date()
    except ValueError:
        raise InputError(f"`{given}` is not a date such as 2024-03-31") from None
