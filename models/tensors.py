"""Small tensor routines that several models need."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """For making layers, whose first weights come from torch's global generator."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def dropout(x: Tensor, rate: float, random: torch.Generator | None) -> Tensor:
    """None without `random`. Drawing is slow on a CPU, so each number drawn settles eight cells."""
    if random is None or not (cut := int(rate * 256)):
        return x
    bits = torch.empty(-(-x.numel() // 8), dtype=torch.int64, device=x.device)
    lots = bits.random_(-(2**63), None, generator=random).view(torch.uint8)[: x.numel()].view(x.shape)
    return x * (lots >= cut).to(x.dtype).mul_(256 / (256 - cut))
