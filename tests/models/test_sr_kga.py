"""SR-KGA against a dense float64 version of its equations."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest
import torch
from scipy.sparse import csr_array

from nightrec.models.data import NO_ITEM
from nightrec.models.sequence.baskets import Rows
from nightrec.models.sr_kga.transr import TransR, pretrained
from tests.models import dense_sequences as dense
from tests.models.data import BUY, arrays, create, edges, holdout, rescaled
from tests.models.dense_sequences import ATTRIBUTES, DATA, HISTORIES, N_ITEMS, TEMPERATURE, WIDTH, model_of


def unit(x):
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


def item_vectors(w, graph=True):
    around = np.eye(DATA.n_nodes)
    np.add.at(around, (DATA.knowledge.head, DATA.knowledge.tail), 1)
    h = np.vstack([w["described.item_nodes"], w["described.entity_nodes"]])
    for layer in ("first", "second"):
        h = dense.linear(w, f"described.{layer}", around @ h / around.sum(1, keepdims=True)).clip(0)
    hot = ATTRIBUTES / ATTRIBUTES.sum(1, keepdims=True).clip(1)
    joined = np.hstack([graph * h[:N_ITEMS], hot])
    weight = np.vstack([w["described.out.weight"].T, w["described.attribute_table"]])
    return rescaled(w["item_table"] + joined @ weight, TEMPERATURE, 0.2)


def placed(w, baskets):
    angles = np.outer(range(len(baskets)), 10_000 ** (-np.arange(0, WIDTH, 2) / WIDTH))
    sinusoids = np.stack([np.sin(angles), np.cos(angles)], axis=2).reshape(-1, WIDTH)
    return dense.linear(w, "affine", dense.tokens(w, item_vectors(w), baskets) + 0.1 * sinusoids)


def decoded(w, history, fed):
    """The encoder's last output, and the decoder's after the history's last basket and each of `fed`."""
    memory = dense.encoder(w, placed(w, history))
    x = memory[-1] + dense.linear(w, "fed", placed(w, [history[-1], *fed]))
    for block in ("decoder.0", "decoder.1"):
        x = dense.attention(w, f"{block}.history", dense.attention(w, f"{block}.steps", x), memory)
        x = dense.feed_forward(w, f"{block}.feed", x)
    return memory[-1], x


@pytest.mark.parametrize("graph", [True, False])
def test_item_vectors_match_the_equations(graph):
    model = model_of("sr_kga", graph=graph)
    np.testing.assert_allclose(model.item_vectors.cpu(), item_vectors(arrays(model), graph), atol=1e-9)


@pytest.mark.parametrize("ahead", [1, 3])
def test_the_decoders_loss_matches_its_equation(ahead):
    """Each dense step is given only its own past, so no step of the model can have seen a later one."""
    model, misses, cosines = model_of("sr_kga", diversity=0.7, ahead=ahead), [], []
    w, starts = arrays(model), [(0, place) for place in range(6)] + [(2, 0), (2, 1)]
    for user, place in starts:
        history, later = HISTORIES[user][: place + 1], HISTORIES[user][place + 1 :][:ahead]
        outputs = [decoded(w, history, later[:step])[1][-1] for step in range(len(later))]
        for output, basket in zip(outputs, later, strict=True):
            misses += dense.misses(output, item_vectors(w), user, basket)
        cosines += [unit(one) @ unit(other) for one, other in combinations(outputs, 2)]
    rows, items = Rows.of(model.put(np.array([[0, 1, 2, 3, 4, 5, 8, 9]]))), model.item_vectors
    loss = model.decoder_loss(
        items, rows, model.read(items, rows), model.put(np.arange(8)), torch.Generator(model.device)
    )
    assert loss.item() == pytest.approx(np.mean(misses) + 0.7 * np.mean(cosines or [0]))


