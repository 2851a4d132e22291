"""The decoder, its diversity loss, and the merging of its vectors' lists."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from nightrec.models.sequence.layers import Attention, FeedForward


class DecoderBlock(nn.Module):
    def __init__(self, width: int, heads: int, rate: float) -> None:
        super().__init__()
        self.steps, self.history = Attention(width, heads, rate), Attention(width, heads, rate)
        self.feed = FeedForward(width, rate)

    def forward(self, x: Tensor, memory: Tensor, sight: Tensor, random: torch.Generator | None) -> Tensor:
        """x is [row, start, step, width], and `sight` is [row, start, j]: the memory that each start sees."""
        steps = x.shape[2]
        earlier = torch.ones(1, steps, steps, dtype=torch.bool, device=x.device).tril()
        y = self.steps(x.flatten(0, 1), earlier, random).view(len(x), -1, x.shape[3])
        y = self.history(y, sight.repeat_interleave(steps, dim=1), random, memory)
        out: Tensor = self.feed(y, random).view_as(x)
        return out


def mean_cosine(outputs: Tensor, real: Tensor) -> Tensor:
    """Over the pairs of `real` steps within each row of [row, step, width]; zero where there is no pair."""
    units, counts = normalize(outputs, dim=2) * real[..., None], real.sum(1)
    return (units.sum(1).square().sum() - units.square().sum()) / (counts * (counts - 1)).sum().clamp(min=1)


def take_best(scores: Tensor, taken: Tensor) -> Tensor:
    """Each row's best column not yet `taken`, which it then is."""
    best = scores.masked_fill(taken, -torch.inf).argmax(1, keepdim=True)
    taken.scatter_(1, best, True)
    return best[:, 0]
