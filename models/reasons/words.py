"""English for the names that users give their events, columns and relations."""

import re
from typing import NamedTuple


class Verb(NamedTuple):
    did: str
    """Follows `you`. {} stands for the item."""
    together: str = "chosen"
    """As in `often bought with`."""


CARTED = Verb("put {} in your cart")
CHOSE, NOTICED = Verb("chose {}"), Verb("showed interest in {}")
"""For a target event, and any other, whose name says nothing."""
VERBS = {
    r"buy|bought|purchased?|order(ed)?|transaction|sale|checkout": Verb("bought {}", "bought"),
    r"(page|product|item)?view(ed|item)?|pv|click(ed)?": Verb("viewed {}", "viewed"),
    r"(add(ed)?(to)?)?(cart|basket)(add)?": CARTED,
    r"fav(ou?rite)?|(add(ed)?to)?wishlist|saved?|bookmark|collect": Verb("saved {}", "saved"),
    r"liked?": Verb("liked {}", "liked"),
    r"rated?|rating|review(ed)?": Verb("rated {}"),
    r"listen(ed)?": Verb("listened to {}", "played"),
    r"play(ed)?": Verb("played {}", "played"),
    r"watch(ed)?": Verb("watched {}", "watched"),
    r"read": Verb("read {}", "read"),
}
UNDOING = re.compile(r"remov|delet|uncart")
MAKERS = {"directed by": "director", "written by": "writer", "produced by": "producer", "made by": "maker"}
NO_NOUN = re.compile(r".*\b(by|to|in|of|on|at|with|for|from|won|\w{3,}ed)")
NUMBERS = ["no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def verb(event: str, target: bool) -> Verb:
    name = re.sub(r"[\W_]", "", event)
    known = (found for names, found in VERBS.items() if re.fullmatch(names, name))
    return next(known, CHOSE if target else NOTICED)


class Attribute(NamedTuple):
    name: str
    mark: str
    """= for a tag, # for a band of numbers, and ~ for a word."""
    value: str


def attribute(id: str) -> Attribute:
    text = id.partition(".")[2]
    name, mark, value = text.partition("=") if "=" in text else text.rpartition(max("#~", key=text.rfind))
    return Attribute(noun(name), mark, value)


def relation(id: str) -> tuple[str, bool]:
    """Its name, and whether that names what it leads to. Freebase's `film.director.film` names both ends."""
    kind, _, name = id.partition(":")
    *before, last = re.split(r"[./#:]", name.strip("<>/")) if name else [kind]
    backward, typed = (
        kind.startswith("inverse"),
        len(before) == 2 and before[0] != before[1] and "/" not in name,
    )
    words = noun(before[-1] if backward and typed else last).removeprefix("has ")
    words = MAKERS.get(words, words)
    return words, bool(name) and (typed or not backward) and not NO_NOUN.fullmatch(words)


def noun(name: str) -> str:
    """`productionCompanies` is a production company, and `brand_id` a brand."""
    words = re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", name).lower().strip()
    words = re.sub(r"(?<=\w) (id|code|name)s?$", "", words)
    if re.search(r"(ss|us|is|ws|series|species)$", words):
        return words
    return re.sub(r"(?<!v)ies$", "y", words).removesuffix("s")


def number(count: int) -> str:
    return NUMBERS[count] if count < len(NUMBERS) else f"{count:,}"
