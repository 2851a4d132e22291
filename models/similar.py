"""Each item's neighbours, by the users and the attributes that they share."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, hstack

from nightrec.models.covisits import capped
from nightrec.models.data import NO_ITEM, Dataset, Floats, Indices, blocks, pair_matrix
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
BLOCK_CELLS = 2_000_000


def similar_items(
    data: Dataset, titles: pa.Array, items: Indices, k: int, popular: Indices
) -> Iterator[tuple[Indices, Lists]]:
    """These items in blocks, with available neighbours. `popular` tops up, and needs one more than k."""
    vectors, (envoys, shares) = item_vectors(data), _variants(data, titles)
    fame = np.log1p(data.audience) / np.log1p(data.audience.max(initial=1))
    offered = scaled(shares @ vectors, rows=data.eligibility.available * (OBSCURE + (1 - OBSCURE) * fame))
    members = capped(offered.T.tocsr())
    for block in blocks(items, BLOCK_CELLS // k):
        item, neighbour, score = best_neighbours(_only(vectors, block), members, k + 1, 0)
        kept, order = neighbour != envoys[item], np.argsort(block)
        item, shape = item[kept], (len(block), k + 1)
        at = order[np.searchsorted(block[order], item)], np.arange(len(item)) - np.searchsorted(item, item)
        found = Lists(np.full(shape, NO_ITEM), np.full(shape, -np.inf, np.float32))
        found.items[at], found.scores[at] = neighbour[kept], score[kept]
        others = np.where(popular == block[:, None], NO_ITEM, popular)
        yield block, top_up(found.first(k), Lists(others, np.zeros(others.shape, np.float32)))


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
    probed = _only(by_users, np.arange(min(PROBED_ITEMS, by_users.shape[0])))  # indices are shuffled
    item, neighbour, weight = best_neighbours(probed, capped(by_users.T.tocsr()), 10, 0)
    own = scaled(described[item], rows=weight)
    near, anyhow = (
        (own * described[others]).sum(axis=0)
        for others in (neighbour, np.random.default_rng(0).permutation(neighbour))
    )
    excess = np.bincount(columns, near - anyhow).clip(1e-9)
    trust: Floats = (excess / excess.max()).clip(LEAST_TRUST)[columns]
    return trust


def _variants(data: Dataset, titles: pa.Array) -> tuple[Indices, csr_array]:
    """Items of one title are one neighbour: the best known that is available, with the mean of their vectors.

    Returns that envoy for each item, and each item's share in its envoy's mean.
    """
    items, weights = np.arange(data.n_items), data.audience + 1.0
    order = np.lexsort((-weights, ~data.eligibility.available))
    envoys = order[pc.index_in(titles, titles.take(order)).to_numpy()]
    envoys = np.where(titles.is_valid(), envoys, items)
    return envoys, unit_rows(csr_array((weights, (envoys, items)), (len(items),) * 2), 1)


def _only(matrix: csr_array, rows: Indices) -> csr_array:
    """With the other rows empty."""
    return pair_matrix(rows, rows, (matrix.shape[0],) * 2).astype(np.float32) @ matrix
