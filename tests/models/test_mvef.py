"""MVEF and LightGCN against their equations, written densely in float64."""

import numpy as np
import pytest
import torch
from torch.nn.functional import leaky_relu, logsigmoid

from nightrec.models.mvef import Mvef, MvefSettings
from tests.models.data import BUY, CART, create, dataset

N_USERS, N_ITEMS, LAYERS = 7, 9, 3
N = N_USERS + N_ITEMS
_random = np.random.default_rng(0)
# The last user and item have no edge. Some pairs have several event types, and one was bought on two days.
ROWS = [(0, 0, BUY, 1), (0, 0, BUY, 2), (1, 1, BUY, 1), (1, 1, CART, 1), (5, 7, BUY, 1)]
ROWS += [(*_random.integers([5, 7, 3]), age) for age in range(3, 28)]
DATA = dataset(ROWS, N_USERS, N_ITEMS)
NODES, NOTHING = torch.arange(N), torch.arange(0)


@pytest.fixture(autouse=True)
def _on_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


def shaken(name, **settings):
    """With every parameter away from its starting value, and float64 copies of them."""
    model = create(name, DATA, dimensions=5, layers=LAYERS, **settings)
    random = torch.Generator().manual_seed(1)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.4 * torch.randn(parameter.shape, generator=random)
    return model, {name: value.detach().double().requires_grad_() for name, value in model.named_parameters()}


def dense_graph(rows):
    graph = torch.zeros(N, N, dtype=torch.float64)
    for user, item, _, _ in rows:
        graph[user, N_USERS + item] = graph[N_USERS + item, user] = 1
    return graph


def dense_mvef(p, rows, variant="CA", pooling="mean"):
    graphs = [dense_graph(rows)] + [dense_graph([row for row in rows if row[2] == r]) for r in range(3)]
    transforms = [*p["union_transforms"], *p["event_transforms"]]
    attention = [*p["union_attention"], *p["event_attention"]]
    views = []
    for graph, layer_transforms, w in zip(graphs, transforms, attention, strict=True):
        d, layers = graph.sum(1), [torch.cat([p["user_table"], p["item_table"]])]
        for transform in layer_transforms:
            h = layers[-1]
            if variant == "AC":
                logits = leaky_relu((h @ w[0])[:, None] + (h @ w[1])[None, :], 0.2)
                mixed = logits.masked_fill(graph + torch.eye(N) == 0, -np.inf).softmax(1) @ h
            else:
                mixed = h / (d + 1)[:, None] + (graph / torch.outer(d + 1, d + 1).sqrt()) @ h
            layers.append(mixed @ transform)
        views.append(sum(layers) / len(layers) if pooling == "mean" else torch.cat(layers, 1))
    z = []
    for node in range(N):
        seen = [r for r, graph in enumerate(graphs) if r == 0 or graph[node].any()]
        alpha = torch.ones(len(seen)) / len(seen)
        if variant == "CA":
            logits = [attention[r].flatten() @ torch.cat([views[0][node], views[r][node]]) for r in seen]
            alpha = leaky_relu(torch.stack(logits), 0.2).softmax(0)
        z.append(leaky_relu(sum(a * views[r][node] for a, r in zip(alpha, seen, strict=True)), 0.8))
    return torch.stack(z)


def dense_lightgcn(p, rows):
    graph, table = dense_graph(rows), torch.cat([p["user_table"], p["item_table"]])
    d = graph.sum(1).clamp(min=1)
    normalised = graph / torch.outer(d, d).sqrt()
    return sum(normalised.matrix_power(k) @ table for k in range(LAYERS + 1)) / (LAYERS + 1)


