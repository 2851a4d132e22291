import numpy as np
import pytest
import torch

from nightrec.models.dots import dots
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


def test_the_steps_of_catching_up_shrink_to_nothing():
    model = create("lightgcn", DATA, dimensions=4, check_every=1)
    tables = [model.table.detach(), *(model.table.detach() for _ in model.descend(10, slow_down=True))]
    moves = torch.stack(tables).diff(dim=0).abs().amax(dim=(1, 2)).cpu()
    np.testing.assert_allclose(moves, 0.05 * np.linspace(1, 0.1, 10), rtol=0.1)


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


def test_with_two_hands_each_half_of_the_queries_meets_half_of_the_negatives_twice_over():
    random = torch.Generator().manual_seed(0)
    queries, keys, offsets = (torch.randn(*shape, generator=random) for shape in ((4, 3), (6, 3), (6,)))
    met = 2 * torch.block_diag(torch.ones(2, 3), torch.ones(2, 3))
    due = (1 + (met * (queries @ keys.T + offsets).exp()).sum(1)).log().mean()
    found = sampled_softmax(torch.zeros(4), queries, torch.arange(4), keys, offsets, hands=2)
    torch.testing.assert_close(found, due)


@pytest.mark.parametrize("hands", [1, 2])
def test_a_large_batch_made_in_blocks_has_the_same_loss_and_gradients(hands, monkeypatch):
    random = torch.Generator().manual_seed(0)
    queries, keys = (torch.randn(n, 3, generator=random, requires_grad=True) for n in (7, 5))

    def step():
        loss = sampled_softmax(torch.zeros(7), queries, torch.arange(7), keys, torch.arange(5.0), hands=hands)
        return loss, torch.autograd.grad(loss, (queries, keys))

    whole = step()
    for name in ("MOST_KEPT", "BLOCK"):
        monkeypatch.setattr(f"nightrec.models.losses.{name}", 3)
    torch.testing.assert_close(step(), whole)


def test_dots_and_their_gradients_match_plain_indexing():
    random = torch.Generator().manual_seed(0)
    left, right = (torch.randn(n, 19, generator=random, requires_grad=True) for n in (5, 7))
    rows, others = (torch.randint(n, [30], generator=random) for n in (5, 7))
    found, due = dots(left, rows, right, others), (left[rows] * right[others]).sum(1)
    torch.testing.assert_close(found, due)
    torch.testing.assert_close(
        *(torch.autograd.grad(each.sin().sum(), (left, right)) for each in (found, due))
    )


@pytest.mark.parametrize(("events", "steps"), [(2000, 4), (6000, 6), (80_000, 8)])
def test_a_larger_log_gets_larger_batches_and_not_ever_more_steps(events, steps, monkeypatch):
    monkeypatch.setattr("nightrec.models.sampling.BATCH_SIZES", (10, 1000))
    positives = Positives(dataset([(0, 0, BUY, 0)] * events, 1, 1), 0, torch.device("cpu"))
    assert (positives.steps_per_pass, positives.batch_size) == (steps, events // steps)
