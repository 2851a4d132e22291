"""A cinema shop whose titles and ids are out to be taken for markup, and two of its nights."""

from datetime import date

import numpy as np
import pandas as pd

from nightrec import api
from nightrec.night import run_night
from nightrec.schemas.config import load_config
from tests.shop import QUICK, D, write_shop

FIRST, HORIZON = date(2024, 3, 24), 7
MODELS = [
    *("popular", "history", "item_knn", "als", "trending"),
    *("content", "new_items", "friends", "lookalikes", "kgacn"),
]
HOSTILE = [
    "<script>document.title = 'run'</script>",
    "{{ 7*7 }}",
    "[bold]loud[/bold] :smile:",
    "=1+1",
    '</article><img src="x.png" onerror="document.title = \'run\'">',
    "\x1b[2Jcleared {}",
]
QUOTED = 'o\'Neil/../"x" --'
N_USERS, N_ITEMS, CLUBS = 160, 72, 6


def inputs():
    """Each club of users has 12 films. Three films have a director; the first of each club, a bad title."""
    random = np.random.default_rng(0)
    users = [QUOTED, *(f"u{n}" for n in range(1, N_USERS))]
    items = [QUOTED, *(f"i{n}" for n in range(1, N_ITEMS))]
    user = np.arange(N_USERS).repeat(random.integers(4, 16, N_USERS))
    item = np.where(
        random.random(len(user)) < 0.85,
        user % CLUBS + CLUBS * (11 * random.random(len(user)) ** 1.5).astype(int),
        random.integers(N_ITEMS - CLUBS, size=len(user)),
    )
    events = pd.DataFrame(
        {
            "user_id": np.take(users, user),
            "item_id": np.take(items, item),
            "event": random.choice(["view", "cart", "buy"], len(user), p=[0.2, 0.2, 0.6]),
            "timestamp": pd.Timestamp("2024-03-01", tz="UTC")
            + pd.to_timedelta(random.integers(31 * 86400, size=len(user)), "s"),
        }
    )
    titles = [
        *HOSTILE,
        *(f"Film{n} {'saga' * (n % 20 == 1)}".strip() for n in range(CLUBS, N_ITEMS - 1)),
        None,
    ]
    return {
        "events": events,
        "items": pd.DataFrame(
            {
                "item_id": [*items, "bare"],
                "title": [*titles, None],
                "available": [n != 7 for n in range(N_ITEMS + 1)],
                "Genres": [*([f"club {n % CLUBS}"] if n % 5 else [] for n in range(N_ITEMS)), []],
                "price": [*(random.random(N_ITEMS) * 20), None],
            }
        ),
        "users": pd.DataFrame(
            {"user_id": [*users, "newcomer"], "town": [f"t{n % CLUBS}" for n in range(N_USERS + 1)]}
        ),
        "social": pd.DataFrame(
            [(users[n], users[n + CLUBS * step]) for n in range(100) for step in range(1, 2 + n % 4)],
            columns=["user_id", "friend_id"],
        ),
        "triples": pd.DataFrame(
            [(items[n], "film.film.directed_by", f"d{n % 24}") for n in range(N_ITEMS)]
            + [(items[n], "film.film.sequel", items[n + CLUBS]) for n in range(0, 60, 2)],
            columns=["head", "relation", "tail"],
        ),
        "links": pd.DataFrame({"item_id": items, "entity": items}),
        "exclusions": pd.DataFrame({"user_id": ["u1", "u2"], "item_id": ["i1", "i2"]}),
    }


INPUTS = inputs()
SETTINGS = {
    "target": "buy",
    "top_k": 12,
    "models": QUICK,
    "horizon_days": HORIZON,
    "graphs": {"neighbours": 6},
    "gate": {"min_events": 1000},
}


def two_nights(folder):
    path = write_shop(folder, INPUTS, **SETTINGS)
    api.run(str(path), str(FIRST), models="item_knn")
    path = write_shop(folder, INPUTS, **SETTINGS, lists={"diversity": 0.1, "caps": {"GENRES": 5}})
    return path, run_night(load_config(path), D, MODELS)
