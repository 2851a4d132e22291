"""Histories as rows of baskets. A basket is one position, so nothing can learn an order within it."""

import math
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from nightrec.models.data import Dataset, Sequences
from nightrec.models.propagation import Sums
from nightrec.models.ragged import PairSet, sampled_spans
from nightrec.models.sampling import appeal

BATCHES_A_PASS = 32
BATCH_POSITIONS = 256, 16_384
MOST_AHEAD = 10
MOST_LEARNT = 1000
"""Of a user's baskets, the latest. One busy user must not fill the batches."""
MOST_TARGETS = 200_000
"""In a step. Batches are sized in baskets, and a basket can be huge."""
GOLDEN = 0.618_034
"""Of the baskets: how far each pass is shifted from the last, so that no two are cut alike."""
FADING = 0.25
"""Old events fade less than for the graph models: what followed what stays true for longer."""


class Rows(NamedTuple):
    """Stretches of history, side by side. Each is a run of one user's consecutive baskets."""

    baskets: Tensor
    places: Tensor
    """Of each position, from the start of its stretch."""

    @classmethod
    def of(cls, baskets: Tensor) -> Self:
        """A stretch ends wherever the baskets' numbers do not follow on."""
        columns = torch.arange(baskets.shape[1], device=baskets.device)
        starts = columns * (baskets.diff(prepend=baskets[:, :1]) != 1)
        return cls(baskets, columns - starts.cummax(1).values)

    @property
    def sight(self) -> Tensor:
        """[row, i, j]: whether position i sees j, which it does from the start of its stretch to itself."""
        columns = torch.arange(self.baskets.shape[1], device=self.baskets.device)
        back = columns[:, None] - columns
        return (back >= 0) & (back <= self.places[..., None])


class Baskets:
    def __init__(
        self, data: Dataset, sequences: Sequences, length: int, other_events: float, like: Tensor
    ) -> None:
        events, users, device = sequences.events, sequences.users, like.device
        of_users = np.searchsorted(users, np.arange(data.n_users + 1))
        ends = of_users[users + 1]
        sizes = np.diff(sequences.bounds)
        of_events = np.arange(len(sizes)).repeat(sizes)
        arrays = events.item, sequences.bounds, of_events, of_users, users, ends
        self.items, self._bounds, self._of_events, self._of_users, self._users, self._ends = (
            torch.tensor(each, device=device) for each in arrays
        )
        parts = np.tile(of_events, 2), np.append(events.item, data.n_items + events.event)
        shape = len(sizes), data.n_items + data.n_events
        self.sums = Sums(csr_array((sizes[parts[0]] ** -0.5, parts), shape), like)
        """Σ (item + event type) / √size for each basket, from a table of the items and then the types."""
        self._mean_size, self._blocked = sizes.mean(), PairSet(data.eligibility.blocked, device)
        self.worth = torch.tensor(appeal(events, data, other_events, FADING)[0], device=device)
        last = ends - 1
        later = last - np.arange(len(users))
        self._followed = torch.tensor(np.flatnonzero((later > 0) & (later < MOST_LEARNT)), device=device)
        batch_size = np.clip(len(self._followed) // BATCHES_A_PASS + 1, *BATCH_POSITIONS)
        self.steps_per_pass: int = math.ceil(len(self._followed) / max(batch_size, length))
        periods = events.age[sequences.bounds[:-1]] // data.horizon_days
        counts = np.unique(users[periods == periods[last]], return_counts=True)[1]
        self.a_horizon: int = round(counts.clip(max=MOST_AHEAD).mean())
        """How many baskets a user has, on average, in the last horizon in which they have any."""
        self._length = length

    def following(self, baskets: Tensor, count: int, random: torch.Generator) -> tuple[Tensor, Tensor]:
        """The events of their users' next `count` baskets, and which of `baskets` each follows."""
        ends = (baskets + 1 + count).minimum(self._ends[baskets])
        usual = math.ceil(len(baskets) * count * self._mean_size)
        return sampled_spans(self._bounds[baskets + 1], self._bounds[ends], usual, MOST_TARGETS, random)

    def steps_to(self, events: Tensor, baskets: Tensor) -> Tensor:
        return self._of_events[events] - baskets

    def blocked(self, baskets: Tensor, items: Tensor) -> Tensor:
        """[basket, item]: whether its user can never be offered that one of the distinct `items`."""
        return self._blocked.among(self._users[baskets], items)

    def onward(self, baskets: Tensor, steps: Tensor) -> Tensor:
        """The baskets so many steps on, stopping at their user's last."""
        return (baskets + steps).minimum(self._ends[baskets] - 1)

    def batches(self, random: torch.Generator) -> Iterator[Rows]:
        """Pass after pass over the baskets that have a next one. They lie end to end, so no row is padded."""
        n, device = len(self._followed), random.device
        columns = torch.arange(min(self._length, n), device=device)
        order = torch.randperm(math.ceil(n / len(columns)), generator=random, device=device)
        rows = torch.arange(math.ceil(len(order) / self.steps_per_pass), device=device)
        step = order.new_zeros(())  # a tensor, so that a replayed step moves on too
        while True:
            shift = step // self.steps_per_pass * round(GOLDEN * n)
            starts = (
                shift + len(columns) * order[(step % self.steps_per_pass * len(rows) + rows) % len(order)]
            )
            step += 1
            yield Rows.of(self._followed[(starts[:, None] + columns) % n])

    def latest(self, users: Tensor) -> Rows:
        """A row a user, ending in their last basket. Padding repeats their first, and so is never seen."""
        firsts, ends = self._of_users[users, None], self._of_users[users + 1, None]
        back = torch.arange(-int((ends - firsts).max().clamp(1, self._length)), 0, device=users.device)
        return Rows.of((ends + back).maximum(firsts).clamp(max=len(self._ends) - 1))

    def sizes(self, users: Tensor) -> Tensor:
        return self._of_users[users + 1] - self._of_users[users]
