import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from nightrec.schemas.tables import TABLES
from tests.shop import EXAMPLE, D, nightrec, write_shop

LOG = "user_id,item_id\na,x\nb,y\n"
ROOT = Path(__file__).parents[1]


def written(folder):
    return {path.name for path in (folder / "out").glob("[!.]*")} - {"runs"}


@pytest.mark.parametrize(
    ("events", "settings", "options", "cause"),
    [
        ({"path": "[bold]gone.csv"}, {}, [], "there is no file at"),
        ("user_id,sku\na,x\n", {}, [], "has no column `item_id`; its columns are ['user_id', 'sku']"),
        ("user_id,item_id\n", {}, [], "has no usable event"),
        ("", {}, [], "events.csv.gz is empty"),
        (pd.DataFrame({"user_id": [], "item_id": [], "timestamp": []}), {}, [], "has no usable event"),
        (LOG, {"topk": 5}, [], "topk: unknown key"),
        ((LOG, {"colums": {}}), {}, [], "inputs.events.colums: unknown key"),
        ((LOG, {"columns": {"user": "user_id"}}), {}, [], "events.columns has `user`"),
        (LOG, {"models": {"mvef": {"layer": 2}}}, [], "models.mvef: layer: unknown key"),
        (LOG, {"models": {"mvfe": False}}, [], "there is no model `mvfe`"),
        (LOG, {"timezone": "Mars/Base"}, [], "is not a time zone"),
        (LOG, {"schedule": "nightly"}, [], "is not a cron expression"),
        (LOG, {"top_k": 0}, [], "top_k: Input should be greater than or equal to 1"),
        (LOG, {"lists": {"caps": {"brand": 2}}}, [], "lists.caps names `brand`"),
        (LOG, {"spark": {"conf": {"spark.hadoop.fs.s3a.secret.key": "x"}}}, [], "spark-defaults.conf"),
        (LOG, {"own_models": {"blend": "a.py:A"}}, [], "the name `blend` is taken"),
        (LOG, {"own_models": {"../mine": "a.py:A"}}, [], "should match pattern"),
        (LOG, {"own_models": {"mine": "a.py"}}, ["--date", D], "write `a.py` as FILE:CLASS"),
        (LOG, {"own_models": {"mine": "a.py:A"}}, ["--date", D], "No such file"),
        (LOG, {"own_models": {"mine": "nightrec.yaml:A"}}, ["--date", D], "cannot be imported"),
        (LOG, {"own_models": {"mine": f"{EXAMPLE}:Lists"}}, ["--date", D], "no subclass of Model"),
        (LOG, {"own_models": {"mine": f"{EXAMPLE}:Model"}}, ["--date", D], "does not define catch_up"),
        (LOG, {}, ["--models", "[red]x"], "there is no model `[red]x`"),
        (LOG, {}, ["--date", "2999-01-01"], "has not begun"),
    ],
    ids=range(24),
)
def test_bad_input_exits_2_with_its_cause_and_publishes_nothing(tmp_path, events, settings, options, cause):
    result = nightrec("run", write_shop(tmp_path, {"events": events}, **settings), *options)
    assert (result.exit_code, written(tmp_path)) == (2, set())
    assert cause in result.output


@pytest.mark.parametrize(
    "text", [None, "", "inputs: [", "- a", "name: 2024-13-45", "inputs: {events: a, events: b}"]
)
def test_a_config_that_cannot_be_read_exits_2(tmp_path, text):
    if text is not None:
        (tmp_path / "shop.yaml").write_text(text)
    result = nightrec("run", tmp_path / "shop.yaml")
    assert result.exit_code == 2
    assert "shop.yaml" in result.output


def test_a_failed_expectation_exits_3_with_its_value(tmp_path):
    result = nightrec("run", write_shop(tmp_path, {"events": LOG + ",x\n" * 6}))
    assert (result.exit_code, written(tmp_path)) == (3, set())
    assert (
        "rejected_share is 0.75 (expect_column_values_to_be_between: min_value 0, max_value 0.5)"
        in result.output
    )


def test_no_publish_leaves_the_tables_in_the_runs_folder(tmp_path):
    config = write_shop(tmp_path / "shop", {"events": LOG})
    options = ["--models", "popular", "--date", "2024-03-01", "--output", tmp_path / "out"]
    result = nightrec("run", config, "--no-publish", *options)
    assert (result.exit_code, written(tmp_path)) == (0, set())
    assert len(list(tmp_path.glob("out/runs/2024-03-01/*/tables/*.parquet"))) == len(TABLES)
    assert "\x1b" not in result.output
    assert nightrec("run", config, *options).exit_code == 0
    assert written(tmp_path) >= {"latest", "report", *TABLES}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["backfill", "--from", "2024-03-02", "--to", "2024-03-01"], "is before the first"),
        (["backfill", "--from", "2024-03-02", "--to", "2999-03-01"], "has not begun"),
        (
            ["backfill", "--from", "2020-03-02", "--to", "2024-03-01", "--models", "x"],
            "there is no model `x`",
        ),
        (["rollback"], "nothing is published"),
        (["forget"], "inputs.forget"),
    ],
)
def test_what_cannot_be_done_exits_2_and_writes_nothing(tmp_path, arguments, cause):
    config = write_shop(tmp_path, {"events": LOG})
    result = nightrec(*arguments, config)
    assert result.exit_code == 2
    assert result.output.count(cause) == 1
    assert "Nothing is published" in nightrec("status", config).stdout
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_the_demo_says_it_is_generated_and_beats_popular(tmp_path):
    result = nightrec("demo", tmp_path)
    assert result.exit_code == 0
    assert "Generated a made-up shop" in result.output
    assert "recommended" in result.output
    assert str(tmp_path / "out/latest/report.html") in result.output
    metrics = pd.read_parquet(tmp_path / "out/latest/metrics.parquet").set_index("model")
    judged = metrics.query("split == 'judges' and segment == 'all' and metric == 'ndcg@10'")
    impersonal = ["popular", "trending", "new_items", "content", "lookalikes", "friends"]
    assert (judged.low.drop(impersonal, errors="ignore") > judged.high["popular"]).all()


def test_the_demo_overwrites_nobodys_files(tmp_path):
    config = write_shop(tmp_path, {"events": LOG})
    assert nightrec("demo", tmp_path).exit_code == 2
    assert "name: shop" in config.read_text()


@pytest.mark.parametrize("command", ["run", "check", "init", "forget", "demo"])
def test_a_command_that_needs_spark_asks_for_the_extra(tmp_path, monkeypatch, command):
    monkeypatch.setitem(sys.modules, "pyspark", None)
    result = nightrec(command, write_shop(tmp_path, {"events": LOG}))
    assert (result.exit_code, "install nightrec[spark]" in result.output) == (2, True)


def test_no_java_gets_one_line(tmp_path):
    config = write_shop(tmp_path, {"events": LOG})
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    for command in ([sys.executable, "-m", "nightrec", "run", config], ["make", "demo"]):
        result = subprocess.run(
            command, cwd=ROOT, env=environment | {"JAVA_HOME": str(tmp_path)}, capture_output=True, text=True
        )
        (line,) = result.stderr.splitlines()
        assert result.returncode == 2
        assert "openjdk-17-jre-headless" in line


@pytest.mark.parametrize("module", ["nightrec.api", "nightrec.cli", "nightrec.dag"])
def test_help_and_dag_parsing_import_nothing_heavy(module):
    heavy = {"torch", "pyspark", "great_expectations"}
    script = f"import sys, {module}; sys.exit(str({heavy} & set(sys.modules)))"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stderr.splitlines()[-1] == "set()"
