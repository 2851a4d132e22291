"""Transformer blocks, with the norm before each residual branch."""

import torch
from torch import Tensor, nn
from torch.nn.functional import relu, scaled_dot_product_attention

from nightrec.models.tensors import dropout


class Branch(nn.Module):
    """x + dropout(W · f(norm(x))). W starts at zero, so a new stack passes its input on."""

    def __init__(self, width: int, rate: float) -> None:
        super().__init__()
        self.norm, self.out, self.rate = nn.LayerNorm(width), nn.Linear(width, width), rate
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.out.bias)

    def added(self, x: Tensor, found: Tensor, random: torch.Generator | None) -> Tensor:
        return x + dropout(self.out(found), self.rate, random)


class Attention(Branch):
    def __init__(self, width: int, heads: int, rate: float) -> None:
        super().__init__(width, rate)
        self.query, self.key, self.value = (nn.Linear(width, width, bias=False) for _ in range(3))
        self.heads = heads

    def forward(
        self, x: Tensor, sight: Tensor, random: torch.Generator | None, memory: Tensor | None = None
    ) -> Tensor:
        """Over `memory`, or else over x itself. `sight` is [row, i, j]: whether i sees j."""
        own = self.norm(x)
        other = own if memory is None else memory
        parts = self.query(own), self.key(other), self.value(other)
        query, key, value = (part.unflatten(2, (self.heads, -1)).transpose(1, 2) for part in parts)
        found = scaled_dot_product_attention(query, key, value, sight[:, None])
        return self.added(x, found.transpose(1, 2).flatten(2), random)


class FeedForward(Branch):
    def __init__(self, width: int, rate: float) -> None:
        super().__init__(width, rate)
        self.hidden = nn.Linear(width, width)

    def forward(self, x: Tensor, random: torch.Generator | None) -> Tensor:
        return self.added(x, relu(self.hidden(self.norm(x))), random)


class EncoderBlock(nn.Module):
    def __init__(self, width: int, heads: int, rate: float) -> None:
        super().__init__()
        self.attention, self.feed = Attention(width, heads, rate), FeedForward(width, rate)

    def forward(self, x: Tensor, sight: Tensor, random: torch.Generator | None) -> Tensor:
        y: Tensor = self.feed(self.attention(x, sight, random), random)
        return y
