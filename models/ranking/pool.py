"""The union of the models' proposals, with what every model makes of each."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nightrec.models.base import Model
from nightrec.models.data import NO_ITEM, Floats, Indices, Mask
from nightrec.models.topk import Lists
from nightrec.schemas.errors import blaming

DEPTH = 50
"""The proposals taken from each model."""


@dataclass(frozen=True)
class Pool:
    """A row of candidates a user, padded with NO_ITEM. `scores` and `places` have such a table a model."""

    models: list[str]
    users: Indices
    items: Indices
    scores: Floats
    """In standard deviations from the mean of the user's row, so that they mean the same in every cut."""
    places: NDArray[np.uint8]
    """From 0, in the model's own list. DEPTH where it did not propose the item."""

    @classmethod
    def of(cls, models: Mapping[str, Model[Any]], users: Indices, proposed: Mapping[str, Lists]) -> Self:
        lists = [proposed[name].first(DEPTH) for name in models]
        items, columns = _union(np.hstack([each.items for each in lists]))
        scores = np.zeros((len(models), *items.shape), np.float32)
        places = np.full(scores.shape, DEPTH, np.uint8)
        rows, real = np.arange(len(users))[:, None], items != NO_ITEM
        pairs = users.repeat(real.sum(axis=1)), items[real]
        for name, own, at, score, place in zip(
            models, lists, np.hsplit(columns, len(models)), scores, places, strict=True
        ):
            with blaming(name):
                score[real] = models[name].rough_score(*pairs)
            np.minimum(score, own.scores[:, -1:], out=score)  # a rough score cannot pass an exact one
            score[rows, at], place[rows, at] = own.scores, np.arange(DEPTH)
            _standardise(score, real)
        places[:, ~real] = DEPTH
        return cls(list(models), users, items, scores, places)

    def __getitem__(self, rows: Indices | Mask) -> Self:
        scores, places = self.scores[:, rows], self.places[:, rows]
        return type(self)(self.models, self.users[rows], self.items[rows], scores, places)

    def narrowed(self, columns: Indices) -> Self:
        """To these columns of each row."""
        at = np.arange(len(columns))[:, None], columns
        return replace(self, items=self.items[at], scores=self.scores[:, *at], places=self.places[:, *at])


def _union(proposed: Indices) -> tuple[Indices, Indices]:
    """Each row's distinct items, and the column that each of `proposed` went to."""
    order = np.argsort(-proposed, axis=1)
    ordered = np.take_along_axis(proposed, order, axis=1)
    steps = np.cumsum(np.diff(ordered, axis=1, prepend=ordered[:, :1]) != 0, axis=1)
    items, columns = np.full((len(proposed), steps.max(initial=0) + 1), NO_ITEM), np.empty_like(order)
    np.put_along_axis(items, steps, ordered, axis=1)
    np.put_along_axis(columns, order, steps, axis=1)
    return items, columns


def _standardise(scores: Floats, real: Mask) -> None:
    """No opinion counts as 0: the models that have none on some items score the others above it."""
    sizes = real.sum(axis=1, keepdims=True).clip(1)
    scores[~(real & np.isfinite(scores))] = 0
    scores /= np.abs(scores).max(axis=1, keepdims=True).clip(1e-30)
    scores -= real * (scores.sum(axis=1, keepdims=True) / sizes)
    scores /= np.sqrt(np.square(scores).sum(axis=1, keepdims=True) / sizes).clip(1e-4)
