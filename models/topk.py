"""Each user's best eligible items, exactly, a block of users at a time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nightrec.models.data import Eligibility, Floats, Indices, blocks

NO_ITEM = -1
BLOCK_CELLS = 4_000_000
MIN_BLOCK_USERS = 128


class Lists(NamedTuple):
    """A row a user, best first. A short list ends in NO_ITEM, scored -inf."""

    items: Indices
    scores: Floats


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
    rows = np.arange(len(own.items))[:, None] << 32
    repeated = np.isin(rows + spare.items, rows + own.items)
    items = np.hstack([own.items, np.where(repeated, NO_ITEM, spare.items)])
    order = np.argsort(items == NO_ITEM, axis=1, kind="stable")[:, : own.items.shape[1]]
    scores = np.take_along_axis(np.hstack([own.scores, spare.scores]), order, axis=1)
    return Lists(np.take_along_axis(items, order, axis=1), np.minimum.accumulate(scores, axis=1))
