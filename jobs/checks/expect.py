"""Take measures of a run's files with DuckDB, and hold them to a suite."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from glob import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import duckdb
import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)

from nightrec.jobs import storage
from nightrec.jobs.run import Result, Run
from nightrec.schemas.errors import Refusal

log = logging.getLogger(__name__)

Measures = dict[str, float | None]


class Finding(NamedTuple):
    """A value of a measure, and what it means in plain words. Of several, the worst counts."""

    measure: str
    value: float
    words: str


@contextmanager
def database(views: dict[str, Path]) -> Iterator[duckdb.DuckDBPyConnection]:
    """With a view of each Parquet file or folder."""
    with (
        TemporaryDirectory() as spill,
        duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": spill}) as connection,
    ):
        connection.execute("SET enable_progress_bar = false")
        for name, path in views.items():
            pattern = escape(str(path)) + ("/*.parquet" if path.is_dir() else "")
            connection.read_parquet(pattern, hive_partitioning=False).create_view(name)
        yield connection


def measure(connection: duckdb.DuckDBPyConnection, query: str, **parameters: object) -> Measures:
    """The one row of `query`, by column name."""
    (row,) = connection.execute(query, parameters).fetchall()
    return {column[0]: value for column, value in zip(connection.description, row, strict=True)}


def event_time(run: Run) -> str:
    """As SQL, in microseconds. In a log with no times, every event is long ago."""
    return (
        "epoch_us(timestamp)"
        if "timestamp" in run.result("ingest")["columns"]["events"]
        else "'-inf'::DOUBLE"
    )


def enforce(
    run: Run, suite: gx.ExpectationSuite, measures: Measures, findings: list[Finding], detail: str = ""
) -> Result:
    """Store the suite's results with the run, and refuse the night if any failure stands."""
    words = {}
    for expectation in suite.expectations:
        meta = expectation.meta or {}
        if "unmeasured" in meta:
            name, worst = meta["measure"], min if meta["floor"] else max
            found = [(each.value, each.words) for each in findings if each.measure == name]
            value, words[name] = worst(found, key=lambda each: each[0], default=(meta["unmeasured"], ""))
            measures = measures | {name: value}
    results = _validate(suite, measures)
    with storage.replacing(run.checks(suite.name)) as draft:
        draft.write_text(json.dumps(results.to_json_dict(), indent=2), encoding="utf-8")
    faults: dict[str, list[str]] = {"broken": [], "judgement": [], "warning": []}
    for failed in (result.expectation_config for result in results.results if not result.success):
        assert failed is not None
        column, meta = failed.kwargs["column"], failed.meta or {}
        bounds = {key: value for key, value in failed.kwargs.items() if key.endswith("_value")}
        if column in words:
            fault = f"{words[column]} ({column} is {measures[column]:.3g}, and {meta['limit']})"
        else:
            listed = ", ".join(f"{key} {value:g}" for key, value in bounds.items())
            fault = f"expected that {meta['meaning']}, but {column} is {measures[column]}"
            fault += f" ({failed.type}: {listed})"
        faults[meta["gravity"]].append(fault)
    for fault in faults["warning"]:
        log.warning(fault)
    if refused := faults["broken"] + ([] if run.force else faults["judgement"]):
        remedy = "" if faults["broken"] else "If this is as it should be, run the night again with force"
        raise Refusal(
            "\n  ".join(filter(None, [f"the {suite.name} check failed:", *refused, detail, remedy]))
        )
    for fault in faults["judgement"]:
        log.warning(f"Forced past a failed check: {fault}")
    return {"measures": measures, "forced": faults["judgement"], "warnings": faults["warning"]}


def _validate(suite: gx.ExpectationSuite, measures: Measures) -> gx.core.ExpectationSuiteValidationResult:
    settings = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        analytics_enabled=False,
        progress_bars=ProgressBarsConfig(globally=False),
    )
    context = gx.get_context(project_config=settings, mode="ephemeral")
    asset = context.data_sources.add_pandas("nightrec").add_dataframe_asset(suite.name)
    frame = pd.DataFrame([measures], dtype=float)
    return (
        asset.add_batch_definition_whole_dataframe("measures").get_batch({"dataframe": frame}).validate(suite)
    )
