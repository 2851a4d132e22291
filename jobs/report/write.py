"""Gather what a run has to show, however far it got."""

import logging
from typing import Any

from nightrec.jobs import storage
from nightrec.jobs.days import DAY, today
from nightrec.jobs.output.ledger import read_ledger
from nightrec.jobs.report import lists
from nightrec.jobs.report.checks import checks
from nightrec.jobs.report.marks import Marks, trend
from nightrec.jobs.report.render import render
from nightrec.jobs.run import Result, Run
from nightrec.jobs.sources import undated_sides
from nightrec.schemas.errors import Refusal
from nightrec.schemas.tables import REPORT

log = logging.getLogger(__name__)


def report(run: Run) -> Result:
    """One page for now, and one for `publish` to put in its place."""
    found = _gather(run)
    for path, verdict in ((run.table(REPORT), "published"), (run.report, "held")):
        storage.write_text(path, render("report.html", verdict=verdict, **found))
    log.info(f"The report is {run.report}")
    return {}


def report_stop(run: Run, stop: Exception) -> None:
    verdict = "refused" if isinstance(stop, Refusal) else "stopped"
    storage.write_text(run.report, render("report.html", verdict=verdict, why=str(stop), **_gather(run)))
    log.info(f"The report is {run.report}")


def _gather(run: Run) -> dict[str, Any]:
    manifest, config, ledger = run.manifest, run.config, read_ledger(run.config)
    done = {name: step.result for name, step in manifest.steps.items() if manifest.finished(name)}
    marks = Marks.read(run.table("metrics")) if "rank" in done else Marks({})
    return {
        "manifest": manifest,
        "config": config,
        "live": ledger.live,
        "done": done,
        "undated": undated_sides(config) if manifest.date < today(config.timezone) - DAY else [],
        "marks": marks,
        "trend": trend(config.output, ledger, manifest.date, marks),
        "lists": lists.survey(run) if "rank" in done else None,
        "change": lists.change(run, ledger.before(manifest.date)) if "rank" in done else None,
        "funnels": run.funnels if "ingest" in done else {},
        "checks": checks(run),
    }
