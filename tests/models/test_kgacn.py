"""KGACN against a dense float64 version of its equations, and its paths against a search."""

import numpy as np
import pytest
import torch
from scipy.special import log_expit, softmax

from nightrec.models.kgacn.paths import MISSING
from tests.models.data import BUY, arrays, create, dataset, holdout, rescaled, scrambled

RANDOM, N_USERS, N_ITEMS = np.random.default_rng(0), 6, 9
ROWS = [(user, item, BUY, RANDOM.random()) for user in range(5) for item in RANDOM.choice(8, user + 1, False)]
# Item 8 has no edge. Items 0, 1 and 2 make a cycle, and two relations join item 3 to entity 9.
FACTS = [(0, 0, 1), (1, 0, 2), (2, 0, 0), (3, 1, 9), (3, 2, 9), (9, 1, 10)]
FACTS += [
    (item, RANDOM.integers(3), RANDOM.integers(9, 14)) for item in range(8) for _ in range(item % 4 + 1)
]
DATA = dataset(ROWS, N_USERS, N_ITEMS, facts=FACTS)
USERS, ITEMS = (grid.ravel() for grid in np.indices((5, N_ITEMS)))


def kgacn(data=DATA, **settings):
    return scrambled(create("kgacn", data, dimensions=4, temperature=0.2, **settings))


def dense(model, user, item, uniform=False):
    """The score, and what each of the item's edges adds to it before the tanh."""
    w, how = arrays(model), model.settings
    u, nodes = w["user_table"][user], np.vstack([w["item_table"], w["entity_table"]])
    u = rescaled(u, 0.2) if how.loss == "softmax" else u
    edges = [(r, t) for h, r, t in zip(*model.neighbours.edges, strict=True) if h == item]
    pi = softmax([0 if uniform else u @ w["relation_table"][r] for r, _ in edges]) if edges else []
    e, n = nodes[item], sum((p * nodes[t] for p, (_, t) in zip(pi, edges, strict=True)), np.zeros(4))
    x = {"sum": e + n, "concat": np.append(e, n), "neighbor": n if edges else e}[how.aggregator]
    v = np.tanh(w["weight"] @ x + w["bias"])
    added = {edge: p * u @ w["weight"][:, -4:] @ nodes[edge[1]] for p, edge in zip(pi, edges, strict=True)}
    return u @ (rescaled(v, 0.2, 0.2) if how.loss == "softmax" else v), added


@pytest.mark.parametrize("aggregator", ["sum", "concat", "neighbor"])
@pytest.mark.parametrize("settings", [{}, {"loss": "logistic", "neighbours": 2}])
def test_exact_and_retrieval_scores_match_the_equations(aggregator, settings):
    model, pairs = kgacn(aggregator=aggregator, **settings), list(zip(USERS, ITEMS, strict=True))
    exact, uniform = ([dense(model, *pair, flag)[0] for pair in pairs] for flag in (False, True))
    assert np.abs(np.subtract(exact, uniform)).max() > 0.01
    np.testing.assert_allclose(model.score(USERS, ITEMS), exact, atol=1e-6)
    np.testing.assert_allclose(
        (model.user_vectors[:5] @ model.item_vectors.T).cpu().ravel(), uniform, atol=1e-6
    )


def test_the_papers_loss_matches_its_equation():
    model = kgacn(loss="logistic", l2=0.01)
    random, w = torch.Generator(model.device).manual_seed(0), arrays(model)
    drawn = model.positives.draw(random).cpu()
    negatives = torch.randint(N_ITEMS, drawn.shape, generator=random, device=model.device).tolist()
    events, due = DATA.interactions, []
    for user, liked, other in zip(events.user[drawn], events.item[drawn], negatives, strict=True):
        size = np.square([w["user_table"][user], *w["item_table"][[liked, other]]]).sum()
        due.append(
            0.01 * size - log_expit([dense(model, user, liked)[0], -dense(model, user, other)[0]]).sum()
        )
    assert model.loss(random.manual_seed(0)).item() == pytest.approx(np.mean(due))


def test_a_sample_is_k_of_an_items_own_edges_and_follows_the_seed():
    whole = {edge for edge in zip(*DATA.knowledge, strict=True) if edge[0] < N_ITEMS}
    samples = [create("kgacn", DATA, seed, neighbours=2).neighbours.edges for seed in (0, 0, 1)]
    first, again, other = ({*zip(*sample, strict=True)} for sample in samples)
    assert first == again != other < whole
    assert np.bincount(samples[0].head).tolist() == np.bincount([h for h, *_ in whole]).clip(max=2).tolist()


