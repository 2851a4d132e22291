"""The dot products of pairs of rows, with no copy of the rows."""

from typing import Any

import torch
from torch import Tensor

from nightrec.models.kernels.pairs import add_slopes, pair_dots


def dots(left: Tensor, left_rows: Tensor, right: Tensor, right_rows: Tensor) -> Tensor:
    if left.is_cuda:
        return (left.index_select(0, left_rows) * right.index_select(0, right_rows)).sum(1)
    found: Tensor = _Dots.apply(left, left_rows, right, right_rows)
    return found


class _Dots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *given: Tensor) -> Tensor:
        ctx.save_for_backward(*given)
        return torch.from_numpy(pair_dots(*map(_array, given)))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, Tensor, None]:
        left, _, right, _ = given = ctx.saved_tensors
        slopes = left.new_zeros(left.shape), right.new_zeros(right.shape)
        add_slopes(*map(_array, (*given, gradient, *slopes)))
        return slopes[0], None, slopes[1], None


def _array(tensor: Tensor) -> Any:
    return tensor.detach().contiguous().numpy()
