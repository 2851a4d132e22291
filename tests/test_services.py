"""Nights on a Spark cluster, and a large log of hubs."""

import re

import numpy as np
import pyarrow.parquet as pq
import pytest

from benchmarks.common import command
from benchmarks.hubs import write_hubs
from infra.local_spark import local_spark
from nightrec.jobs import storage
from nightrec.jobs.datasets import load_graph
from nightrec.night import run_night
from nightrec.schemas.config import load_config
from tests.shop import QUICK, D, published, random_log, run_until, write_shop

pytestmark = pytest.mark.slow


def test_a_master_with_two_workers_and_the_settings_for_large_logs_gives_the_same_tables(tmp_path, capfd):
    """Lists so long make three blocks of users."""
    models, inputs = ["als", "item_knn", "mnher", "sasrec"], {"events": random_log(n_users=130)}
    settings = {"target": "buy", "models": QUICK, "top_k": 1000, "gate": {"min_lift": -1}}
    run_night(load_config(write_shop(tmp_path / "local", inputs, **settings)), D, models)
    with local_spark(tmp_path / "spark", workers=2, cores=2) as spark:
        spark["conf"] |= {"spark.sql.adaptive.enabled": True, "spark.sql.shuffle.partitions": 7}
        config = write_shop(tmp_path / "cluster", inputs, spark=spark, **settings)
        run = command(config, tmp_path / "cluster/out", "--date", str(D), "--models", ",".join(models))
    assert not re.findall(r"\wWarning: .*|leaked .*", capfd.readouterr().err)
    assert published(tmp_path / "local/out") == published(tmp_path / "cluster/out")
    assert pq.read_metadata(run.table("recommendations")).num_row_groups == 3
    assert run.result("rank")["on_cluster"]
    assert not run.blocks.exists()


def test_the_graphs_and_walks_of_hubs_with_50000_members_stay_small(tmp_path):
    """`benchmarks.hubs` has the whole night."""
    run = run_until("walks", write_hubs(tmp_path, 50_000), models=["mnher"])
    assert not run.result("walks")["failed"]
    for name in ("user_projection", "item_projection", "user_friends", "item_tags"):
        degrees = np.diff(load_graph(run, 2, name).indptr)
        assert (degrees.max(), np.count_nonzero(degrees)) == (25, 50_000)
        assert 50_000 <= storage.count_rows(run.walks(2, "mnher", name)) <= 32 * 50_000
