"""What the two counting models share: old events fade, at a pace that the teachers choose."""

from abc import abstractmethod

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor

from nightrec.models.base import Model
from nightrec.models.data import Dataset
from nightrec.models.metrics import MOST_TEACHERS, Holdout
from nightrec.models.progress import Progress, silent
from nightrec.schemas.config import Section

HALF_LIVES = (4, 16, 64, 1, 0.25)
"""In horizons. The first stands where the teachers have no preference."""


class RecencySettings(Section):
    half_life_days: float | None = Field(None, gt=0)
    """Left out, the teachers choose it."""


class RecencyModel(Model[RecencySettings]):
    Settings = RecencySettings
    half_life: Tensor

    def __init__(self, settings: RecencySettings, data: Dataset, seed: int) -> None:
        super().__init__(settings, data, seed)
        self.register_buffer("half_life", torch.tensor(float(data.horizon_days)))

    @abstractmethod
    def count(self) -> None:
        """Work out the scores at the present half-life."""

    def freshness(self) -> NDArray[np.float64]:
        """For each interaction. The floor keeps the oldest in order of number, and above nothing at all."""
        fresh: NDArray[np.float64] = 0.5 ** (self.data.interactions.age.astype(float) / float(self.half_life))
        return fresh + 1e-6

    def fit(self, teachers: Holdout, progress: Progress = silent) -> None:
        teachers = teachers.sample(MOST_TEACHERS)
        given = self.settings.half_life_days
        options = [given] if given else [horizons * self.data.horizon_days for horizons in HALF_LIVES]
        if teachers and self.data.timed:
            options = [max(options, key=lambda days: self._at(days).quality(teachers))]
        self._at(options[0])

    def catch_up(self, progress: Progress = silent) -> None:
        self.count()

    def _at(self, half_life_days: float) -> "RecencyModel":
        self.half_life.fill_(half_life_days)
        self.count()
        return self
