"""What a GPU does otherwise than a CPU. Its fixed shapes are tried here on whichever there is."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from nightrec.models import ragged
from nightrec.models.trainer import best_device
from tests.models.data import create, planted, scrambled

DATA, TEACHERS, JUDGES = planted()
NAMES = ["mvef", "lightgcn", "mnher", "sage_cnn", "kgacn", "sasrec", "sr_kga"]
VARIANTS = [
    *((name, {}) for name in NAMES),
    ("mvef", {"variant": "AC"}),
    ("lightgcn", {"loss": "bpr"}),
    ("sage_cnn", {"aggregator": "pool"}),
    ("sage_cnn", {"aggregator": "lstm"}),
    ("kgacn", {"loss": "logistic", "aggregator": "neighbor"}),
]
on_a_card = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")


class Waits(TorchDispatchMode):
    """Collects the operations whose result, or its shape, a GPU would have to tell the host."""

    def __init__(self):
        super().__init__()
        self.found = set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(operation.tags)
        if operation is torch.ops.aten.index.Tensor:
            waits = any(index is not None and index.dtype == torch.bool for index in args[1])
        if waits:
            self.found.add(operation)
        return operation(*args, **kwargs or {})


def step(model):
    loss = model.loss(torch.Generator(model.device).manual_seed(0))
    return loss, torch.autograd.grad(loss, list(model.parameters()), materialize_grads=True)


@pytest.mark.parametrize(("name", "settings"), VARIANTS)
def test_a_step_in_fixed_shapes_never_waits_for_the_host(name, settings, monkeypatch):
    monkeypatch.setattr(ragged, "FIXED_ON", {"cpu", "cuda"})
    model = create(name, DATA, dimensions=8, **settings)
    step(model)  # makes its caches
    with Waits() as waits:
        step(model)
    assert not waits.found


@pytest.mark.parametrize(("name", "settings"), [each for each in VARIANTS if each[0] != "mnher"])
def test_fixed_shapes_give_the_same_loss_and_gradients(name, settings, monkeypatch):
    """But for chance: dropout is off, and every target is drawn often."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr("nightrec.models.sage_cnn.head.DROPOUT", 0)
    monkeypatch.setattr(
        "nightrec.models.sequence.baskets.sampled_spans", lambda starts, ends, *_: ragged.spans(starts, ends)
    )
    exact = step(scrambled(create(name, DATA, dimensions=8, **settings)))
    monkeypatch.setattr(ragged, "FIXED_ON", {"cpu"})
    monkeypatch.setattr(ragged, "LONGEST_PIECE", 7)
    torch.testing.assert_close(step(scrambled(create(name, DATA, dimensions=8, **settings))), exact)


def test_sampled_spans_draw_each_index_equally(monkeypatch):
    monkeypatch.setattr(ragged, "FIXED_ON", {"cpu"})
    starts, ends = torch.tensor([5, 3, 0, 9]), torch.tensor([8, 3, 2, 9])
    indices, owners = ragged.sampled_spans(starts, ends, 10, 100, torch.Generator().manual_seed(0))
    assert indices.tolist() == np.repeat([5, 6, 7, 0, 1], 4).tolist()
    assert owners.tolist() == [0] * 12 + [2] * 8


@on_a_card
@pytest.mark.parametrize("replay", [False, True])
@pytest.mark.parametrize(("name", "settings"), VARIANTS)
def test_the_card_learns_as_well_as_the_cpu_and_scores_the_same(
    name, settings, replay, tmp_path, monkeypatch
):
    settings = settings | {"max_steps": 80, "dimensions": 32, "replay": replay}
    on_card = create(name, DATA, **settings)
    on_card.fit(TEACHERS)
    on_card.save(tmp_path / "model")
    users, pairs = np.arange(DATA.n_users), (DATA.interactions.user, DATA.interactions.item)
    quality, scores, lists = on_card.quality(JUDGES), on_card.score(*pairs), on_card.retrieve(users, 20)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    on_cpu = create(name, DATA, **settings)
    assert (on_card.device.type, on_cpu.device) == ("cuda", best_device())
    on_cpu.fit(TEACHERS)
    assert quality > on_cpu.quality(JUDGES) - 0.1
    on_cpu.load(tmp_path / "model")
    on_cpu.refresh()
    np.testing.assert_allclose(scores, on_cpu.score(*pairs), atol=1e-2)
    np.testing.assert_allclose(lists.scores, on_cpu.retrieve(users, 20).scores, atol=1e-2)
