"""Publishing, rollback and retention."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nightrec.jobs.output.ledger import latest, read_ledger
from nightrec.jobs.output.publish import publish, rollback
from nightrec.jobs.run import MANIFEST, Run, run_folders
from nightrec.schemas.errors import InputError, Refusal
from nightrec.schemas.tables import TABLES
from tests.output import config_in, published, ready, seen


@pytest.fixture
def config(tmp_path):
    return config_in(tmp_path)


def whole(config):
    return {folder.name for folder in run_folders(config.output) if Run.whole(folder)}


def test_an_earlier_date_leaves_latest_alone_and_a_rerun_replaces_its_own(config):
    _, second, earlier = (published(config, day) for day in (20, 20, 10))
    assert seen(config.output) == (second, {10: earlier, 20: second})
    for table in TABLES:
        assert pd.read_parquet(config.output / table).run_id.tolist() == [earlier, second]
        everything = duckdb.sql(f"SELECT date, run_id FROM '{config.output / table}/*/*.parquet'").fetchall()
        assert everything == [(date(2024, 3, 10), earlier), (date(2024, 3, 20), second)]


def test_a_reader_keeps_the_whole_old_file(config):
    publish(old := ready(config, 20))
    with latest(config.output, "popular").open("rb") as reader:
        published(config, 21)
        assert reader.read() == old.table("popular").read_bytes()


def test_a_failure_while_copying_publishes_nothing(config):
    old, broken = published(config, 20), ready(config, 21)
    broken.table("metrics").unlink()
    with pytest.raises(FileNotFoundError):
        publish(broken)
    assert seen(config.output) == (old, {20: old})
    assert not [*config.output.rglob("*.draft"), *config.output.glob(".pending")]


def test_an_output_folder_belongs_to_one_name(config, tmp_path):
    rival = ready(config_in(tmp_path, name="other"), 21)
    published(config, 20)
    with pytest.raises(InputError, match="holds the tables of `shop`"):
        publish(rival)


def test_publishers_side_by_side_lose_no_date(config):
    days = [9, 20, 3, 15, 19, 1, 12, 7, 18, 2, 5, 11]
    with ThreadPoolExecutor(6) as threads:
        runs = dict(zip(days, threads.map(lambda day: published(config, day), days), strict=True))
    assert seen(config.output) == (runs[20], runs)


def test_rollback_undoes_a_rerun_and_then_a_date_but_never_the_last_run(config):
    a, b, _, between = (published(config, day) for day in (10, 12, 12, 11))
    rollback(config)
    assert seen(config.output) == (b, {10: a, 11: between, 12: b})
    rollback(config)
    assert seen(config.output) == (a, {10: a, 11: between})
    rollback(config)
    with pytest.raises(InputError, match="readers would find no table"):
        rollback(config)
    assert seen(config.output) == (between, {11: between})


def test_publishing_a_run_twice_takes_one_rollback(config):
    old, new = published(config, 10), ready(config, 11)
    publish(new)
    publish(new)
    rollback(config)
    assert seen(config.output) == (old, {10: old})


def test_a_withdrawn_run_is_never_published_again_nor_one_that_started_from_it(config):
    published(config, 10)
    publish(bad := ready(config, 11))
    heir = ready(config, 12, start=bad.manifest.key)
    rollback(config)
    for run in (bad, heir):
        with pytest.raises(Refusal, match="a rollback has withdrawn"):
            publish(run)


@settings(max_examples=20)
@given(st.lists(st.integers(1, 5), min_size=1, max_size=10))
def test_retention_leaves_all_that_the_promised_rollbacks_need(days):
    """Whatever the order, an output that keeps little rolls back as one that keeps everything."""
    views = []
    for retention in ({"runs": 1, "rollbacks": 2}, {"runs": 99, "rollbacks": 99}):
        with TemporaryDirectory() as folder:
            config = config_in(Path(folder), retention=retention)
            number = {published(config, day): n for n, day in enumerate(days)}
            assert seen(config.output)[0] == seen(config.output)[1][max(days)]
            views.append([])
            for _ in range(min(2, len(days) - 1)):
                if not read_ledger(config).rolled_back().live:
                    break
                assert rollback(config).live.run_id in whole(config)
                live, dates = seen(config.output)
                views[-1].append((number[live], {day: number[run] for day, run in dates.items()}))
    assert views[0] == views[1]


def test_runs_level_off_and_published_dates_stay(tmp_path):
    config = config_in(tmp_path, retention={"runs": 2, "rollbacks": 3})
    (config.output / "runs/2024-03-01/my notes").mkdir(parents=True)
    running, abandoned = ready(config, 25), ready(config, 26)
    os.utime(abandoned.folder / MANIFEST, (0, 0))
    replaced, runs = published(config, 1), {day: published(config, day) for day in range(1, 11)}
    assert whole(config) == {running.folder.name, *(runs[day] for day in (7, 8, 9, 10))}
    assert seen(config.output) == (runs[10], runs)
    assert [path.name for path in config.output.glob(f"runs/*/{runs[2]}/*")] == [MANIFEST]
    assert not [*config.output.glob(f"runs/*/{replaced}"), *config.output.glob("runs/2024-03-26")]
    assert (config.output / "runs/2024-03-01/my notes").exists()
    for _ in range(9):  # past the runs that were kept, the partitions serve
        rollback(config)
    assert seen(config.output) == (runs[1], {1: runs[1]})


@pytest.mark.parametrize(("days", "kept"), [(4, [7, 8, 9, 10]), (1, [9, 10])])
def test_dates_are_deleted_on_request_but_not_one_that_a_rollback_needs(tmp_path, days, kept):
    config = config_in(tmp_path, retention={"published_days": days, "rollbacks": 1})
    runs = {day: published(config, day) for day in range(1, 11)}
    assert seen(config.output)[1] == {day: runs[day] for day in kept}


def test_a_rollback_to_files_deleted_by_hand_changes_nothing(config):
    publish(old := ready(config, 10))
    new = published(config, 10)
    shutil.rmtree(old.folder)
    with pytest.raises(InputError, match="cannot be brought back"):
        rollback(config)
    assert seen(config.output) == (new, {10: new})
