"""Warm starts, `forget` and `status`, on one shop's nights."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from safetensors.numpy import load_file

from nightrec.jobs.datasets import load_for_training
from nightrec.jobs.days import DAY
from nightrec.jobs.output.publish import rollback
from nightrec.jobs.rank import load_panel, rank
from nightrec.jobs.run import Run
from nightrec.jobs.warm import start_warm
from nightrec.models import registry
from nightrec.night import run_night, take_step
from nightrec.opening import open_run
from nightrec.plan import plan
from nightrec.schemas.config import Retention, load_config
from nightrec.schemas.errors import InputError
from tests.shop import QUICK, D, nightrec, run_until, weekly_log, write_shop

MODELS = ["item_knn", "lookalikes", "mnher"]
FIRST = D - 3 * DAY
LOG = weekly_log().replace({"user_id": {"u7": "erasable"}})
NEWS = LOG[:8].assign(user_id="a newcomer", item_id="new", timestamp=pd.Timestamp("2024-03-22 12:00Z"))
FAULTY = LOG[:1].assign(user_id="erasable", item_id=None)
INPUTS = {
    "events": pd.concat([LOG, NEWS, FAULTY]),
    "users": "user_id,town\nerasable,x\nu1,x\nu2,x\n",
    "social": "user_id,friend_id\nu1,erasable\nerasable,u2\nu3,u4\nu5,shifted,erasable\n",
    "exclusions": "user_id,item_id\nerasable,i1\n,i2\n",
    "forget": "user_id\nnobody\n",
}


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    """Between them, a user and an item come and a user goes."""
    folder = tmp_path_factory.mktemp("shop")
    settings = {"target": "buy", "top_k": 10, "models": QUICK, "gate": {"min_lift": -1}}
    first = run_night(load_config(write_shop(folder, INPUTS, **settings)), FIRST, MODELS)
    path = write_shop(folder, INPUTS | {"forget": "user_id\nu0\n"}, **settings)
    second = run_night(load_config(path), D, MODELS)
    shutil.copytree(folder / "out", folder / "saved")
    return path, first, second


@pytest.fixture
def shop(nights):
    folder = nights[0].parent
    shutil.rmtree(folder / "out")
    shutil.copytree(folder / "saved", folder / "out")
    return nights


def test_the_second_night_starts_from_the_first_nights_cut_1_by_id(shop):
    _, first, second = shop
    assert {first.result(f"fit_{name}")["start"][:4] for name in MODELS} == {"cold"}
    assert {second.result(f"fit_{name}")["start"] for name in MODELS} == {"warm"}
    old, new = (load_for_training(run, 1, "mnher") for run in (first, second))
    model = registry.create("mnher", second.config, new)
    assert start_warm(second, "mnher", model, {}) is None
    stored = load_file(first.model("mnher", 1))
    for kind, changed in (("user", {"u0", "a newcomer"}), ("item", {"new"})):
        before = dict(zip(getattr(old.ids, kind).to_pylist(), stored[f"{kind}_table"], strict=True))
        after = dict(
            zip(getattr(new.ids, kind).to_pylist(), model.state_dict()[f"{kind}_table"], strict=True)
        )
        assert before.keys() ^ after.keys() == changed
        assert all(np.array_equal(before[id], after[id]) for id in before.keys() - changed)


@pytest.mark.parametrize("end", [None, 2**62])
def test_a_model_that_may_have_seen_tonights_holdout_is_no_start(shop, end):
    _, first, second = shop
    with first.amending() as manifest:
        manifest.steps["graphs"].result["cut1_end"] = end
    assert "may have seen" in start_warm(second, "mnher", None, {})


def test_a_model_of_another_width_is_no_start(shop):
    assert "another size" in start_warm(shop[2], "mnher", None, {"dimensions": 8})


def test_a_model_of_other_users_is_no_start(shop):
    data = load_for_training(shop[2], 1, "mnher")
    data = replace(data, ids=data.ids._replace(user=pc.utf8_upper(data.ids.user)))
    model = registry.create("mnher", shop[2].config, data)
    assert start_warm(shop[2], "mnher", model, {}) == "much of the log is new"


def test_a_damaged_model_is_no_start(shop):
    _, first, second = shop
    first.model("mnher", 1).write_bytes(b"damaged")
    model = registry.create("mnher", second.config, load_for_training(second, 1, "mnher"))
    assert "cannot be read" in start_warm(second, "mnher", model, {})


def test_which_run_a_night_starts_from(shop):
    _, first, second = shop

    def start(day, cold=False, **changes):
        return Run.open(open_run(second.config.model_copy(update=changes), day, MODELS, cold)).manifest.start

    assert start(D + DAY) == start(D + DAY, top_k=5) == second.manifest.key
    assert start(D) == first.manifest.key
    assert start(D + DAY, cold=True) is start(D - DAY) is start(D + DAY, seed=1) is None
    assert start(FIRST + 7 * DAY) is None  # the chain has lasted its days
    rollback(second.config)
    assert start(D + DAY) == first.manifest.key
    assert open_run(second.config, D, MODELS) != second.folder


def test_a_published_runs_files_are_not_made_again(shop):
    _, _, second = shop
    with second.amending() as manifest:
        manifest.steps["fit_mnher"].status = "failed"
    with pytest.raises(InputError, match="this run is published"):
        take_step(next(step for step in plan(MODELS) if step.name == "fit_mnher"), second.folder)


def test_a_date_that_retention_would_delete_is_refused(shop):
    config = shop[2].config.model_copy(update={"retention": Retention(published_days=5)})
    with pytest.raises(InputError, match="would be deleted at once"):
        open_run(config, D - 5 * DAY, MODELS)


def test_a_model_that_crashes_in_ranking_is_left_out_and_reported(shop):
    _, _, second = shop
    second.model("mnher", 2).write_bytes(b"damaged")
    assert list(rank(second)["left_out"]) == ["mnher"]
    assert "mnher" not in set(pd.read_parquet(second.table("metrics")).model)


def test_status_and_rollback_say_what_is_live_and_what_was_refused(shop):
    path, first, second = shop
    assert nightrec("run", path, "--date", D + DAY, "--models", "popular").exit_code == 3
    shown = nightrec("status", path).stdout
    headline = "model == 'nightrec' and split == 'judges' and segment == 'all' and metric == 'ndcg@10'"
    assert f"{pd.read_parquet(first.table('metrics')).query(headline).value.item():.4f}" in shown
    assert f"Live: {second.manifest.key}" in shown
    assert "2024-04-01 has no event, and a Monday usually has" in shown
    assert f"Live: {first.manifest.key}" in nightrec("rollback", path).stdout
    assert nightrec("rollback", path).exit_code == 2


def holding(output, word):
    def text(path):
        parquet = path.suffix == ".parquet"
        return repr(pq.ParquetFile(path).read().to_pydict()).encode() if parquet else path.read_bytes()

    return [path for path in output.rglob("*") if path.is_file() and word.encode() in text(path)]


def test_forget_removes_a_user_from_all_that_is_stored_and_from_a_backfill(shop):
    _, first, second = shop
    output, folder = second.config.output, second.config.output.parent
    unpublished = run_until("ingest", shop[0], D - DAY)
    path = write_shop(
        folder / "later", INPUTS | {"forget": "user_id\nerasable\n"}, target="buy", output=str(output)
    )
    index = pd.read_parquet(second.cut(2, "users")).id.tolist().index("erasable")
    lists = pd.read_parquet(output / "recommendations")
    assert len(holding(output, "erasable")) > 20
    result = nightrec("forget", path)
    assert "Removed 30 rows of theirs from the published tables" in result.stdout
    assert "What remains" in result.stdout
    assert str(first.manifest.key) in result.stdout
    assert (holding(output, "erasable"), unpublished.folder.exists()) == ([], False)
    assert pd.read_parquet(output / "recommendations").equals(
        lists[lists.user_id != "erasable"].reset_index(drop=True)
    )
    assert not load_file(second.model("mnher", 2))["user_table"][index].any()
    data = load_panel(second, 2).sources["mnher"].data
    assert index not in data.interactions.user
    for graph in ("user_projection", "user_friends"):
        assert index not in np.concatenate(data.graphs[graph].nonzero())
    assert len(pd.read_parquet(second.cut(2, "user_attributes"))) == 2  # the others of their town
    assert "Removed 0 rows" in nightrec("forget", path).stdout
    assert nightrec("rollback", path).exit_code == 0
    assert nightrec("backfill", path, "--from", D, "--to", D, "--models", "popular").exit_code == 0
    assert holding(output, "erasable") == []
    unaware = write_shop(folder / "unaware", {"events": LOG}, target="buy", output=str(output))
    assert "they would be back" in nightrec("run", unaware, "--date", D).output
