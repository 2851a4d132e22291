"""Which of a log's columns is which: by its name, or else by what it holds."""

import re
from collections import Counter
from datetime import UTC, datetime
from typing import NamedTuple

from pyspark.sql import functions as F
from pyspark.sql import types as T

from nightrec.jobs.spark.reading import numbers, times, values
from nightrec.jobs.spark.reading.columns import USUAL_NAMES
from nightrec.jobs.spark.reading.files import Part
from nightrec.jobs.spark.reading.layouts import plain
from nightrec.jobs.spark.survey.habits import TARGETS
from nightrec.jobs.spark.survey.proposal import Proposal, Proposals
from nightrec.schemas.errors import InputError
from nightrec.schemas.sources import DATE_ORDERS

USERS = (
    "user customer cust client member account visitor reviewer buyer shopper player listener reader person"
)
ITEMS = (
    "item product prod sku stock article asin isbn movie film track song artist book"
    " video game business content"
)


def _as_ids(nouns: str) -> list[str]:
    return [noun + end for end in ("id", "code", "key", "no", "number", "") for noun in nouns.split()]


NAMES = {
    "user_id": [*_as_ids(USERS), "uid", "username"],
    "item_id": [*_as_ids(ITEMS), "iid"],
    "event": [
        "event",
        "eventtype",
        "eventname",
        "action",
        "actiontype",
        "behavior",
        "behaviour",
        "behaviortype",
        "type",
    ],
    "timestamp": ["timestamp", "eventtime", "datetime", "createdat", "ts", "date", "time"],
    "value": [
        "value",
        "quantity",
        "qty",
        "rating",
        "stars",
        "overall",
        "plays",
        "playcount",
        "weight",
        "count",
        "score",
    ],
    "title": ["title", "producttitle", "itemtitle", "productname", "itemname", "description"],
}
"""Plain names, the likeliest first."""
KNOWN = frozenset(name for names in NAMES.values() for name in names)
EVENT_WORDS = "|".join([*TARGETS, "view|^pv$"])
SAMPLE_ROWS, MOST_CODES = 2_000, 8
EARLIEST = datetime(1990, 1, 1, tzinfo=UTC)


class Sample(NamedTuple):
    """Of a column's first cells."""

    cells: Counter[str]
    numeric: bool
    timely: bool
    """Whether they read as times, which many ids do as well."""

    @property
    def day_count(self) -> str | None:
        """The `time_format` of numbers that are too small to be seconds."""
        whole = self.numeric and re.fullmatch(r"(\d{1,5})(\.\d+)?", self.cells.most_common(1)[0][0])
        return ("excel" if int(whole[1]) > times.EXCEL_EPOCH else "days") if whole else None

    @property
    def codes(self) -> bool:
        """Few, and the first the commonest, as in a funnel. Ratings lean the other way."""
        if not self.numeric:
            return any(re.search(EVENT_WORDS, cell.lower()) for cell in self.cells) and len(self.cells) <= 20
        whole = all(map(str.isdecimal, self.cells))
        return (
            whole
            and len(self.cells) <= MOST_CODES
            and self.cells.most_common(1)[0][0] == min(self.cells, key=int)
        )


def sample(part: Part) -> dict[str, Sample]:
    rows = part.frame.filter(
        values.quoted(values.MALFORMED).isNull() & ~values.quoted(values.HEADING).eqNullSafe(True)
    )
    cells = F.array(*(values.text(values.quoted(name)) for name in part.kinds))
    cell, place = F.col("col"), F.col("pos")
    kind = T.StringType()
    time = times.timestamp(cell, kind, DATE_ORDERS[:2])
    found = (
        rows.select(cells.alias("cells"))
        .limit(SAMPLE_ROWS)
        .select(F.posexplode("cells"))
        .dropna()
        .groupBy(place, cell)
        .count()
        .select(
            "*",
            numbers.number(cell, kind, list(numbers.MARKS)).isNotNull(),
            time.between(F.lit(EARLIEST), F.now()),
        )
        .collect()
    )
    samples = {}
    for n, name in enumerate(part.kinds):
        own = [row for row in found if row.pos == n]
        counts = Counter({row.col: row["count"] for row in sorted(own)})
        numeric, timely = (
            sum(row["count"] for row in own if row[at]) > 0.8 * counts.total() for at in (3, 4)
        )
        samples[name] = Sample(counts, numeric, timely)
    return samples


def lacks_header(samples: dict[str, Sample]) -> bool:
    """Whether the supposed names look like the cells below them."""
    return not KNOWN & set(map(plain, samples)) and any(
        name in column.cells or not re.search(r"[^\W\d]", name) or _shape(name) in map(_shape, column.cells)
        for name, column in samples.items()
    )


def _shape(text: str) -> str:
    return re.sub(r"\d+", "0", text)


def roles(samples: dict[str, Sample], named: bool) -> Proposals:
    """The user's column for each of ours that the log seems to have."""
    found: Proposals = {}

    def free() -> list[str]:
        taken = [each.value for each in found.values()]
        return [
            name for name in samples if name not in taken and not (named and re.fullmatch(r"_c\d+", name))
        ]

    def guess(role: str, among: list[str], why: str) -> None:
        if among and role not in found:
            found[role] = Proposal(among[0], why, sure=False)

    for role, names in NAMES.items():
        fitting = [column for name in names for column in free() if plain(column) == name]
        fitting += [
            column
            for column in free()
            if role in USUAL_NAMES and re.search(USUAL_NAMES[role], column.lower())
        ]
        if role == "timestamp":
            fitting.sort(key=lambda column: not samples[column].timely)
        if fitting := list(dict.fromkeys(fitting)):
            rivals = [] if plain(fitting[0]) == plain(role) else fitting[1:]
            found[role] = Proposal(fitting[0], f"or {', '.join(rivals)}?" if rivals else "", not rivals)
    written = [name for name in free() if samples[name].timely and not samples[name].numeric]
    guess("timestamp", written, "it holds times")
    guess(
        "event",
        [name for name in free() if samples[name].codes and not samples[name].numeric],
        "it holds events",
    )
    for role in ("user_id", "item_id"):
        nouns = (USERS if role == "user_id" else ITEMS).split()
        guess(
            role,
            [name for name in free() if any(noun in plain(name) for noun in nouns)],
            "a guess from its name",
        )
    for role in ("user_id", "item_id"):
        guess(role, free(), "a guess from the order of the columns")
        if role not in found:
            raise InputError(f"a log needs a column of users and one of items, and this has {list(samples)}")
    if not named or not found["user_id"].sure:
        guess("timestamp", [name for name in free() if samples[name].timely], "its numbers read as times")
    if not named:
        guess(
            "event",
            [name for name in free() if samples[name].codes],
            "a few codes; if they are counts, this is `value`",
        )
        guess(
            "value",
            [name for name in free() if samples[name].numeric][-1:],
            "numbers, taken for a strength such as a rating",
        )
    return {role: found[role] for role in NAMES if role in found}
