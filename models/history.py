"""The user's own recent items, where they are eligible: the cart not yet bought, the usual order."""

import numpy as np
import torch
from scipy.sparse import csr_array, eye_array
from torch import Tensor

from nightrec.models.data import Dataset, Floats, Has, Indices, look_up
from nightrec.models.metrics import Holdout
from nightrec.models.progress import Progress, silent
from nightrec.models.topk import Lists, by_paths
from nightrec.models.tuned import RecencySettings, TunedModel
from nightrec.models.two_hop import unreached_last

PRIOR_HITS = 5
"""An event type with few hits among the teachers is drawn toward the mean of all types."""


class History(TunedModel[RecencySettings]):
    Settings = RecencySettings
    event_worth: Tensor
    _scores: csr_array

    def __init__(self, settings: RecencySettings, data: Dataset, seed: int) -> None:
        super().__init__(settings, data, seed)
        self.register_buffer("event_worth", torch.ones(data.n_events))
        self.register_load_state_dict_post_hook(lambda model, _: model.count())

    @classmethod
    def unsuited(cls, has: Has) -> str | None:
        return None if has("eligible_history") else "no user may be offered an item of their own history"

    def fit(self, teachers: Holdout, progress: Progress = silent) -> None:
        """An event type is worth how often it led a teacher to the target event, against the mean."""
        events = self.data.interactions
        taught = np.isin(events.user, teachers.users) & self.data.eligibility.allows(events.user, events.item)
        hits = teachers.wants(events.user[taught], events.item[taught])
        if hits.any():
            found, tried = (np.bincount(events.event[taught], of, self.data.n_events) for of in (hits, None))
            self.event_worth.copy_(torch.tensor((found + PRIOR_HITS) / (tried * hits.mean() + PRIOR_HITS)))
        super().fit(teachers, progress)

    def count(self) -> None:
        data, events = self.data, self.data.interactions
        worth = self.event_worth.numpy()[events.event] * data.freshness(self.chosen("half_life_days"))
        # Among a user's equals, the item that more often gets the target event comes first.
        targets = np.bincount(events.item, events.event == data.target, data.n_items)
        worth *= 1 + 0.01 * np.log1p(targets)[events.item]
        self._scores = data.matrix(worth)

    def score(self, users: Indices, items: Indices) -> Floats:
        return unreached_last(look_up(self._scores, users, items))

    def propose(self, users: Indices, k: int) -> Lists:
        itself = eye_array(self.data.n_items, format="csr", dtype=np.float32)
        return by_paths(self._scores, itself, users, k, self.data.eligibility)
