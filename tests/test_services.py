"""Nights under a real scheduler, on a Spark cluster, and on a large log of hubs."""

from datetime import date

import numpy as np
import psutil
import pytest

from benchmarks.common import command, live_run
from benchmarks.hubs import write_hubs
from infra.local_airflow import local_airflow
from nightrec.demo import generate_shop
from nightrec.jobs.datasets import load_graph
from nightrec.models.registry import MODELS
from tests.shop import QUICK, published, random_log, write_shop

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("airflow")


@pytest.fixture(scope="module")
def airflow(folder):
    log, diverging = {"events": random_log()}, {"mvef": {"loss": "bpr", "learning_rate": 1e30}}
    configs = [
        generate_shop(folder / "demo", n_users=400),
        write_shop(
            folder / "a",
            log,
            name="diverging",
            target="buy",
            models={**dict.fromkeys(MODELS, False), "history": True, **diverging},
        ),
        write_shop(folder / "b", {"events": "user_id,item_id\na,x\n,x\n,y\n"}, name="refused"),
        write_shop(folder / "mistyped", log, topk=5),
    ]
    with local_airflow(folder / "home", configs) as airflow:
        yield airflow


def states(airflow, run):
    tasks = airflow.call("GET", f"dags/{run['dag_id']}/dagRuns/{run['dag_run_id']}/taskInstances")
    return {task["task_id"]: task["state"] for task in tasks["task_instances"]}


def test_the_scheduler_publishes_what_the_command_does(airflow, folder):
    run = airflow.finished("demo_shop", "scheduled")
    assert set(states(airflow, run).values()) == {"success"}
    day = live_run(folder / "demo/out").manifest.date
    assert day == date.fromisoformat(run["logical_date"][:10])
    command(folder / "demo/nightrec.yaml", folder / "by_command", "--date", str(day))
    assert published(folder / "demo/out") == published(folder / "by_command")


def test_a_failed_model_is_red_and_the_night_goes_on(airflow, folder):
    found = states(airflow, airflow.finished("diverging", "scheduled"))
    assert {task for task, state in found.items() if state != "success"} == {"fit_mvef"}
    assert len(published(folder / "a/out")["recommendations"]) > 0


def test_a_refused_night_and_a_bad_config_are_red(airflow, folder):
    refused = airflow.finished("refused", "scheduled")
    assert (refused["state"], states(airflow, refused)["check"]) == ("failed", "failed")
    assert not (folder / "b/out/latest").exists()
    assert airflow.finished("unusable_config_4", "scheduled")["state"] == "failed"
    logs = "".join(path.read_text() for path in airflow.home.glob("logs/dag_id=*/**/*.log"))
    assert "rejected_share is 0.6" in logs
    assert "topk: unknown key" in logs


def test_a_manual_run_needs_no_logical_date(airflow, folder):
    airflow.call("POST", "dags/refused/dagRuns", {"dag_run_id": "by_hand", "logical_date": None})
    assert states(airflow, airflow.finished("refused", "by_hand"))["ingest"] == "success"


def test_everything_listens_on_loopback_and_the_password_is_private(airflow):
    parents = [psutil.Process(process.pid) for process in airflow.processes]
    pids = {process.pid for parent in parents for process in (parent, *parent.children(recursive=True))}
    listening = {
        each.laddr.ip for each in psutil.net_connections() if each.pid in pids and each.status == "LISTEN"
    }
    assert {"127.0.0.1"} <= listening <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert airflow.home.stat().st_mode & 0o077 == 0


def test_a_cluster_with_the_settings_for_large_logs_gives_the_same_tables(tmp_path):
    large = {"spark.sql.adaptive.enabled": True, "spark.sql.shuffle.partitions": 7}
    for name, spark in {"local": {}, "cluster": {"master": "local-cluster[2,1,1024]", "conf": large}}.items():
        config = write_shop(
            tmp_path / name, {"events": random_log()}, target="buy", models=QUICK, spark=spark
        )
        command(config, tmp_path / name / "out", "--models", "mnher")
    assert published(tmp_path / "local/out") == published(tmp_path / "cluster/out")


def test_a_night_of_hubs_with_50000_members_finishes(tmp_path):
    config = write_hubs(tmp_path, 50_000, dimensions=8)
    run = command(config, tmp_path / "out", "--models", "mnher,sage_cnn")
    assert all("device" in run.result(f"fit_{name}") for name in ("mnher", "sage_cnn"))
    for name in ("user_projection", "item_projection", "user_friends", "item_tags"):
        degrees = np.diff(load_graph(run, 2, name).indptr)
        assert (degrees.max(), np.count_nonzero(degrees)) == (25, 50_000)
    assert len(published(tmp_path / "out")["recommendations"]) == 50_100 * 50
