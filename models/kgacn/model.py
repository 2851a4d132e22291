"""An item's vector depends on its user. Uniform attention retrieves, and the user's own then scores."""

from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from nightrec.models.data import NO_ITEM, UNRELATED, Dataset, Has, Indices, blocks
from nightrec.models.dots import dots
from nightrec.models.embedding import EmbeddingModel, EmbeddingSettings
from nightrec.models.evidence import Evidence
from nightrec.models.kgacn.neighbours import Neighbours
from nightrec.models.kgacn.paths import PathFinder, Paths
from nightrec.models.tensors import seeded
from nightrec.models.threads import shared_property
from nightrec.models.topk import Lists

WEIGHT_RATE, RELATION_RATE = 0.01, 0.3
"""Of the learning rate. Every item moves when these do."""
NEIGHBOUR_GAIN = 6.0
"""Where n's half of W starts, against e's. A mean of many embeddings is far shorter than one."""
EXACT_POSITIVES, EXACT_NEGATIVES = 1024, 4
PATH_BLOCK = 512


class KgacnSettings(EmbeddingSettings):
    learning_rate: float = Field(0.02, gt=0)
    popular_negatives: float = Field(0.75, ge=0, le=1)
    aggregator: Literal["sum", "concat", "neighbor"] = "concat"
    """How an item's vector is joined with its neighbours'."""
    neighbours: int | None = Field(None, ge=1)
    """K: the size of each item's fixed sample. Left out, it reads them all."""
    exact_weight: float = Field(0.05, ge=0)
    """For softmax: the weight of the loss on exact scores, which alone teaches the attention. `bpr` and
    `logistic` train on exact scores alone."""
    spare: int = Field(10, ge=0)
    """Items retrieved beyond a list's length, for the exact scores to choose from."""


class Parts(NamedTuple):
    """W is linear, so it is applied once to the nodes, and never to a pair."""

    own: Tensor
    """Each item's share of W[e ‖ n] + b."""
    nodes: Tensor
    """What each node would add as the whole of n."""


