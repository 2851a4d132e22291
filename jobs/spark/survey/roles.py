"""Which of a log's columns is which: by its name, or else by what it holds."""

import re
from collections.abc import Callable

from nightrec.jobs.spark.reading.columns import USUAL_NAMES, resembles
from nightrec.jobs.spark.reading.layouts import plain
from nightrec.jobs.spark.survey.proposal import Proposal, Proposals
from nightrec.jobs.spark.survey.samples import Sample, Samples
from nightrec.schemas.errors import InputError

NOUNS = {
    "user_id": "user customer cust client member account visitor reviewer buyer shopper listener person",
    "item_id": "item product prod sku stock article asin isbn movie film track song artist book video",
}
ID_ENDINGS = ("id", "code", "key", "no", "number")
OTHER_NAMES = {
    "event": "event eventtype eventname action actiontype behavior behaviour behaviortype",
    "timestamp": "timestamp eventtime datetime createdat ts date time",
    "value": "value quantity qty rating stars overall plays playcount weight count score",
    "title": "title producttitle itemtitle productname itemname description",
}
NAMES = {
    role: [noun + end for end in (*ID_ENDINGS, "") for noun in nouns.split()] for role, nouns in NOUNS.items()
} | {role: names.split() for role, names in OTHER_NAMES.items()}
"""Plain names, the likeliest first."""
KNOWN = frozenset(name for names in NAMES.values() for name in names)
VAGUE = frozenset({"type", "weight", "count", "score", "day"})


def roles(samples: Samples, named: bool) -> Proposals:
    """The user's column for each of ours that the log seems to have."""
    found: Proposals = {}

    def free() -> list[str]:
        taken = [each.value for each in found.values()]
        return [name for name in samples if name not in taken and not re.fullmatch(r"_c\d+", name)]

    def guess(role: str, why: str, fits: Callable[[str, Sample], bool]) -> None:
        if role not in found and (among := [name for name in free() if fits(name, samples[name])]):
            found[role] = Proposal(among[0], why, sure=False)

    for role in NAMES:
        if proposal := _by_name(role, {name: samples[name] for name in free()}):
            found[role] = proposal
    guess("timestamp", "it holds times", lambda _, cells: cells.past and not cells.numeric)
    for role, nouns in NOUNS.items():
        hint = re.compile(f"^{role[0]}id$|{nouns.replace(' ', '|')}")
        guess(role, "a guess from its name", lambda name, _: bool(hint.search(plain(name))))  # noqa: B023
    for role in NOUNS:
        guess(role, "a guess from the order of the columns", lambda *_: True)
        if role not in found:
            raise InputError(f"a log needs a column of users and one of items, and this has {list(samples)}")
    guess(
        "timestamp",
        "its numbers read as times",
        lambda name, cells: cells.timely and not plain(name).endswith(ID_ENDINGS),
    )
    if not named:
        guess("event", "a few codes; if they are counts, this is `value`", lambda _, cells: cells.codes)
        guess("value", "numbers, taken for a strength such as a rating", lambda _, cells: cells.numeric)
    return {role: found[role] for role in NAMES if role in found}


def _by_name(role: str, samples: Samples) -> Proposal | None:
    """And any column that a night would refuse to pass over."""
    fitting = [column for name in NAMES[role] for column in samples if plain(column) == name]
    if role in USUAL_NAMES:
        fitting += [name for name, each in samples.items() if resembles(role, name, [*each.cells.elements()])]
    if not fitting:
        return None
    best, *rivals = sorted(
        dict.fromkeys(fitting), key=lambda name: role == "timestamp" and not samples[name].past
    )
    if plain(best) == plain(role):
        return Proposal(best)
    if rivals:
        return Proposal(best, f"or {', '.join(rivals)}?", sure=False)
    telling = plain(best) in NAMES[role] or bool(re.search(USUAL_NAMES[role], best.lower()))
    if plain(best) in VAGUE or not telling:
        return Proposal(
            best, "its name may mean something else" if telling else "a guess from its cells", sure=False
        )
    return Proposal(best)
