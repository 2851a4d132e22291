"""Take measures of a run's files with DuckDB, and hold them to a suite."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from glob import escape
from pathlib import Path
from tempfile import TemporaryDirectory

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


def enforce(run: Run, suite: gx.ExpectationSuite, measures: Measures, detail: str = "") -> Result:
    """Store the suite's results with the run, and refuse the night if any failure stands."""
    results = _validate(suite, measures)
    with storage.replacing(run.checks(suite.name)) as draft:
        draft.write_text(json.dumps(results.to_json_dict(), indent=2), encoding="utf-8")
    refused: list[str] = []
    forced: list[str] = []
    for failed in (result.expectation_config for result in results.results if not result.success):
        assert failed is not None
        column, meta = failed.kwargs["column"], failed.meta or {}
        bounds = ", ".join(
            f"{key} {value:g}" for key, value in failed.kwargs.items() if key.endswith("_value")
        )
        fault = (
            f"expected that {meta['meaning']}, but {column} is {measures[column]} ({failed.type}: {bounds})"
        )
        (forced if run.force and meta["judgement"] else refused).append(fault)
    if refused:
        raise Refusal("\n  ".join([f"the {suite.name} check failed:", *refused, detail]).rstrip())
    for fault in forced:
        log.warning(f"Forced past a failed check: {fault}")
    return {"measures": measures, "forced": forced}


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
