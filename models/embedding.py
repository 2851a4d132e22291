"""What the embedding models share: a table of nodes, and the loss on interactions."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from nightrec.models.data import Dataset, Indices
from nightrec.models.dot_product import DotProductModel, DotProductSettings
from nightrec.models.dots import dots
from nightrec.models.losses import MOST_KEPT, bpr, logistic, sampled_softmax
from nightrec.models.ragged import distinct
from nightrec.models.sampling import BATCHES_A_PASS, Positives
from nightrec.models.trainer import best_device

HAND, HAND_USERS = 256, 2048
"""A batch of many users deals its negatives out: at least so many, to at least so many users."""


class EmbeddingSettings(DotProductSettings):
    loss: Literal["softmax", "bpr", "logistic"] = "softmax"
    """The last two are the papers' own, with one negative, on unscaled vectors."""
    l2: float = Field(0.001, ge=0)
    """For bpr and logistic. Softmax needs none, as its vectors are rescaled."""


class EmbeddingModel[S: EmbeddingSettings](DotProductModel[S]):
    """Nodes are the users, then the items."""

    copies: ClassVar[float]
    """Of the table, at the peak of a step: Adam's, the best so far, the layers' and their gradients'."""
    user_vectors: Tensor

    def __init__(self, settings: S, data: Dataset, seed: int) -> None:
        super().__init__(settings, data, seed)
        random, device = torch.Generator().manual_seed(seed), best_device()
        for kind, count in (("user", data.n_users), ("item", data.n_items)):
            table = 0.1 * torch.randn(count, settings.dimensions, generator=random)
            self.register_parameter(f"{kind}_table", nn.Parameter(table.to(device)))
            self.register_buffer(f"{kind}_vectors", torch.zeros(count, self.width, device=device))

    @classmethod
    def training_vectors(cls, settings: S, data: Dataset) -> float:
        return cls.copies * (data.n_users + data.n_nodes)

    @classmethod
    def training_scores(cls, settings: S, data: Dataset) -> float:
        """The softmax's, for the users of a batch."""
        users = min(data.n_users, len(data.interactions.user) / BATCHES_A_PASS[0], MOST_KEPT)
        return users * min(settings.negatives, data.n_items)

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

    @property
    def steps_per_pass(self) -> int:
        return self.positives.steps_per_pass

    def scaled(self, z: Tensor, nodes: Tensor) -> Tensor:
        """These nodes' z, scaled so that a score is a plain dot product."""
        return self.rescaled(z, nodes >= self.data.n_users) if self.settings.loss == "softmax" else z

    def interaction_loss(
        self, drawn: Tensor, vectors: Callable[[Tensor], Tensor], random: torch.Generator
    ) -> Tensor:
        """For the `drawn` positives. `vectors` gives the scaled z of the nodes that it needs."""

        def gathered(users: Tensor, items: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
            users, user_rows = distinct(users, self.data.n_users)
            items, item_rows = distinct(items, self.data.n_items)
            z = vectors(torch.cat([users, items + self.data.n_users]))
            z_users, z_items = z.split([len(users), len(items)])
            return z_users, user_rows, z_items, item_rows

        if self.settings.loss != "softmax":
            return self.paired_loss(drawn, lambda *pairs: dots(*gathered(*pairs)), random)
        negatives, offsets = self.negatives.draw(random)
        items = torch.cat([self.positives.items[drawn], negatives])
        z_users, user_rows, z_items, item_rows = gathered(self.positives.users[drawn], items)
        liked, unliked = item_rows.split([len(drawn), len(negatives)])
        score = dots(z_users, user_rows, z_items, liked)
        # Recalling a user's own items suffers from fewer negatives. Guessing new ones does not.
        hands = 1 if self.data.eligible_history else min(len(z_users) // HAND_USERS, len(negatives) // HAND)
        rivals = z_items.index_select(0, unliked)
        return sampled_softmax(score, z_users, user_rows, rivals, offsets, hands=max(hands, 1))

    def paired_loss(
        self, drawn: Tensor, score: Callable[[Tensor, Tensor], Tensor], random: torch.Generator
    ) -> Tensor:
        """The papers' own: one negative for each positive, and L2 on their rows of the table."""
        users = self.positives.users[drawn]
        negatives = torch.randint(self.data.n_items, drawn.shape, generator=random, device=self.device)
        items = torch.cat([self.positives.items[drawn], negatives])
        sizes = self.table.square().sum(1).index_select(0, torch.cat([users, items + self.data.n_users]))
        paired = bpr if self.settings.loss == "bpr" else logistic
        return paired(*score(users.repeat(2), items).chunk(2)) + self.settings.l2 * sizes.sum() / len(drawn)

    @torch.no_grad()
    def refresh(self) -> None:
        parts = self.scaled(self.encode(), self.nodes).split([self.data.n_users, self.data.n_items])
        self.user_vectors, self.item_vectors = (part.clone() for part in parts)

    def queries(self, users: Indices) -> Tensor:
        return self.user_vectors[self.put(users)]
