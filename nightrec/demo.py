"""A generated shop, with something for every model to find: tastes, trends, friends and carts."""

import logging
from datetime import date
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from rich.table import Table

from nightrec.jobs.days import DAY, end_of, today
from nightrec.jobs.run import Run
from nightrec.schemas.errors import InputError

log = logging.getLogger(__name__)

DAYS = 60
GOODS = {
    "kitchen": ["kettle", "skillet", "teapot", "whisk", "grinder"],
    "garden": ["trowel", "planter", "hose", "lantern", "rake"],
    "camping": ["tent", "stove", "flask", "compass", "hammock"],
    "music": ["ukulele", "metronome", "harmonica", "tuner", "drum"],
    "stationery": ["notebook", "pen", "stapler", "diary", "easel"],
    "cycling": ["helmet", "pump", "pannier", "bell", "saddle"],
    "games": ["chess set", "jigsaw", "kite", "dice set", "yo-yo"],
    "bath": ["towel", "soap dish", "robe", "mirror", "sponge"],
}
COLOURS = ["red", "green", "blue", "black", "white", "amber", "grey", "teal", "plum", "ivory"]
MARK = "# A generated shop: every user, item and event is made up.\n"
CONFIG = f"""{MARK}name: demo_shop
inputs:
  events: events.parquet
  items: items.parquet
  users: users.parquet
  social: social.parquet
target: buy
horizon_days: 7
"""


def generate_shop(folder: Path, n_users: int = 1500, last_day: date | None = None) -> Path:
    """Write the shop, whose log ends yesterday unless told otherwise, and return its config's path."""
    config, random = folder / "nightrec.yaml", np.random.default_rng(0)
    ours = config.is_file() and config.read_bytes().startswith(MARK.encode())
    if folder.exists() and not ours and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} holds other files: give the demo a new or empty folder")
    items = _items(random)
    tastes = random.integers(len(GOODS), size=(n_users, 2))
    users = pa.table(
        {
            "user_id": [f"u{n:04}" for n in range(n_users)],
            "age": 20 + 5 * tastes[:, 0] + random.integers(15, size=n_users),
            "region": random.choice(["north", "south", "east", "west"], n_users),
        }
    )
    events = _events(random, users, items, tastes, end_of(last_day or today("UTC") - DAY, "UTC"))
    folder.mkdir(parents=True, exist_ok=True)
    if not ours:  # its user may have edited it
        config.write_text(CONFIG, encoding="utf-8")
    tables = {"events": events, "items": items, "users": users, "social": _friends(random, users, tastes)}
    for name, table in tables.items():
        pq.write_table(table, folder / f"{name}.parquet")
    log.info(
        f"Generated a made-up shop in {folder}: {n_users:,} users, {len(items)} items, {len(events):,} events"
    )
    return config


def _items(random: np.random.Generator) -> pa.Table:
    goods = [(category, good, colour) for category in GOODS for good in GOODS[category] for colour in COLOURS]
    return pa.table(
        {
            "item_id": [f"i{n:03}" for n in range(len(goods))],
            "title": [f"{colour} {good}".capitalize() for _, good, colour in goods],
            "category": [category for category, _, _ in goods],
            "tags": [[good, colour] for _, good, colour in goods],
            "price": random.lognormal(3, 0.6, len(goods)).round(2),
            "available": random.random(len(goods)) > 0.03,
        }
    )


def _events(
    random: np.random.Generator, users: pa.Table, items: pa.Table, tastes: np.ndarray, end: int
) -> pa.Table:
    """Users view items of their two categories and their colour. Some views lead to a cart, then an order."""
    user = np.arange(len(users)).repeat(random.geometric(1 / 30, len(users)))
    day = random.uniform(-DAYS, 0, len(user))
    category, colour = np.arange(len(items)) * len(GOODS) // len(items), np.arange(len(items)) % len(COLOURS)
    appeal = random.normal(0, 0.8, len(items)) + random.normal(0, 0.7, len(items)) * day[:, None] / DAYS
    appeal += 4 * (category == tastes[user, :1]) + 3 * (category == tastes[user, 1:])
    appeal += 2 * (colour == random.integers(len(COLOURS), size=len(users))[user, None])
    item = (appeal + random.gumbel(size=appeal.shape)).argmax(axis=1)
    keenness, stages = random.random(len(user)), []
    for event, share, mean_wait in (("view", 1, 0), ("cart", 0.35, 0.02), ("buy", 0.22, 1)):
        day = day + random.exponential(mean_wait, len(user))
        done = (keenness < share) & (day < 0)
        stage = {
            "user_id": users["user_id"].take(user[done]),
            "item_id": items["item_id"].take(item[done]),
            "event": pa.repeat(event, done.sum()),
            "timestamp": pa.array(
                end + np.floor(day[done] * 86_400).astype(np.int64) * 10**6, pa.timestamp("us", "UTC")
            ),
            "value": random.geometric(0.7 if event == "buy" else 1, done.sum()),
        }
        stages.append(pa.table(stage))
    return pa.concat_tables(stages).sort_by("timestamp")


def _friends(random: np.random.Generator, users: pa.Table, tastes: np.ndarray) -> pa.Table:
    """Mostly people of like taste."""
    one, other = random.integers(len(users), size=(2, 20 * len(users)))
    met = (one != other) & ((tastes[one, 0] == tastes[other, 0]) | (random.random(len(one)) < 0.03))
    return pa.table(
        {"user_id": users["user_id"].take(one[met]), "friend_id": users["user_id"].take(other[met])}
    )


def sample_lists(run: Run, n_users: int = 4, length: int = 3) -> Table:
    events, items = (pq.read_table(run.manifest.files[name].root) for name in ("events", "items"))
    titles = dict(zip(items["item_id"].to_pylist(), items["title"].to_pylist(), strict=True))
    bought = events.filter(pc.field("event") == "buy")
    lists = pq.read_table(run.table("recommendations"))
    table = Table(
        "user",
        "last bought",
        "recommended",
        "reason",
        title="Some lists from the generated shop",
        show_lines=True,
    )
    for user in bought["user_id"].unique()[:n_users]:
        past, coming = (each.filter(pc.field("user_id") == user).to_pydict() for each in (bought, lists))
        shown = past["item_id"][-length:], coming["item_id"][:length]
        cells = ("\n".join(titles[item] for item in some) for some in shown)
        table.add_row(str(user), *cells, "\n".join(coming["reason"][:length]))
    return table
