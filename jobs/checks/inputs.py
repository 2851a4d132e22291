"""Check the cleaned input before anything is built from it."""

from nightrec.jobs.checks.expect import enforce, event_time, measure
from nightrec.jobs.checks.history import compare_history
from nightrec.jobs.checks.weekdays import compare_weekdays
from nightrec.jobs.database import database
from nightrec.jobs.days import end_of
from nightrec.jobs.output.ledger import read_ledger
from nightrec.jobs.run import Result, Run, run_folder, stored_manifest
from nightrec.schemas.records import RunKey
from nightrec.schemas.suites import input_suite

EVENTS = """
SELECT
    count(*) FILTER (event = $target AND value > 0) AS positive_targets,
    count(*) FILTER (
        user_id IS NULL OR item_id IS NULL OR event IS NULL OR isfinite(value) IS NOT TRUE
    ) AS incomplete_events,
    count(*) FILTER (({time} < $end) IS NOT TRUE) AS late_events
FROM events
"""
VOIDED = "SELECT DISTINCT event FROM events WHERE value <= 0 ORDER BY event"


def check(run: Run) -> Result:
    funnels, day = run.funnels, run.manifest.date
    rejected = {name: sum(funnel.rejected.values()) for name, funnel in funnels.items()}
    ledger, views = read_ledger(run.config), {"events": run.clean("events")}
    if live := run.sibling(ledger.live):
        views["live_events"] = live.clean("events")
    if rejected["events"]:
        views["rejected"] = run.rejected("events")
    published = ledger.before(day)
    levels = _levels(run, published)
    with database(views) as connection:
        query = EVENTS.format(time=event_time(run))
        measures = measure(connection, query, target=run.target, end=end_of(day, run.config.timezone))
        voided = [event for (event,) in connection.sql(VOIDED).fetchall()]
        findings = list(compare_history(connection, run, live)) if live else []
        if run.timed:
            last = published.date if published else None
            findings += compare_weekdays(connection, day, last, levels, run.config, "rejected" in views)
    measures |= {name: run.result("ingest")[name] for name in ("rejected_share", "rejected_rules")}
    places = [
        f"the rejected rows of {name} are in {run.rejected(name)}" for name in funnels if rejected[name]
    ]
    verdict = enforce(run, input_suite(run.config.gate), measures, findings, "; ".join(places))
    return verdict | {"levels": levels, "voided": voided}


def _levels(run: Run, published: RunKey | None) -> dict[str, float]:
    """As that night saw them. Taken from tonight's log, damage that reaches back would excuse itself."""
    manifest = stored_manifest(run_folder(run.config.output, published)) if published else None
    return dict(manifest.steps["check"].result["levels"]) if manifest else {}
