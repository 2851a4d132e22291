import os
from datetime import date, datetime

import pytest
from airflow.sdk.exceptions import AirflowFailException

from nightrec.dag import night_dags, night_of
from nightrec.models.registry import MODELS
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
        "gate": {"rank"},
        "publish": {"gate"},
    }
    assert (other.dag_id, "fit_lightgcn" in other.task_ids) == ("other", True)


def test_a_taken_name_or_a_bad_config_fails_alone(tmp_path):
    configs = [write_shop(tmp_path / name, EVENTS) for name in "ab"] + [tmp_path / "gone.yaml"]
    dags = night_dags(configs)
    assert [dag.dag_id for dag in dags] == ["shop", "unusable_config_2", "unusable_config_3"]
    with pytest.raises(AirflowFailException, match="two configs are named `shop`"):
        dags[1].get_task("explain").python_callable()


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
