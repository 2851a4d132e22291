"""Each user's best eligible items, exactly. Only finite scores rank.

On a CPU, a tie goes to the lower index, and indices are a seeded shuffle of the ids.
"""

from typing import NamedTuple, Self

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from nightrec.models.data import NO_ITEM, Eligibility, Floats, Indices, blocks
from nightrec.models.kernels import leaders
from nightrec.models.kernels.products import arrays
from nightrec.models.threads import in_threads

TILE_USERS, TILE_ITEMS = 500, 1024
"""A tile of scores is read while it is still in the processor's cache."""
GPU_CELLS = 2**26


class Lists(NamedTuple):
    """A row a user, best first. A short list ends in NO_ITEM, scored -inf."""

    items: Indices
    scores: Floats

    @classmethod
    def empty(cls, rows: int, k: int) -> Self:
        return cls(np.full((rows, k), NO_ITEM), np.full((rows, k), -np.inf, np.float32))

    def first(self, k: int) -> Self:
        """Cut or padded to k places."""
        missing = (0, 0), (0, max(k - self.items.shape[1], 0))
        items = np.pad(self.items[:, :k], missing, constant_values=NO_ITEM)
        return type(self)(items, np.pad(self.scores[:, :k], missing, constant_values=-np.inf))


def by_dots(queries: Tensor, keys: Tensor, users: Indices, k: int, eligibility: Eligibility) -> Lists:
    """By queries @ keys.T, with a query for each of `users`."""
    if queries.is_cuda:
        return _on_device(queries, keys, users, k, eligibility)
    lists, rules = Lists.empty(len(users), k), _rules(eligibility)
    left, right = (each.detach().float().numpy() for each in (queries, keys))

    def work(rows: slice) -> None:
        own, best = left[rows], (lists.items[rows], lists.scores[rows])
        room = np.empty(len(own) * TILE_ITEMS, np.float32)
        for first in range(0, len(right), TILE_ITEMS):
            some = right[first : first + TILE_ITEMS]
            with np.errstate(all="ignore"):
                tile = np.matmul(own, some.T, out=room[: len(own) * len(some)].reshape(len(own), -1))
            leaders.offer_tile(tile, first, users[rows], rules, *best)
        leaders.settle(*best)

    in_threads(work, _tiles(users))
    return lists


def by_paths(left: csr_array, right: csr_array, users: Indices, k: int, eligibility: Eligibility) -> Lists:
    """By (left @ right)[users], where that is above 0. It costs the paths, and not users × items."""
    if (left.shape[0], right.shape[1]) != eligibility.blocked.shape or left.shape[1] != right.shape[0]:
        raise ValueError(f"{left.shape} @ {right.shape} is not users × items")  # a kernel checks no bound
    lists = Lists.empty(len(users), k)
    given = arrays(left), arrays(right), _rules(eligibility)

    def work(rows: slice) -> None:
        leaders.offer_paths(*given, users[rows], lists.items[rows], lists.scores[rows])
        leaders.settle(lists.items[rows], lists.scores[rows])

    in_threads(work, _tiles(users))
    return lists


def by_order(ranked: Indices, users: Indices, k: int, eligibility: Eligibility) -> Indices:
    """The first of one order for everyone."""
    items = Lists.empty(len(users), k).items
    leaders.take_first(ranked, users, _rules(eligibility), items)
    return items


def _tiles(users: Indices) -> list[slice]:
    return [slice(first, first + TILE_USERS) for first in range(0, len(users), TILE_USERS)]


def _rules(eligibility: Eligibility) -> leaders.Rules:
    blocked = eligibility.blocked
    blocked.sort_indices()
    return eligibility.available, blocked.indptr, blocked.indices


def _on_device(queries: Tensor, keys: Tensor, users: Indices, k: int, eligibility: Eligibility) -> Lists:
    """Only the lists come back."""
    lists, width = Lists.empty(len(users), k), min(k, len(keys))
    gone = torch.tensor(np.flatnonzero(~eligibility.available), device=keys.device)
    for rows in blocks(np.arange(len(users)), GPU_CELLS // len(keys) + 1):
        scores = (queries[rows[0] : rows[-1] + 1] @ keys.T).nan_to_num_(-np.inf, -np.inf, -np.inf)
        blocked = torch.tensor(np.stack(eligibility.blocked[users[rows]].nonzero()), device=keys.device)
        scores[blocked[0], blocked[1]] = -np.inf
        values, items = scores.index_fill_(1, gone, -np.inf).topk(width)
        lists.items[rows, :width] = items.where(values > -np.inf, NO_ITEM).cpu()
        lists.scores[rows, :width] = values.detach().cpu()
    return lists


def top_up(own: Lists, spare: Lists) -> Lists:
    """Fill short lists from `spare`, with no item twice. Scores never rise down a list."""
    short, filled = own.items[:, -1] == NO_ITEM, Lists(own.items.copy(), own.scores.copy())
    own, spare = (Lists(lists.items[short], lists.scores[short]) for lists in (own, spare))
    items = np.hstack(
        [own.items, np.where(np.isfinite(places_in(own.items, spare.items)), NO_ITEM, spare.items)]
    )
    order = np.argsort(items == NO_ITEM, axis=1, kind="stable")[:, : own.items.shape[1]]
    scores = np.take_along_axis(np.hstack([own.scores, spare.scores]), order, axis=1)
    filled.items[short] = np.take_along_axis(items, order, axis=1)
    filled.scores[short] = np.minimum.accumulate(scores, axis=1)
    return filled


def places_in(lists: Indices, items: Indices) -> Floats:
    """Where each of a row of items stands in that row's list, from 0. Infinity where it is not there."""
    rows, order = np.arange(len(lists))[:, None] << 32, np.argsort(lists, axis=1)
    keys, sought = (rows + np.take_along_axis(lists, order, axis=1)).ravel(), rows + items
    at = np.searchsorted(keys, sought).clip(max=len(keys) - 1)
    return np.where(keys[at] == sought, order.ravel()[at].astype(np.float32), np.float32(np.inf))
