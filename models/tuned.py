"""Models that are worked out in one go, from a few settings that the teachers choose."""

from abc import abstractmethod
from collections.abc import Sequence

import torch
from pydantic import Field

from nightrec.models.base import Model
from nightrec.models.data import Dataset
from nightrec.models.metrics import MOST_TEACHERS, Holdout
from nightrec.models.progress import Progress, silent
from nightrec.schemas.section import Section

Options = dict[str, Sequence[float]]


class RecencySettings(Section):
    """The teachers choose any setting that is left out."""

    half_life_days: float | None = Field(None, gt=0)
    """How fast old events fade."""


class TunedModel[S: RecencySettings](Model[S]):
    half_lives: Sequence[float] = (4, 16, 64, 1, 0.25)
    """In horizons."""

    def __init__(self, settings: S, data: Dataset, seed: int) -> None:
        super().__init__(settings, data, seed)
        for name, values in self.options().items():
            given = getattr(settings, name)
            self.register_buffer(name, torch.tensor(float(values[0] if given is None else given)))

    def options(self) -> Options:
        """Each setting's values, in the order of choosing. The first stands until another does better."""
        days = [horizons * self.data.horizon_days for horizons in self.half_lives]
        return {"half_life_days": days if self.data.timed else days[:1]}

    @abstractmethod
    def count(self) -> None:
        """Work out the scores at the present settings."""

    def chosen(self, setting: str) -> float:
        return float(self.get_buffer(setting))

    def fit(self, teachers: Holdout, progress: Progress = silent) -> None:
        self.choose(teachers, progress)
        self.catch_up()

    def choose(self, teachers: Holdout, progress: Progress) -> None:
        """One setting at a time, with the others at their best so far."""
        teachers, options = teachers.sample(MOST_TEACHERS), self.options()
        best: float | None = None
        for done, (name, values) in enumerate(options.items()):
            progress(done, len(options), f"choosing {name}")
            setting, kept = self.get_buffer(name), self.chosen(name)
            for value in values[1:] if teachers and getattr(self.settings, name) is None else ():
                best = self._trial(teachers) if best is None else best
                setting.fill_(value)
                if (quality := self._trial(teachers)) > best:
                    best, kept = quality, value
            setting.fill_(kept)

    def catch_up(self, progress: Progress = silent) -> None:
        self.count()

    def _trial(self, teachers: Holdout) -> float:
        self.count()
        return self.quality(teachers)
