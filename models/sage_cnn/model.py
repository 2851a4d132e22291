"""A GraphSAGE encoder for each side. Their dot product retrieves, and the CNN orders its best finds."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from nightrec.models.data import NO_ITEM, SIDES, Dataset, Floats, Has, Indices, blocks
from nightrec.models.dot_product import ReorderingModel
from nightrec.models.embedding import EmbeddingModel
from nightrec.models.propagation import Sums
from nightrec.models.sage_cnn.encoder import Encoder, Neighbourhoods
from nightrec.models.sage_cnn.head import Head
from nightrec.models.sage_cnn.settings import SageCnnSettings
from nightrec.models.sage_cnn.supervised import Rivals, head_loss
from nightrec.models.sage_cnn.unsupervised import SHORT_WALKS, ShortWalks, walk_loss
from nightrec.models.taste import unit_rows
from nightrec.models.tensors import seeded
from nightrec.schemas.walks import WalkSettings

WEIGHT_RATE = 0.01
"""Of the learning rate, for the encoders. Every node moves when their weights do."""
HEAD_RATE = 0.03
HEAD_BLOCK = {"cpu": 1024, "cuda": 32_768}


class SageCnn(EmbeddingModel[SageCnnSettings], ReorderingModel[SageCnnSettings]):
    Settings = SageCnnSettings
    graphs = frozenset({"user_projection", "item_projection", "user_attributes", "item_attributes"})
    copies = 30
    guess_temperature = 0.25

    def __init__(self, settings: SageCnnSettings, data: Dataset, seed: int) -> None:
        super().__init__(settings, data, seed)
        with seeded(seed):
            self.attribute_table = nn.Parameter(0.1 * torch.randn(len(data.ids.attribute), self.width))
            self.encoders = nn.ModuleList(Encoder(self.width, settings.aggregator) for _ in SIDES)
            self.head = Head(self.width, settings.side, settings.blocks)
        self.to(self.device)

    @classmethod
    def corpora(cls, settings: SageCnnSettings) -> Mapping[str, WalkSettings]:
        return {f"{side}_projection": SHORT_WALKS for side in SIDES}

    @classmethod
    def unsuited(cls, has: Has) -> str | None:
        linked = any(map(has, ["item_projection", *cls.graphs]))  # the likeliest first
        return None if linked else "no two users or items share an event or an attribute"

    def rate_share(self, parameter: str) -> float:
        return {"encoders": WEIGHT_RATE, "head": HEAD_RATE}.get(parameter.partition(".")[0], 1)

    @cached_property
    def neighbourhoods(self) -> list[Neighbourhoods]:
        graphs = (
            self.data.graphs.get(f"{side}_projection", csr_array((n, n)))
            for side, n in zip(SIDES, (self.data.n_users, self.data.n_items), strict=True)
        )
        return [Neighbourhoods(graph, self.settings.samples, self.device) for graph in graphs]

    @cached_property
    def described(self) -> dict[str, Sums]:
        """Each node's attributes, as a row of length 1."""
        graphs = {side: self.data.graphs.get(f"{side}_attributes") for side in SIDES}
        return {
            side: Sums(unit_rows(graph), self.attribute_table)
            for side, graph in graphs.items()
            if self.settings.attributes and graph is not None
        }

    def encode(self, random: torch.Generator | None = None) -> Tensor:
        parts = []
        for side, encoder, graph in zip(SIDES, self.encoders, self.neighbourhoods, strict=True):
            features: Tensor = self.get_parameter(f"{side}_table")
            if side in self.described:
                features = features + self.described[side](self.attribute_table)
            parts.append(encoder(features, graph, random))
        return torch.cat(parts)

    def loss(self, random: torch.Generator) -> Tensor:
        vectors, drawn = self.scaled(self.encode(random), self.nodes), self.positives.draw(random)
        users, items = vectors.split([self.data.n_users, self.data.n_items])
        loss = self.interaction_loss(drawn, lambda nodes: vectors.index_select(0, nodes), random)
        for side, z in zip(SIDES, (users, items), strict=True):
            if walks := self.walks.get(f"{side}_projection"):
                loss = loss + self.settings.walk_weight * walk_loss(z, *walks.draw(random), self.temperature)
        if self.settings.shortlist:
            loss = loss + self.settings.head_weight * self.head_loss(users, items, drawn, random)
        return loss

    @cached_property
    def walks(self) -> dict[str, ShortWalks]:
        graphs = self.data.graphs
        return {
            name: ShortWalks(graphs[name], corpus, self.device) for name, corpus in self.data.corpora.items()
        }

    @cached_property
    def rivals(self) -> Rivals:
        return Rivals(self.data, self.settings.shortlist, self.settings.head_negatives, self.device)

    def head_loss(self, users: Tensor, items: Tensor, drawn: Tensor, random: torch.Generator) -> Tensor:
        some = torch.randint(len(drawn), [self.settings.head_positives], generator=random, device=self.device)
        user, liked = self.positives.users[drawn[some]], self.positives.items[drawn[some]]
        shown, level = self.rivals.draw(users, items, user, liked, random)
        return head_loss(self.head, users, items, user, shown, level, random)

    @property
    def shortlist(self) -> int:
        return self.settings.shortlist

    def reordered(self, users: Indices, items: Indices) -> Indices:
        rows, places = np.nonzero(items != NO_ITEM)
        logits = np.full(items.shape, -np.inf)
        logits[rows, places] = self.logits(users[rows], items[rows, places])
        return np.take_along_axis(items, np.argsort(-logits, kind="stable"), axis=1)

    @torch.no_grad()
    def logits(self, users: Indices, items: Indices) -> Floats:
        logits = np.empty(len(users), dtype=np.float32)
        for rows in blocks(np.arange(len(users)), HEAD_BLOCK[self.device.type]):
            logits[rows] = self.head(
                self.queries(users[rows]), self.item_vectors[self.put(items[rows])]
            ).cpu()
        return logits
