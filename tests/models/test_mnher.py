"""MNHER and its skip-gram kernel, against dense float64 versions of their equations."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array
from torch.nn.functional import logsigmoid, normalize

from nightrec.models import mnher, ragged
from nightrec.models.data import Corpus
from nightrec.models.kernels.skipgram import noise, skip_gram
from tests.models.data import BUY, create, dataset, holdout

RANDOM = np.random.default_rng(0)
ROWS = [(user, item, BUY, 0) for user in range(7) for item in RANDOM.choice(6, 3, replace=False)]
DATA = dataset(ROWS, 8, 6, n_events=1)


def objective(corpus, vectors, contexts, window, negatives):
    """Skip-gram's log-likelihood for a token, as expected over the reach and the negatives."""
    pairs = torch.zeros(len(vectors), len(vectors), dtype=torch.float64)
    for walk in np.split(corpus.nodes, corpus.bounds[1:-1]):
        for one, other in np.ndindex(len(walk), len(walk)):
            if 0 < abs(one - other) <= window:
                pairs[walk[one], walk[other]] += 1 - (abs(one - other) - 1) / window
    chances = normalize(torch.tensor(np.bincount(corpus.nodes, minlength=len(vectors)) ** 0.75), p=1, dim=0)
    dots = vectors @ contexts.T
    unliked = negatives * pairs.sum(1, keepdim=True) * chances
    return (pairs * logsigmoid(dots) + unliked * logsigmoid(-dots)).sum() / len(corpus.nodes)


def test_the_kernel_takes_exactly_the_steps_of_plain_gradient_ascent():
    """A window of 1 and a single possible negative leave nothing to chance."""
    corpus = Corpus(np.array([0, 4, 5, 8]), np.array([0, 1, 2, 1, 3, 2, 0, 3], np.int32))
    vectors, contexts = RANDOM.normal(size=(2, 5, 19)).astype(np.float32) / 2
    due = [torch.tensor(each, dtype=torch.float64, requires_grad=True) for each in (vectors, contexts)]
    for walk in ([2, 0, 3], [0, 1, 2, 1]):
        for place, near in ((place, place + step) for place in range(len(walk)) for step in (-1, 1)):
            if 0 <= near < len(walk):
                v = due[0][walk[near]]
                gain = logsigmoid(v @ due[1][walk[place]]) + logsigmoid(-v @ due[1][4])
                for table, slope, rate in zip(
                    due, torch.autograd.grad(gain, due), (0.01, 0.002), strict=True
                ):
                    table.data += rate * slope
    only_4 = noise(Corpus(np.array([0, 1]), np.array([4], np.int32)))
    skip_gram(corpus, np.array([2, 1, 0]), vectors, vectors, contexts, only_4, 1, 1, (0.01, 0.002), 0)
    np.testing.assert_allclose([vectors, contexts], [each.detach() for each in due], atol=1e-6)


@pytest.mark.parametrize("at_once_on", [set(), {"cpu"}])
def test_the_skip_gram_term_has_the_gradient_of_the_dense_objective(at_once_on, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(ragged, "FIXED_ON", at_once_on)
    monkeypatch.setattr(mnher, "CONTEXT_RATE", 0.0)
    monkeypatch.setattr(mnher, "NODES_A_WALK", 1 / 5000)
    ring = [csr_array(np.roll(np.eye(n), 1, axis=1)) for n in (8, 6)]
    data = replace(DATA, graphs={**DATA.graphs, "user_friends": ring[0], "item_tags": ring[1]})
    model = create("mnher", data, dimensions=5, window=3, noise=2, walk_weight=2, delta=0.25)
    tables = {side: model.get_parameter(f"{side}_table") for side in ("user", "item")}
    dense, loss = {side: table.detach().double().requires_grad_() for side, table in tables.items()}, 0
    assert len(model.data.corpora) == 4
    for graph, corpus in model.data.corpora.items():
        side, contexts = graph[:4], model.get_buffer(f"{graph}_contexts")
        contexts.normal_(generator=torch.Generator().manual_seed(len(graph)))
        share = {"user": 0.25, "item": 0.75}[side]
        loss -= 2 * share * objective(corpus, mnher.NORM * normalize(dense[side]), contexts.double(), 3, 2)
    loss.backward()
    model.skip_gram_loss(torch.Generator().manual_seed(0)).backward()
    for side, table in tables.items():
        assert (table.grad - dense[side].grad).norm() < 0.01 * dense[side].grad.norm()


@pytest.mark.parametrize("loss", ["softmax", "logistic"])
def test_the_interaction_term_matches_the_dense_one(loss, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    model = create("mnher", DATA, dimensions=5, loss=loss, walk_weight=0, popular_negatives=0, l2=0)
    random = torch.Generator().manual_seed(0)
    drawn = model.positives.draw(random)
    users, items = model.positives.users[drawn], model.positives.items[drawn]
    u, s = model.user_table.double(), model.item_table.double()
    if loss == "softmax":
        scores = normalize(u) @ (s / s.norm(dim=1, keepdim=True) ** 0.8).T / 0.2
        liked = scores[users, items]
        due = -(liked - (liked.exp() + scores[users].exp().sum(1)).log()).mean()
    else:
        scores, negatives = u @ s.T, torch.randint(6, drawn.shape, generator=random)
        due = -(logsigmoid(scores[users, items]) + logsigmoid(-scores[users, negatives])).mean()
    found = model.loss(torch.Generator().manual_seed(0))
    torch.testing.assert_close(found, due.float())
    tables = list(model.parameters())
    torch.testing.assert_close(torch.autograd.grad(found, tables), torch.autograd.grad(due, tables))


def test_a_score_blends_the_users_own_with_the_nearest_users():
    model = create("mnher", DATA, dimensions=3, similar_users=2)
    model.refresh()
    u, s = (each.double().cpu().numpy() for each in (model.user_vectors[:7], model.item_vectors))
    unit = u / np.linalg.norm(u, axis=1, keepdims=True)
    for user in range(7):
        cosines = {other: unit[user] @ unit[other] for other in range(7) if other != user}
        nearest = [other for other in sorted(cosines, key=cosines.get)[-2:] if cosines[other] > 0]
        theirs = sum(cosines[v] * s @ u[v] / sum(map(cosines.get, nearest)) for v in nearest)
        found = model.score(np.full(6, user), np.arange(6))
        np.testing.assert_allclose(found, 0.6 * s @ u[user] + 0.4 * theirs, atol=1e-5)


@pytest.mark.parametrize(("friends", "at_once_on"), [(True, "cuda"), (True, "cpu"), (False, "cuda")])
def test_friends_alone_tell_a_user_what_to_like(friends, at_once_on, monkeypatch):
    """Two clubs. The last 20 users have only the item that everyone has, and friends in one club."""
    monkeypatch.setattr(ragged, "FIXED_ON", {"cuda", at_once_on})
    rows = [(user, 20, BUY, 0) for user in range(60)]
    rows += [(user, user % 2 + 2 * item, BUY, 0) for user in range(40) for item in range(10)]
    same_club = csr_array((np.subtract.outer(*[np.arange(60)] * 2) % 2 == 0) * (1 - np.eye(60)))
    data = replace(dataset(rows, 60, 21, n_events=1), graphs={"user_friends": same_club})
    model = create("mnher", data, dimensions=16, max_steps=150, friends=friends)
    model.fit(holdout([], data))
    users = np.arange(40, 60)
    right = (model.propose(users, 5).items % 2 == users[:, None] % 2).mean()
    assert right > 0.95 if friends else right < 0.75
