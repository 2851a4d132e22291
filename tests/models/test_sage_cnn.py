"""GraphSAGE-CNN against a dense float64 version of its equations."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.signal import correlate
from scipy.sparse import csr_array
from scipy.special import expit, log_expit

from nightrec.models.data import NO_ITEM
from nightrec.models.embedding import EmbeddingModel
from nightrec.models.sage_cnn.encoder import Neighbourhoods
from nightrec.models.sage_cnn.head import Head
from nightrec.models.sage_cnn.supervised import Rivals, head_loss
from nightrec.models.sage_cnn.unsupervised import ShortWalks, walk_loss
from tests.models.data import BUY, arrays, create, dataset, holdout, planted

RANDOM = np.random.default_rng(0)
ROWS = [(user, item, BUY, 0) for user in range(6) for item in RANDOM.choice(5, 2, replace=False)]
BARE = dataset(ROWS, 7, 6, n_events=1, n_attributes=4)  # the last user and the last item are isolated
ATTRIBUTES = {
    side: RANDOM.random((n, 4)) * (RANDOM.random((n, 4)) < 0.4) for side, n in (("user", 7), ("item", 6))
}
DATA = replace(
    BARE,
    graphs={
        **BARE.graphs,
        **{f"{side}_attributes": csr_array(rows, dtype=np.float32) for side, rows in ATTRIBUTES.items()},
    },
)


def relu(x):
    return np.maximum(x, 0)


def aggregate(kind, rows, w):
    if kind == "mean":
        return rows.mean(axis=0)
    if kind == "pool":
        return relu(rows @ w("pool.weight").T + w("pool.bias")).max(axis=0)
    h = c = np.zeros(w("lstm.weight_hh_l0").shape[1])
    for x in rows[::-1]:
        gates = (
            w("lstm.weight_ih_l0") @ x
            + w("lstm.weight_hh_l0") @ h
            + w("lstm.bias_ih_l0")
            + w("lstm.bias_hh_l0")
        )
        enter, keep, new, show = np.split(gates, 4)
        c = expit(keep) * c + expit(enter) * np.tanh(new)
        h = expit(show) * np.tanh(c)
    return h


def dense_encoder(state, number, side, kind, samples):
    described = ATTRIBUTES[side] / np.linalg.norm(ATTRIBUTES[side], axis=1, keepdims=True).clip(1e-12)
    h = features = state[f"{side}_table"] + described @ state["attribute_table"]
    for depth in range(2):

        def w(name, depth=depth):
            return state[f"encoders.{number}.layers.{depth}.{name}"]

        rows = []
        for node, weights in enumerate(DATA.graphs[f"{side}_projection"].toarray()):
            best_first = np.argsort(-weights)[: np.count_nonzero(weights)]
            gathered = np.zeros(3)
            if len(best_first):
                sampled = best_first[((np.arange(samples) + 0.5) / samples * len(best_first)).astype(int)]
                gathered = w("neighbours.weight") @ aggregate(kind, h[sampled], w)
            rows.append(np.concatenate([w("own.weight") @ h[node], gathered]))
        h = np.array(rows) if depth else relu(np.array(rows))
    return features + h


@pytest.mark.parametrize("kind", ["mean", "pool", "lstm"])
def test_the_encoders_match_the_dense_ones(kind, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "enabled", False)  # its LSTM rounds to ten bits
    model = create("sage_cnn", DATA, dimensions=7, aggregator=kind, samples=3)
    due = [dense_encoder(arrays(model), *side, kind, 3) for side in enumerate(("user", "item"))]
    np.testing.assert_allclose(model.encode().detach().cpu(), np.vstack(due), atol=1e-5)


@pytest.mark.parametrize("blocks", [0, 1, 3])
def test_the_head_matches_the_dense_one(blocks):
    torch.manual_seed(0)
    head, (users, items) = Head(10, 8, blocks), torch.randn(2, 3, 10)
    torch.nn.init.normal_(head.out.weight)
    w, due = arrays(head), []
    for u, i in zip(users.double().numpy(), items.double().numpy(), strict=True):
        x = np.outer(w["narrow.weight"] @ u, w["narrow.weight"] @ i)[None]
        for block in range(blocks):
            for layer in (f"blocks.{block}.0", f"blocks.{block}.2"):
                padded = np.pad(x, ((0, 0), (1, 1), (1, 1)))
                x = np.concatenate([correlate(padded, kernel, "valid") for kernel in w[f"{layer}.weight"]])
                x = relu(x + w[f"{layer}.bias"][:, None, None])
            assert len(x) == 8 * 2**block
            x = x.reshape(len(x), x.shape[1] // 2, 2, -1, 2).max(axis=(2, 4))
        x = x.ravel()
        for layer in ("dense.0", "dense.1"):
            x = relu(w[f"{layer}.weight"] @ x + w[f"{layer}.bias"])
        due.append(u @ i + (w["out.weight"] @ x + w["out.bias"]).item())
    np.testing.assert_allclose(head(users, items).detach(), due, rtol=1e-4)


def test_the_unsupervised_loss_matches_the_dense_one():
    z, walks, negatives = RANDOM.normal(size=(6, 4)), RANDOM.integers(6, size=(5, 3)), [0, 2, 2]
    unit = z / np.linalg.norm(z, axis=1, keepdims=True)
    dots = unit @ unit.T / 0.3
    due = [
        -log_expit(dots[u, v]) - 5 * log_expit(-dots[u, negatives]).mean()
        for u, *later in walks
        for v in later
    ]
    assert walk_loss(*map(torch.tensor, (z, walks, negatives)), 0.3).item() == pytest.approx(np.mean(due))


def test_the_heads_loss_is_cross_entropy_against_the_best_unseen_items():
    random = torch.Generator().manual_seed(0)
    users, items = (torch.randn(n, 4, generator=random) for n in (7, 6))
    user, liked = torch.tensor(ROWS)[:, :2].T
    shown, level = Rivals(DATA, 2, 4, users.device).draw(users, items, user, liked, random)
    head, scores, due = Head(4, 2, 1), (users @ items.T).double().numpy(), []
    torch.nn.init.normal_(head.out.weight, generator=random)
    for u, i, row in zip(user.tolist(), liked.tolist(), shown.tolist(), strict=True):
        unseen = set(range(6)) - set(liked[user == u].tolist())
        rivals = sorted(unseen, key=scores[u].__getitem__)[-2:]
        if scores[u, i] < scores[u, rivals[0]]:
            assert set(row) == {NO_ITEM}
            continue
        assert (row[0], set(row[1:]) - set(rivals)) == (i, set())
        logits = (
            head(users[[u] * 5], items[row]).detach().double().numpy() - scores[u, rivals].mean() - np.log(4)
        )
        due.append(-log_expit(logits[0]) - log_expit(-logits[1:]).sum())
    assert 0 < len(due) < len(ROWS)
    assert head_loss(head, users, items, user, shown, level, None).item() == pytest.approx(
        np.mean(due), rel=1e-5
    )


def test_no_rival_is_unavailable():
    random, data = torch.Generator().manual_seed(0), dataset(ROWS, 7, 6, unavailable=[5])
    user, liked = torch.tensor(ROWS)[:, :2].T
    shown, _ = Rivals(data, 6, 50, user.device).draw(torch.ones(7, 1), torch.ones(6, 1), user, liked, random)
    assert set(shown[:, 1:].ravel().tolist()) == {NO_ITEM, *range(5)}


@pytest.mark.parametrize("weight", ["walk_weight", "head_weight"])
def test_each_further_loss_is_added(weight):
    models = [create("sage_cnn", DATA, dimensions=4, **{weight: value}) for value in (0, 1)]
    without, added = (model.loss(torch.Generator(model.device).manual_seed(0)) for model in models)
    assert added > without


def test_neighbours_are_drawn_evenly_and_negatives_by_degree():
    graph, random, cpu = DATA.graphs["item_projection"], torch.Generator().manual_seed(0), torch.device("cpu")
    linked = graph.toarray() > 0
    neighbours = Neighbourhoods(graph, 3, cpu)
    sampled = torch.cat([neighbours.sample(random) for _ in range(1000)], dim=1)
    for node in range(5):
        found = np.bincount(sampled[node], minlength=6) / 3000
        np.testing.assert_allclose(found, linked[node] / linked[node].sum(), atol=0.03)
    walks = ShortWalks(graph, create("sage_cnn", DATA).data.corpora["item_projection"], cpu)
    found = np.bincount(torch.cat([walks.draw(random)[1] for _ in range(500)]), minlength=6)
    odds = (linked.sum(0) + linked.sum(1)) ** 0.75
    np.testing.assert_allclose(found / found.sum(), odds / odds.sum(), atol=0.01)


def test_the_cnn_is_trained_end_to_end_and_orders_the_top_alone():
    data, teachers, _ = planted()
    model, users = create("sage_cnn", data, dimensions=16, max_steps=20, shortlist=8), np.arange(120)
    model.fit(teachers)
    random = torch.Generator(model.device).manual_seed(0)
    vectors = model.scaled(model.encode(), model.nodes).split([data.n_users, data.n_items])
    model.zero_grad()
    model.head_loss(*vectors, model.positives.draw(random), random).backward()
    assert all(each.grad.any() for name, each in model.named_parameters() if name != "attribute_table")
    torch.nn.init.normal_(model.head.out.weight, generator=random)
    ordered, retrieved = model.propose(users, 12), EmbeddingModel.propose(model, users, 12)
    logits = model.logits(users.repeat(8), ordered.items[:, :8].ravel()).reshape(-1, 8)
    assert (np.diff(logits) <= 1e-5).all()
    assert (ordered.items != retrieved.items).mean() > 0.2
    np.testing.assert_equal(np.sort(ordered.items[:, :8]), np.sort(retrieved.items[:, :8]))
    np.testing.assert_equal(
        (ordered.items[:, 8:], ordered.scores), (retrieved.items[:, 8:], retrieved.scores)
    )
    np.testing.assert_equal(model.propose(users, 3).items, ordered.items[:, :3])


@pytest.mark.parametrize("attributes", [True, False])
def test_attributes_alone_place_an_item_that_has_no_events(attributes):
    """Two clubs. Each buys items of its own kind, and the last 20 items have not been sold yet."""
    rows = [(user, user % 2 + 2 * item, BUY, 0) for user in range(40) for item in range(15)]
    bare = dataset(rows, 40, 50, n_events=1, n_attributes=2, unavailable=range(30))
    kinds = csr_array(np.eye(2, dtype=np.float32)[np.arange(50) % 2])
    data = replace(bare, graphs={**bare.graphs, "item_attributes": kinds})
    model, users = create("sage_cnn", data, dimensions=16, max_steps=60, attributes=attributes), np.arange(40)
    model.fit(holdout([], data))
    right = (model.propose(users, 5).items % 2 == users[:, None] % 2).mean()
    assert (right > 0.7) == attributes  # by the seed, 0.8 to 1 with them and about 0.5 without
