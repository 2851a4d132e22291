"""Each expectation can fail, and says on what."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from nightrec.jobs.checks.inputs import check
from nightrec.jobs.checks.tables import gate
from nightrec.jobs.run import Run
from nightrec.schemas.errors import Refusal
from tests.shop import random_log, run_until, write_shop


@pytest.fixture(scope="module")
def ranked(tmp_path_factory):
    inputs = {
        "events": random_log(),
        "items": "item_id,available\ni0,yes\nsold out,no\nspare,\nbanned,yes\n",
        "exclusions": "user_id,item_id\n,banned\nu0,spare\n",
    }
    return run_until("gate", write_shop(tmp_path_factory.mktemp("shop"), inputs, target="buy", top_k=5))


@pytest.fixture
def run(ranked, tmp_path):
    """A copy to damage. It is forced, which must not let a broken table through."""
    return Run.open(shutil.copytree(ranked.folder, tmp_path / "run"), force=True)


def test_what_is_sold_out_or_excluded_for_everyone_is_unavailable(ranked):
    assert set(pd.read_parquet(ranked.table("items")).query("not available").item_id) == {
        "sold out",
        "banned",
    }


def first_row(**values):
    return lambda table: pd.concat([table[:1].assign(**values), table[1:]])


def bought_by_u0():
    return random_log().query("user_id == 'u0' and event == 'buy'").item_id.iloc[0]


@pytest.mark.parametrize(
    ("table", "damage", "fault"),
    [
        ("recommendations", lambda table: table[:0], "rows is 0"),
        ("recommendations", first_row(score=np.nan), "incomplete_rows is 1"),
        ("recommendations", lambda table: table[:-1], "wrong_length_lists is 1"),
        ("recommendations", lambda table: table[table.user_id != "u7"], "wrong_length_lists is 1"),
        (
            "recommendations",
            lambda table: table.replace({"user_id": {"u9": "u999"}}),
            "wrong_length_lists is 2",
        ),
        ("recommendations", first_row(rank=0), "misranked_lists is 1"),
        ("recommendations", lambda table: pd.concat([table[5:], table[:5]]), "unsorted_rows is 1"),
        ("recommendations", lambda table: first_row(item_id=table.item_id[1])(table), "repeated_items is 1"),
        ("recommendations", first_row(item_id="sold out"), "unoffered_items is 1"),
        ("recommendations", first_row(item_id="banned"), "unoffered_items is 1"),
        ("recommendations", first_row(item_id="unheard of"), "unoffered_items is 1"),
        ("recommendations", first_row(item_id="spare"), "blocked_pairs is 1"),
        ("recommendations", first_row(item_id=bought_by_u0()), "blocked_pairs is 1"),
        ("recommendations", first_row(reason=None), "incomplete_rows is 1"),
        ("recommendations", first_row(because_item_id="spare"), "unfounded_reasons is 1"),
        ("similar_items", first_row(similar_item_id="banned"), "similar_faults is 1"),
        ("similar_items", first_row(item_id="i0", similar_item_id="i0"), "similar_faults is 2"),
        ("similar_items", lambda table: table[table.item_id != "spare"], "similar_faults is 1"),
        ("popular", first_row(item_id="banned"), "popular_faults is 1"),
        ("popular", lambda table: table[:-1], "popular_faults is 1"),
        ("metrics", first_row(value=np.nan), "impossible_metrics is 1"),
    ],
)
def test_a_broken_table_is_refused(run, table, damage, fault):
    damage(pd.read_parquet(run.table(table))).to_parquet(run.table(table), index=False)
    with pytest.raises(Refusal, match=f"but {fault} .expect_column_values_to_be_between"):
        gate(run)
    assert json.loads(run.checks("tables").read_text())["success"] is False


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        (lambda events: events.assign(value=0.0), "positive_targets is 0"),
        (first_row(value=np.inf), "incomplete_events is 1"),
        (first_row(timestamp=pd.Timestamp("2024-04-01", tz="UTC")), "late_events is 1"),
    ],
)
def test_a_broken_log_is_refused(run, damage, fault):
    events = damage(pd.read_parquet(run.clean("events")))
    shutil.rmtree(run.clean("events"))
    events.to_parquet(run.clean("events"))
    with pytest.raises(Refusal, match=fault):
        check(run)


def test_a_rule_that_cannot_be_read_stops_the_night(tmp_path):
    inputs = {"events": "user_id,item_id\na,x\n", "items": "item_id,available\nx,yes\nx,sold out\n"}
    with pytest.raises(Refusal, match="rejected_rules is 1"):
        run_until("check", write_shop(tmp_path, inputs))


def test_force_overrides_a_judgement_on_record_and_only_that_once(tmp_path):
    config = write_shop(tmp_path, {"events": "user_id,item_id\na,x\n,x\n,y\n,z\n"})
    assert "rejected_share is 0.75" in run_until("check", config, force=True).result("check")["forced"][0]
    with pytest.raises(Refusal, match=r"rejected_share is 0\.75"):
        run_until("check", config)


def test_the_checks_load_in_a_process_with_no_main_file_such_as_an_airflow_worker():
    program = "import nightrec.jobs.checks.expect; print('loaded')"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "loaded\n"
