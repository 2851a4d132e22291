"""What the embedding models share: a table of nodes, the loss on interactions, and scoring by dot product."""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Literal, TypeVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from nightrec.models.data import Dataset, Floats, Indices, blocks
from nightrec.models.losses import bpr, logistic, sampled_softmax
from nightrec.models.sampling import Negatives, Positives
from nightrec.models.topk import Lists, Scores, top_k
from nightrec.models.trainer import TrainedModel, TrainingSettings, best_device

ITEM_NORM_POWER = 0.2
"""Unit vectors learn far sooner, but cannot mark an item as popular. Items keep this power of their norm."""
RECALL_TEMPERATURE = 0.1
BLOCK = 65_536


class EmbeddingSettings(TrainingSettings):
    dimensions: int = Field(128, ge=1)
    loss: Literal["softmax", "bpr", "logistic"] = "softmax"
    negatives: int = Field(1024, ge=1)
    """For softmax: the items that a whole batch shares."""
    popular_negatives: float = Field(0, ge=0, le=1)
    """For softmax: negatives are drawn by an item's number of users to this power."""
    temperature: float | None = Field(None, gt=0)
    """For softmax. Left out, it follows from the data."""
    l2: float = Field(0.001, ge=0)
    """For bpr and logistic. Softmax needs none, as its vectors are rescaled."""
    other_events: float = Field(4, ge=0)
    """Positives drawn from the other event types, for each one from the target."""


S = TypeVar("S", bound=EmbeddingSettings)


class EmbeddingModel(TrainedModel[S]):
    """Nodes are the users, then the items."""

    user_vectors: Tensor
    item_vectors: Tensor
    guess_temperature = 0.2

    def __init__(self, settings: S, data: Dataset, seed: int) -> None:
        super().__init__(settings, data, seed)
        random, device = torch.Generator().manual_seed(seed), best_device()
        for kind, count in (("user", data.n_users), ("item", data.n_items)):
            table = 0.1 * torch.randn(count, settings.dimensions, generator=random)
            self.register_parameter(f"{kind}_table", nn.Parameter(table.to(device)))
            self.register_buffer(f"{kind}_vectors", torch.zeros(count, self.width, device=device))

    @abstractmethod
    def encode(self) -> Tensor:
        """z for every node, as it is served."""

    @property
    def width(self) -> int:
        return self.settings.dimensions

    @property
    def table(self) -> Tensor:
        """h⁰"""
        return torch.cat([self.get_parameter("user_table"), self.get_parameter("item_table")])

    @property
    def nodes(self) -> Tensor:
        return torch.arange(self.data.n_users + self.data.n_items, device=self.device)

    @cached_property
    def positives(self) -> Positives:
        return Positives(self.data, self.settings.other_events, self.device)

    @cached_property
    def negatives(self) -> Negatives:
        return Negatives(self.data, self.settings.negatives, self.settings.popular_negatives, self.device)

    @cached_property
    def temperature(self) -> float:
        """Recalling a user's own items takes a sharper softmax than guessing new ones."""
        sharpening = (self.guess_temperature - RECALL_TEMPERATURE) * self.data.eligible_history
        return self.settings.temperature or self.guess_temperature - sharpening

    @property
    def steps_per_pass(self) -> int:
        return self.positives.steps_per_pass

    def scaled(self, z: Tensor, nodes: Tensor) -> Tensor:
        """These nodes' z, scaled so that a score is a plain dot product."""
        if self.settings.loss != "softmax":
            return z
        removed = 1 - ITEM_NORM_POWER * (nodes >= self.data.n_users)
        norm: Tensor = torch.linalg.vector_norm(z, dim=1).clamp(min=1e-12)
        return z * (norm.pow(-removed) / math.sqrt(self.temperature))[:, None]

    def interaction_loss(
        self, drawn: Tensor, vectors: Callable[[Tensor], Tensor], random: torch.Generator
    ) -> Tensor:
        """For the `drawn` positives. `vectors` gives the scaled z of the nodes that it needs."""
        positives, settings = self.positives, self.settings
        if settings.loss == "softmax":
            negatives, offsets = self.negatives.draw(random)
        else:
            negatives = torch.randint(self.data.n_items, drawn.shape, generator=random, device=self.device)
        users, user_rows = positives.users[drawn].unique(return_inverse=True)
        items, item_rows = torch.cat([positives.items[drawn], negatives]).unique(return_inverse=True)
        nodes = torch.cat([users, items + self.data.n_users])
        z_users, z_items = vectors(nodes).split([len(users), len(items)])
        liked, unliked = item_rows.split([len(drawn), len(negatives)])
        score = dots(z_users, user_rows, z_items, liked)
        if settings.loss == "softmax":
            return sampled_softmax(score, z_users, user_rows, z_items.index_select(0, unliked), offsets)
        sizes = self.table.index_select(0, nodes).square().sum(1)
        size = sizes.index_select(0, torch.cat([user_rows, item_rows + len(users)])).sum() / len(drawn)
        paired = bpr if settings.loss == "bpr" else logistic
        return paired(score, dots(z_users, user_rows, z_items, unliked)) + settings.l2 * size

    @torch.no_grad()
    def refresh(self) -> None:
        parts = self.scaled(self.encode(), self.nodes).split([self.data.n_users, self.data.n_items])
        self.user_vectors, self.item_vectors = (part.clone() for part in parts)

    def queries(self, users: Indices) -> Tensor:
        """The vectors whose dot products with the items' are these users' scores."""
        return self.user_vectors[self.put(users)]

    def score(self, users: Indices, items: Indices) -> Floats:
        scores = np.full(len(users), -np.inf, dtype=np.float32)
        by_user = np.argsort(users, kind="stable")
        for rows in blocks(by_user[self.data.active[users[by_user]]], BLOCK):
            distinct, places = np.unique(users[rows], return_inverse=True)
            scores[rows] = dots(
                self.queries(distinct), self.put(places), self.item_vectors, self.put(items[rows])
            ).cpu()
        return scores

    def propose(self, users: Indices, k: int) -> Lists:
        def all_items(block: Indices) -> Scores:
            scores = self.queries(block) @ self.item_vectors.T
            return Scores(scores.index_fill_(0, self.put(np.flatnonzero(~self.data.active[block])), -np.inf))

        return top_k(all_items, users, k, self.data.eligibility)

    def put(self, indices: Indices) -> Tensor:
        return torch.tensor(indices, device=self.device)


def dots(left: Tensor, left_rows: Tensor, right: Tensor, right_rows: Tensor) -> Tensor:
    # Unlike plain indexing, index_select has a backward pass that adds in a fixed order on a CPU.
    return (left.index_select(0, left_rows) * right.index_select(0, right_rows)).sum(1)
