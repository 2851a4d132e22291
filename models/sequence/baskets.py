"""Histories as rows of baskets. A basket is one position, so nothing can learn an order within it."""

import math
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from nightrec.models.data import Dataset, Sequences
from nightrec.models.sampling import appeal
from nightrec.models.tensors import spans

BATCHES_A_PASS = 32
BATCH_POSITIONS = 256, 16_384
MOST_AHEAD = 10
MOST_LEARNT = 1000
"""Of a user's baskets, the latest. One busy user must not fill the batches."""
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
        self, data: Dataset, sequences: Sequences, length: int, other_events: float, device: torch.device
    ) -> None:
        events, users = sequences.events, sequences.users
        of_users = np.searchsorted(users, np.arange(data.n_users + 1))
        ends = of_users[users + 1]
        arrays = events.item, events.event, sequences.bounds, of_users, ends
        self.items, self.events, self._bounds, self._of_users, self._ends = (
            torch.tensor(each, device=device) for each in arrays
        )
        self._users, self._n_items = torch.tensor(users, device=device), data.n_items
        self._of_events = torch.repeat_interleave(self._bounds.diff())
        """Each event's basket."""
        blocked = data.eligibility.blocked
        self._blocked_bounds, self._blocked = (
            torch.tensor(each, dtype=torch.int64, device=device) for each in (blocked.indptr, blocked.indices)
        )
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

    def contents(self, baskets: Tensor) -> tuple[Tensor, Tensor]:
        """Their events, and the place among `baskets` that each belongs to."""
        return spans(self._bounds[baskets], self._bounds[baskets + 1])

    def following(self, baskets: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """Likewise, for the same user's next `count` baskets after each."""
        return spans(
            self._bounds[baskets + 1], self._bounds[(baskets + 1 + count).minimum(self._ends[baskets])]
        )

    def steps_to(self, events: Tensor, baskets: Tensor) -> Tensor:
        return self._of_events[events] - baskets

    def blocked(self, baskets: Tensor, items: Tensor) -> Tensor:
        """[basket, item]: whether its user can never be offered that one of the distinct `items`."""
        users, rows = self._users[baskets].unique(return_inverse=True)
        entries, owners = spans(self._blocked_bounds[users], self._blocked_bounds[users + 1])
        columns = items.new_full([self._n_items], len(items))
        columns[items] = torch.arange(len(items), device=items.device)
        found = torch.zeros(len(users), len(items) + 1, dtype=torch.bool, device=items.device)
        found[owners, columns[self._blocked[entries]]] = True
        return found[:, :-1].index_select(0, rows)

    def onward(self, baskets: Tensor, steps: Tensor) -> Tensor:
        """The baskets so many steps on, stopping at their user's last."""
        return (baskets + steps).minimum(self._ends[baskets] - 1)

    def batches(self, random: torch.Generator) -> Iterator[Rows]:
        """Pass after pass over the baskets that have a next one. They lie end to end, so no row is padded."""
        n, device = len(self._followed), random.device
        columns = torch.arange(min(self._length, n), device=device)
        while True:
            shift = torch.randint(n, (), generator=random, device=device)
            starts = shift + len(columns) * torch.randperm(
                math.ceil(n / len(columns)), generator=random, device=device
            )
            for some in starts.tensor_split(self.steps_per_pass):
                yield Rows.of(self._followed[(some[:, None] + columns) % n])

    def latest(self, users: Tensor) -> Rows:
        """A row a user, ending in their last basket. Padding repeats their first, and so is never seen."""
        firsts, ends = self._of_users[users, None], self._of_users[users + 1, None]
        back = torch.arange(-int((ends - firsts).max().clamp(1, self._length)), 0, device=users.device)
        return Rows.of((ends + back).maximum(firsts).clamp(max=len(self._ends) - 1))

    def sizes(self, users: Tensor) -> Tensor:
        return self._of_users[users + 1] - self._of_users[users]
