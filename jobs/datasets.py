"""Load a cut's files as the arrays that models take."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from nightrec.jobs import storage
from nightrec.jobs.run import VOCABULARY_FILES, Run
from nightrec.models import registry
from nightrec.models.base import Model
from nightrec.models.data import (
    Corpus,
    Dataset,
    Eligibility,
    Indices,
    Interactions,
    Knowledge,
    Sequences,
    Vocabulary,
    pair_matrix,
)
from nightrec.models.metrics import Holdout
from nightrec.schemas.errors import BoundToFail, blaming


class Holdouts(NamedTuple):
    teachers: Holdout
    judges: Holdout


def _indices(table: pa.Table, *columns: str) -> list[Indices]:
    return [table[column].to_numpy().astype(np.int64) for column in columns]


def _sorted(path: Path, *columns: str) -> pa.Table:
    """Spark's order depends on its partitions, and training's result depends on the order."""
    return storage.read_table(path).sort_by([(column, "ascending") for column in columns])


def _interactions(edges: pa.Table) -> Interactions:
    user, item, event = _indices(edges, "user", "item", "event")
    return Interactions(user, item, event, edges["weight"].to_numpy(), edges["age"].to_numpy())


def _vocabulary(run: Run, cut: int, kind: str) -> pa.Table:
    """Some kinds have one only where a graph holds them."""
    path = run.cut(cut, VOCABULARY_FILES[kind])
    if kind in ("attribute", "entity", "relation") and not path.exists():
        return pa.table({"id": pa.array([], pa.string())})
    return storage.read_table(path)


def load_dataset(run: Run, cut: int) -> Dataset:
    vocabularies = [_vocabulary(run, cut, kind) for kind in Vocabulary._fields]
    users, items, *_ = vocabularies
    ids = Vocabulary(*(table["id"].combine_chunks() for table in vocabularies))
    edges = _sorted(run.cut(cut, "interactions"), "user", "item", "event", "age", "weight")
    blocked_users, blocked_items = _indices(storage.read_table(run.cut(cut, "blocked")), "user", "item")
    return Dataset(
        ids=ids,
        interactions=_interactions(edges),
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
    kinds = side, "attribute" if of == "attributes" else side
    shape = tuple(storage.count_rows(run.cut(cut, VOCABULARY_FILES[kind])) for kind in kinds)
    edges = storage.read_table(run.cut(cut, name))
    return csr_array((edges["weight"].to_numpy(), tuple(_indices(edges, "node", "neighbour"))), shape)


def with_graphs(data: Dataset, run: Run, cut: int, names: frozenset[str]) -> Dataset:
    """Add those that the inputs had something to build from."""
    names = names.intersection(run.result("graphs")["graphs"])
    if "knowledge" in names:
        edges = _sorted(run.cut(cut, "knowledge"), *Knowledge._fields)
        data = replace(data, knowledge=Knowledge(*_indices(edges, *Knowledge._fields)))
    if "sequences" in names:
        events = _sorted(run.cut(cut, "sequences"), "user", "basket", "item", "event")
        data = replace(data, sequences=Sequences.of(_interactions(events), *_indices(events, "basket")))
    graphs = {name: load_graph(run, cut, name) for name in sorted(names - {"knowledge", "sequences"})}
    return replace(data, graphs={name: graph for name, graph in graphs.items() if graph.nnz})


def load_corpus(path: Path) -> Corpus:
    walks = _sorted(path, "start", "number")["nodes"]
    lengths = pc.list_value_length(walks).to_numpy()
    return Corpus(np.append(0, lengths.cumsum(dtype=np.int64)), np.array(pc.list_flatten(walks)))


def load_for_training(run: Run, cut: int, model: str) -> Dataset:
    """With the graphs and the walks that this model asks for."""
    data = with_graphs(load_dataset(run, cut), run, cut, registry.model_type(model, run.config).graphs)
    walked = [name for name in registry.corpora(model, run.config) if name in data.graphs]
    return replace(data, corpora={name: load_corpus(run.walks(cut, model, name)) for name in walked})


def create_model(run: Run, name: str, data: Dataset) -> Model[Any]:
    """At the size that was found to fit."""
    if registry.own_code([name], run.config).get(name) != run.manifest.own_code.get(name):
        raise BoundToFail("its file has changed since this run began")
    return registry.create(name, run.config, data, run.shrunk(name))


def load_model(run: Run, cut: int, name: str, data: Dataset) -> Model[Any]:
    """`data` must have the model's graphs."""
    with blaming(name):
        model = create_model(run, name, data)
        model.load(run.model(name, cut))
    return model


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
