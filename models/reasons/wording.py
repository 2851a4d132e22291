"""Put evidence into words."""

from collections.abc import Container

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightrec.models.data import Dataset, Indices, look_up
from nightrec.models.evidence import MISSING, Evidence, Kind
from nightrec.models.reasons import words
from nightrec.models.reasons.facts import Facts

STANDINGS = "popular this week", "popular overall", "also in the catalogue"
CART_DAYS = 30
OWN, IN_CART, REPEATED, TOGETHER, SOME_FRIENDS = range(len(Kind), len(Kind) + 5)
"""Kinds that only the wording tells apart."""


class Wording:
    def __init__(
        self, data: Dataset, titles: pa.Array, most_friends: int, voided: Container[str] = ()
    ) -> None:
        """`voided` has the event types of which some had no positive value, and so are not in `data`."""
        self.data, events = data, data.ids.event.to_pylist()
        self.at_limit = np.diff(data.graph("user_friends").indptr) >= most_friends
        self.facts = Facts(data)
        names = pc.coalesce(titles, pc.binary_join_element_wise("item ", data.ids.item, ""))
        cut = pc.utf8_replace_slice(names, words.LONGEST_NAME, 2**31, "…")
        self.names = pc.if_else(pc.greater(pc.utf8_length(names), words.LONGEST_NAME), cut, names)
        self.verbs = [words.verb(name, n == data.target) for n, name in enumerate(events)]
        # An item is still in a cart only if buying is the one way out of it, and every purchase is seen.
        sure = self.verbs[data.target] == words.BOUGHT and self.verbs.count(words.BOUGHT) == 1
        sure &= not self.facts.undoing.any() and events[data.target] not in voided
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
            detail[rows] = self.facts.best_known(detail[rows], own[rows], items[rows])
            kind[rows[~self.facts.telling[detail[rows]]]] = Kind.ITEM
        if (rows := np.flatnonzero(kind == Kind.ITEM)).size:
            kind[rows], detail[rows] = self._by_history(users[rows], items[rows], own[rows])
        if self.facts.oldest <= 2 * data.horizon_days:  # in a young log, nearly every first event is recent
            kind[(kind == Kind.NEW) & (data.audience[items] > 0)] = Kind.STANDING
        detail[kind == Kind.STANDING] = self.facts.standings[items[kind == Kind.STANDING]]
        detail[kind == Kind.NEW] = data.audience[items[kind == Kind.NEW]] > 0
        kind[(kind == Kind.FRIENDS) & self.at_limit[users]] = SOME_FRIENDS
        return kind, detail

    def _by_history(self, users: Indices, items: Indices, own: Indices) -> tuple[Indices, Indices]:
        """The kind, and the event type to name."""
        events, telling = self.data.interactions, look_up(self.facts.telling_events, users, own) - 1
        event, itself = events.event[telling], own == items
        cases = {
            IN_CART: itself & self.open_carts[event] & (events.age[telling] <= CART_DAYS),
            REPEATED: itself
            & (event == self.data.target)
            & (look_up(self.facts.target_days, users, own) > 1),
            OWN: itself,
            TOGETHER: look_up(self.facts.companions, own, items),
        }
        return np.select(list(cases.values()), list(cases), Kind.ITEM), event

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
                return self.facts.attributes[detail].shared()
            case Kind.FACT | Kind.LINK:
                name, is_noun = words.relation(self.data.ids.relation[detail].as_py())
                if is_noun and kind == Kind.FACT:
                    return f"same {name} as ", ""
                return "linked to ", f" ({name})"
            case Kind.PEERS:
                return f"chosen by {self.facts.attributes[detail].holders()}", ""
            case Kind.NEW:
                return "a recent arrival" if detail else "yet to be discovered", ""
        return STANDINGS[detail], ""
