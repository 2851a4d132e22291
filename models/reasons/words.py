"""English for the names that users give their events, columns and relations."""

import re
from typing import NamedTuple


class Verb(NamedTuple):
    did: str
    """Follows `you`. {} stands for the item."""
    together: str = "chosen"
    """As in `often bought with`."""


CARTED = Verb("put {} in your cart")
BOUGHT = Verb("bought {}", "bought")
CHOSE, NOTICED = Verb("chose {}"), Verb("came across {}")
"""For a target event, and any other, whose name says nothing."""
VERBS = {
    r"buy|bought|purchased?|order(ed)?|transaction|sale": BOUGHT,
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
UNDOING = re.compile(r"remov|delet|return|refund|cancel|dislike|skip|^un")
MAKERS = {
    "directed by": "director",
    "written by": "writer",
    "produced by": "producer",
    "made by": "maker",
    "cinematography": "cinematographer",
}
NO_NOUN = re.compile(r"(is|also) .*|.*\d.*|.*\b(by|to|in|of|on|at|with|for|from|won|together|\w{3,}ed)")
PLURAL = re.compile(
    r"\b(tag|genre|author|actor|artist|subject|topic|theme|keyword|label|colou?r|style|material|attribute)s$"
)
QUANTITY = re.compile(r"\b(price|cost|age|year|date|weight|length|duration|rating|income)\b")
"""Other numbers may be codes, of which two that are near have nothing in common."""
EMPTY = re.compile(r"true|false|yes|no|unknown|none|other|n/?a")
SMALL_WORD = re.compile(r"\d+|[a-z]{1,2}|the|and|for|with|from")
LONGEST_NAME = 120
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

    @property
    def telling(self) -> bool:
        """Whether it would make sense to a reader."""
        if self.mark == "#":
            return bool(QUANTITY.search(self.name))
        return not (EMPTY if self.mark == "=" else SMALL_WORD).fullmatch(self.value)

    def shared(self) -> tuple[str, str]:
        """What goes before the name of an item that has it too, and after it."""
        value = self.value[:LONGEST_NAME]
        if self.mark == "=":
            return f"same {self.name} as ", "" if value.isdecimal() else f" ({value})"
        return f"similar {self.name} to ", f" (“{value}”)" * (self.mark == "~")

    def holders(self) -> str:
        if not self.telling:
            return "others like you"
        return f"others of {'the same' if self.mark == '=' else 'a similar'} {self.name}"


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
    return re.sub(r"(categor|compan|countr)ies$", r"\1y", PLURAL.sub(r"\1", words))


def number(count: int) -> str:
    return NUMBERS[count] if count < len(NUMBERS) else f"{count:,}"
