"""Each item's neighbours, by the users and the attributes that they share."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, diags_array, hstack

from nightrec.models.covisits import capped
from nightrec.models.data import NO_ITEM, Dataset, Floats, Indices, pair_matrix
from nightrec.models.kernels.neighbours import best_neighbours
from nightrec.models.reasons import words
from nightrec.models.taste import scaled, unit_rows
from nightrec.models.topk import Lists, top_up

GRAPHS = frozenset({"item_attributes", "knowledge"})
USERS, VISITS, DESCRIPTION = 0.45, 0.3, 0.25
"""The shares of three cosines."""
SHRINK = 5
"""Users of nothing else that every item is taken to have, so that two rare ones are not alike by chance."""
OBSCURE = 0.5
"""What is left of the score of a neighbour that nobody has, against the best known."""
PROBED_ITEMS, LEAST_TRUST = 2000, 0.1
SPARE = 10
"""Neighbours to stand in for those that repeat a title."""


def similar_items(data: Dataset, titles: pa.Array, k: int, popular: Indices) -> Lists:
    """A row for every item, of available ones alone. `popular` tops up, and needs one more than k."""
    vectors, fame = item_vectors(data), np.log1p(data.audience) / np.log1p(data.audience.max(initial=1))
    offered = scaled(vectors, rows=data.eligibility.available * (OBSCURE + (1 - OBSCURE) * fame))
    item, neighbour, score = best_neighbours(vectors, capped(offered.T.tocsr()), k + SPARE, 0)
    kept = _new_titles(item.astype(np.int64), neighbour.astype(np.int64), titles)
    item, neighbour, score = item[kept], neighbour[kept], score[kept]
    shape = data.n_items, k + SPARE
    found = Lists(np.full(shape, NO_ITEM), np.full(shape, -np.inf, np.float32))
    places = np.arange(len(item)) - np.searchsorted(item, item)
    found.items[item, places], found.scores[item, places] = neighbour, score
    others = np.where(popular == np.arange(data.n_items)[:, None], NO_ITEM, popular)
    return top_up(found.first(k), Lists(others, np.zeros(others.shape, np.float32)))


def item_vectors(data: Dataset) -> csr_array:
    """No longer than 1, with nothing below 0."""
    events, by_users = data.interactions, _by_hubs(data.owned)
    described, columns = _described(data)
    parts = [
        (USERS, by_users),
        (DESCRIPTION, scaled(described, columns=_trust(described, columns, by_users) ** 0.5)),
    ]
    if data.timed:
        days = np.unique(events.user << 32 | np.ceil(events.age).astype(np.int64), return_inverse=True)[1]
        parts.append((VISITS, _by_hubs(pair_matrix(days, events.item, (int(days.max()) + 1, data.n_items)))))
    return hstack([share**0.5 * part for share, part in parts], "csr", np.float32)


def _by_hubs(hubs: csr_array) -> csr_array:
    """Items × hubs. A hub of many items says less about any two of them."""
    vectors = scaled(hubs, rows=np.diff(hubs.indptr).clip(1) ** -0.25).T.tocsr()
    squares = vectors.power(2)
    return scaled(vectors, rows=(squares.sum(axis=1) + SHRINK * squares.data.mean()) ** -0.5)


def _described(data: Dataset) -> tuple[csr_array, Indices]:
    """Unit rows of attributes, and of the nodes that triples lead to. Also which column each came from."""
    head, relation, tail = data.knowledge
    stated = np.array(["fact:" in name for name in data.ids.relation.to_pylist()], dtype=bool)
    theirs = (head < data.n_items) & stated[relation]
    facts = pair_matrix(head[theirs], tail[theirs], (data.n_items, data.n_nodes))
    parts = (
        data.graph("item_attributes"),
        scaled(facts, columns=np.log1p(data.n_items / facts.sum(axis=0).clip(1))),
    )
    names = pa.array([words.attribute(id).name for id in data.ids.attribute.to_pylist()], pa.string())
    columns = np.append(names.dictionary_encode().indices.to_numpy() + 1, np.zeros(data.n_nodes, np.int64))
    return unit_rows(hstack([unit_rows(part) for part in parts], "csr")), columns


def _trust(described: csr_array, columns: Indices, by_users: csr_array) -> Floats:
    """A column counts by how much more of it is shared by items with the same users than by any two.

    The words of a title tell goods apart, and say next to nothing of films.
    """
    n = by_users.shape[0]
    probed = diags_array(np.arange(n) < PROBED_ITEMS, dtype=np.float32) @ by_users  # indices are shuffled
    item, neighbour, weight = best_neighbours(probed, capped(by_users.T.tocsr()), 10, 0)
    own = scaled(described[item], rows=weight)
    near, anyhow = (
        (own * described[others]).sum(axis=0)
        for others in (neighbour, np.random.default_rng(0).permutation(neighbour))
    )
    excess = np.bincount(columns, near - anyhow).clip(1e-9)
    trust: Floats = (excess / excess.max()).clip(LEAST_TRUST)[columns]
    return trust


def _new_titles(item: Indices, neighbour: Indices, titles: pa.Array) -> Indices:
    """The places of the neighbours whose title is neither the item's nor a better neighbour's."""
    n = len(titles)
    # An item with no title has one of its own.
    firsts = pc.if_else(titles.is_valid(), pc.index_in(titles, titles), np.arange(n)).to_numpy()
    places = np.sort(np.unique(item * n + firsts[neighbour], return_index=True)[1])
    fresh: Indices = places[firsts[neighbour[places]] != firsts[item[places]]]
    return fresh
