"""Work whose size depends on what a batch holds.

A CPU does just what is needed. A GPU would have to stop and tell the host how much that is, so it does more,
in shapes that are fixed beforehand.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor

FIXED_ON = {"cuda"}
LONGEST_PIECE = 256


def fixed(tensor: Tensor) -> bool:
    return tensor.device.type in FIXED_ON


def distinct(indices: Tensor, bound: int) -> tuple[Tensor, Tensor]:
    """Few indices that cover these, which are all under `bound`; and where each of these is among them."""
    if not fixed(indices):
        found: tuple[Tensor, Tensor] = indices.unique(return_inverse=True)
        return found
    counted = torch.arange(min(bound, len(indices)), device=indices.device)
    return (counted, indices) if bound <= len(indices) else (indices, counted)


def marked(mask: Tensor) -> Tensor:
    """Places that cover all where it is true."""
    return torch.arange(len(mask), device=mask.device) if fixed(mask) else mask.nonzero()[:, 0]


def spans(starts: Tensor, ends: Tensor) -> tuple[Tensor, Tensor]:
    """Every index from each start up to its end, and the number of the span that each is in. Never fixed."""
    sizes = ends - starts
    owners = torch.repeat_interleave(sizes)
    return (ends - sizes.cumsum(0))[owners] + torch.arange(len(owners), device=starts.device), owners


def padded_spans(starts: Tensor, ends: Tensor, widest: int) -> tuple[Tensor, Tensor, Tensor | bool]:
    """The same, and which are real. Only training pads, and repeats the index before a span's end."""
    if not (fixed(starts) and torch.is_grad_enabled()):
        return *spans(starts, ends), True
    owners = torch.arange(len(starts), device=starts.device).repeat_interleave(widest)
    indices = (starts[:, None] + torch.arange(widest, device=starts.device)).flatten()
    return indices.minimum(ends[owners] - 1).clamp(min=0), owners, indices < ends[owners]


def sampled_spans(
    starts: Tensor, ends: Tensor, usual: int, most: int, random: torch.Generator
) -> tuple[Tensor, Tensor]:
    """The same or an even sample of them, which may repeat some. They must not all be empty."""
    totals = (ends - starts).cumsum(0)
    if not fixed(starts) and totals[-1] <= most:
        return spans(starts, ends)
    spots = evenly(min(2 * usual, most) if fixed(starts) else most, totals[-1], random).long()
    owners = torch.searchsorted(totals, spots, right=True)
    return (ends - totals)[owners] + spots, owners


def evenly(count: int, total: Tensor, random: torch.Generator) -> Tensor:
    """A spot in each equal slice of 0..total: less noise than free draws, and memory is read in order."""
    within = 0.999_999 * torch.rand(count, generator=random, device=random.device, dtype=torch.float64)
    return (within + torch.arange(count, device=random.device)) / count * total


def pieces(bounds: NDArray[Any], device: torch.device) -> tuple[Tensor, Tensor] | None:
    """Finer bounds for a sparse matrix's rows, and each piece's row. A GPU sums a row on one thread."""
    if device.type not in FIXED_ON:
        return None
    finer = np.union1d(bounds, np.arange(0, bounds[-1], LONGEST_PIECE)).astype(bounds.dtype)
    rows = np.searchsorted(bounds, finer[:-1], side="right") - 1
    return torch.tensor(finer, device=device), torch.tensor(rows, device=device)


class PairSet:
    """The cells of a sparse matrix, on a device."""

    def __init__(self, matrix: csr_array, device: torch.device) -> None:
        matrix, self._width = matrix.sorted_indices(), matrix.shape[1]
        rows = np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr))
        keys = np.append(rows * self._width + matrix.indices, 2**62)
        self._bounds, self._keys = (
            torch.tensor(each, dtype=torch.int64, device=device) for each in (matrix.indptr, keys)
        )

    def among(self, rows: Tensor, columns: Tensor) -> Tensor:
        """[row, column]: whether that is a cell. No column may be given twice."""
        if fixed(rows):
            sought = rows[:, None] * self._width + columns
            return self._keys[torch.searchsorted(self._keys, sought)].eq(sought)
        rows, repeats = rows.unique(return_inverse=True)
        cells, owners = spans(self._bounds[rows], self._bounds[rows + 1])
        places = columns.new_full([self._width], len(columns))
        places[columns] = torch.arange(len(columns))
        found = torch.zeros(len(rows), len(columns) + 1, dtype=torch.bool)
        found[owners, places[self._keys[cells] % self._width]] = True
        return found[:, :-1].index_select(0, repeats)
