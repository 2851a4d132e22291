"""Many nights in a row, and backfills side by side."""

import subprocess
import sys
import time
from datetime import date

import pandas as pd
import pytest

from benchmarks.common import same_tables
from benchmarks.replay import night
from nightrec.jobs.days import DAY, days_from
from nightrec.jobs.output.ledger import latest, read_ledger
from nightrec.jobs.run import Run, run_folders
from nightrec.schemas.config import load_config
from tests.output import writer
from tests.shop import D, nightrec, weekly_log, write_shop

pytestmark = pytest.mark.slow


def test_three_weeks_with_a_long_closure_need_no_help(tmp_path):
    log, closed = weekly_log(), days_from(date(2024, 3, 15), date(2024, 3, 25))
    config = load_config(
        write_shop(tmp_path, {"events": log[~log.timestamp.dt.date.isin(closed)]}, target="buy")
    )
    days = days_from(D - 20 * DAY, D)
    verdicts = {day: night(config, day, ["popular"]) for day in days}
    assert [day for day in days if verdicts[day].startswith("refused: the input is stale")] == closed
    assert list(read_ledger(config).standing) == [day for day in days if day not in closed]
    assert sum(verdict == "published, warm" for verdict in verdicts.values()) >= 7
    assert sum(bool(Run.whole(folder)) for folder in run_folders(config.output)) == config.retention.runs


def test_two_backfills_and_a_night_at_once_never_move_latest_back_or_harm_a_date(tmp_path):
    path = write_shop(
        tmp_path, {"events": weekly_log()}, target="buy", retention={"runs": 1}, gate={"min_lift": -1}
    )
    config, days = load_config(path), days_from(D - 2 * DAY, D)
    commands = [
        ["backfill", "--from", days[0], "--to", days[1], "--newest-first"],
        ["backfill", "--from", days[0], "--to", days[1]],
        ["run", "--date", D, "--cold"],
    ]
    processes = [
        subprocess.Popen([sys.executable, "-m", "nightrec", *map(str, each), path, "--models", "history"])
        for each in commands
    ]
    live, shown = [], latest(config.output, "popular")
    while any(process.poll() is None for process in processes):
        if shown.exists():
            live.append(writer(shown))
        time.sleep(0.05)
    assert [process.returncode for process in processes] == [0, 0, 0]
    date_of = {key.run_id: key.date for key in read_ledger(config).published}
    assert pd.Series([date_of[run] for run in (*live, writer(shown))]).is_monotonic_increasing
    assert date_of[writer(shown)] == D
    options = ["--from", days[0], "--to", D + DAY, "--models", "history", "--output", tmp_path / "alone"]
    alone = nightrec("backfill", path, *options)
    assert (alone.exit_code, "2024-04-01: the input check failed" in alone.output) == (3, True)
    assert all(same_tables(config.output, tmp_path / "alone", day) for day in days)
