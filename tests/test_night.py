"""Whole nights, and invariants 1 and 2."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow.parquet as pq
import pytest

from nightrec.check import check
from nightrec.jobs.fit import refuse_nan
from nightrec.jobs.rank import load_panel
from nightrec.models.progress import silent
from nightrec.models.registry import MODELS
from nightrec.models.trainer import Diverged
from nightrec.night import run_night, take_step
from nightrec.plan import plan
from nightrec.schemas.config import load_config
from nightrec.schemas.errors import Refusal, StepFailed
from nightrec.schemas.tables import TABLES
from tests.shop import QUICK, D, published, random_log, rows, run_until, write_shop

TOP_K = 12
ODD_USERS = pd.DataFrame(
    [("glutton", f"i{item}", "buy", 1) for item in range(35)]
    + [
        ("returner", "i2", "buy", -1),
        ("browser", "i3", "view", 1),
        ("gone", "i4", "buy", 1),
        ("o'é/=1", "i5", "buy", 1),
    ],
    columns=["user_id", "item_id", "event", "value"],
).assign(timestamp=pd.Timestamp("2024-03-02", tz="UTC"))
PLANTED = pd.DataFrame({"user_id": [f"u{user}" for user in range(10)]}).assign(
    item_id="planted", event="buy", value=1, timestamp=pd.Timestamp("2024-03-30", tz="UTC")
)
LOG = pd.concat([random_log(), ODD_USERS, PLANTED], ignore_index=True)
SIDE = {
    "items": "item_id,available,kind\ni0,false,a\ni7,true,a\ni8,,b\nunsold,true,b\n",
    "users": "user_id,town\nu1,x\nnewcomer,x\ngone,x\n",
    "social": "user_id,friend_id\nu1,friend\n",
    "exclusions": "user_id,item_id\n,i1\nnewcomer,i2\nu1,i6\n",
    "forget": "user_id\ngone\n",
}


def night(folder, events, side=None, only=None, **settings):
    settings = {"target": "buy", "top_k": TOP_K, "models": QUICK, **settings}
    return run_night(load_config(write_shop(folder, {"events": events, **(side or {})}, **settings)), D, only)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return night(tmp_path_factory.mktemp("shop"), LOG, SIDE)


def lists(run):
    table = pd.read_parquet(run.table("recommendations"))
    return table.groupby("user_id").item_id.agg(list).to_dict()


def assert_check_foretells(run):
    said = list(check(run.config, D, None))
    skipped = {name: run.result(f"fit_{name}").get("skipped") for name in MODELS}
    assert f"Would train: {', '.join(name for name in MODELS if not skipped[name])}" in said
    for name in filter(skipped.get, MODELS):
        assert any(name in line and line.endswith(skipped[name]) for line in said)
    assert any(line.endswith(str(run.funnels["events"])) for line in said)


def test_check_foretells_what_is_read_and_trained(run):
    assert_check_foretells(run)


def test_every_known_user_gets_a_full_eligible_list(run):
    found = lists(run)
    assert found.keys() == (set(LOG.user_id) | {"newcomer", "friend"}) - {"gone"}
    offered = (set(LOG.item_id) | {"unsold"}) - {"i0", "i1"}
    for user, items in found.items():
        done = set(LOG.item_id[(LOG.user_id == user) & (LOG.event == "buy")])
        eligible = offered - done - {"newcomer": {"i2"}, "u1": {"i6"}}.get(user, set())
        assert set(items) <= eligible
        assert len(items) == len(set(items)) == min(TOP_K, len(eligible))
    assert len(found["glutton"]) == 7
    assert "i3" in found["browser"]
    assert set(pd.read_parquet(run.table("popular")).item_id) <= offered


def test_the_tables_have_their_schemas_and_the_teachers_favourite_is_served(run):
    for name, schema in TABLES.items():
        path = run.config.output / name / f"date={D}" / "part-0.parquet"
        assert pq.read_schema(path) == schema
        assert set(rows(path, "run_id")) == {(run.manifest.run_id,)}
    metrics = pd.read_parquet(run.table("metrics")).query("metric == 'ndcg@10' and segment == 'all'")
    marks = metrics.pivot(index="model", columns="split", values="value")
    assert set(marks.index) == {*MODELS, "blend", "nightrec"}
    assert marks.judges["nightrec"] == marks.judges[run.result("rank")["served"]] > 0
    sources = {source for (source,) in rows(run.table("recommendations"), "source")}
    assert len(MODELS) / 2 < len(sources & set(MODELS)) == len(sources)


def test_nothing_made_for_cut_1_knows_of_an_item_that_is_only_in_the_holdout(run):
    def ids(cut):
        tables = (pq.read_table(part) for part in run.cut(cut).rglob("*.parquet"))
        return {
            id for table in tables for column in table if column.type == "string" for id in column.to_pylist()
        }

    assert ("planted" in ids(1), "planted" in ids(2)) == (False, True)
    for cut, knows in ((1, False), (2, True)):
        panel = load_panel(run, cut)  # a model with a row for one item more would not load
        data = panel.features.data
        proposed = panel.propose(np.arange(data.n_users)).pool.items
        assert ("planted" in data.ids.item.take(proposed[proposed >= 0]).to_pylist()) == knows


@pytest.mark.slow
@pytest.mark.xdist_group("night")
def test_the_judges_holdout_changes_no_model_of_cut_1_and_no_choice_of_the_teachers(run, tmp_path):
    """The judges want other items, and one more planted. All that cut 1 makes must stay as it was."""
    held = pd.read_parquet(run.holdout).query("not teacher").user
    judges = pd.read_parquet(run.cut(1, "users")).id[held]
    theirs = LOG.user_id.isin(judges) & (LOG.timestamp >= "2024-03-27")
    only = ["popular", "history", "item_knn", "ease", "als", "lightgcn"]
    runs = [
        run_until(
            "rank", write_shop(tmp_path / name, {"events": log}, target="buy", models=QUICK), models=only
        )
        for name, log in (("a", LOG), ("b", LOG.assign(item_id=LOG.item_id.mask(theirs, "planted too"))))
    ]
    for name in only:
        assert runs[0].model(name, 1).read_bytes() == runs[1].model(name, 1).read_bytes()
    a, b = (pd.read_parquet(each.table("metrics")).drop(columns="run_id").groupby("split") for each in runs)
    assert a.get_group("teachers").equals(b.get_group("teachers"))
    assert not a.get_group("judges").equals(b.get_group("judges"))


@pytest.mark.slow
@pytest.mark.xdist_group("night")
def test_row_order_file_order_and_later_events_change_nothing(run, tmp_path):
    later = random_log(seed=1, n=9000, n_users=90, n_items=70, first="2024-04-01")
    later.loc[::2, "user_id"], later.loc[::3, "event"] = None, "share"
    mixed = pd.concat([LOG, later]).sample(frac=1, random_state=0)
    for part in range(3):
        mixed[part::3].to_parquet(tmp_path / f"part{part}.parquet")
    other = night(
        tmp_path, {"path": "part*.parquet"}, SIDE, spark={"conf": {"spark.sql.shuffle.partitions": 3}}
    )
    assert published(other.config.output) == published(run.config.output)
    for name in run.manifest.models:  # also the models that were not served
        assert other.model(name, 2).read_bytes() == run.model(name, 2).read_bytes()


def test_row_order_changes_nothing_in_a_log_with_no_times(tmp_path):
    log = random_log().drop(columns="timestamp")
    outputs = [
        night(tmp_path / str(n), events, only=["mvef"]).config.output
        for n, events in enumerate((log, log[::-1].reset_index(drop=True)))
    ]
    assert published(outputs[0]) == published(outputs[1])


def test_a_rerun_with_nothing_changed_only_publishes(run):
    again = run_night(run.config, D)
    rerun = [name for name, step in again.manifest.steps.items() if step != run.manifest.steps[name]]
    assert (again.folder, rerun) == (run.folder, ["publish"])


def test_a_changed_input_is_a_new_run(tmp_path):
    first, second = (
        run_until("ingest", write_shop(tmp_path, {"events": f"user_id,item_id\na,{item}\n"})) for item in "xy"
    )
    assert [rows(run.clean("events"), "item_id") for run in (first, second)] == [[("x",)], [("y",)]]


def test_nothing_is_published_past_a_gate_that_did_not_pass(tmp_path):
    run = run_until("ingest", write_shop(tmp_path, {"events": "user_id,item_id\na,x\n"}))
    with pytest.raises(StepFailed, match="publish needs report"):
        take_step(plan(["popular"])[-1], run.folder)


@pytest.mark.slow
def test_models_that_diverge_hang_or_are_killed_are_reported_and_the_rest_topped_up(tmp_path, caplog):
    endless = {"max_steps": 10**9, "patience": 10**9}
    models = {"mvef": {"loss": "bpr", "learning_rate": 1e30}, "lightgcn": endless, "sasrec": endless}
    settings = {"target": "buy", "top_k": 30, "models": models, "fit_timeout_minutes": 0.5}
    config = load_config(write_shop(tmp_path, {"events": random_log()}, **settings))

    def out_of_memory(*_):
        """As the kernel does, take the process that has offered itself."""
        for process in psutil.Process().children(recursive=True):
            if Path(f"/proc/{process.pid}/oom_score_adj").read_text().strip() == "1000":
                process.kill()

    def watch(step):
        return nullcontext(out_of_memory if step == "fit_sasrec" else silent)

    run = run_night(config, D, ["history", *models], watch=watch)
    assert list(run.manifest.left_out) == list(models)
    for report in (
        "mvef failed: Diverged",
        "lightgcn failed: it ran past",
        "sasrec failed: its process was killed",
    ):
        assert f"fit_{report}" in caplog.text
    table = published(run.config.output)["recommendations"].to_pandas()
    for _, own in table.groupby("user_id"):
        assert own.source.is_monotonic_increasing  # history, then popular
        assert own.score.is_monotonic_decreasing
    assert set(table.source) == {"history", "popular"}


def test_a_model_that_gives_nan_without_diverging_is_reported(run):
    model = load_panel(run, 2).sources["als"]
    refuse_nan(model)
    model.item_vectors[-1, 0] = np.nan
    with pytest.raises(Diverged, match="gives NaN"):
        refuse_nan(model)


def test_a_tiny_log_with_no_holdout_still_publishes(tmp_path, caplog, monkeypatch):
    talker = "import sys\nif 'pyspark.daemon' not in sys.orig_argv: print('a library that talks')"
    (tmp_path / "sitecustomize.py").write_text(talker)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with ThreadPoolExecutor() as thread:  # which starts a trainer of its own
        log = "user_id,item_id,timestamp\na,x,2024-03-31\nb,y,2024-03-31\n"
        run = thread.submit(night, tmp_path, log).result()
    assert lists(run) == {"a": ["y"], "b": ["x"]}
    assert "skipped" in run.result("fit_history")
    assert "no two users or items share" in run.result("fit_mnher")["skipped"]
    assert "no two users or items share" in run.result("fit_sage_cnn")["skipped"]
    assert "no two items are related" in run.result("fit_kgacn")["skipped"]
    assert "no user has events at two times" in run.result("fit_sasrec")["skipped"]
    assert all(step.status == "done" for step in run.manifest.steps.values())
    assert "no teachers" in caplog.text
    assert_check_foretells(run)


def test_one_user_with_fewer_items_than_a_list_gets_them_all_or_is_told_why_not(tmp_path):
    log = "user_id,item_id,event,timestamp\na,a,buy,2024-03-01\na,y,view,2024-03-31\n"
    assert lists(night(tmp_path / "one", log, only=["popular"])) == {"a": ["y"]}
    with pytest.raises(Refusal, match="an item left to be offered"):
        night(tmp_path / "none", log.replace("view", "buy"), only=["popular"])


@pytest.mark.parametrize("name", ["als", "mnher", "sr_kga"])
def test_training_needs_only_the_runs_folder_and_no_spark(run, tmp_path, name):
    moved = shutil.copytree(run.folder, tmp_path / "run", ignore=shutil.ignore_patterns("models", "clean"))
    script = (
        "import runpy, sys;"
        "sys.modules.update(pyspark=None, airflow=None, great_expectations=None, duckdb=None);"
        "runpy.run_module('nightrec.jobs.fit', run_name='__main__')"
    )
    ended = subprocess.run([sys.executable, "-c", script, moved, name], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")
    assert (moved / "models" / name / "cut2.safetensors").read_bytes() == run.model(name, 2).read_bytes()
