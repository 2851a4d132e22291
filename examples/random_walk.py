"""A model from outside the package: a short random walk, known as RP3β.

An item scores by the chance that a walk of three steps from the user ends on it, divided by its popularity to
the power β. To have it in every night, add this to the config:

own_models:
  random_walk: examples/random_walk.py:RandomWalk
"""

from functools import cached_property

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array, diags_array

from nightrec.models.base import Model
from nightrec.models.data import Floats, Indices
from nightrec.models.kernels.products import product_entries
from nightrec.models.metrics import Holdout
from nightrec.models.progress import Progress, silent
from nightrec.models.topk import Lists, by_paths
from nightrec.schemas.section import Section


class RandomWalkSettings(Section):
    beta: float = Field(0.5, ge=0)


class RandomWalk(Model[RandomWalkSettings]):
    """It has nothing to learn. What a model does learn goes in torch parameters and buffers."""

    Settings = RandomWalkSettings

    def fit(self, teachers: Holdout, progress: Progress = silent) -> None:
        pass

    def catch_up(self, progress: Progress = silent) -> None:
        pass

    def propose(self, users: Indices, k: int) -> Lists:
        return by_paths(*self.steps, users, k, self.data.eligibility)

    def score(self, users: Indices, items: Indices) -> Floats:
        chances = product_entries(*self.steps, users, items)
        return np.where(chances > 0, chances, np.float32(-np.inf))

    @cached_property
    def steps(self) -> tuple[csr_array, csr_array]:
        """Users × items for the first step. Items × items for the other two, which suits few items."""
        to_items, to_users = _chances(self.data.owned), _chances(self.data.owned.T.tocsr())
        damping = diags_array(self.data.audience.clip(1) ** -self.settings.beta)
        return to_items, (to_users @ to_items @ damping).astype(np.float32)


def _chances(edges: csr_array) -> csr_array:
    return (diags_array(1 / edges.sum(axis=1).clip(1)) @ edges).astype(np.float32)
