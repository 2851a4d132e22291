"""Explanations: user → one of their own items → a node of the knowledge graph → the item."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from nightrec.models.data import Dataset, Floats, Indices, Knowledge
from nightrec.models.sampling import appeal

MISSING = -1


class Paths(NamedTuple):
    """A path for each pair. An item with no edge has none, and all its parts are MISSING."""

    own_item: Indices
    """MISSING where none of the user's other items reaches any neighbour of the item."""
    own_relation: Indices
    """From `own_item` to `node`. MISSING too where they are the same."""
    node: Indices
    relation: Indices
    """From the item to `node`."""


class PathFinder:
    """The users' events serve here alone. As neighbours, they would show the model its labels."""

    def __init__(self, data: Dataset, edges: Knowledge, other_events: float) -> None:
        events, items, self._edges = data.interactions, np.arange(data.n_items), edges
        strength = appeal(events, data, other_events)[0]
        self._own = csr_array((strength, (events.user, events.item)), (data.n_users, data.n_items))
        # Each item reaches itself and, by the first relation that does so, each of its neighbours.
        n = np.searchsorted(data.knowledge.head, data.n_items)
        staying = items, np.full_like(items, MISSING), items
        head, relation, tail = (np.append(a, b[:n]) for a, b in zip(staying, data.knowledge, strict=True))
        first = np.unique(head * data.n_nodes + tail, return_index=True)[1]
        self._reach = csr_array((relation[first], (head[first], tail[first])), (data.n_items, data.n_nodes))

    def heaviest(self, users: Indices, pairs: Indices, edges: Indices, weights: Floats) -> Paths:
        """Of each pair's edges. One that leads back to the user beats any that does not."""
        item, relation, node = (column[edges] for column in self._edges)
        own_item, own_relation = self._way_back(users[pairs], item, node)
        order = np.lexsort((-weights, own_item == MISSING, pairs))
        found, first = np.unique(pairs[order], return_index=True)
        paths = np.full((len(Paths._fields), len(users)), MISSING)
        paths[:, found] = np.stack([own_item, own_relation, node, relation])[:, order[first]]
        return Paths(*paths)

    def _way_back(self, users: Indices, items: Indices, nodes: Indices) -> tuple[Indices, Indices]:
        """Each user's strongest item that reaches the node, other than the given one, and its relation."""
        distinct, rows = np.unique(users, return_inverse=True)
        own = self._own[distinct].tocoo()
        reached, width = self._reach[own.col].tocoo(), self._reach.shape[1]
        keys = own.row[reached.row].astype(np.int64) * width + reached.col
        order = np.lexsort((-own.data[reached.row], keys))
        ways = np.stack([keys, own.col[reached.row], reached.data])[:, order]
        wanted = rows * width + nodes
        places = np.searchsorted(ways[0], wanted)
        keys, own_items, relations = np.pad(ways, [(0, 0), (0, 1)], constant_values=MISSING)
        places += own_items[places] == items
        found = keys[places] == wanted
        return np.where(found, own_items[places], MISSING), np.where(found, relations[places], MISSING)
