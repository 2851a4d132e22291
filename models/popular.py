"""The same list for everyone: the items that most users have wanted lately."""

from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nightrec.models.data import NO_ITEM, Dataset, Floats, Has, Indices
from nightrec.models.topk import Lists, by_order
from nightrec.models.tuned import RecencySettings, TunedModel

MOST_WEIGHT = 5
"""Of one user's votes in all, as a multiple of the median user's number of items."""


class Popular(TunedModel[RecencySettings]):
    Settings = RecencySettings
    other_events = 0.01
    """Enough to order the items that have no target event."""
    item_scores: Tensor

    def __init__(self, settings: RecencySettings, data: Dataset, seed: int) -> None:
        super().__init__(settings, data, seed)
        self.register_buffer("item_scores", torch.zeros(data.n_items))
        self.register_load_state_dict_post_hook(lambda model, _: model._forget_order())

    def count(self) -> None:
        """A user counts once for an item, however often they came back to it."""
        events, pairs = self.data.interactions, self.data.pairs
        votes = np.zeros(len(pairs.item))
        strength = np.where(events.event == self.data.target, 1, self.other_events)
        np.maximum.at(
            votes, pairs.of_interaction, strength * self.data.freshness(self.chosen("half_life_days"))
        )
        self.item_scores.copy_(
            torch.from_numpy(np.bincount(pairs.item, self.capped(votes), self.data.n_items))
        )
        self._forget_order()

    def _forget_order(self) -> None:
        vars(self).pop("_ranked", None)

    def capped(self, votes: NDArray[np.float64]) -> NDArray[np.float64]:
        """So that a bot, or one huge order, weighs no more than a few usual users."""
        users = self.data.pairs.user
        most = MOST_WEIGHT * np.median(np.bincount(users)[np.unique(users)]) if len(users) else 1
        scaled: NDArray[np.float64] = votes * most / np.maximum(np.bincount(users, votes)[users], most)
        return scaled

    def score(self, users: Indices, items: Indices) -> Floats:
        return self.item_scores.numpy()[items]

    def overall(self, k: int) -> Indices:
        """The best k available items, for a visitor of whom nothing is known."""
        return self._ranked[:k]

    @cached_property
    def _ranked(self) -> Indices:
        order = np.argsort(-self.item_scores.numpy(), kind="stable")
        ranked: Indices = order[self.data.eligibility.available[order]]
        return ranked

    def propose(self, users: Indices, k: int) -> Lists:
        items = by_order(self.overall(self.data.n_items), users, k, self.data.eligibility)
        return Lists(items, np.where(items == NO_ITEM, np.float32(-np.inf), self.item_scores.numpy()[items]))


class Trending(Popular):
    """What has drawn the most users in the last days, by any event: interest comes before the target."""

    half_lives = (0.5, 0.125)
    other_events = 0.5

    @classmethod
    def unsuited(cls, has: Has) -> str | None:
        return None if has("times") else "the log has no timestamps"