def assert_same_with_gradients(fast, model, plain, parameters):
    torch.testing.assert_close(fast.double(), plain, rtol=1e-4, atol=1e-5)
    weights = torch.randn(fast.shape, generator=torch.Generator().manual_seed(2))
    ours = torch.autograd.grad((fast * weights).sum(), list(model.parameters()), materialize_grads=True)
    theirs = torch.autograd.grad((plain * weights).sum(), list(parameters.values()), materialize_grads=True)
    torch.testing.assert_close([each.double() for each in ours], list(theirs), rtol=1e-3, atol=1e-4)


def without(hidden):
    return [row for place, row in enumerate(ROWS) if place not in hidden]


@pytest.mark.parametrize("hidden", [[], [0, 2, 4]], ids=["whole", "some_hidden"])
@pytest.mark.parametrize("pooling", ["mean", "concat"])
@pytest.mark.parametrize("variant", ["CA", "CC", "AC"])
def test_mvef_matches_its_equations(variant, pooling, hidden):
    model, parameters = shaken("mvef", variant=variant, pooling=pooling)
    nodes = NODES[NODES != 3]
    fast = model.embed(nodes, torch.tensor(hidden, dtype=torch.int64))
    plain = dense_mvef(parameters, without(hidden), variant, pooling)[nodes]
    assert_same_with_gradients(fast, model, plain, parameters)


@pytest.mark.parametrize("hidden", [[], [0, 2, 4]], ids=["whole", "some_hidden"])
def test_lightgcn_matches_its_equations(hidden):
    model, parameters = shaken("lightgcn")
    fast = model.embed(NODES, torch.tensor(hidden, dtype=torch.int64))
    assert_same_with_gradients(fast, model, dense_lightgcn(parameters, without(hidden)), parameters)


def test_an_event_that_is_drawn_twice_is_hidden_once():
    """Or it would take with it the other events of its pair."""
    model, hidden = create("lightgcn", DATA), []
    model.embed = lambda nodes, places: hidden.extend(places.tolist()) or model.table[nodes]
    model.loss(torch.Generator().manual_seed(0))
    assert [place for place in hidden if place >= 0] == [n for n, row in enumerate(ROWS) if row[2] == BUY]


def test_mvef_with_one_view_and_no_self_term_or_activation_is_lightgcn():
    class Bare(Mvef):
        self_loops, output_slope = False, 1.0

    data = dataset([(user, item, BUY, age) for user, item, _, age in ROWS], N_USERS, N_ITEMS, n_events=1)
    bare = Bare(MvefSettings(), data, seed=0)
    torch.testing.assert_close(bare.embed(NODES, NOTHING), create("lightgcn", data).embed(NODES, NOTHING))


@pytest.mark.parametrize("loss", ["softmax", "bpr"])
def test_the_loss_matches_its_equation(loss):
    model, parameters = shaken("mvef", loss=loss, temperature=0.3, l2=0.05)
    model.positives.batch_size = 6
    random = torch.Generator().manual_seed(0)
    drawn = model.positives.draw(random).tolist()
    users, items = (torch.tensor([ROWS[place][side] for place in drawn]) for side in (0, 1))
    z = dense_mvef(parameters, without([place for place in drawn if ROWS[place][2] == BUY]))
    z_users, z_items = z[:N_USERS], z[N_USERS:]
    if loss == "softmax":  # with fewer items than `negatives`, all are negatives
        scores = z_users / z_users.norm(dim=1)[:, None] @ (z_items / z_items.norm(dim=1)[:, None] ** 0.8).T
        powers = (scores / 0.3).exp()
        plain = -(powers[users, items] / (powers[users, items] + powers[users].sum(1))).log().mean()
    else:
        scores, others = z_users @ z_items.T, torch.randint(N_ITEMS, (6,), generator=random)
        rows = (
            parameters["user_table"][users],
            parameters["item_table"][items],
            parameters["item_table"][others],
        )
        plain = -logsigmoid(scores[users, items] - scores[users, others]).mean()
        plain = plain + 0.05 * sum(each.square().sum() for each in rows) / 6
    assert_same_with_gradients(model.loss(torch.Generator().manual_seed(0)), model, plain, parameters)
