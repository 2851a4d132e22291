"""Draw training positives on the device."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import brentq
from torch import Tensor

from nightrec.models.data import Dataset, Interactions
from nightrec.models.ragged import evenly

BATCHES_A_PASS = 4, 8
"""A step costs the whole graph whatever its batch. More steps for more events would cost their square."""
BATCH_SIZES = 256, 131_072
"""The most gives way, in a log so large that a pass would take more steps."""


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
        self.steps_per_pass = int(np.clip(math.ceil(a_pass / BATCH_SIZES[1]), *BATCHES_A_PASS))
        self.batch_size = max(int(a_pass / self.steps_per_pass), BATCH_SIZES[0])
        self.users, self.items, self.on_target, self._bounds = (
            torch.tensor(array, device=device)
            for array in (events.user, events.item, on_target, chance.cumsum())
        )

    def draw(self, random: torch.Generator) -> Tensor:
        """A batch's places among the interactions, in rising order."""
        return torch.searchsorted(self._bounds, evenly(self.batch_size, self._bounds[-1], random))


class Negatives:
    """Items for a whole batch to share. None is ever rejected, so no user can hold a draw up."""

    def __init__(self, data: Dataset, count: int, power: float, device: torch.device) -> None:
        """An item's chance follows its number of users to this power."""
        self._count, self._even = min(count, data.n_items), not power
        odds = (1.0 + data.audience) ** power
        self._size = round((odds * self._count / odds.sum()).clip(max=1).sum())
        scale = brentq(lambda scale: (scale * odds).clip(max=1).sum() - self._size, 0, 1, xtol=1e-18)
        self._chances = torch.tensor(scale * odds, device=device).clamp(max=1)

    def draw(self, random: torch.Generator) -> tuple[Tensor, Tensor | None]:
        """The items, and what to add to their scores so that they stand for an even draw."""
        n = len(self._chances)
        order = torch.randperm(n, generator=random, device=random.device)
        if self._even:
            return order[: self._count], None
        # Systematic sampling: each item has exactly its chance, and every draw has the same size.
        marks = torch.arange(self._size, device=random.device, dtype=torch.float64)
        marks += 1e-6 + 0.999_99 * torch.rand((), generator=random, device=random.device)
        items = order[torch.searchsorted(self._chances[order].cumsum(0), marks)]
        return items, (self._count / n / self._chances[items]).log().float()
