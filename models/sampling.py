"""Draw training positives on the device."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nightrec.models.data import Dataset, Interactions

BATCHES_A_PASS = 4
BATCH_SIZES = 256, 131_072


def appeal(
    events: Interactions, data: Dataset, other_events: float, fading: float = 0.75
) -> tuple[NDArray[np.float64], float]:
    """What each event counts for as a positive, and all those of other types for each of the target."""
    on_target = events.event == data.target
    chance = events.weight / (1 + events.age.astype(float) / data.horizon_days) ** fading
    # No one of the other events counts for more than a target event does, however few they are.
    others = min(other_events, chance[~on_target].sum() / chance[on_target].sum())
    if not on_target.all():
        chance[~on_target] *= others * chance[on_target].sum() / chance[~on_target].sum()
    return chance, others


class Positives:
    """Interactions, the likelier the stronger and the newer they are."""

    def __init__(self, data: Dataset, other_events: float, device: torch.device) -> None:
        events = data.interactions
        on_target = events.event == data.target
        chance, others = appeal(events, data, other_events)
        a_pass = on_target.sum() * (1 + others)
        # Each step propagates over the whole graph whatever its batch, so batches are as large as will fit.
        self.batch_size = int(np.clip(a_pass / BATCHES_A_PASS, *BATCH_SIZES))
        self.steps_per_pass = max(BATCHES_A_PASS, math.ceil(a_pass / BATCH_SIZES[1]))
        self.users, self.items, self.on_target, self._bounds = (
            torch.tensor(array, device=device)
            for array in (events.user, events.item, on_target, chance.cumsum())
        )

    def draw(self, random: torch.Generator) -> Tensor:
        """A batch's places among the interactions, in rising order."""
        spots = torch.rand(self.batch_size, generator=random, device=random.device, dtype=torch.float64)
        # One from each equal slice: less noise than free draws, and memory is then read in order.
        spots += torch.arange(self.batch_size, device=random.device)
        return torch.searchsorted(self._bounds, spots * (self._bounds[-1] / self.batch_size)).clamp_(
            max=len(self._bounds) - 1
        )


class Negatives:
    """Items for a whole batch to share. None is ever rejected, so no user can hold a draw up."""

    def __init__(self, data: Dataset, count: int, power: float, device: torch.device) -> None:
        """An item's chance follows its number of users to this power."""
        self._count, self._even = min(count, data.n_items), not power
        odds = (1.0 + data.audience) ** power
        self._chances = torch.tensor(odds * self._count / odds.sum(), device=device).clamp(max=1)

    def draw(self, random: torch.Generator) -> tuple[Tensor, Tensor | None]:
        """The items, and what to add to their scores so that they stand for an even draw."""
        n = len(self._chances)
        order = torch.randperm(n, generator=random, device=random.device)
        if self._even:
            return order[: self._count], None
        # Systematic sampling: each item has exactly its chance, and the draw is never empty.
        marks = self._chances[order].cumsum(0) + torch.rand((), generator=random, device=random.device)
        items = order[marks.floor().diff(prepend=marks.new_zeros(1)) > 0]
        return items, (self._count / n / self._chances[items]).log().float()
