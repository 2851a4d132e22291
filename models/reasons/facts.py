"""What a reason claims beyond a model's evidence, counted from the same cut."""

from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from nightrec.models.covisits import capped
from nightrec.models.data import Dataset, Indices, Mask
from nightrec.models.evidence import common
from nightrec.models.kernels.neighbours import best_neighbours
from nightrec.models.reasons import words
from nightrec.models.taste import conversion, scaled
from nightrec.models.threads import shared_property

OFTEN, COMPANIONS = 3, 100
"""Two items go together if so many users have both, and one is among so many nearest to the other."""
WEEK = 7


class Facts:
    def __init__(self, data: Dataset) -> None:
        self.data = data
        self.attributes = [words.attribute(id) for id in data.ids.attribute.to_pylist()]
        self.undoing = np.array([bool(words.UNDOING.search(name)) for name in data.ids.event.to_pylist()])

    def best_known(self, attributes: Indices, own: Indices, items: Indices) -> Indices:
        """Of the tags that two items share in that column. The rarest weighs most, but is often a joke."""
        described, (columns, renown) = self.data.graph("item_attributes"), self._tags
        shared = (described[own] * described[items]).tocoo()
        alike = (columns[shared.col] == columns[attributes[shared.row]]) & (
            renown[attributes[shared.row]] > 0
        )
        found = csr_array((alike * renown[shared.col], shared.coords), shared.shape)
        return np.where(found.sum(axis=1) > 0, found.argmax(axis=1), attributes)

    @cached_property
    def _tags(self) -> tuple[Indices, Indices]:
        """Each attribute's column, and its number of items: 0 for what is no tag, and 1 for a vague one."""
        described, parsed = self.data.graph("item_attributes"), self.attributes
        holders = np.bincount(described.indices, minlength=len(parsed))
        holders[common(described) | ~self.telling] = 1
        columns = pa.array([each.name + each.mark for each in parsed]).dictionary_encode().indices.to_numpy()
        return columns, holders * np.array([each.mark == "=" for each in parsed])

    @cached_property
    def telling(self) -> Mask:
        return np.array([each.telling for each in self.attributes], dtype=bool)

    @cached_property
    def oldest(self) -> float:
        return float(self.data.interactions.age.max())

    @shared_property
    def telling_events(self) -> csr_array:
        """Each pair's interaction to name, from 1.

        Of those since its last target event, a cart or else the likeliest to convert. With none, that event.
        """
        data, events, pairs = self.data, self.data.interactions, self.data.pairs
        on_target, last_target = events.event == data.target, np.full(len(pairs.user), np.inf)
        np.minimum.at(last_target, pairs.of_interaction[on_target], events.age[on_target])
        since = (events.age < last_target[pairs.of_interaction]) & ~self.undoing[events.event]
        carts = [words.verb(name, False) == words.CARTED for name in data.ids.event.to_pylist()]
        worth = np.where(since, (1 + conversion(data) + carts)[events.event], on_target)
        order = np.lexsort((-events.age, worth, pairs.of_interaction))
        best = order[np.flatnonzero(np.diff(pairs.of_interaction[order], append=-1))]
        return csr_array((best + 1, (pairs.user, pairs.item)), data.owned.shape)

    @shared_property
    def target_days(self) -> csr_array:
        return self.data.matrix(self.data.interactions.event == self.data.target)

    @shared_property
    def companions(self) -> csr_array:
        """The items that the same users did the target event on, and more of them than chance would give."""
        done = self.target_days.sign()
        sizes = done.sum(axis=0).astype(float)
        rarity = sizes.clip(1) ** -0.5
        one, other, weight = best_neighbours(
            done.T.tocsr(), scaled(capped(done), columns=rarity), COMPANIONS, 0
        )
        both = np.round(weight / rarity[other])
        often = (both >= OFTEN) & (both * np.count_nonzero(np.diff(done.indptr)) > sizes[one] * sizes[other])
        found = csr_array((often, (one, other)), (len(sizes),) * 2)
        return found + found.T

    @cached_property
    def standings(self) -> Indices:
        """0 for popular this week, 1 for overall, 2 for neither. That takes two users, and the mean."""
        data = self.data
        lately = data.matrix((data.interactions.age <= WEEK) & data.timed).sign().sum(axis=0)
        popular = [
            users >= max(2, users.sum() / ((users > 0).sum() or 1)) for users in (lately, data.audience)
        ]
        return np.select(popular, [0, 1], 2)
