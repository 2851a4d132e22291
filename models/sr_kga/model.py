"""The encoder reads a history and retrieves. The decoder then picks from the shortlist, step by step."""

import math
from functools import cached_property

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import normalize

from nightrec.models.data import NO_ITEM, UNRELATED, Has, Indices
from nightrec.models.dot_product import ReorderingModel
from nightrec.models.metrics import Holdout
from nightrec.models.progress import Progress, silent
from nightrec.models.sequence.baskets import Rows
from nightrec.models.sequence.model import SequenceModel, SequenceSettings
from nightrec.models.sr_kga.decoder import DecoderBlock, mean_cosine, take_best
from nightrec.models.sr_kga.items import ItemEncoder
from nightrec.models.sr_kga.transr import pretrained
from nightrec.models.tensors import dropout

POSITION_SCALE = 0.1
"""At full size, the sinusoids would drown the items."""
DECODED = 0.5
"""The decoder's steps in a batch, for each of the encoder's positions."""
GRAPH_RATE = 0.1
"""Of the learning rate, for the graph layers' weights."""


class SrKgaSettings(SequenceSettings):
    graph: bool = True
    """Whether item vectors draw on the knowledge graph, beside ids and attributes."""
    transr_steps: int = Field(200, ge=0)
    """TransR's, of 2,048 edges each."""
    diversity: float = Field(0.1, ge=0)
    """λ: the weight of the loss on the likeness of the decoder's outputs."""
    shortlist: int = Field(100, ge=0, le=1000)
    """The top of each list that the decoder orders. With 0 there is no decoder."""


class SrKga(SequenceModel[SrKgaSettings], ReorderingModel[SrKgaSettings]):
    Settings = SrKgaSettings
    graphs = frozenset({"sequences", "knowledge", "item_attributes"})

    def add_layers(self) -> None:
        width, how = self.settings.dimensions, self.settings
        self.described = ItemEncoder(self.data, width)
        self.affine = nn.Linear(width, width)
        nn.init.eye_(self.affine.weight)
        nn.init.zeros_(self.affine.bias)
        self.decoder = nn.ModuleList(DecoderBlock(width, how.heads, how.dropout) for _ in range(how.layers))
        self.fed = nn.Linear(width, width, bias=False)
        nn.init.zeros_(self.fed.weight)

    @classmethod
    def unsuited(cls, has: Has) -> str | None:
        """What `walks` can rule out is asked first, so that it gives the same reason as `check`."""
        return UNRELATED if has("times") and not has("knowledge") else super().unsuited(has)

    def rate_share(self, parameter: str) -> float:
        if parameter.startswith("described"):
            return GRAPH_RATE if parameter.endswith("weight") else 1
        return super().rate_share(parameter)

    def fit(self, teachers: Holdout, progress: Progress = silent) -> None:
        if self.settings.graph and len(self.data.knowledge.head):
            self.described.start_from(
                pretrained(self.described.nodes, self.data.knowledge, self.settings.transr_steps, self.seed)
            )
        super().fit(teachers, progress)

    def encode_items(self) -> Tensor:
        vectors: Tensor = self.item_table + self.described(self.settings.graph)
        return vectors

    @cached_property
    def sinusoids(self) -> Tensor:
        cells = np.arange(self.settings.dimensions)
        angles = np.arange(max(self.settings.length, self.ahead))[:, None] / 10_000 ** (
            cells // 2 * 2 / len(cells)
        )
        return self.item_table.new_tensor(
            POSITION_SCALE * np.where(cells % 2, np.cos(angles), np.sin(angles))
        )

    def placed(self, tokens: Tensor, places: Tensor) -> Tensor:
        placed: Tensor = self.affine(tokens + self.sinusoids[places])
        return placed

    def decode(
        self, start: Tensor, fed: Tensor, memory: Tensor, sight: Tensor, random: torch.Generator | None = None
    ) -> Tensor:
        """[row, start, step, width], from the encoder's `start` and the token `fed` to each step."""
        placed = self.placed(fed, torch.arange(fed.shape[2], device=fed.device))
        x: Tensor = start[:, :, None] + self.fed(dropout(placed, self.settings.dropout, random))
        for block in self.decoder:
            x = block(x, memory, sight, random)
        return x

    def rows_loss(self, items: Tensor, rows: Rows, outputs: Tensor, random: torch.Generator) -> Tensor:
        loss = super().rows_loss(items, rows, outputs, random)
        if not self.shortlist:
            return loss
        length = outputs.shape[1]
        columns = torch.randperm(length, generator=random, device=self.device)
        some = columns[: math.ceil(DECODED * length / self.ahead)]
        return loss + self.decoder_loss(items, rows, outputs, some, random)

    def decoder_loss(
        self, items: Tensor, rows: Rows, outputs: Tensor, columns: Tensor, random: torch.Generator
    ) -> Tensor:
        """Decode from these columns of every row, with each step fed the basket that truly came before it."""
        starts, steps = rows.baskets[:, columns, None], torch.arange(self.ahead, device=self.device)
        before = self.baskets.onward(starts, steps)
        real = self.baskets.onward(starts, steps + 1) > before
        start, fed = outputs.index_select(1, columns), self.tokens(items, before)
        decoded = self.decode(start, fed, outputs, rows.sight[:, columns], random)
        hits = self.next_loss(decoded.flatten(0, 2), items, before.flatten(), 1, random)
        return hits + self.settings.diversity * mean_cosine(decoded.flatten(0, 1), real.flatten(0, 1))

    @property
    def shortlist(self) -> int:
        return self.settings.shortlist

    @torch.no_grad()
    def reordered(self, users: Indices, items: Indices) -> Indices:
        shortlists = self.put(items)
        for some, rows, memory in self.histories(users):
            shortlists[some] = self.merged(shortlists[some], rows, memory)
        return shortlists.cpu().numpy()

    def merged(self, shortlists: Tensor, rows: Rows, memory: Tensor) -> Tensor:
        """Each step's pick is fed back. After the last step, the steps' vectors take turns to pick again."""
        vectors, taken = self.item_vectors[shortlists], shortlists == NO_ITEM
        sizes, everyone = (~taken).sum(1), torch.arange(len(shortlists), device=self.device)
        fed, sight = [self.tokens(self.item_vectors, rows.baskets[:, -1])], rows.sight[:, -1:]
        scores, picks = [], []
        for place in range(shortlists.shape[1]):
            if place < self.ahead:
                output = self.decode(memory[:, -1:], torch.stack(fed, dim=1)[:, None], memory, sight)[
                    :, 0, -1
                ]
                # Alone, a step's vector follows the picks before it, and drifts from the user.
                query = normalize(output) + normalize(memory[:, -1])
                scores.append((vectors @ query[..., None])[..., 0])
            best = take_best(scores[place % self.ahead], taken)
            picks.append(shortlists[everyone, best].where(place < sizes, NO_ITEM))
            if place < self.ahead:
                fed.append(vectors[everyone, best] + self.event_table[self.data.target])
        return torch.stack(picks, dim=1)
