"""Check the cleaned input before anything is built from it."""

from nightrec.jobs.days import end_of
from nightrec.jobs.expect import database, enforce, measure
from nightrec.jobs.run import Result, Run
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


def check(run: Run) -> Result:
    columns, funnels = run.result("ingest")["columns"], run.funnels
    query = EVENTS.format(
        time="epoch_us(timestamp)" if "timestamp" in columns["events"] else "'-inf'::DOUBLE"
    )
    with database({"events": run.clean("events")}) as connection:
        measures = measure(
            connection, query, target=run.target, end=end_of(run.manifest.date, run.config.timezone)
        )
    rejected = {name: sum(funnel.rejected.values()) for name, funnel in funnels.items()}
    # Filtered rows are left out of the share: later events must not sway an earlier night.
    measures["rejected_share"] = rejected["events"] / (
        funnels["events"].rows - sum(funnels["events"].filtered.values())
    )
    rules = [name for name in funnels if name in ("exclusions", "forget") or "available" in columns[name]]
    measures["rejected_rules"] = sum(rejected[name] for name in rules)
    places = [
        f"the rejected rows of {name} are in {run.rejected(name)}" for name in funnels if rejected[name]
    ]
    return enforce(run, input_suite(run.config.gate), measures, "; ".join(places))
