import html
import re
import shutil

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from nightrec.jobs.days import DAY
from nightrec.jobs.output.forget import forget
from nightrec.jobs.output.ledger import latest, partition
from nightrec.jobs.output.publish import rollback
from nightrec.jobs.report.write import report
from nightrec.jobs.run import Run, run_folders
from nightrec.jobs.text import printable
from nightrec.night import take_step
from nightrec.plan import plan
from nightrec.schemas.errors import Refusal
from tests.analyst.cinema import FIRST, HOSTILE, MODELS
from tests.shop import D, nightrec

SECTIONS = "verdict models added rules trend realised coverage change times funnel checks users"


def sections(path):
    """The text of each."""
    found = re.findall(r'<section id="(\w+)".*?>(.*?)</section>', path.read_text(), re.S)
    return {name: " ".join(html.unescape(re.sub("<.*?>", " ", part)).split()) for name, part in found}


def test_the_report_gives_the_verdict_first_and_the_tables_own_figures(run):
    said, output = sections(latest(run.config.output, "report")), run.config.output
    assert list(said) == SECTIONS.split()
    assert sections(run.report) == sections(partition(output, "report", D)) == said
    marks = pd.read_parquet(run.table("metrics")).query("segment == 'all' and metric == 'ndcg@10'")
    marks = marks.set_index(["split", "model"]).value
    lift, (_, low, high) = (
        marks["judges", "nightrec"] - marks["judges", "popular"],
        run.result("rank")["lift"],
    )
    assert said["verdict"].startswith("Published The lists are better")
    assert f"{lift:+.3f} lift over popular 95% interval {low:+.3f} to {high:+.3f}" in said["verdict"]
    assert "no daily snapshot" in said["verdict"]
    assert all(re.search(rf"{name} [a-z ,]+ {marks['judges', name]:.3f}", said["models"]) for name in MODELS)
    assert (
        f"accuracy {marks['judges', 'without_rules']:.3f} {marks['judges', 'nightrec']:.3f}" in said["rules"]
    )
    assert f"{FIRST} {D}" in said["trend"]
    assert f"{marks['realised', 'nightrec']:.3f}" in said["realised"]
    assert "not an A/B test" in said["realised"]
    old, new = (
        pd.read_parquet(partition(output, "recommendations", day))
        .query("rank <= 10")
        .groupby("user_id")
        .item_id.agg(set)
        for day in (FIRST, D)
    )
    assert f"has {(new - old).dropna().map(len).mean():.1f} new items" in said["change"]
    assert f"{len(set().union(*new))} in a top 10" in said["coverage"]
    assert f"kept {run.funnels['events'].kept:,}" in said["funnel"]


def test_a_run_that_is_not_published_does_not_say_that_it_is(run):
    report(run)
    assert sections(run.report)["verdict"].startswith("Ready, but not published")


def test_a_night_refused_for_its_input_gets_a_report_and_the_live_one_stays(path, run):
    live = latest(run.config.output, "report").read_bytes()
    result = nightrec("run", path, "--date", D + 9 * DAY, "--models", "popular")
    refused = Run.open(run_folders(run.config.output)[-1])
    said = sections(refused.report)
    assert (result.exit_code, str(refused.report) in result.output) == (3, True)
    assert re.match(f"Refused .* the input is stale.* Readers keep the lists of {D}", said["verdict"])
    assert re.match(
        "Checks 1 failed.* failed The log has recent events silent_days: at most 3 9 ", said["checks"]
    )
    assert list(said) == ["verdict", "trend", "times", "funnel", "checks"]
    assert latest(run.config.output, "report").read_bytes() == live


def test_a_night_refused_for_a_broken_table_still_shows_its_models(run):
    pd.read_parquet(run.table("recommendations"))[:0].to_parquet(run.table("recommendations"))
    with run.amending() as manifest:
        del manifest.steps["gate"], manifest.steps["report"], manifest.steps["publish"]
    with pytest.raises(Refusal):
        take_step(next(step for step in plan(MODELS) if step.name == "gate"), run.folder)
    said = sections(run.report)
    assert re.match("Refused .* rows is 0", said["verdict"])
    assert "kgacn" in said["models"]


def test_a_rollback_brings_the_earlier_report_back(run):
    rollback(run.config)
    assert "24 March 2024" in latest(run.config.output, "report").read_text()
    assert not partition(run.config.output, "report", D).exists()


def test_a_forgotten_user_leaves_every_report_and_the_others_stay(run):
    def shown():
        reports = run.config.output.rglob("*.html")
        return [
            html.unescape(id) for each in reports for id in re.findall("User <bdi>(.*?)<", each.read_text())
        ]

    before = shown()
    erased = max(before, key=before.count)
    forget(run.config, [erased])
    assert before.count(erased) >= 4
    assert sorted(shown()) == sorted(user for user in before if user != erased)


@pytest.mark.slow
@pytest.mark.xdist_group("cinema")
@pytest.mark.parametrize("width", [1400, 360])
def test_in_a_browser_it_asks_for_nothing_fits_the_width_and_shows_titles_as_text(run, width):
    items = pd.read_parquet(run.table("items"))
    items.assign(title=[HOSTILE[n % len(HOSTILE)] + "x" * 90 for n in items.index]).to_parquet(
        run.table("items")
    )
    report(run)
    with (
        sync_playwright() as driver,
        driver.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        page, heard = browser.new_page(viewport={"width": width, "height": 800}), []
        for event in ("request", "console", "pageerror"):
            page.on(event, lambda what: heard.append(what))
        page.goto(run.report.as_uri())
        page.locator("summary").click()
        assert [each.url for each in heard] == [run.report.as_uri()]
        assert page.title() == f"shop, {D}: held"
        assert page.locator("script, img").count() == 0
        assert all(printable(title) in page.inner_text("#users") for title in HOSTILE)
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert page.locator("#models rect").first.bounding_box()["width"] > 50
