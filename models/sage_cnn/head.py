"""The CNN that reads the outer product of a user's vector and an item's."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import relu

from nightrec.models.tensors import dropout

CHANNELS = 8
"""Of the first block. Each further block doubles them."""
DENSE = 64, 32, 1
DROPOUT = 0.2


class Head(nn.Module):
    """With no blocks it is the paper's MLP, on the flattened product."""

    def __init__(self, width: int, side: int, blocks: int) -> None:
        super().__init__()
        self.narrow = nn.Linear(width, side, bias=False)
        nn.init.orthogonal_(self.narrow.weight, gain=(width / side) ** 0.5)
        channels = [1, *(CHANNELS * 2**block for block in range(blocks))]
        self.blocks = nn.Sequential(*(_block(*pair) for pair in pairwise(channels)))
        flat = channels[-1] * (side // 2**blocks) ** 2
        dense = [nn.Linear(*pair) for pair in pairwise((flat, *DENSE))]
        self.dense, self.out = nn.ModuleList(dense[:-1]), dense[-1]
        for layer in (*self.blocks.modules(), *self.dense):
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.kaiming_normal_(layer.weight)
        # It starts by agreeing with the bilinear head.
        nn.init.zeros_(self.out.weight)

    def forward(self, users: Tensor, items: Tensor, random: torch.Generator | None = None) -> Tensor:
        """Each pair's logit: its bilinear score, and the network's correction. `random` turns dropout on."""
        product = self.narrow(users)[:, :, None] * self.narrow(items)[:, None, :]
        # Laid out with the channels last, which is the faster for so few of them.
        x = self.blocks(product[..., None].permute(0, 3, 1, 2)).flatten(1)
        for layer in self.dense:
            x = dropout(relu(layer(x)), DROPOUT, random)
        logits: Tensor = (users * items).sum(1) + self.out(x)[:, 0]
        return logits


def _block(before: int, after: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(before, after, 3, padding=1),
        nn.ReLU(inplace=True),
        nn.Conv2d(after, after, 3, padding=1),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(2),
    )
