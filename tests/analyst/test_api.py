"""The Python API, and a model from outside the package."""

import shutil

import numpy as np
import pandas as pd
import polars as pl
import pytest

from nightrec import api
from nightrec.jobs.datasets import create_model
from nightrec.jobs.days import today
from nightrec.jobs.output.forget import forget
from nightrec.jobs.output.ledger import partition
from nightrec.jobs.run import Run
from nightrec.models.own import own_model
from nightrec.opening import open_run
from nightrec.schemas.config import load_config
from nightrec.schemas.errors import BoundToFail, InputError, StepFailed
from tests.analyst.cinema import FIRST, INPUTS, QUOTED
from tests.models.data import planted
from tests.shop import EXAMPLE, D, write_shop


def test_a_published_night_loads_by_date_or_as_the_live_one(run):
    live, first = api.load(run.config.output), api.load(str(run.config.output), pd.Timestamp(FIRST))
    assert (live.date, live.run_id, first.date) == (D, run.manifest.run_id, FIRST)
    assert live.table("recommendations").equals(pd.read_parquet(run.table("recommendations")))
    assert "24 March 2024" in first.report.read_text()
    for mistake, cause in (
        (lambda: api.load(run.folder), "nothing is published in"),
        (lambda: api.load(run.config.output, "2024-03-25"), "nothing is published for 2024-03-25"),
        (lambda: api.load(run.config.output, "01/02/2024"), "is not a date"),
        (lambda: live.table("report"), "there is no table"),
        (lambda: first.model("als"), "it has popular, item_knn"),
        (lambda: live.model("als").recommend(["u1", "nobody"]), "'nobody' is not known"),
    ):
        with pytest.raises(InputError, match=cause):
            mistake()


def test_a_night_never_gives_the_rows_of_the_run_that_replaced_it(run):
    first = api.load(run.config.output, FIRST)
    shutil.copy(run.table("popular"), partition(run.config.output, "popular", FIRST))
    with pytest.raises(InputError, match="load it again"):
        first.table("popular")


def test_a_nights_only_model_recommends_what_was_published(run):
    first = api.load(run.config.output, FIRST)
    model, columns = first.model("item_knn"), ["user_id", "rank", "item_id"]
    lists = first.table("recommendations")[columns].to_numpy().tolist()
    assert model.recommend(k=12)[columns].to_numpy().tolist() == lists
    assert model.recommend(QUOTED, k=1)[columns].to_numpy().tolist() == [lists[12]]
    assert model.recommend([]).empty


def test_a_model_from_outside_is_fitted_on_a_frame_and_scores_as_its_formula():
    """The log ends today, and its users are numbers."""
    log = INPUTS["events"].query("event == 'buy'")
    shift = today("UTC") - D
    log = log.assign(user_id=log.user_id.factorize()[0], timestamp=log.timestamp + shift)
    own = {"own_models": {"walk": f"{EXAMPLE}:RandomWalk"}, "settings": {"beta": np.float32(0.25)}}
    never = pl.DataFrame({"user_id": [3], "item_id": ["i9"]}, {"user_id": int, "item_id": pl.Categorical})
    model = api.fit("walk", log.set_index(["user_id", log.item_id]), exclusions=never, **own)
    owned = pd.crosstab(log.user_id, log.item_id).clip(upper=1)
    forth, back = owned.div(owned.sum(axis=1), axis=0), (owned / owned.sum()).T
    chances = (forth @ back @ forth / owned.sum() ** 0.25).mask(owned > 0).loc[3].drop("i9").nlargest(5)
    lists = model.recommend(3, k=5)
    assert lists.item_id.tolist() == chances.index.tolist()
    np.testing.assert_allclose(lists.score, chances, rtol=1e-5)
    marks = model.metrics.query("split == 'judges' and segment == 'all' and metric == 'ndcg@10'")
    assert marks.set_index("model").value.idxmax() == "walk"
    users, items = np.full(5, model.module.data.ids.user.index("3").as_py()), model.module.data.ids.item
    scores = model.module.score(users, np.array([items.index(item).as_py() for item in chances.index]))
    np.testing.assert_allclose(scores, chances, rtol=1e-5)


def test_an_edit_to_a_model_from_outside_is_a_new_run_and_one_turned_off_need_not_exist(tmp_path):
    code = shutil.copy(EXAMPLE, tmp_path / "mine.py")
    own = {"own_models": {"mine": "mine.py:RandomWalk", "off": "gone.py:A"}, "models": {"off": False}}
    config = load_config(write_shop(tmp_path, {"events": ""}, **own))
    first, again = open_run(config, D), open_run(config, D)
    code.write_text(code.read_text().replace("0.5", "0.6"))
    assert first == again != open_run(config, D)
    with pytest.raises(BoundToFail, match="its file has changed"):
        create_model(Run.open(first), "mine", None)


def faulty(folder, change):
    """The example, with a change to its lists."""
    (folder / "faulty.py").write_text(f"""{EXAMPLE.read_text()}
class Faulty(RandomWalk):
    def propose(self, users, k):
        items, scores = super().propose(users, k)
        return {change}
""")
    return folder / "faulty.py:Faulty"


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ("items[1:], scores[1:]", "a row for every user"),
        ("items + 400, scores", "no item's"),
        ("items[:, [0, 0]], scores[:, :2]", "an item twice"),
        ("self.data.eligibility.blocked[users].argmax(axis=1)[:, None], scores[:, :1]", "not eligible"),
        ("items, scores * np.nan", "not a finite number"),
        ("items, -scores", "not best first"),
    ],
)
def test_the_lists_of_a_model_from_outside_are_checked(tmp_path, change, fault):
    kind = own_model(faulty(tmp_path, change))
    with pytest.raises(ValueError, match=fault):
        kind(kind.Settings(), planted()[0], 0).propose(np.arange(5), 3)


def test_a_night_merges_a_model_from_outside_and_goes_on_without_a_faulty_one(tmp_path):
    own = {"walk": f"{EXAMPLE}:RandomWalk", "bad": str(faulty(tmp_path, "items * 0, scores"))}
    config = write_shop(tmp_path, {"events": INPUTS["events"]}, target="buy", own_models=own)
    night = api.run(config, D, models=["popular", *own], publish=False, force=True)
    assert set(night.table("recommendations").source) == {"popular", "walk"}
    assert night.report.exists() > (tmp_path / "out/latest").exists()
    with pytest.raises(StepFailed, match=r"bad failed: .* an item twice"):
        night.model("bad")


def test_a_forgotten_user_gets_no_list(run):
    forget(run.config, ["u1"])
    night = api.load(run.config.output)
    assert set(night.model("als").recommend().user_id) == set(night.table("recommendations").user_id)


def test_a_frame_with_mixed_types_is_named():
    with pytest.raises(InputError, match=r"`events` is no frame .* user_id"):
        api.fit("ease", pd.DataFrame({"user_id": [1, "a"], "item_id": "x"}))