def test_a_sample_stays_as_it_was_when_another_item_gains_an_edge():
    cuts = DATA, dataset(ROWS, N_USERS, N_ITEMS, facts=[(0, 2, 13), *FACTS])
    samples = (zip(*create("kgacn", data, neighbours=2).neighbours.edges, strict=True) for data in cuts)
    before, after = ({edge for edge in sample if edge[0]} for sample in samples)
    assert before == after


def test_the_attentions_loss_matches_its_equation():
    """With one negative, every rival is that item."""
    model, drawn = kgacn(negatives=1), np.arange(len(ROWS))
    random, vectors = torch.Generator(model.device), model.scaled(model.encode(), model.nodes)
    rival = model.negatives.draw(random.manual_seed(0))[0].item()
    due = []
    for user, liked, *_ in ROWS:
        gain, *other = (dense(model, user, i)[0] - dense(model, user, i, True)[0] for i in (liked, rival))
        due.append(-np.log(softmax([gain, *other * 4])[0]))
    loss = model.attention_loss(model.parts(), vectors, model.put(drawn), random.manual_seed(0))
    assert loss.item() == pytest.approx(np.mean(due))


@pytest.mark.parametrize(("settings", "taught"), [({}, True), ({"exact_weight": 0}, False)])
def test_the_exact_loss_alone_teaches_the_attention(settings, taught):
    model = create("kgacn", DATA, max_steps=2, **settings)
    model.fit(holdout([], DATA))
    assert model.relation_table.any() == taught


def test_lists_are_ordered_by_the_exact_scores():
    model = kgacn()
    lists = model.propose(np.arange(5), 3)
    scores = np.where(DATA.eligibility.allows(USERS, ITEMS), model.score(USERS, ITEMS), -np.inf).reshape(
        5, -1
    )
    np.testing.assert_equal(lists.items, np.argsort(-scores)[:, :3])


def test_scores_follow_a_state_that_is_loaded_later():
    model, other = kgacn(), create("kgacn", DATA, dimensions=4, temperature=0.2).double()
    other.score(USERS, ITEMS)
    other.load_state_dict(model.state_dict())
    np.testing.assert_equal(other.score(USERS, ITEMS), model.score(USERS, ITEMS))


@pytest.mark.parametrize("settings", [{}, {"neighbours": 2}])
def test_every_pair_gets_the_path_that_a_search_finds(settings):
    model, graph = kgacn(**settings), list(zip(*DATA.knowledge, strict=True))
    users, items = (grid.ravel()[::-1].copy() for grid in np.indices((N_USERS, N_ITEMS)))
    due = []
    for user, item in zip(users, items, strict=True):
        own = [row[1] for row in sorted(ROWS, key=lambda row: row[3]) if row[0] == user and row[1] != item]
        found = []
        for (relation, node), weight in dense(model, user, item)[1].items():
            ways = [
                (h, r)
                for mine in own
                for h, r, t in [(mine, MISSING, mine), *graph]
                if (h, t) == (mine, node)
            ]
            found.append((bool(ways), weight, (*(ways or [(MISSING, MISSING)])[0], node, relation)))
        due.append(max(found)[2] if found else (MISSING,) * 4)
    assert list(zip(*model.paths(users, items), strict=True)) == due
    kinds = {tuple(part == MISSING for part in path[:3]) for path in due}
    assert len(kinds) == 4  # by a shared node, by a direct edge, with no way back, and with no edge


def test_no_pairs_and_no_edges_give_no_paths():
    assert kgacn().paths(USERS[:0], ITEMS[:0]).node.shape == (0,)
    assert (np.array(kgacn(dataset(ROWS, N_USERS, N_ITEMS)).paths(USERS, ITEMS)) == MISSING).all()


def test_the_graph_finds_an_item_that_nobody_has_had_and_says_why():
    """Each of six makers has five items. A user has bought three of one maker's, and nobody has the fifth."""
    rows = [(user, user % 6 * 5 + (user // 6 + n) % 4, BUY, 0) for user in range(48) for n in range(3)]
    facts = [(item, 0, 30 + item // 5) for item in range(30)]
    data = dataset(rows, 48, 30, facts=facts)
    model, users = create("kgacn", data, dimensions=16, max_steps=40), np.arange(48)
    model.fit(holdout([], data))
    unsold = users % 6 * 5 + 4
    lists = model.propose(users, 27).items
    assert (lists[lists % 5 == 4].reshape(48, 6)[:, 0] == unsold).mean() > 0.9  # a sixth by chance
    paths = model.paths(users, unsold)
    np.testing.assert_equal((paths.node, paths.own_item // 5), (30 + users % 6, users % 6))
