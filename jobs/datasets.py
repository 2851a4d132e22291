"""Load a cut's files as the arrays that models take."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightrec.jobs import storage
from nightrec.jobs.run import Run
from nightrec.models.data import Dataset, Eligibility, Indices, Interactions, Vocabulary, pair_matrix
from nightrec.models.metrics import Holdout


class Holdouts(NamedTuple):
    teachers: Holdout
    judges: Holdout


def _indices(table: pa.Table, *columns: str) -> list[Indices]:
    return [table[column].to_numpy().astype(np.int64) for column in columns]


def load_dataset(run: Run, cut: int) -> Dataset:
    users, items, events = (storage.read_table(run.cut(cut, f"{kind}s")) for kind in Vocabulary._fields)
    ids = Vocabulary(*(table["id"].combine_chunks() for table in (users, items, events)))
    edges = storage.read_table(run.cut(cut, "interactions"))
    # Spark's order depends on its partitions, and training's result depends on the order.
    edges = edges.sort_by([(column, "ascending") for column in ("user", "item", "event", "age", "weight")])
    user, item, event = _indices(edges, "user", "item", "event")
    blocked_users, blocked_items = _indices(storage.read_table(run.cut(cut, "blocked")), "user", "item")
    return Dataset(
        ids=ids,
        interactions=Interactions(user, item, event, edges["weight"].to_numpy(), edges["age"].to_numpy()),
        target=ids.event.to_pylist().index(run.target),
        eligibility=Eligibility(
            items["available"].to_numpy(), pair_matrix(blocked_users, blocked_items, (len(users), len(items)))
        ),
        horizon_days=run.config.horizon_days,
    )


def item_indices(ids: pa.ChunkedArray, data: Dataset) -> Indices:
    """Items that the cut does not know are numbered on from its last."""
    known_then_new = pa.concat_arrays([data.ids.item, ids.unique()])
    return np.array(pc.index_in(ids, known_then_new), dtype=np.int64)


def load_holdouts(run: Run, data: Dataset) -> Holdouts:
    """In the indices of `data`, which is cut 1."""
    pairs = storage.read_table(run.holdout)
    users, items = pairs["user"].to_numpy(), item_indices(pairs["item_id"], data)
    teacher = pairs["teacher"].to_numpy()
    return Holdouts(*(Holdout.of(users[part], items[part], data.eligibility) for part in (teacher, ~teacher)))
