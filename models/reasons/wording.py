"""Put evidence into words. Whatever they claim beyond the evidence is counted here, from the same cut."""

from collections.abc import Container
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from nightrec.models.covisits import capped
from nightrec.models.data import Dataset, Indices, Mask, look_up
from nightrec.models.evidence import MISSING, Evidence, Kind, common
from nightrec.models.kernels.neighbours import best_neighbours
from nightrec.models.reasons import words
from nightrec.models.taste import conversion, scaled

OFTEN, COMPANIONS = 3, 100
"""Two items go together if so many users have both, and one is among so many nearest to the other."""
WEEK = 7
STANDINGS = "popular this week", "popular overall", "also in the catalogue"
CART_DAYS = 30
OWN, IN_CART, REPEATED, TOGETHER, SOME_FRIENDS = range(len(Kind), len(Kind) + 5)
"""Kinds that only the wording tells apart."""


class Wording:
    def __init__(
        self, data: Dataset, titles: pa.Array, most_friends: int, voided: Container[str] = ()
    ) -> None:
        """`voided` has the event types of which some had no positive value, and so are not in `data`."""
        self.data, self.most_friends, events = data, most_friends, data.ids.event.to_pylist()
        names = pc.coalesce(titles, pc.binary_join_element_wise("item ", data.ids.item, ""))
        cut = pc.utf8_replace_slice(names, words.LONGEST_NAME, 2**31, "…")
        self.names = pc.if_else(pc.greater(pc.utf8_length(names), words.LONGEST_NAME), cut, names)
        self.attributes = [words.attribute(id) for id in data.ids.attribute.to_pylist()]
        self.verbs = [words.verb(name, n == data.target) for n, name in enumerate(events)]
        self.undoing = np.array([bool(words.UNDOING.search(name)) for name in events])
        # An item is still in a cart only if buying is the one way out of it, and every purchase is seen.
        sure = self.verbs[data.target] == words.BOUGHT and self.verbs.count(words.BOUGHT) == 1
        sure &= not self.undoing.any() and events[data.target] not in voided
        self.open_carts = np.array(
            [
                sure and verb == words.CARTED and name not in voided
                for name, verb in zip(events, self.verbs, strict=True)
            ]
        )

    def of(self, users: Indices, items: Indices, evidence: Evidence) -> pa.Array:
        """Each starts with words of ours, so that a spreadsheet never takes a title for a formula."""
        kind, detail = self._refined(users, items, evidence)
        keys, places = np.unique(kind << 32 | detail, return_inverse=True)
        phrases = [self._phrase(*divmod(int(key), 2**32)) for key in keys]
        before, after = (
            pa.array([each[end] for each in phrases], pa.string()).take(places) for end in (0, 1)
        )
        named = pa.array(
            evidence.own_item, mask=(evidence.own_item == MISSING) | (evidence.own_item == items)
        )
        return pc.binary_join_element_wise(before, self.names.take(named).fill_null(""), after, "")

    def _refined(self, users: Indices, items: Indices, evidence: Evidence) -> tuple[Indices, Indices]:
        data, (kind, own, detail) = self.data, (column.copy() for column in evidence)
        if (rows := np.flatnonzero(kind == Kind.ATTRIBUTE)).size:
            detail[rows] = self._best_known(detail[rows], own[rows], items[rows])
            kind[rows[~self._telling[detail[rows]]]] = Kind.ITEM
        if (rows := np.flatnonzero(kind == Kind.ITEM)).size:
            kind[rows], detail[rows] = self._by_history(users[rows], items[rows], own[rows])
        if self._oldest <= 2 * data.horizon_days:  # in a young log, nearly every first event is recent
            kind[(kind == Kind.NEW) & (data.audience[items] > 0)] = Kind.STANDING
        detail[kind == Kind.STANDING] = self._standings[items[kind == Kind.STANDING]]
        detail[kind == Kind.NEW] = data.audience[items[kind == Kind.NEW]] > 0
        degrees = np.diff(data.graph("user_friends").indptr)
        kind[(kind == Kind.FRIENDS) & (degrees[users] >= self.most_friends)] = SOME_FRIENDS
        return kind, detail

    def _by_history(self, users: Indices, items: Indices, own: Indices) -> tuple[Indices, Indices]:
        """The kind, and the event type to name."""
        events, telling = self.data.interactions, look_up(self._telling_events, users, own) - 1
        event, itself = events.event[telling], own == items
        cases = {
            IN_CART: itself & self.open_carts[event] & (events.age[telling] <= CART_DAYS),
            REPEATED: itself & (event == self.data.target) & (look_up(self._target_days, users, own) > 1),
            OWN: itself,
            TOGETHER: look_up(self._companions, own, items),
        }
        return np.select(list(cases.values()), list(cases), Kind.ITEM), event

    def _best_known(self, attributes: Indices, own: Indices, items: Indices) -> Indices:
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
        holders[common(described) | ~self._telling] = 1
        columns = pa.array([each.name + each.mark for each in parsed]).dictionary_encode().indices.to_numpy()
        return columns, holders * np.array([each.mark == "=" for each in parsed])

    @cached_property
    def _telling(self) -> Mask:
        return np.array([each.telling for each in self.attributes], dtype=bool)

    @cached_property
    def _oldest(self) -> float:
        return float(self.data.interactions.age.max())

    def _phrase(self, kind: int, detail: int) -> tuple[str, str]:
        """What goes before the name of the user's own item, and after it."""
        if kind in (Kind.FRIENDS, SOME_FRIENDS):
            have = "friend has" if detail == 1 else "friends have"
            return f"{'at least ' * (kind == SOME_FRIENDS)}{words.number(detail)} {have} it", ""
        if kind in (OWN, REPEATED):
            when = " more than once" if kind == REPEATED else " before" * (detail == self.data.target)
            return f"you {self.verbs[detail].did.format('it')}{when}", ""
        if kind == IN_CART:
            return "in your cart", ""
        if kind == TOGETHER:
            return f"often {self.verbs[self.data.target].together} with ", ""
        match kind:
            case Kind.ITEM:
                before, after = self.verbs[detail].did.split("{}")
                return f"because you {before}", after
            case Kind.ATTRIBUTE:
                return self.attributes[detail].shared()
            case Kind.FACT | Kind.LINK:
                name, is_noun = words.relation(self.data.ids.relation[detail].as_py())
                if is_noun and kind == Kind.FACT:
                    return f"same {name} as ", ""
                return "linked to ", f" ({name})"
            case Kind.PEERS:
                return f"chosen by {self.attributes[detail].holders()}", ""
            case Kind.NEW:
                return "a recent arrival" if detail else "yet to be discovered", ""
        return STANDINGS[detail], ""

    @cached_property
    def _telling_events(self) -> csr_array:
        """Each pair's interaction to name, from 1: the likeliest to convert since its last target, or it."""
        data, events, pairs = self.data, self.data.interactions, self.data.pairs
        on_target, last_target = events.event == data.target, np.full(len(pairs.user), np.inf)
        np.minimum.at(last_target, pairs.of_interaction[on_target], events.age[on_target])
        since = (events.age < last_target[pairs.of_interaction]) & ~self.undoing[events.event]
        worth = np.where(since, 1 + conversion(data)[events.event], on_target)
        order = np.lexsort((-events.age, worth, pairs.of_interaction))
        best = order[np.flatnonzero(np.diff(pairs.of_interaction[order], append=-1))]
        return csr_array((best + 1, (pairs.user, pairs.item)), data.owned.shape)

    @cached_property
    def _target_days(self) -> csr_array:
        return self.data.matrix(self.data.interactions.event == self.data.target)

    @cached_property
    def _companions(self) -> csr_array:
        """The items that the same users did the target event on, and more of them than chance would give."""
        done = self._target_days.sign()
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
    def _standings(self) -> Indices:
        """To be popular takes two users, and no fewer than the mean of the items that have any."""
        data = self.data
        lately = data.matrix((data.interactions.age <= WEEK) & data.timed).sign().sum(axis=0)
        popular = [
            users >= max(2, users.sum() / ((users > 0).sum() or 1)) for users in (lately, data.audience)
        ]
        return np.select(popular, [0, 1], 2)