def test_training_reaches_the_decoder_and_weighs_its_diversity():
    losses = []
    for weight in (0, 1):
        model = model_of("sr_kga", diversity=weight)
        losses.append(model.loss(torch.Generator(model.device)))
        losses[-1].backward()
        assert all(parameter.grad.any() for parameter in model.decoder.parameters())
    assert losses[0].item() != pytest.approx(losses[1].item())


def test_training_starts_from_transrs_vectors():
    model = create("sr_kga", DATA, transr_steps=5, max_steps=1, learning_rate=1e-9)
    due = pretrained(model.described.nodes, DATA.knowledge, 5, 0)
    model.fit(holdout([], DATA))
    slack = 1e-3 if due.is_cuda else 1e-5  # a card adds in no fixed order
    np.testing.assert_allclose(unit(model.described.nodes.detach().cpu().numpy()), due.cpu(), atol=slack)


def test_attributes_that_no_item_has_change_nothing():
    """Users' attributes join the vocabulary when another model asks for them."""
    wider = replace(
        DATA,
        ids=DATA.ids._replace(attribute=pa.array([*DATA.ids.attribute.to_pylist(), "user.age=7"])),
        graphs={"item_attributes": csr_array(np.pad(ATTRIBUTES, [(0, 0), (0, 1)]))},
    )
    models = [create("sr_kga", data, transr_steps=2, max_steps=3) for data in (DATA, wider)]
    for model in models:
        model.fit(holdout([], DATA))
    torch.testing.assert_close(*(model.item_vectors for model in models))


@pytest.mark.parametrize("shortlist", [7, 100])
def test_lists_are_decoded_step_by_step_and_then_merged_in_turn(shortlist):
    model = model_of("sr_kga", shortlist=shortlist)
    w, users = arrays(model), np.arange(DATA.n_users)
    items, lists = item_vectors(w), model.propose(users, N_ITEMS).items
    assert (lists != model.retrieve(users, N_ITEMS).items).any()
    assert (lists[~DATA.active] == NO_ITEM).all()
    for user in users[DATA.active]:
        start = decoded(w, HISTORIES[user], [])[0]
        ranked = [item for item in np.argsort(-items @ start) if not DATA.eligibility.blocked[user, item]]
        left, picks = ranked[:shortlist], []
        while left:
            fed = [[(item, BUY)] for item in picks[: len(picks) % 3]]
            scores = items[left] @ (unit(decoded(w, HISTORIES[user], fed)[1][-1]) + unit(start))
            picks.append(left.pop(scores.argmax()))
        assert lists[user].tolist() == picks + ranked[shortlist:] + [NO_ITEM] * (N_ITEMS - len(ranked))


def test_transrs_loss_matches_its_equation():
    random = np.random.default_rng(0)
    model = TransR(torch.zeros(9, 4, dtype=torch.float64), 3)
    for parameter in model.parameters():
        parameter.data = torch.tensor(random.normal(size=parameter.shape))
    w, relations, ends = arrays(model), [2, 0, 2], random.integers(9, size=(3, 5, 3))

    def g(h, r, t):
        head, tail = unit(w["nodes"][[h, t]])
        return np.square(w["projections"][r] @ head + w["relations"][r] - w["projections"][r] @ tail).sum()

    due = [
        max(0, 1 + g(h, r, t) - g(h, r, x))
        for r, group in zip(relations, ends, strict=True)
        for h, t, x in group
    ]
    assert model.loss(torch.tensor(relations), torch.tensor(ends)).item() == pytest.approx(np.mean(due))


def test_transr_brings_together_the_items_of_one_entity():
    graph = edges([edge for n in range(40) for edge in ((n, 0, 40 + n % 4), (40 + n % 4, 1, n))])
    start = torch.randn(44, 8, generator=torch.Generator().manual_seed(0))
    items = pretrained(start, graph, 100, 0)[:40]
    nearest = (items @ items.T).fill_diagonal_(-1).argmax(1)
    assert (nearest % 4 == torch.arange(40) % 4).float().mean() > 0.7  # a quarter by chance
