"""The gate's stored results."""

from nightrec.jobs import storage
from nightrec.jobs.run import Run
from nightrec.schemas.records import Check, Checks

SUITES = {"check": "input", "gate": "tables"}
GRAVEST_FIRST = "failed", "forced", "warning", "passed", "not measured"


def checks(run: Run) -> list[Check]:
    judged = {*run.manifest.ended_as("stopped"), *filter(run.manifest.finished, SUITES)}
    paths = [run.checks(suite) for step, suite in SUITES.items() if step in judged]
    found = [check for path in paths if path.exists() for check in storage.read_record(path, Checks).checks]
    return sorted(found, key=lambda check: GRAVEST_FIRST.index(check.outcome))
