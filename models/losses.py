"""Losses on the scores of a batch's positives."""

import math
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import softplus
from torch.utils.checkpoint import checkpoint

MOST_KEPT, BLOCK = 131_072, 8192
"""The scores of more queries are made in blocks, and made again for the gradient."""


class _LogSumExpOfDots(torch.autograd.Function):
    """(queries @ keys.T).logsumexp(1), with one queries × keys array where autograd makes six."""

    @staticmethod
    def forward(ctx: Any, queries: Tensor, keys: Tensor, offsets: Tensor | None) -> Tensor:
        # Half the bytes, in the largest array of a step. Sums are still made in full.
        full = queries.dtype
        short = torch.bfloat16 if queries.is_cuda and full == torch.float32 else full
        queries, keys = queries.to(short), keys.to(short)
        dots = queries @ keys.T if offsets is None else torch.addmm(offsets.to(short), queries, keys.T)
        peak = dots.amax(1)
        powers = dots.sub_(peak[:, None]).exp_()
        total = powers.sum(1, dtype=full)
        ctx.save_for_backward(queries, keys, powers, total)
        return peak + total.log()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        queries, keys, powers, total = ctx.saved_tensors
        scale = (gradient / total)[:, None]
        return scale * (powers @ keys), (powers.T @ (scale * queries).to(powers.dtype)).to(total.dtype), None


def _rivals(queries: Tensor, keys: Tensor, offsets: Tensor | None, hands: int) -> Tensor:
    """Each query's log Σ e^(q·n). With several hands, it meets a share of the keys, which stands for all."""
    shares = [None] * hands if offsets is None else offsets.tensor_split(hands)
    dealt = zip(queries.tensor_split(hands), keys.tensor_split(hands), shares, strict=True)
    sums = _LogSumExpOfDots.apply
    if len(queries) > MOST_KEPT and (offsets is None or offsets.ndim == 1):
        again = partial(checkpoint, sums, use_reentrant=False, preserve_rng_state=False)
        parts = [again(some, *hand) for own, *hand in dealt for some in own.split(BLOCK)]
    else:
        parts = [sums(*hand) for hand in dealt]
    return torch.cat(parts) + math.log(hands)


def sampled_softmax(
    positives: Tensor,
    queries: Tensor,
    query_rows: Tensor,
    negatives: Tensor,
    offsets: Tensor | None = None,
    weights: Tensor | None = None,
    hands: int = 1,
) -> Tensor:
    """The mean of -log(e^s / (e^s + Σ e^(q·n))). A query's sum serves all of its positives."""
    rivals = _rivals(queries, negatives, offsets, hands).index_select(0, query_rows)
    losses = softplus(rivals - positives)
    return losses.mean() if weights is None else losses @ weights / weights.sum().clamp(min=1e-30)


def bpr(positives: Tensor, negatives: Tensor) -> Tensor:
    """The mean of -log σ(positive - negative)."""
    return softplus(negatives - positives).mean()


def logistic(positives: Tensor, negatives: Tensor) -> Tensor:
    """The mean of -log σ(positive) - Σ log σ(-negative), over a positive's negatives."""
    return (softplus(-positives).sum() + softplus(negatives).sum()) / len(positives)
