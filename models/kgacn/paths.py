"""Explanations: user → one of their own items → a node of the knowledge graph → the item."""

from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from scipy.sparse import csr_array

from nightrec.models.data import Dataset, Floats, Indices, Knowledge
from nightrec.models.evidence import MISSING, Evidence, Kind, common
from nightrec.models.sampling import appeal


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
        self._data = data
        attributes = pc.index_in(data.ids.entity, data.ids.attribute).fill_null(MISSING).to_numpy()
        self._attributes = np.append(np.full(data.n_items, MISSING), attributes)
        self._facts = np.append(self._key(*(column[:n] for column in data.knowledge)), 2**62)
        self._telling = ~common(self._reach)

    def evidence(self, items: Indices, paths: Paths) -> Evidence:
        """A path is a shared fact where the own item's relation leads from both items to its node."""
        own, attribute = paths.own_item, self._attributes[paths.node]
        found = (own != MISSING) & self._telling[paths.node]
        keys = self._key(items, paths.own_relation, paths.node)
        shared = (
            found
            & (paths.own_relation != MISSING)
            & (self._facts[np.searchsorted(self._facts, keys)] == keys)
        )
        return (
            Evidence.of(Kind.ATTRIBUTE, found & (attribute != MISSING), own, attribute)
            .otherwise(Evidence.of(Kind.FACT, shared, own, paths.own_relation))
            .otherwise(Evidence.of(Kind.LINK, found, own, paths.relation))
        )

    def _key(self, head: Indices, relation: Indices, tail: Indices) -> Indices:
        return (head * len(self._data.ids.relation) + relation) * self._data.n_nodes + tail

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
