"""Every reason is held against the inputs, with none of the product's own code."""

import re
from collections import defaultdict

import pandas as pd

from nightrec.jobs.rank import load_panel
from nightrec.jobs.serving import serve
from nightrec.models.ranking.ranker import Ranker
from nightrec.schemas.records import Lesson
from tests.analyst.cinema import INPUTS, MODELS

EVENTS, ITEMS = INPUTS["events"], INPUTS["items"].set_index("item_id")
NAMES = ITEMS.title.fillna("item " + ITEMS.index.to_series())
TOWNS = INPUTS["users"].set_index("user_id").town
NUMBERS = ["no", "one", "two", "three", "four", "five", "six"]


def sets(pairs):
    found = defaultdict(set)
    for key, value in pairs:
        found[key].add(value)
    return found


DID = sets(((row.event, row.item_id), row.user_id) for row in EVENTS.itertuples())
USERS = sets(EVENTS[["item_id", "user_id"]].to_numpy())
LATELY = sets(EVENTS[EVENTS.timestamp >= "2024-03-25"][["item_id", "user_id"]].to_numpy())
FRIENDS = sets([*INPUTS["social"].to_numpy(), *INPUTS["social"].to_numpy()[:, ::-1]])
FACTS = sets(((head, relation.split(".")[-1]), tail) for head, relation, tail in INPUTS["triples"].to_numpy())
SEQUELS = sets(
    pair for (a, name), b in list(FACTS.items()) if name == "sequel" for pair in ((a, *b), (*b, a))
)


def in_cart(user, item):
    own = EVENTS[(EVENTS.user_id == user) & (EVENTS.item_id == item)]
    return "cart" in set(own.event[own.timestamp >= "2024-03-02"]) and "buy" not in set(own.event)


def popular(users, item):
    counts = [len(each) for each in users.values() if each]
    return len(users[item]) >= max(2, sum(counts) / len(counts))


def together(a, b):
    buyers = EVENTS[EVENTS.event == "buy"].user_id.nunique()
    return len(DID["buy", a] & DID["buy", b]) > max(2, len(DID["buy", a]) * len(DID["buy", b]) / buyers)


# X stands for the name of because_item_id. Each test takes the user, the item, that item and the groups.
CITING = {
    "often bought with X": lambda u, i, x: together(i, x),
    "because you bought X": lambda u, i, x: u in DID["buy", x],
    "because you viewed X": lambda u, i, x: u in DID["view", x],
    "because you put X in your cart": lambda u, i, x: u in DID["cart", x],
    r"same genre as X \((.+)\)": lambda u, i, x, genre: genre in set(ITEMS.Genres[i]) & set(ITEMS.Genres[x]),
    "similar price to X": lambda u, i, x: abs(ITEMS.price.rank()[i] - ITEMS.price.rank()[x]) < len(ITEMS) / 9,
    r"similar title to X \(“(.+)”\)": lambda u, i, x, word: (
        word in NAMES[i].lower() and word in NAMES[x].lower()
    ),
    "same director as X": lambda u, i, x: FACTS[i, "directed_by"] & FACTS[x, "directed_by"],
    r"linked to X \(sequel\)": lambda u, i, x: x in SEQUELS[i] or SEQUELS[i] & SEQUELS[x],
}
OWN = {
    "in your cart": lambda u, i: in_cart(u, i),
    "you put it in your cart": lambda u, i: u in DID["cart", i] and not in_cart(u, i),
    "you viewed it": lambda u, i: u in DID["view", i],
}
UNCITED = {
    r"(\w+) friends? ha(?:s|ve) it": lambda u, i, n: len(FRIENDS[u] & USERS[i]) == NUMBERS.index(n) > 0,
    r"at least (\w+) friends? ha(?:s|ve) it": lambda u, i, n: (
        len(FRIENDS[u] & USERS[i]) >= NUMBERS.index(n) > 0
    ),
    "chosen by others of the same town": lambda u, i: TOWNS[u] in set(TOWNS[list(USERS[i] - {u})]),
    "popular this week": lambda u, i: popular(LATELY, i),
    "popular overall": lambda u, i: popular(USERS, i),
    "also in the catalogue": lambda u, i: not popular(LATELY, i) and not popular(USERS, i),
    "yet to be discovered": lambda u, i: not USERS[i],
}


def kinds_that_hold(table):
    seen = set()
    for row in table.itertuples():
        reason, about = row.reason, [row.user_id, row.item_id]
        if pd.isna(cited := row.because_item_id):
            tests = UNCITED
        elif cited == row.item_id:
            tests = OWN
        else:
            tests, reason = CITING, reason.replace(NAMES[cited], "X")
            about.append(cited)
        assert tests is UNCITED or row.user_id in USERS[cited], row
        found = [(kind, match) for kind in tests if (match := re.fullmatch(kind, reason))]
        assert found, row
        assert tests[found[0][0]](*about, *found[0][1].groups()), row
        seen.add(found[0][0])
    return seen


def test_every_published_reason_holds(run):
    table = pd.read_parquet(run.table("recommendations"))
    assert len(kinds_that_hold(table)) >= 6
    carted = [in_cart(*pair) for pair in table[["user_id", "item_id"]].to_numpy()]
    assert set(table.reason[carted]) == {"in your cart"}


def test_each_kind_of_reason_holds_and_comes_from_a_model_that_reads_such_evidence(run):
    seen = {}
    for name in MODELS:
        serve(
            run,
            load_panel(run, 2, set(MODELS) - {name, "popular"}),
            Ranker(Lesson(choice=name, models=[name])),
        )
        seen[name] = kinds_that_hold(pd.read_parquet(run.table("recommendations")))
    assert set().union(*seen.values()) == {*CITING, *OWN, *UNCITED}

    def giving(word):
        return {name for name, kinds in seen.items() if any(word in kind for kind in kinds)}

    assert giving("director") == giving("sequel") == {"kgacn"}
    assert giving("friend") == {"friends"}
    assert giving("town") == {"lookalikes"}
    assert giving("genre") == {"content", "new_items", "kgacn"}
    assert giving("often") == {"item_knn", "als", "kgacn"}
    assert not {"popular", "trending"} & giving("cart")
