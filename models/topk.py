"""Each user's best eligible items, exactly, a block of users at a time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nightrec.models.data import NO_ITEM, Eligibility, Floats, Indices, blocks

BLOCK_CELLS = 4_000_000
MIN_BLOCK_USERS = 128


class Lists(NamedTuple):
    """A row a user, best first. A short list ends in NO_ITEM, scored -inf."""

    items: Indices
    scores: Floats

    def first(self, k: int) -> Lists:
        """Cut or padded to k places."""
        missing = (0, 0), (0, max(k - self.items.shape[1], 0))
        items = np.pad(self.items[:, :k], missing, constant_values=NO_ITEM)
        return Lists(items, np.pad(self.scores[:, :k], missing, constant_values=-np.inf))


class Scores(NamedTuple):
    """A block of users' scores: for `items`, or for the whole catalogue where that is None."""

    values: Tensor
    items: Indices | None = None


def top_k(score: Callable[[Indices], Scores], users: Indices, k: int, eligibility: Eligibility) -> Lists:
    """Only finite scores rank. Ties depend on nothing but indices, which are a seeded shuffle of the ids."""
    lists = Lists(np.full((len(users), k), NO_ITEM), np.full((len(users), k), -np.inf, dtype=np.float32))
    size = max(MIN_BLOCK_USERS, BLOCK_CELLS // max(len(eligibility.available), 1))
    for rows in blocks(np.arange(len(users)), size):
        scores = score(users[rows])
        _strike_out(scores, users[rows], eligibility)
        best = scores.values.topk(min(k, scores.values.shape[1]), sorted=False)
        values, columns = best.values.cpu().numpy(), best.indices.cpu().numpy()
        items = np.where(
            values > -np.inf, columns if scores.items is None else scores.items[columns], NO_ITEM
        )
        order = np.lexsort((items, -values))
        lists.items[rows, : order.shape[1]] = np.take_along_axis(items, order, axis=1)
        lists.scores[rows, : order.shape[1]] = np.take_along_axis(values, order, axis=1)
    return lists


def _strike_out(scores: Scores, users: Indices, eligibility: Eligibility) -> None:
    available, blocked = eligibility.available, eligibility.blocked[users]
    if scores.items is not None:
        available, blocked = available[scores.items], blocked[:, scores.items]
    values = scores.values.nan_to_num_(-np.inf, -np.inf, -np.inf)
    rows, columns, gone = (
        torch.as_tensor(index, dtype=torch.int64, device=values.device)
        for index in (*blocked.nonzero(), np.flatnonzero(~available))
    )
    values[rows, columns] = -np.inf
    values.index_fill_(1, gone, -np.inf)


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
