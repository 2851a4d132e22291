"""Nights on a Spark cluster, and on a large log of hubs."""

import numpy as np
import pytest

from benchmarks.common import command
from benchmarks.hubs import write_hubs
from nightrec.jobs.datasets import load_graph
from tests.shop import QUICK, published, random_log, write_shop

pytestmark = pytest.mark.slow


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
