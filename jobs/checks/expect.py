"""Hold the measures of a run's files to a suite."""

import logging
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
from nightrec.schemas.records import Check, Checks

log = logging.getLogger(__name__)

Measures = dict[str, float | None]


class Finding(NamedTuple):
    """A value of a measure, and what it means in plain words. Of several, the worst counts."""

    measure: str
    value: float
    words: str


def measure(connection: duckdb.DuckDBPyConnection, query: str, **parameters: object) -> Measures:
    """The one row of `query`, by column name."""
    (row,) = connection.execute(query, parameters).fetchall()
    return {column[0]: value for column, value in zip(connection.description, row, strict=True)}


def event_time(run: Run) -> str:
    """As SQL, in microseconds. In a log with no times, every event is long ago."""
    return "epoch_us(timestamp)" if run.timed else "'-inf'::DOUBLE"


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
    taken = {name: value for name, value in measures.items() if words.get(name, True)}
    storage.write_record(run.checks(suite.name), _record(results, taken, run.force))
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


def _record(results: gx.core.ExpectationSuiteValidationResult, taken: Measures, force: bool) -> Checks:
    failures = (each.expectation_config for each in results.results if not each.success)
    failed, checks = {config.kwargs["column"] for config in failures if config}, []
    outcomes = {"broken": "failed", "judgement": "forced" if force else "failed", "warning": "warning"}
    for config in (result.expectation_config for result in results.results):
        if config and config.meta and config.type.endswith("between"):
            name, least, most = (config.kwargs.get(key) for key in ("column", "min_value", "max_value"))
            quiet = "passed" if name in taken else "not measured"
            outcome = outcomes[config.meta["gravity"]] if name in failed else quiet
            found = {"meaning": config.meta["meaning"], "outcome": outcome, "value": taken.get(str(name))}
            checks.append(Check.model_validate({"measure": name, "least": least, "most": most, **found}))
    return Checks(success=bool(results.success), checks=checks, validation=results.to_json_dict())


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
