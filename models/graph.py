"""What the graph-convolution models share: a table of nodes, the losses, and scoring by dot product."""

import math
from abc import abstractmethod
from functools import cached_property
from typing import Literal, TypeVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from nightrec.models.data import Dataset, Floats, Indices, blocks
from nightrec.models.losses import bpr, sampled_softmax
from nightrec.models.sampling import Positives
from nightrec.models.topk import Lists, Scores, top_k
from nightrec.models.trainer import TrainedModel, TrainingSettings, best_device

ITEM_NORM_POWER = 0.2
"""Unit vectors learn far sooner, but cannot mark an item as popular. Items keep this power of their norm."""
BLOCK = 65_536


class GraphSettings(TrainingSettings):
    dimensions: int = Field(128, ge=1)
    layers: int = Field(3, ge=0)
    loss: Literal["softmax", "bpr"] = "softmax"
    negatives: int = Field(1024, ge=1)
    """For softmax: the items that a whole batch shares."""
    temperature: float | None = Field(None, gt=0)
    """For softmax. Left out, it follows from the data."""
    l2: float = Field(0.001, ge=0)
    """For bpr. Softmax needs none, as its vectors are rescaled."""
    other_events: float = Field(4, ge=0)
    """Positives drawn from the other event types, for each one from the target."""
    hide_positives: bool = True
    """Take a batch's target events out of the graph, as the future's are out of it."""


S = TypeVar("S", bound=GraphSettings)


class GraphModel(TrainedModel[S]):
    user_vectors: Tensor
    item_vectors: Tensor

    def __init__(self, settings: S, data: Dataset, seed: int) -> None:
        super().__init__(settings, data, seed)
        random, device = torch.Generator().manual_seed(seed), best_device()
        for kind, count in (("user", data.n_users), ("item", data.n_items)):
            table = 0.1 * torch.randn(count, settings.dimensions, generator=random)
            self.register_parameter(f"{kind}_table", nn.Parameter(table.to(device)))
            self.register_buffer(f"{kind}_vectors", torch.zeros(count, self.width, device=device))

    @abstractmethod
    def embed(self, nodes: Tensor, hidden: Tensor) -> Tensor:
        """z for these nodes (the users, then the items), with the `hidden` interactions out of the graph."""

    @property
    def width(self) -> int:
        return self.settings.dimensions

    @property
    def table(self) -> Tensor:
        """h⁰"""
        return torch.cat([self.get_parameter("user_table"), self.get_parameter("item_table")])

    @cached_property
    def positives(self) -> Positives:
        return Positives(self.data, self.settings.other_events, self.device)

    @cached_property
    def temperature(self) -> float:
        """Recalling a user's own items takes a sharper softmax than guessing new ones."""
        return self.settings.temperature or 0.2 - 0.1 * self.data.eligible_history

    @property
    def steps_per_pass(self) -> int:
        return self.positives.steps_per_pass

    def vectors(self, nodes: Tensor, hidden: Tensor) -> Tensor:
        """z, scaled so that a score is a plain dot product."""
        z = self.embed(nodes, hidden)
        if self.settings.loss == "bpr":
            return z
        removed = 1 - ITEM_NORM_POWER * (nodes >= self.data.n_users)
        norm: Tensor = torch.linalg.vector_norm(z, dim=1).clamp(min=1e-12)
        return z * (norm.pow(-removed) / math.sqrt(self.temperature))[:, None]

    def loss(self, random: torch.Generator) -> Tensor:
        positives, settings, n_items = self.positives, self.settings, self.data.n_items
        drawn = positives.draw(random)
        hidden = drawn[positives.on_target[drawn] & settings.hide_positives].unique_consecutive()
        if settings.loss == "bpr":
            negatives = torch.randint(n_items, drawn.shape, generator=random, device=self.device)
        else:
            negatives = torch.randperm(n_items, generator=random, device=self.device)[: settings.negatives]
        users, user_rows = positives.users[drawn].unique(return_inverse=True)
        items, item_rows = torch.cat([positives.items[drawn], negatives]).unique(return_inverse=True)
        nodes = torch.cat([users, items + self.data.n_users])
        z_users, z_items = self.vectors(nodes, hidden).split([len(users), len(items)])
        liked, unliked = item_rows.split([len(drawn), len(negatives)])
        score = _dots(z_users, user_rows, z_items, liked)
        if settings.loss == "bpr":
            sizes = self.table.index_select(0, nodes).square().sum(1)
            size = sizes.index_select(0, torch.cat([user_rows, item_rows + len(users)])).sum() / len(drawn)
            return bpr(score, _dots(z_users, user_rows, z_items, unliked)) + settings.l2 * size
        return sampled_softmax(score, z_users, user_rows, z_items.index_select(0, unliked))

    @torch.no_grad()
    def refresh(self) -> None:
        nodes = torch.arange(self.data.n_users + self.data.n_items, device=self.device)
        self.user_vectors, self.item_vectors = (
            part.clone()
            for part in self.vectors(nodes, nodes[:0]).split([self.data.n_users, self.data.n_items])
        )

    def score(self, users: Indices, items: Indices) -> Floats:
        scores = np.full(len(users), -np.inf, dtype=np.float32)
        for rows in blocks(np.flatnonzero(self.data.active[users]), BLOCK):
            scores[rows] = _dots(
                self.user_vectors, self._put(users[rows]), self.item_vectors, self._put(items[rows])
            ).cpu()
        return scores

    def propose(self, users: Indices, k: int) -> Lists:
        def all_items(block: Indices) -> Scores:
            scores = self.user_vectors[self._put(block)] @ self.item_vectors.T
            return Scores(scores.index_fill_(0, self._put(np.flatnonzero(~self.data.active[block])), -np.inf))

        return top_k(all_items, users, k, self.data.eligibility)

    def _put(self, indices: Indices) -> Tensor:
        return torch.tensor(indices, device=self.device)


def _dots(left: Tensor, left_rows: Tensor, right: Tensor, right_rows: Tensor) -> Tensor:
    # Unlike plain indexing, index_select has a backward pass that adds in a fixed order on a CPU.
    return (left.index_select(0, left_rows) * right.index_select(0, right_rows)).sum(1)
