import os
from datetime import date, datetime

import pendulum
import pytest
from airflow.sdk.exceptions import AirflowFailException
from airflow.timetables.base import TimeRestriction
from airflow.timetables.interval import CronDataIntervalTimetable

from nightrec.dag import night_dags, night_of
from nightrec.jobs.days import DAY
from nightrec.models.registry import MODELS, built_in
from nightrec.models.trainer import TrainedModel
from nightrec.schemas.tables import TABLES
from tests.shop import write_shop

EVENTS = {"events": {"path": "not_needed_to_parse.csv"}}


def test_each_config_gets_a_dag_with_its_schedule_steps_and_models(tmp_path, monkeypatch):
    settings = {"schedule": "30 4 * * *", "timezone": "Asia/Tokyo", "models": {"lightgcn": False}}
    configs = [
        write_shop(tmp_path / "a", EVENTS, **settings),
        write_shop(tmp_path / "b", EVENTS, name="other"),
    ]
    monkeypatch.setenv("NIGHTREC_CONFIGS", os.pathsep.join(map(str, configs)))
    shop, other = night_dags()
    assert (shop.dag_id, shop.timetable.expression, shop.timetable.timezone) == (
        "shop",
        "30 4 * * *",
        "Asia/Tokyo",
    )
    fits = [f"fit_{name}" for name in MODELS if name != "lightgcn"]
    assert {task.task_id: task.upstream_task_ids for task in shop.tasks} == {
        "open": set(),
        "ingest": {"open"},
        "check": {"ingest"},
        "graphs": {"check"},
        "walks": {"graphs"},
        **{fit: {"walks"} for fit in fits},
        "rank": set(fits),
        "hindsight": {"rank"},
        "gate": {"hindsight"},
        "report": {"gate"},
        "publish": {"report"},
    }
    assert (other.dag_id, "fit_lightgcn" in other.task_ids) == ("other", True)


def test_a_taken_name_or_a_bad_config_fails_alone(tmp_path):
    configs = [write_shop(tmp_path / name, EVENTS) for name in "ab"] + [tmp_path / "gone.yaml"]
    dags = night_dags(configs)
    assert [dag.dag_id for dag in dags] == ["shop", "unusable_config_2", "unusable_config_3"]
    with pytest.raises(AirflowFailException, match="two configs are named `shop`"):
        dags[1].get_task("explain").python_callable()


@pytest.mark.parametrize(("ranks", "queue"), [(True, "default"), (False, "hosts")])
def test_ranking_on_a_cluster_stays_off_the_gpu_queue_which_has_no_spark(ranks, queue, tmp_path, monkeypatch):
    monkeypatch.setenv("NIGHTREC_GPU_QUEUE", "hosts")
    (dag,) = night_dags([write_shop(tmp_path, EVENTS, spark={"master": "spark://m:7077", "ranks": ranks})])
    assert dag.get_task("rank").queue == queue


def test_a_dag_is_in_production_shape(tmp_path, monkeypatch):
    monkeypatch.setenv("NIGHTREC_GPU_POOL", "cards")
    monkeypatch.setenv("NIGHTREC_GPU_QUEUE", "hosts")
    (dag,) = night_dags([write_shop(tmp_path, EVENTS, airflow={"wait_for": "{date}/_SUCCESS"})], [print])
    on_gpu = {task.task_id for task in dag.tasks if (task.pool, task.queue) == ("cards", "hosts")}
    trained = {name for name in MODELS if issubclass(built_in(name), TrainedModel)}
    assert on_gpu == {"rank", "fit_ease", *(f"fit_{name}" for name in trained)}
    assert ([task.task_id for task in dag.roots], [task.task_id for task in dag.leaves]) == (
        ["wait"],
        ["publish"],
    )
    assert (dag.get_task("wait").mode, dag.get_task("wait").soft_fail) == ("reschedule", False)
    assert {(task.retries, *task.on_failure_callback) for task in dag.tasks} == {(2, print)}
    assert [asset.name for asset in dag.get_task("publish").outlets] == [f"shop.{name}" for name in TABLES]
    assert dict(dag.params) == {"models": None, "force": False}
    assert "nightrec rollback" in dag.doc_md


@pytest.mark.parametrize(
    "zone", ["Europe/London", "America/New_York", "America/Santiago", "Pacific/Auckland"]
)
@pytest.mark.parametrize("schedule", ["0 2 * * *", "30 1 * * *", "0 0 * * *", "30 23 * * *"])
def test_every_kind_of_run_means_each_day_once_as_the_clocks_change(zone, schedule):
    timetable, days = CronDataIntervalTimetable(schedule, zone), []
    limits, last = TimeRestriction(pendulum.datetime(2024, 1, 1, tz=zone), None, catchup=True), None
    for _ in range(366):
        info = timetable.next_dagrun_info(last_automated_data_interval=last, restriction=limits)
        last, later = info.data_interval, info.run_after.add(days=30)
        by_hand = timetable.infer_manual_data_interval(run_after=info.logical_date).end
        meant = {
            night_of("scheduled", info.logical_date, last.end, info.run_after, zone),
            night_of("backfill", info.logical_date, last.end, later, zone),
            night_of("manual", info.logical_date, by_hand, later, zone),
            night_of("manual", None, None, info.run_after, zone),
        }
        days += meant
    assert days == [date(2024, 1, 1) + n * DAY for n in range(366)]


@pytest.mark.parametrize(
    ("run_type", "logical", "interval_end", "day"),
    [
        ("scheduled", "2024-01-08T17:00Z", "2024-01-09T17:00Z", 9),  # 02:00 on the 10th in Tokyo
        ("scheduled", "2024-01-02T17:00Z", "2024-01-09T17:00Z", 9),  # weekly
        ("backfill", "2024-01-02T17:00Z", "2024-01-03T17:00Z", 3),
        ("manual", "2024-01-04T15:00Z", "2024-01-03T17:00Z", 5),
        ("manual", "2024-01-09T17:00Z", "2024-01-09T17:00Z", 9),  # the form's default, now
        ("manual", None, None, 9),
    ],
)
def test_the_night_that_a_run_means(run_type, logical, interval_end, day):
    moments = (text and datetime.fromisoformat(text) for text in (logical, interval_end, "2024-01-09T17:00Z"))
    assert night_of(run_type, *moments, "Asia/Tokyo") == date(2024, 1, day)
