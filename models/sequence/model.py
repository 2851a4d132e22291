"""A causal self-attention encoder over baskets, trained to pick out what its user does next."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn.functional import embedding

from nightrec.models.data import Dataset, Has, Indices
from nightrec.models.dot_product import DotProductModel, DotProductSettings
from nightrec.models.dots import dots
from nightrec.models.losses import sampled_softmax
from nightrec.models.sequence.baskets import BATCH_POSITIONS, Baskets, Rows
from nightrec.models.sequence.layers import EncoderBlock
from nightrec.models.tensors import dropout, seeded
from nightrec.models.trainer import best_device

WEIGHT_RATE = 0.2
"""Of the learning rate, for all but the tables of ids."""
BLOCK_USERS = 256
STRUCK_OUT = -1e4
"""Added to a score. Infinity would make NaN where a user has every negative blocked."""


class SequenceSettings(DotProductSettings):
    learning_rate: float = Field(0.015, gt=0)
    max_steps: int = Field(1200, ge=1)
    check_every: int = Field(64, ge=1)
    catch_up_passes: int = Field(8, ge=0)
    popular_negatives: float = Field(0.75, ge=0, le=1)
    dimensions: int = Field(64, ge=1)
    layers: int = Field(2, ge=1)
    """Blocks of self-attention."""
    heads: int = Field(2, ge=1)
    """In each block. They must share `dimensions` equally."""
    dropout: float = Field(0.2, ge=0, lt=1)
    """On the tokens and on each branch."""
    length: int = Field(30, ge=2, le=1000)
    """The baskets that it reads."""
    ahead: int | None = Field(None, ge=1, le=100)
    """l: the baskets that it predicts. Left out, as many as a user has in a horizon."""

    @model_validator(mode="after")
    def _whole_heads(self) -> Self:
        if self.dimensions % self.heads:
            raise ValueError(f"{self.heads} heads cannot share {self.dimensions} dimensions equally")
        return self


class SequenceModel[S: SequenceSettings](DotProductModel[S]):
    """One set of item vectors is both read and scored."""

    graphs = frozenset({"sequences"})
    guess_temperature = 0.15

    def __init__(self, settings: S, data: Dataset, seed: int) -> None:
        super().__init__(settings, data, seed)
        width = settings.dimensions
        with seeded(seed):
            self.item_table = nn.Parameter(0.1 * torch.randn(data.n_items, width))
            self.event_table = nn.Parameter(torch.zeros(data.n_events, width))
            self.encoder = nn.ModuleList(
                EncoderBlock(width, settings.heads, settings.dropout) for _ in range(settings.layers)
            )
            self.add_layers()
        self.register_buffer("item_vectors", torch.zeros(data.n_items, width))
        self.to(best_device())

    @abstractmethod
    def add_layers(self) -> None:
        """Those of the subclass."""

    @abstractmethod
    def placed(self, tokens: Tensor, places: Tensor) -> Tensor:
        """With their positions added."""

    def encode_items(self) -> Tensor:
        return self.item_table

    @classmethod
    def unsuited(cls, has: Has) -> str | None:
        if not has("times"):
            return "the log has no timestamps"
        return None if has("sequences") else "no user has events at two times"

    @classmethod
    def training_vectors(cls, settings: S, data: Dataset) -> float:
        """A GPU also sums every basket."""
        baskets = len(data.sequences.bounds) if data.sequences else 0
        in_a_step = 100 * settings.layers * min(baskets, BATCH_POSITIONS[1])
        return 20 * data.n_nodes + in_a_step + 3 * baskets * (best_device().type == "cuda")

    def rate_share(self, parameter: str) -> float:
        return 1 if parameter.endswith("item_table") else WEIGHT_RATE

    @cached_property
    def baskets(self) -> Baskets:
        assert self.data.sequences is not None
        return Baskets(
            self.data, self.data.sequences, self.settings.length, self.settings.other_events, self.item_table
        )

    @cached_property
    def batches(self) -> Iterator[Rows]:
        return self.baskets.batches(torch.Generator(self.device).manual_seed(self.seed + 1))

    @property
    def ahead(self) -> int:
        return self.settings.ahead or self.baskets.a_horizon

    @property
    def steps_per_pass(self) -> int:
        return self.baskets.steps_per_pass

    def tokens(self, items: Tensor, baskets: Tensor) -> Tensor:
        sums, places = self.baskets.sums.some(torch.cat([items, self.event_table]), baskets)
        return embedding(places, sums)

    def read(self, items: Tensor, rows: Rows, random: torch.Generator | None = None) -> Tensor:
        """The encoder's output at every position."""
        x = dropout(self.placed(self.tokens(items, rows.baskets), rows.places), self.settings.dropout, random)
        sight = rows.sight
        for block in self.encoder:
            x = block(x, sight, random)
        return x

    def next_loss(
        self, outputs: Tensor, items: Tensor, baskets: Tensor, count: int, random: torch.Generator
    ) -> Tensor:
        """Each output should pick out the events of the `count` baskets after its own, the nearest most."""
        queries = self.rescaled(outputs, False)
        events, rows = self.baskets.following(baskets, count, random)
        negatives, offsets = self.negatives.draw(random)
        blocked = self.baskets.blocked(baskets, negatives)
        offsets = torch.where(blocked, STRUCK_OUT, 0 if offsets is None else offsets).to(queries.dtype)
        worth = self.baskets.worth[events] / self.baskets.steps_to(events, baskets[rows])
        scores = dots(queries, rows, items, self.baskets.items[events])
        return sampled_softmax(
            scores, queries, rows, items.index_select(0, negatives), offsets, worth.to(scores.dtype)
        )

    def rows_loss(self, items: Tensor, rows: Rows, outputs: Tensor, random: torch.Generator) -> Tensor:
        return self.next_loss(outputs.flatten(0, 1), items, rows.baskets.flatten(), self.ahead, random)

    def loss(self, random: torch.Generator) -> Tensor:
        if not self.steps_per_pass:  # cut 1 may hold no user's second basket
            return 0 * self.item_table.sum()
        items, rows = self.rescaled(self.encode_items(), True), next(self.batches)
        return self.rows_loss(items, rows, self.read(items, rows, random), random)

    @torch.no_grad()
    def refresh(self) -> None:
        self.item_vectors = self.rescaled(self.encode_items(), True)

    def histories(self, users: Indices) -> Iterator[tuple[Tensor, Rows, Tensor]]:
        """Some places among `users`, their rows, and the encoder's outputs. Like lengths go together."""
        asked = self.put(users)
        for some in self.baskets.sizes(asked).argsort(stable=True).split(BLOCK_USERS) if len(users) else ():
            rows = self.baskets.latest(asked[some])
            yield some, rows, self.read(self.item_vectors, rows)

    @torch.no_grad()
    def queries(self, users: Indices) -> Tensor:
        last = self.item_vectors.new_empty(len(users), self.settings.dimensions)
        for some, _, outputs in self.histories(users):
            last[some] = outputs[:, -1]
        return self.rescaled(last, False)