class Kgacn(EmbeddingModel[KgacnSettings]):
    Settings = KgacnSettings
    copies = 20
    graphs = frozenset({"knowledge"})

    def __init__(self, settings: KgacnSettings, data: Dataset, seed: int) -> None:
        super().__init__(settings, data, seed)
        with seeded(seed + 1):
            self.entity_table = nn.Parameter(0.1 * torch.randn(len(data.ids.entity), self.width))
        self.relation_table = nn.Parameter(torch.zeros(len(data.ids.relation), self.width))
        gains = (1, NEIGHBOUR_GAIN) if settings.aggregator == "concat" else (1,)
        self.weight = nn.Parameter(torch.cat([gain * torch.eye(self.width) for gain in gains], dim=1))
        self.bias = nn.Parameter(torch.zeros(self.width))
        self.to(self.device)
        self._served: Parts | None = None
        self.register_load_state_dict_post_hook(lambda model, _: setattr(model, "_served", None))

    @classmethod
    def unsuited(cls, has: Has) -> str | None:
        return None if has("knowledge") else UNRELATED

    def rate_share(self, parameter: str) -> float:
        return {"weight": WEIGHT_RATE, "bias": WEIGHT_RATE, "relation_table": RELATION_RATE}.get(parameter, 1)

    @cached_property
    def neighbours(self) -> Neighbours:
        return Neighbours(self.data, self.settings.neighbours, self.seed, self.bias)

    def parts(self) -> Parts:
        items = self.get_parameter("item_table")
        nodes = torch.cat([items, self.entity_table]) @ self.weight[:, -self.width :].T
        match self.settings.aggregator:
            case "concat":
                own = items @ self.weight[:, : self.width].T
            case "sum":
                own = nodes[: len(items)]
            case "neighbor":  # an item with no edge is its own neighbour
                own = nodes[: len(items)] * self.neighbours.lone[:, None]
        return Parts(own + self.bias, nodes)

    def encode(self, parts: Parts | None = None) -> Tensor:
        """Under uniform attention."""
        own, nodes = parts or self.parts()
        return torch.cat([self.get_parameter("user_table"), torch.tanh(own + self.neighbours.mean(nodes))])

    def exact(self, parts: Parts, users: Tensor, rows: Tensor, items: Tensor) -> Tensor:
        """u·v for pairs, each given by a row of `users` and an item."""
        n = self.neighbours.attended(parts.nodes, users @ self.relation_table.T, rows, items)
        v = self.scaled(n.add_(parts.own.index_select(0, items)).tanh_(), items + self.data.n_users)
        return (users.index_select(0, rows) * v).sum(1)

    def loss(self, random: torch.Generator) -> Tensor:
        parts, drawn = self.parts(), self.positives.draw(random)
        if self.settings.loss != "softmax":
            table = self.get_parameter("user_table")
            return self.paired_loss(drawn, lambda *pairs: self.exact(parts, table, *pairs), random)
        vectors = self.scaled(self.encode(parts), self.nodes)
        loss = self.interaction_loss(drawn, lambda nodes: vectors.index_select(0, nodes), random)
        if self.settings.exact_weight:
            some = drawn[torch.randint(len(drawn), [EXACT_POSITIVES], generator=random, device=self.device)]
            loss = loss + self.settings.exact_weight * self.attention_loss(parts, vectors, some, random)
        return loss

    def attention_loss(self, parts: Parts, vectors: Tensor, drawn: Tensor, random: torch.Generator) -> Tensor:
        """The exact scores' softmax, by importance sampling from that of the uniform ones."""
        users = vectors.index_select(0, self.positives.users[drawn])
        with torch.no_grad():
            items, (pool, offsets) = vectors[self.data.n_users :], self.negatives.draw(random)
            bounds = (users @ items[pool].T + (0 if offsets is None else offsets)).softmax(1).cumsum(1)
            lots = torch.rand(len(drawn), EXACT_NEGATIVES, generator=random, device=self.device)
            rivals = pool[torch.searchsorted(bounds, lots).clamp(max=len(pool) - 1)]
            shown = torch.cat([self.positives.items[drawn, None], rivals], dim=1)
            uniform = (users[:, None] * items[shown]).sum(2)
        rows = torch.arange(len(drawn), device=self.device).repeat_interleave(shown.shape[1])
        exact = self.exact(parts, users, rows, shown.flatten()).view_as(uniform)
        return cross_entropy(exact - uniform, torch.zeros_like(drawn))

    def refresh(self) -> None:
        super().refresh()
        self._served = None

    @property
    def served(self) -> Parts:
        with torch.no_grad():
            self._served = self._served or self.parts()
        return self._served

    def pair_scores(self, queries: Tensor, rows: Tensor, items: Tensor) -> Tensor:
        return self.exact(self.served, queries, rows, items)

    def propose(self, users: Indices, k: int) -> Lists:
        items, scores = self.retrieve(users, k + self.settings.spare)
        rows, places = np.nonzero(items != NO_ITEM)
        scores[rows, places] = self.score(users[rows], items[rows, places])
        order = np.argsort(-scores, kind="stable")[:, :k]
        return Lists(np.take_along_axis(items, order, axis=1), np.take_along_axis(scores, order, axis=1))

    @shared_property
    def path_finder(self) -> PathFinder:
        return PathFinder(self.data, self.neighbours.edges, self.settings.other_events)

    @torch.no_grad()
    def paths(self, users: Indices, items: Indices) -> Paths:
        """Each pair's heaviest. An edge weighs πⱼ u·Weⱼ, which is what it adds before the tanh."""
        paths = np.empty((len(Paths._fields), len(users)), dtype=np.int64)
        for some in blocks(np.argsort(users, kind="stable"), PATH_BLOCK):
            queries, rows = self.queries(users[some]), self.put(np.arange(len(some)))
            interest = queries @ self.relation_table.T
            edges, pairs, attention = self.neighbours.attention(interest, rows, self.put(items[some]))
            weights = attention * dots(queries, pairs, self.served.nodes, self.neighbours.tails[edges])
            weighed = (each.cpu().numpy() for each in (pairs, edges, weights))
            paths[:, some] = self.path_finder.heaviest(users[some], *weighed)
        return Paths(*paths)

    def evidence(self, users: Indices, items: Indices) -> Evidence:
        found = self.path_finder.evidence(items, self.paths(users, items))
        return found.otherwise(super().evidence(users, items))
