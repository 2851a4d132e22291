"""Small data sets for models, made with no Spark."""

import numpy as np
import pyarrow as pa
import torch
from scipy.sparse import csr_array

from nightrec.models import registry
from nightrec.models.data import (
    Dataset,
    Eligibility,
    Interactions,
    Knowledge,
    Sequences,
    Vocabulary,
    pair_matrix,
)
from nightrec.models.kernels.neighbours import best_neighbours
from nightrec.models.metrics import Holdout
from nightrec.models.walking import walked

BUY, CART, VIEW = range(3)


def normalised(rows):
    rows = csr_array(rows, dtype=np.float32)
    return csr_array(rows / np.sqrt(rows.power(2).sum(axis=1)).clip(1e-9)[:, None])


def projected(unit_rows, k=25):
    node, neighbour, weight = best_neighbours(unit_rows, unit_rows.T.tocsr(), k, 0)
    # No two weights are equal, so a node's order of neighbours does not depend on their indices.
    weight *= 1 + 0.01 * np.random.default_rng(0).random(len(weight))
    return csr_array((weight, (node, neighbour)), (unit_rows.shape[0],) * 2)


def in_order(events):
    """A user's events of one age are a basket, within which they stay as they came."""
    order = np.lexsort((-events.age, events.user))
    ordered = Interactions(*(column[order] for column in vars(events).values()))
    return Sequences.of(ordered, np.unique(ordered.age, return_inverse=True)[1])


def edges(triples):
    return Knowledge(*np.unique(np.array(triples, dtype=np.int64).reshape(-1, 3), axis=0).T)


def dataset(
    rows, n_users, n_items, n_events=3, repeats=False, unavailable=(), excluded=(), n_attributes=0, facts=()
):
    """From rows of (user, item, event, age), and `facts` of (node, relation, node), taken both ways."""
    user, item, event, age = np.array(rows).T
    user, item, event = (column.astype(np.int64) for column in (user, item, event))
    done = [] if repeats else list(zip(user[event == BUY], item[event == BUY], strict=True))
    blocked = np.array([*done, *excluded], dtype=np.int64).reshape(-1, 2)
    graph = edges([edge for h, r, t in facts for edge in ((h, 2 * r, t), (t, 2 * r + 1, h))])
    n_entities, n_relations = (
        graph.head.max(initial=n_items - 1) + 1 - n_items,
        graph.relation.max(initial=-1) + 1,
    )
    sizes = {"u": n_users, "i": n_items, "e": n_events, "a": n_attributes, "n": n_entities, "r": n_relations}
    events = Interactions(user, item, event, np.ones(len(user), np.float32), age.astype(np.float32))
    owned = normalised(pair_matrix(user, item, (n_users, n_items)))
    graphs = {"user_projection": projected(owned), "item_projection": projected(normalised(owned.T > 0))}
    return Dataset(
        Vocabulary(
            *(pa.array([f"{kind}{n}" for n in range(size)], "string") for kind, size in sizes.items())
        ),
        events,
        BUY,
        Eligibility(~np.isin(np.arange(n_items), unavailable), pair_matrix(*blocked.T, (n_users, n_items))),
        horizon_days=7,
        graphs={name: graph for name, graph in graphs.items() if graph.nnz},
        knowledge=graph,
        sequences=in_order(events),
    )


def holdout(pairs, data):
    return Holdout.of(*np.array(pairs, dtype=np.int64).reshape(-1, 2).T, data.eligibility)


def planted(**options):
    """Four clubs of 30 users, each with 8 items of 400. A user has bought five of their club's items and has
    a sixth in the cart, which they go on to buy. The last user has done nothing. The knowledge graph gives
    each club's items a maker of their own, and every item one of five colours, which mean nothing."""
    random = np.random.default_rng(0)
    clubs = random.permutation(400)[:32].reshape(4, 8)
    rows, answers = [], []
    for user in range(120):
        *bought, wanted = random.permutation(clubs[user % 4])[:6]
        rows += [(user, item, event, random.uniform(1, 30)) for item in bought for event in (BUY, CART)]
        rows += [(user, wanted, CART, 1), (user, random.integers(400), VIEW, 20)]
        answers.append((user, wanted))
    facts = [(item, 0, 400 + club) for club in range(4) for item in clubs[club]]
    facts += [(item, 1, 404 + item % 5) for item in range(400)]
    data = dataset(rows, 121, 400, facts=facts, **options)
    return data, holdout(answers[::2], data), holdout(answers[1::2], data)


def scrambled(model):
    """In float64, with no parameter left at zero or the identity, where it would hide a mistake."""
    random = torch.Generator().manual_seed(1)
    with torch.no_grad():
        for parameter in model.double().parameters():
            parameter += 0.3 * torch.randn(parameter.shape, generator=random).to(parameter)
    model.refresh()
    return model


def arrays(module):
    return {name: tensor.double().cpu().numpy() for name, tensor in module.state_dict().items()}


def rescaled(z, temperature, power=0.0):
    return z * np.linalg.norm(z, axis=-1, keepdims=True) ** (power - 1) / temperature**0.5


def create(name, data, seed=0, **settings):
    kind = registry.built_in(name)
    settings = kind.Settings(**settings)
    return kind(settings, walked(data, kind.corpora(settings), seed), seed)
