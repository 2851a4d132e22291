"""The Python API, and a model from outside the package."""

import shutil

import numpy as np
import pandas as pd
import pytest

from nightrec import api
from nightrec.jobs.days import today
from nightrec.jobs.output.ledger import partition
from nightrec.opening import open_run
from nightrec.schemas.config import load_config
from nightrec.schemas.errors import InputError
from tests.analyst.cinema import FIRST, INPUTS, QUOTED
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
    own = {"own_models": {"walk": f"{EXAMPLE}:RandomWalk"}, "settings": {"beta": 0.25}}
    model = api.fit("walk", log, exclusions=pd.DataFrame({"user_id": [3], "item_id": ["i9"]}), **own)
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


def test_an_edit_to_a_model_from_outside_is_a_new_run(tmp_path):
    code = shutil.copy(EXAMPLE, tmp_path / "mine.py")
    config = load_config(write_shop(tmp_path, {"events": ""}, own_models={"mine": "mine.py:RandomWalk"}))
    first, again = open_run(config, D), open_run(config, D)
    code.write_text(code.read_text().replace("0.5", "0.6"))
    assert first == again != open_run(config, D)


def test_a_frame_with_mixed_types_is_named():
    with pytest.raises(InputError, match=r"`events` is no frame .* user_id"):
        api.fit("ease", pd.DataFrame({"user_id": [1, "a"], "item_id": "x"}))
