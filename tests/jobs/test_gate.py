"""The gate's judgement of a log, against its own past weeks and against the live run."""

import json
import shutil
from datetime import date

import pandas as pd
import pytest

from nightrec.jobs import storage
from nightrec.jobs.checks.tables import gate
from nightrec.jobs.days import DAY
from nightrec.jobs.run import Run
from nightrec.schemas.errors import Refusal
from tests.shop import D, run_until, weekly_log, write_shop

LOG = weekly_log()
DAYS = LOG.timestamp.dt.date
TONIGHT, SATURDAY = DAYS == D, D - DAY


@pytest.fixture(scope="module")
def friday(tmp_path_factory):
    config = write_shop(tmp_path_factory.mktemp("shop"), {"events": LOG}, target="buy", top_k=10)
    return run_until("publish", config, D - 2 * DAY)


@pytest.fixture
def checked(friday, tmp_path):
    """Check a log in a folder where Friday is live."""
    shutil.copytree(friday.config.output, tmp_path / "out")

    def check(log, day=D, last="check", force=False, **settings):
        config = write_shop(tmp_path, {"events": log}, target="buy", **settings)
        return run_until(last, config, day, force=force).result("check")

    return check


def prefixed(column, rows):
    return LOG.assign(**{column: LOG[column].mask(rows, "X-" + LOG[column])})


@pytest.mark.parametrize(
    ("log", "day"),
    [(LOG, D), (LOG, SATURDAY), (LOG, date(2024, 2, 20)), (LOG[DAYS.min() + 2 * DAY <= DAYS], D)],
    ids=["open", "closed as every week", "backfill", "rolling export"],
)
def test_an_ordinary_night_passes_without_a_word(checked, log, day):
    assert checked(log, day)["warnings"] == []


@pytest.mark.parametrize(
    ("log", "day", "reason"),
    [
        (LOG[~TONIGHT], D, "2024-03-31 has no event, and a Sunday usually has"),
        (LOG, D + 40 * DAY, "stale: it has no event since 2024-03-31"),
        (LOG, D + 400 * DAY, "stale: it has no event in the last 70 days"),
        (LOG[~TONIGHT | (LOG.index % 10 == 0)], D, "`view` events, and a Sunday usually has"),
        (LOG[~TONIGHT | (LOG.event != "cart")], D, "has 0 `cart` events"),
        (LOG[(DAYS < D - 3 * DAY) | (LOG.event != "cart")], D, "has 0 `cart` events"),
        (LOG[(DAYS < D - 6 * DAY) | (LOG.index % 10 == 0)], D, "events, and a Sunday usually has"),
        (LOG[LOG.event != "cart"], D, "`cart` events that the live run saw are not in this log"),
        (LOG[::10], D, "that the live run saw are not in this log"),
        (LOG[DAYS > D - 5 * DAY], D, "that the live run saw are not in this log"),
        (prefixed("user_id", DAYS <= D), D, "its ids may have changed format"),
        (prefixed("user_id", TONIGHT), D, r"only 0 of the \d+ user ids of 2024-03-31 were seen before"),
        (prefixed("item_id", DAYS >= D - DAY), D, r"only 0 of the \d+ item ids"),
        (
            LOG.assign(user_id=LOG.user_id.mask(TONIGHT & (LOG.index % 2 == 0))),
            D,
            "of the rows of .* rejected",
        ),
        (pd.concat([LOG, LOG[::2].assign(timestamp=None)]), D, "33% of the log's rows are rejected"),
    ],
    ids=range(15),
)
def test_a_damaged_log_is_refused_in_plain_words(checked, log, day, reason):
    with pytest.raises(Refusal, match=reason):
        checked(log.astype({"timestamp": LOG.timestamp.dtype}), day)


def test_a_surge_of_newcomers_is_only_a_warning(checked):
    crowd = pd.concat([LOG[TONIGHT].assign(user_id=lambda log: log.user_id + f"-{n}") for n in range(9)])  # noqa: B023
    (warning,) = checked(pd.concat([LOG, crowd]))["warnings"]
    assert "gate.max_volume is 4" in warning


def test_thresholds_come_from_the_config(checked):
    assert checked(LOG[~TONIGHT], gate={"max_missed_days": 1})["measures"]["missed_days"] == 1


def test_a_change_is_refused_for_as_long_as_it_lasts_until_force_makes_it_the_new_normal(checked):
    late = DAYS >= D - 6 * DAY
    crowd = LOG.user_id.mask(late, "X" + (LOG.index % 2500).astype(str))
    log = LOG.assign(user_id=crowd)[(LOG.event != "cart") | ~late]
    for day in (D - 6 * DAY, D - 5 * DAY):
        with pytest.raises(Refusal, match="has 0 `cart` events"):
            checked(log, day)
    assert len(checked(log, D - 5 * DAY, "publish", force=True)["forced"]) == 2
    assert not checked(log, D - 4 * DAY)["forced"]


def test_a_first_night_on_an_export_that_ends_in_mid_day_is_warned_and_not_refused(tmp_path):
    log = LOG[LOG.timestamp < "2024-03-31 03:00"]
    run = run_until("check", write_shop(tmp_path, {"events": log}, target="buy"))
    assert "a Sunday usually has" in run.result("check")["warnings"][0]


def judged(friday, tmp_path, **verdict):
    run = Run.open(shutil.copytree(friday.folder, tmp_path / "run"))
    with run.amending() as manifest:
        manifest.steps["rank"].result.update(verdict)
    return Run.open(run.folder)


def test_lists_worse_than_popular_are_refused_but_not_on_few_judges_or_a_wide_interval(friday, tmp_path):
    assert friday.result("rank")["lift"] == [0, 0, 0]
    with pytest.raises(Refusal, match="the lists are worse than `popular`"):
        gate(judged(friday, tmp_path / "a", lift=[-0.2, -0.3, -0.1]))
    assert gate(judged(friday, tmp_path / "b", lift=[-0.2, -0.5, 0.1]))["warnings"] == []
    assert (
        "3 judges" in gate(judged(friday, tmp_path / "c", lift=[-0.2, -0.3, -0.1], judges=3))["warnings"][0]
    )


def test_coverage_far_from_that_of_the_marked_lists_is_a_warning(friday, tmp_path):
    run = judged(friday, tmp_path)
    assert json.loads(run.checks("tables").read_text())["success"]
    metrics = storage.read_table(run.table("metrics")).to_pandas()
    metrics.loc[metrics.metric == "coverage@10", ["value", "low", "high"]] /= 3
    metrics.to_parquet(run.table("metrics"))
    assert "the metrics may not describe these tables" in gate(run)["warnings"][0]
