"""Nights under a real Airflow, and a backfill started from its pages."""

import json
from datetime import date

import psutil
import pytest

from benchmarks.backfill import logged_in, see_green, start_backfill
from benchmarks.common import live_run, same_tables
from infra.local_airflow import local_airflow
from nightrec.demo import generate_shop
from nightrec.jobs.days import DAY, days_from
from nightrec.models.registry import MODELS
from nightrec.schemas.tables import TABLES
from tests.shop import QUICK, nightrec, published, random_log, write_shop

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("airflow")]

DAG_FILE = """
import json
from pathlib import Path

from airflow.sdk import BaseNotifier
from nightrec.dag import night_dags


class ToFile(BaseNotifier):
    template_fields = ("text",)
    text = "{{ dag.dag_id }}.{{ ti.task_id }}: {{ exception }}"

    def notify(self, context):
        with Path(__file__).with_name("told").open("a") as told:
            print(json.dumps(self.text), file=told)


night_dags(notifiers=[ToFile()])
"""


def only(**models):
    return dict.fromkeys(MODELS, False) | models


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("airflow")


@pytest.fixture(scope="module")
def airflow(folder):
    # The log alone, as each side table costs every night half a minute of Spark's time on a busy host.
    generate_shop(folder / "generated", n_users=400)
    events, models = {"path": "../generated/events.parquet"}, only(popular=True, lightgcn=QUICK["lightgcn"])
    demo = write_shop(folder / "demo", {"events": events}, name="demo_shop", target="buy", models=models)
    log, diverging = (
        {"events": random_log().drop(columns="timestamp")},
        {"loss": "bpr", "learning_rate": 1e30},
    )
    waiting = {"wait_for": "done/{date}", "wait_hours": 1, "retry_minutes": 0}
    configs = [
        demo,
        write_shop(
            folder / "{{ a }}",
            log,
            name="troubled",
            target="buy",
            models=only(mvef=diverging),
            airflow=waiting,
        ),
        write_shop(
            folder / "b",
            {"events": "user_id,item_id\na,x\nb,y\n,x\n,y\n,z\n"},
            name="refused",
            models=only(popular=True, trending=True),
        ),
        write_shop(folder / "mistyped", log, topk=5),
    ]
    (folder / "dags").mkdir()
    (folder / "dags/nights.py").write_text(DAG_FILE)
    with local_airflow(folder / "home", configs, dags=folder / "dags", tasks_at_once=2) as airflow:
        yield airflow


def tasks(airflow, run, field="state"):
    found = airflow.call("GET", f"dags/{run['dag_id']}/dagRuns/{run['dag_run_id']}/taskInstances")
    return {task["task_id"]: task[field] for task in found["task_instances"]}


def scheduled(airflow, dag):
    def runs():
        return airflow.call("GET", f"dags/{dag}/dagRuns?run_type=scheduled&order_by=id")["dag_runs"]

    run = airflow.wait_for(runs, 120)[0]
    return run, date.fromisoformat(run["logical_date"][:10])


def told(airflow, folder, task):
    def notes():
        lines = (
            map(json.loads, path.read_text().splitlines()) if (path := folder / "dags/told").exists() else []
        )
        return [line for line in lines if line.startswith(task)]

    return airflow.wait_for(notes, 60)


def test_a_backfill_from_the_browser_across_a_scheduled_run_equals_the_commands(airflow, folder):
    _, tonight = scheduled(airflow, "demo_shop")
    days = days_from(tonight - 2 * DAY, tonight - DAY)
    with logged_in(airflow, "demo_shop") as page:
        start_backfill(page, days[0], days[-1], folder / "form.png")
        page.goto("/dags/demo_shop")
        page.get_by_role("button", name="Dag Docs").click()
        page.get_by_text("Bad lists are live.").wait_for()
    see_green(airflow, "demo_shop", days, folder / "green.png")
    assert set(tasks(airflow, airflow.finished("demo_shop", "scheduled")).values()) == {"success"}
    assert live_run(folder / "demo/out").manifest.date == tonight
    options = ["--from", days[0], "--to", tonight, "--output", folder / "by_command"]
    assert nightrec("backfill", folder / "demo/nightrec.yaml", *options).exit_code == 0
    assert all(same_tables(folder / "demo/out", folder / "by_command", day) for day in (*days, tonight))
    events = airflow.call("GET", "assets/events?source_dag_id=demo_shop")["asset_events"]
    assert {(event["name"], event["extra"]["date"]) for event in events} == {
        (f"demo_shop.{table}", str(day)) for table in TABLES for day in (*days, tonight)
    }


def test_a_night_waits_for_its_input_retries_a_crash_and_goes_on_past_a_failed_model(airflow, folder):
    (run, day), shop = scheduled(airflow, "troubled"), folder / "{{ a }}"
    airflow.wait_for(lambda: tasks(airflow, run)["wait"] == "up_for_reschedule", 600)
    assert not (shop / "out").exists()
    (shop / f"done/{day}").mkdir(parents=True)
    airflow.wait_for(lambda: tasks(airflow, run)["open"] == "success", 600)
    # A file where `rank` needs a folder, until it has failed once.
    (obstacle := next(shop.glob("out/runs/*/*")) / "tables").touch()
    airflow.wait_for(lambda: tasks(airflow, run, "try_number")["rank"] > 1, 600)
    obstacle.unlink()
    assert airflow.finished("troubled", "scheduled")["state"] == "success"
    assert {task for task, state in tasks(airflow, run).items() if state != "success"} == {"fit_mvef"}
    assert tasks(airflow, run, "try_number")["fit_mvef"] == 1
    assert len(published(shop / "out")["recommendations"]) > 0
    assert ["Diverged" in note for note in told(airflow, folder, "troubled")] == [True]


def test_a_refused_night_and_a_bad_config_are_red_at_once_and_reach_the_notifiers(airflow, folder):
    refused = airflow.finished("refused", "scheduled")
    assert (refused["state"], tasks(airflow, refused)["check"]) == ("failed", "failed")
    assert tasks(airflow, refused, "try_number")["check"] == 1
    assert not (folder / "b/out/latest").exists()
    assert airflow.finished("unusable_config_4", "scheduled")["state"] == "failed"
    assert "rejected_share is 0.6" in told(airflow, folder, "refused.check: exit 3")[0]
    assert "topk: unknown key" in told(airflow, folder, "unusable_config_4")[0]


def test_the_form_forces_a_night_with_fewer_models_and_needs_no_logical_date(airflow, folder):
    airflow.finished("refused", "scheduled")
    form = {"dag_run_id": "by_hand", "logical_date": None, "conf": {"models": ["popular"], "force": True}}
    airflow.call("POST", "dags/refused/dagRuns", form)
    assert set(tasks(airflow, airflow.finished("refused", "by_hand")).values()) == {"success"}
    run = live_run(folder / "b/out")
    assert (run.manifest.models, len(run.result("check")["forced"])) == (["popular"], 1)


def test_everything_listens_on_loopback_and_the_password_is_private(airflow):
    parents = [psutil.Process(process.pid) for process in airflow.processes]
    pids = {process.pid for parent in parents for process in (parent, *parent.children(recursive=True))}
    listening = {
        each.laddr.ip for each in psutil.net_connections() if each.pid in pids and each.status == "LISTEN"
    }
    assert {"127.0.0.1"} <= listening <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert airflow.home.stat().st_mode & 0o077 == 0
