"""Load a cut's files as the arrays that models take."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from nightrec.jobs import storage
from nightrec.jobs.run import Run
from nightrec.models import registry
from nightrec.models.data import Corpus, Dataset, Eligibility, Indices, Interactions, Vocabulary, pair_matrix
from nightrec.models.metrics import Holdout


class Holdouts(NamedTuple):
    teachers: Holdout
    judges: Holdout


def _indices(table: pa.Table, *columns: str) -> list[Indices]:
    return [table[column].to_numpy().astype(np.int64) for column in columns]


def _vocabulary(run: Run, cut: int, kind: str) -> pa.Table:
    """There is none of attributes where no graph holds any."""
    path = run.cut(cut, f"{kind}s")
    if kind == "attribute" and not path.exists():
        return pa.table({"id": pa.array([], pa.string())})
    return storage.read_table(path)


def load_dataset(run: Run, cut: int) -> Dataset:
    vocabularies = [_vocabulary(run, cut, kind) for kind in Vocabulary._fields]
    users, items, *_ = vocabularies
    ids = Vocabulary(*(table["id"].combine_chunks() for table in vocabularies))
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


def load_graph(run: Run, cut: int, name: str) -> csr_array:
    """Empty, where the inputs have nothing to build it from."""
    if name not in run.result("graphs")["graphs"]:
        return csr_array((0, 0), dtype=np.float32)
    side, _, of = name.partition("_")
    kinds = f"{side}s", of if of == "attributes" else f"{side}s"
    shape = tuple(storage.count_rows(run.cut(cut, kind)) for kind in kinds)
    edges = storage.read_table(run.cut(cut, name))
    return csr_array((edges["weight"].to_numpy(), tuple(_indices(edges, "node", "neighbour"))), shape)


def load_corpus(path: Path) -> Corpus:
    walks = storage.read_table(path).sort_by([("start", "ascending"), ("number", "ascending")])["nodes"]
    lengths = pc.list_value_length(walks).to_numpy()
    return Corpus(np.append(0, lengths.cumsum(dtype=np.int64)), np.array(pc.list_flatten(walks)))


def load_for_training(run: Run, cut: int, model: str) -> Dataset:
    """With the graphs and the walks that this model asks for."""
    graphs = {name: load_graph(run, cut, name) for name in sorted(registry.model_type(model).graphs)}
    graphs = {name: graph for name, graph in graphs.items() if graph.nnz}
    walked = [name for name in registry.corpora(model, run.config) if name in graphs]
    corpora = {name: load_corpus(run.walks(cut, model, name)) for name in walked}
    return replace(load_dataset(run, cut), graphs=graphs, corpora=corpora)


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
