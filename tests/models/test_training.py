import numpy as np
import pytest
import torch

from nightrec.models.losses import sampled_softmax
from nightrec.models.sampling import Negatives, Positives
from nightrec.models.trainer import Diverged
from tests.models.data import BUY, VIEW, create, dataset, planted

DATA, TEACHERS, JUDGES = planted()


def test_stops_when_the_teachers_see_no_gain_and_keeps_their_best():
    model, seen = (
        create("lightgcn", DATA, dimensions=4, learning_rate=3, check_every=5, patience=8, max_steps=500),
        [],
    )
    model.fit(TEACHERS, lambda *_: seen.append(model.quality(TEACHERS)))
    assert len(seen) < 500
    assert model.quality(TEACHERS) == max(seen) > seen[-1]


def test_divergence_is_an_error():
    with pytest.raises(Diverged):
        create("mvef", DATA, loss="bpr", learning_rate=1e30).fit(TEACHERS)


@pytest.mark.parametrize(("other_events", "share_of_views"), [(0, 0), (1, 0.5), (100, 0.8)])
def test_other_events_get_their_share_but_never_outweigh_a_target(other_events, share_of_views):
    data = dataset([(0, 0, BUY, 0)] + [(0, item, VIEW, 0) for item in range(4)], 1, 4)
    drawn = Positives(data, other_events, torch.device("cpu")).draw(torch.Generator().manual_seed(0))
    assert (drawn > 0).float().mean() == pytest.approx(share_of_views, abs=0.01)


def test_newer_events_are_drawn_more_often():
    data = dataset([(0, 0, BUY, 0), (0, 1, BUY, 105)], 1, 2)  # 16 horizons ** 0.75 is 8
    drawn = Positives(data, 0, torch.device("cpu")).draw(torch.Generator().manual_seed(0))
    assert drawn.float().mean() == pytest.approx(1 / 9, abs=0.01)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")
@pytest.mark.parametrize("name", ["mvef", "lightgcn", "mnher", "sage_cnn", "kgacn", "sasrec", "sr_kga"])
def test_a_model_trained_on_the_card_scores_the_same_on_the_cpu(name, tmp_path, monkeypatch):
    on_card = create(name, DATA, max_steps=60)
    on_card.fit(TEACHERS)
    on_card.save(tmp_path / "model")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    on_cpu = create(name, DATA)
    on_cpu.load(tmp_path / "model")
    on_cpu.refresh()
    pairs = DATA.interactions.user, DATA.interactions.item
    assert (on_card.device.type, on_cpu.device.type) == ("cuda", "cpu")
    np.testing.assert_allclose(on_card.score(*pairs), on_cpu.score(*pairs), atol=1e-3)


def test_popular_negatives_stand_for_an_even_draw():
    """However likely an item is, its weight in the softmax's sum comes to count / n_items on average."""
    rows = [(user, item, BUY, 0) for item in range(12) for user in range(1 + item**2)]
    negatives = Negatives(dataset(rows, 122, 12), 6, 1.0, torch.device("cpu"))
    random, times, weight = torch.Generator().manual_seed(0), torch.zeros(12), torch.zeros(12)
    for items, offsets in (negatives.draw(random) for _ in range(20_000)):
        times[items] += 1
        weight[items] += offsets.exp()
    assert times[11] == 20_000 > 20 * times[0]
    np.testing.assert_allclose(weight / 20_000, 0.5, rtol=0.12)
    queries, keys, offsets = (
        torch.randn(*shape, generator=random).double() for shape in ((3, 4), (5, 4), (5,))
    )
    liked, rows = torch.zeros(3).double(), torch.arange(3)
    due = (1 + (queries @ keys.T + offsets).exp().sum(1)).log().mean()
    torch.testing.assert_close(sampled_softmax(liked, queries, rows, keys, offsets), due)
    inputs = queries.requires_grad_(), keys.requires_grad_()
    assert torch.autograd.gradcheck(lambda q, k: sampled_softmax(liked, q, rows, k, offsets), inputs)
