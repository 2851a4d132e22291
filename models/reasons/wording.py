"""Put evidence into words. Whatever they claim beyond the evidence is counted here, from the same cut."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from nightrec.models.covisits import capped
from nightrec.models.data import Dataset, Indices, look_up
from nightrec.models.evidence import MISSING, Evidence, Kind, common
from nightrec.models.kernels.neighbours import best_neighbours
from nightrec.models.reasons import words
from nightrec.models.taste import conversion, scaled

LONGEST_NAME = 120
OFTEN, COMPANIONS = 3, 100
"""Two items go together if so many users have both, and one is among so many nearest to the other."""
WEEK = 7
STANDINGS = "popular this week", "popular overall", "also in the catalogue"
OWN, REPEATED, TOGETHER, SOME_FRIENDS = range(len(Kind), len(Kind) + 4)
"""Kinds that only the wording tells apart."""


class Wording:
    def __init__(self, data: Dataset, titles: pa.Array, most_friends: int) -> None:
        self.data, self.most_friends = data, most_friends
        names = pc.coalesce(titles, pc.binary_join_element_wise("item ", data.ids.item, ""))
        cut = pc.utf8_replace_slice(names, LONGEST_NAME, 2**31, "…")
        self.names = pc.if_else(pc.greater(pc.utf8_length(names), LONGEST_NAME), cut, names)
        self.verbs = [words.verb(name, n == data.target) for n, name in enumerate(data.ids.event.to_pylist())]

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
        kind, own, detail = (column.copy() for column in evidence)
        if (rows := np.flatnonzero(kind == Kind.ITEM)).size:
            detail[rows] = look_up(self._telling_events, users[rows], own[rows]) - 1
            kind[rows[look_up(self._companions, own[rows], items[rows])]] = TOGETHER
            rows = np.flatnonzero(own == items)
            again = (look_up(self._target_days, users[rows], items[rows]) > 1) & (
                detail[rows] == self.data.target
            )
            kind[rows] = np.where(again, REPEATED, OWN)
        if (rows := np.flatnonzero(kind == Kind.ATTRIBUTE)).size:
            detail[rows] = self._best_known(detail[rows], own[rows], items[rows])
        detail[kind == Kind.STANDING] = self._standings[items[kind == Kind.STANDING]]
        detail[kind == Kind.NEW] = self.data.audience[items[kind == Kind.NEW]] > 0
        degrees = np.diff(self.data.graph("user_friends").indptr)
        kind[(kind == Kind.FRIENDS) & (degrees[users] >= self.most_friends)] = SOME_FRIENDS
        return kind, detail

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
        """Each attribute's column, and its number of items: 0 for what is no tag, and 1 for a common one."""
        described = self.data.graph("item_attributes")
        parsed = [words.attribute(id) for id in self.data.ids.attribute.to_pylist()]
        holders = np.where(common(described), 1, np.bincount(described.indices, minlength=len(parsed)))
        columns = pa.array([each.name + each.mark for each in parsed]).dictionary_encode().indices.to_numpy()
        return columns, holders * np.array([each.mark == "=" for each in parsed])

    def _phrase(self, kind: int, detail: int) -> tuple[str, str]:
        """What goes before the name of the user's own item, and after it."""
        ids = self.data.ids
        if kind in (Kind.FRIENDS, SOME_FRIENDS):
            have = "friend has" if detail == 1 else "friends have"
            return f"{'at least ' * (kind == SOME_FRIENDS)}{words.number(detail)} {have} it", ""
        if kind == OWN:
            return self._own(self.verbs[detail], detail == self.data.target), ""
        if kind == REPEATED:
            return f"you {self.verbs[detail].did.format('it')} more than once", ""
        if kind == TOGETHER:
            return f"often {self.verbs[self.data.target].together} with ", ""
        match kind:
            case Kind.ITEM:
                before, after = self.verbs[detail].did.split("{}")
                return f"because you {before}", after
            case Kind.ATTRIBUTE:
                name, mark, value = words.attribute(ids.attribute[detail].as_py())
                if mark == "#":
                    return f"similar {name} to ", ""
                if mark == "~":
                    return f"similar {name} to ", f" (“{value[:LONGEST_NAME]}”)"
                return f"same {name} as ", "" if value.isdecimal() else f" ({value[:LONGEST_NAME]})"
            case Kind.FACT | Kind.LINK:
                name, is_noun = words.relation(ids.relation[detail].as_py())
                return (
                    (f"same {name} as ", "")
                    if is_noun and kind == Kind.FACT
                    else ("linked to ", f" ({name})")
                )
            case Kind.PEERS:
                name, mark, _ = words.attribute(ids.attribute[detail].as_py())
                return f"chosen by others of {'the same' if mark == '=' else 'a similar'} {name}", ""
            case Kind.NEW:
                return "a recent arrival" if detail else "yet to be discovered", ""
        return STANDINGS[detail], ""

    def _own(self, verb: words.Verb, target: bool) -> str:
        # Where a cart can be emptied, all that is sure is that the item was once put in it.
        undone = any(map(words.UNDOING.search, self.data.ids.event.to_pylist()))
        if verb == words.CARTED and not (target or undone):
            return "in your cart"
        return f"you {verb.did.format('it')}" + " before" * target

    @cached_property
    def _telling_events(self) -> csr_array:
        """For each pair, one more than its likeliest event to convert since its last target, or else that."""
        data, events, pairs = self.data, self.data.interactions, self.data.pairs
        on_target, last_target = events.event == data.target, np.full(len(pairs.user), np.inf)
        np.minimum.at(last_target, pairs.of_interaction[on_target], events.age[on_target])
        since = events.age < last_target[pairs.of_interaction]
        order = np.lexsort(
            (np.where(since, 1 + conversion(data)[events.event], on_target), pairs.of_interaction)
        )
        best = order[np.flatnonzero(np.diff(pairs.of_interaction[order], append=-1))]
        return csr_array((events.event[best] + 1, (pairs.user, pairs.item)), data.owned.shape)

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
