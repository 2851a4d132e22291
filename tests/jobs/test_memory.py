"""A model that would not fit is made smaller, or left out, before it takes the memory."""

import pytest
from safetensors.numpy import load_file

from nightrec.jobs import memory, storage
from nightrec.jobs.run import Run
from nightrec.models import registry
from nightrec.night import run_night
from nightrec.schemas.config import load_config
from nightrec.schemas.errors import BoundToFail
from tests.models.data import planted
from tests.shop import D, random_log, write_shop

DATA = planted()[0]


@pytest.mark.parametrize("name", sorted(registry.ON_GPU - {"ease"} | {"als"}))
def test_vectors_narrow_to_fit_unless_the_config_gave_their_width(name):
    kind = registry.built_in(name)
    usual = kind.Settings()
    needed = 4 * (usual.dimensions * kind.training_vectors(usual, DATA) + kind.training_scores(usual, DATA))
    assert kind.shrunk(usual, DATA, needed) == {}
    assert kind.shrunk(usual, DATA, needed - 1) == {"dimensions": usual.dimensions // 2}
    for settings, room in ((kind.Settings(dimensions=usual.dimensions), needed - 1), (usual, needed / 5)):
        with pytest.raises(BoundToFail, match="Lower its `dimensions`"):
            kind.shrunk(settings, DATA, room)


def test_ease_keeps_as_many_items_as_fit():
    kind = registry.built_in("ease")
    assert kind.shrunk(kind.Settings(), DATA, 8 * 400**2) == {}
    assert kind(kind.Settings(**kind.shrunk(kind.Settings(), DATA, 1.5e9 * 2**-14)), DATA, 0).room == 87


def test_a_night_serves_a_narrowed_model_and_goes_on_without_one_too_large(tmp_path):
    models = {"lightgcn": {"max_steps": 5, "catch_up_passes": 1}, "als": {"dimensions": 10_000}}
    settings = {"target": "buy", "models": models, "fit_memory_gb": 0.0014, "gate": {"min_lift": -1}}
    run = run_night(load_config(write_shop(tmp_path, {"events": random_log()}, **settings)), D, [*models])
    assert load_file(run.model("lightgcn", 2))["item_vectors"].shape[1] == 64
    assert run.result("rank")["served"] == "lightgcn"
    assert "at 10000 dimensions it needs about 0.012 GB" in run.manifest.left_out["als"]
    assert run.manifest.finished("publish")

    needed = memory.EDGE_BYTES * storage.count_rows(run.cut(2, "interactions"))
    config = run.config.model_copy(update={"fit_memory_gb": 0.99 * needed / 1e9})
    with pytest.raises(BoundToFail, match="the log needs about"):
        memory.host_room(Run(run.folder, run.manifest.model_copy(update={"config": config})))
