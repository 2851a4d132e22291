"""What a model is given: one cut of the history, as dense indices."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_array

Indices = NDArray[np.int64]
Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]
NO_ITEM = -1
"""Pads a short list."""
SIDES = "user", "item"
Has = Callable[[str], bool]
"""Whether the inputs have a trait: one that `Dataset.has` names, or an edge in the graph of that name."""


class Vocabulary(NamedTuple):
    """A cut's ids, each at its index. Every cut has its own."""

    user: pa.Array
    item: pa.Array
    event: pa.Array
    attribute: pa.Array
    entity: pa.Array
    relation: pa.Array


@dataclass(frozen=True)
class Interactions:
    """The heterogeneous graph: an edge for each user, item, event type and day."""

    user: Indices
    item: Indices
    event: Indices
    weight: Floats
    """The sum of the day's damped values."""
    age: Floats
    """Days from the last of those events to the end of the cut; 0 in a log with no times."""


class Sequences(NamedTuple):
    """Each user's events in order of time. Those of one timestamp are a basket, and have no order."""

    events: Interactions
    bounds: Indices
    """Basket b is events[bounds[b]:bounds[b + 1]]."""

    @classmethod
    def of(cls, events: Interactions, basket: Indices) -> Self:
        """From events in order of user and `basket`, which need only tell a user's baskets apart."""
        firsts = np.diff(events.user, prepend=-1) | np.diff(basket, prepend=-1)
        return cls(events, np.append(np.flatnonzero(firsts), len(basket)))

    @property
    def users(self) -> Indices:
        """Each basket's."""
        return self.events.user[self.bounds[:-1]]


class Knowledge(NamedTuple):
    """The knowledge graph's edges, sorted. Nodes are the items, then the entities."""

    head: Indices
    relation: Indices
    tail: Indices


NONE = np.zeros(0, dtype=np.int64)
UNRELATED = "no two items are related by an attribute or a triple"
"""Why a model cannot use an empty knowledge graph."""


class Pairs(NamedTuple):
    """The distinct (user, item) of the interactions."""

    user: Indices
    item: Indices
    of_interaction: Indices


class Corpus(NamedTuple):
    """Walks, end to end. Walk w is nodes[bounds[w]:bounds[w + 1]]."""

    bounds: Indices
    nodes: NDArray[np.int32]


@dataclass(frozen=True)
class Eligibility:
    """Which items a user may be offered: the one definition, for retrieval and evaluation alike."""

    available: Mask
    blocked: csr_array
    """Users × items: excluded for that user, or already done where repeats are off."""

    def allows(self, users: Indices, items: Indices) -> Mask:
        allowed: Mask = self.available[items] & ~look_up(self.blocked, users, items)
        return allowed


@dataclass(frozen=True)
class Dataset:
    ids: Vocabulary
    interactions: Interactions
    target: int
    """The index of the event to predict."""
    eligibility: Eligibility
    horizon_days: int
    graphs: Mapping[str, csr_array] = field(default_factory=dict)
    """At least those that the model names, if they have an edge. A name starts with its rows' kind."""
    knowledge: Knowledge = field(default=Knowledge(NONE, NONE, NONE))
    sequences: Sequences | None = None
    """These two likewise, where the model names them."""
    corpora: Mapping[str, Corpus] = field(default_factory=dict)
    """For training: the model's walks on those graphs."""

    @property
    def n_users(self) -> int:
        return len(self.ids.user)

    @property
    def n_items(self) -> int:
        return len(self.ids.item)

    @property
    def n_events(self) -> int:
        return len(self.ids.event)

    @property
    def n_nodes(self) -> int:
        """Of the knowledge graph."""
        return self.n_items + len(self.ids.entity)

    @cached_property
    def timed(self) -> bool:
        return bool(self.interactions.age.any())

    @cached_property
    def pairs(self) -> Pairs:
        keys = self.interactions.user * self.n_items + self.interactions.item
        keys, places = np.unique(keys, return_inverse=True)
        return Pairs(*np.divmod(keys, self.n_items), places)

    @cached_property
    def eligible_history(self) -> float:
        """The share of the users' own items that they may still be offered."""
        return float(self.eligibility.allows(self.pairs.user, self.pairs.item).mean())

    @cached_property
    def active(self) -> Mask:
        """The users who have an edge."""
        return np.bincount(self.interactions.user, minlength=self.n_users) > 0

    @cached_property
    def owned(self) -> csr_array:
        """Users × items: 1 where there is an edge."""
        return self.matrix(np.ones(len(self.interactions.user))).sign()

    @cached_property
    def audience(self) -> Indices:
        """Each item's number of users."""
        return np.bincount(self.pairs.item, minlength=self.n_items)

    @cached_property
    def idle_days(self) -> Floats:
        """The age of each user's latest edge, or infinity."""
        idle = np.full(self.n_users, np.inf, np.float32)
        np.minimum.at(idle, self.interactions.user, self.interactions.age)
        return idle

    @cached_property
    def new(self) -> Mask:
        """The items with no event, or with none before the last horizon."""
        events = self.interactions
        old = events.item[events.age > self.horizon_days] if self.timed else events.item
        return np.isin(np.arange(self.n_items), old, invert=True)

    def once[Value](self, work: Callable[[Dataset], Value]) -> Value:
        """For a large result that several models would each work out alike."""
        done: dict[object, Value] = vars(self).setdefault("_done", {})
        if work not in done:
            done[work] = work(self)
        return done[work]

    def has(self, trait: str) -> bool:
        match trait:
            case "times":
                return self.timed
            case "sequences":
                return self.sequences is not None and bool((np.diff(self.sequences.users) == 0).any())
            case "knowledge":
                return len(self.knowledge.head) > 0
            case "new_items":
                return bool(self.new.any())
            case "eligible_history":
                return self.eligible_history > 0
        return trait in self.graphs

    def matrix(self, weights: NDArray[Any]) -> csr_array:
        """Users × items: the sums of a weight for each interaction."""
        pairs = self.pairs
        sums = np.bincount(pairs.of_interaction, weights, len(pairs.user)).astype(np.float32)
        matrix = csr_array((sums, (pairs.user, pairs.item)), (self.n_users, self.n_items))
        matrix.eliminate_zeros()
        return matrix

    def graph(self, name: str) -> csr_array:
        """With no edge, where this cut has none."""
        side, _, of = name.partition("_")
        rows = len(getattr(self.ids, side))
        shape = rows, len(self.ids.attribute) if of == "attributes" else rows
        return self.graphs[name] if name in self.graphs else csr_array(shape, dtype=np.float32)

    def freshness(self, half_life_days: float) -> NDArray[np.float64]:
        """For each interaction. The floor keeps the oldest in order of number, and above nothing at all."""
        fresh: NDArray[np.float64] = 0.5 ** (self.interactions.age.astype(float) / half_life_days)
        return fresh + 1e-6


def pair_matrix(users: Indices, items: Indices, shape: tuple[int, int]) -> csr_array:
    """The set of these pairs. A pair given twice is in it once."""
    return csr_array((np.ones(len(users), dtype=bool), (users, items)), shape=shape)


def look_up(matrix: csr_array, rows: Indices, columns: Indices) -> NDArray[Any]:
    """SciPy answers an empty look-up with a sparse array."""
    return matrix[rows, columns] if len(rows) else np.zeros(0, dtype=matrix.dtype)


def blocks(indices: Indices, size: int) -> Iterator[Indices]:
    return (indices[start : start + size] for start in range(0, len(indices), size))
