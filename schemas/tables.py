"""The published tables."""

import pyarrow as pa

TABLES = {
    "recommendations": pa.schema(
        {
            "user_id": pa.string(),
            "rank": pa.int32(),
            "item_id": pa.string(),
            "score": pa.float64(),
            "source": pa.string(),
            "reason": pa.string(),
            "because_item_id": pa.string(),
            "run_id": pa.string(),
        }
    ),
    "popular": pa.schema(
        {"rank": pa.int32(), "item_id": pa.string(), "score": pa.float64(), "run_id": pa.string()}
    ),
    "metrics": pa.schema(
        {
            "model": pa.string(),
            "split": pa.string(),
            "segment": pa.string(),
            "metric": pa.string(),
            "value": pa.float64(),
            "low": pa.float64(),
            "high": pa.float64(),
            "run_id": pa.string(),
        }
    ),
}
PUBLISHED_MODEL = "nightrec"
"""What `metrics` calls the lists that were served."""
TREES, BLEND = "ranker", "blend"
"""And the two ways to merge the models' lists."""
UNION = "union"
"""And all the models' proposals together."""
HEADLINE_K = 10
HEADLINE = f"ndcg@{HEADLINE_K}"
EVERYONE = "all"
SEGMENTS = {"cold": 0, "light": 1, "medium": 5, "heavy": 20}
"""Users, by the fewest items that they have in cut 1."""
