"""Start a backfill from Airflow's pages, in Chromium, and compare each date with the command's result:

python -m benchmarks.backfill CONFIG FIRST LAST
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime
from pathlib import Path

import typer
import yaml
from playwright.sync_api import Page, expect, sync_playwright

from benchmarks.common import RESULTS, print_table, same_tables
from infra.local_airflow import USER, Airflow, local_airflow
from nightrec import terminal
from nightrec.jobs.days import days_from
from nightrec.night import backfill
from nightrec.schemas.config import load_config


@contextmanager
def logged_in(airflow: Airflow, dag: str) -> Iterator[Page]:
    """At the DAG's page."""
    if not (chromium := shutil.which("chromium")):
        raise RuntimeError("this needs Chromium: install it, such as with `apt install chromium`")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page(
            base_url=airflow.url, viewport={"width": 1400, "height": 860}, timezone_id="UTC"
        )
        page.set_default_timeout(120_000)
        page.goto(f"/dags/{dag}")
        page.locator("input[name=username]").fill(USER)
        page.locator("input[name=password]").fill(airflow.password)
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Trigger Dag").wait_for()
        yield page


def start_backfill(page: Page, first: date, last: date, picture: Path) -> None:
    """As the runbook says, and newest first."""
    page.get_by_role("button", name="Trigger Dag").click()
    page.get_by_role("dialog").get_by_text("Backfill", exact=True).click()
    for day, time in ((first, "00:00"), (last, "23:59")):
        page.get_by_text("Select date and time").first.click()
        page.locator("input[placeholder='YYYY/MM/DD']:visible").fill(f"{day:%Y/%m/%d}")
        page.locator("input[placeholder='HH:mm']:visible").fill(time)
        page.get_by_text("Date Range").click()
        page.locator("input[placeholder='HH:mm']:visible").wait_for(state="hidden")
    page.get_by_text("Run Backwards").click()
    page.screenshot(path=picture)
    with page.expect_response(lambda answer: answer.url.endswith("/backfills") and answer.ok):
        page.get_by_role("button", name="Run Backfill").click()


def see_green(airflow: Airflow, dag: str, days: list[date], picture: Path) -> None:
    for day in days:
        airflow.finished(dag, day=day, seconds=3600)
    with logged_in(airflow, dag) as page:
        page.goto(f"/dags/{dag}/runs")
        green = page.get_by_role("row").filter(has_text="Backfill").filter(has_text="Success")
        try:
            expect(green).to_have_count(len(days), timeout=60_000)
        finally:
            page.wait_for_timeout(2000)  # the grid comes last
            page.screenshot(path=picture)


def main(path: Path, first: datetime, last: datetime) -> None:
    results, days = RESULTS / "backfill", days_from(first.date(), last.date())
    shutil.rmtree(results, ignore_errors=True)
    results.mkdir(parents=True)
    by_dag, by_command = (load_config(path, results / name) for name in ("by_dag", "by_command"))
    (results / "nightrec.yaml").write_text(yaml.safe_dump(by_dag.model_dump(mode="json")))
    with local_airflow(results / "airflow", [results / "nightrec.yaml"]) as airflow:
        with logged_in(airflow, by_dag.name) as page:
            start_backfill(page, days[0], days[-1], results / "form.png")
        see_green(airflow, by_dag.name, days, results / "green.png")
    terminal.show_log()
    backfill(by_command, days[0], days[-1])
    same = [same_tables(by_dag.output, by_command.output, day) for day in days]
    print_table(
        ["date", "same tables"],
        [[str(day), "yes" if ok else "NO"] for day, ok in zip(days, same, strict=True)],
    )
    raise typer.Exit(0 if all(same) else 1)


if __name__ == "__main__":
    typer.run(main)
