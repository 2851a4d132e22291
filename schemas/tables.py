"""The published tables. docs/dictionary.md is made from these."""

from typing import NamedTuple

import pyarrow as pa

PUBLISHED_MODEL = "nightrec"
"""What `metrics` calls the lists that were served."""
FALLBACK = "popular"
"""Always fitted: it tops up every other model's lists, and they are held against it."""
UNRULED = "without_rules"
"""What `metrics` calls the served lists before any list rule."""
TREES, BLEND = "ranker", "blend"
"""And the two ways to merge the models' lists."""
UNION = "union"
"""And all the models' proposals together."""
NOT_MODELS = PUBLISHED_MODEL, UNRULED, TREES, BLEND, UNION
HEADLINE_K = 10
HEADLINE = f"ndcg@{HEADLINE_K}"
EVERYONE = "all"
SEGMENTS = {"cold": 0, "light": 1, "medium": 5, "heavy": 20}
"""Users, by the fewest items that they have in cut 1."""
REALISED = "realised"
"""The split of `metrics` that marks an earlier date's lists."""
REPORT = "report"
"""It is published with the tables."""


class Table(NamedTuple):
    about: str
    columns: dict[str, tuple[pa.DataType, str]]
    """Each one's type and meaning."""


TEXT, WHOLE, NUMBER = pa.string(), pa.int32(), pa.float64()
RANK = WHOLE, "From 1, the best."
RUN_ID = TEXT, "The run that wrote the row."

DICTIONARY = {
    "recommendations": Table(
        "`top_k` rows for every known user, or fewer if fewer items are eligible. Sorted by user, then rank.",
        {
            "user_id": (TEXT, "Whose list it is."),
            "rank": RANK,
            "item_id": (TEXT, "The item to offer."),
            "score": (
                NUMBER,
                "The item's share of the user's shortlist, or the model's own score where one model is "
                "served. It never rises down a list, and does not compare across users or dates.",
            ),
            "source": (
                TEXT,
                "The model that placed the item highest in its own list, or `popular` for a top-up. "
                "Of two that tie, it is the better among the teachers.",
            ),
            "reason": (TEXT, "Why, in plain words. Never null."),
            "because_item_id": (
                TEXT,
                "The item of the user's own history that the reason rests on. It is `item_id` itself for a "
                "reason such as `in your cart`, and null for one such as `popular this week`.",
            ),
            "run_id": RUN_ID,
        },
    ),
    "similar_items": Table(
        "`top_k` available neighbours for every item, be it sold out or never yet seen. "
        "Sorted by item, then rank.",
        {
            "item_id": (TEXT, "Whose neighbours these are."),
            "rank": RANK,
            "similar_item_id": (TEXT, "The neighbour. Never the item itself."),
            "score": (
                NUMBER,
                "From 0 to 1, by the users and attributes that the two share. "
                "0 marks a top-up from `popular`.",
            ),
            "run_id": RUN_ID,
        },
    ),
    "popular": Table(
        "The best `top_k` available items, for a visitor who has no list.",
        {
            "rank": RANK,
            "item_id": (TEXT, "The item to offer."),
            "score": (NUMBER, "Its users, each counted less the longer ago. It never rises down the list."),
            "run_id": RUN_ID,
        },
    ),
    "items": Table(
        "The catalogue as the night saw it, to join titles from. Sorted by item.",
        {
            "item_id": (TEXT, "An item of the log or of `inputs.items`."),
            "title": (
                TEXT,
                "From `inputs.items`, or else the commonest in the log. Null where neither has one.",
            ),
            "available": (pa.bool_(), "False where it is out of stock, or excluded for everyone."),
            "users": (WHOLE, "How many have an event with it, of a value above 0."),
            "popular_rank": (
                WHOLE,
                "Its place by `popular`, before any list rule. 0 where it is not available.",
            ),
            "run_id": RUN_ID,
        },
    ),
    "metrics": Table(
        f"How good the lists are. The headline row is `{PUBLISHED_MODEL}`, `judges`, `{EVERYONE}`, "
        f"`{HEADLINE}`.",
        {
            "model": (
                TEXT,
                f"`{PUBLISHED_MODEL}` for the lists that were published; a model's name; `{BLEND}` or "
                f"`{TREES}` for the two ways to merge the models; `{UNION}` for all their proposals; "
                f"or `{UNRULED}` for the published lists before any list rule.",
            ),
            "split": (
                TEXT,
                "`teachers`, who made the choices and so flatter them; `judges`, who only measure; or "
                f"`{REALISED}`, for an earlier date's lists against what then happened.",
            ),
            "segment": (
                TEXT,
                f"`{EVERYONE}`, or users by their number of items before the holdout: "
                + ", ".join(f"`{name}` from {fewest}" for name, fewest in SEGMENTS.items())
                + ".",
            ),
            "metric": (TEXT, "One of those below."),
            "value": (NUMBER, "The mean over users, from 0 to 1."),
            "low": (NUMBER, "The low end of its 95% interval: Student's or, for coverage, the jackknife's."),
            "high": (NUMBER, "The high end."),
            "run_id": RUN_ID,
            "lists_date": (
                pa.date32(),
                f"The date whose lists it marks: an earlier one for `{REALISED}`, or else the night's.",
            ),
        },
    ),
}
METRICS = {
    "ndcg@K": "How near the top the wanted items stand, against a perfect list. K is 10, and also `top_k`.",
    "recall@K": "The share of the wanted items that are in the first K.",
    "hit_rate@K": "The share of users with a wanted item in their first K.",
    "mrr@K": "1 / the rank of the first wanted item, or 0 past K.",
    f"coverage@{HEADLINE_K}": "The share of the available items that are in some user's top 10. "
    "It grows with the number of users, so compare it within a split and segment.",
    f"novelty@{HEADLINE_K}": "The mean of 1 − log(1 + the item's users) / log(1 + all users).",
    f"diversity@{HEADLINE_K}": "1 − the mean cosine between two of a list's items: by their attributes or, "
    "where items have none, by their users.",
    "recall": f"Of `{UNION}`: the share of the wanted items that some model proposed.",
    "added_recall": "The share that this model alone proposed.",
}
TABLES = {
    name: pa.schema({column: kind for column, (kind, _) in table.columns.items()})
    for name, table in DICTIONARY.items()
}
PUBLISHED = (*TABLES, REPORT)


def suffix(name: str) -> str:
    return ".html" if name == REPORT else ".parquet"
