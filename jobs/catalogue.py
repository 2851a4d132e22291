"""What the inputs say of a cut's items, in the order of their indices."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy.sparse import csr_array

from nightrec.jobs import storage
from nightrec.jobs.run import Run
from nightrec.models.data import NONE, Dataset, Indices, pair_matrix


def load_titles(run: Run, data: Dataset) -> pa.Array:
    """Null where an item has none."""
    if not run.titles.exists():
        return pa.nulls(data.n_items, pa.string())
    named = storage.read_table(run.titles)
    return named["title"].take(pc.index_in(data.ids.item, named["item_id"].combine_chunks())).combine_chunks()


def load_caps(run: Run, limits: dict[str, int], data: Dataset) -> tuple[csr_array, Indices]:
    """Items × the values of the capped columns, and each value's cap.

    Whole cells count, and not the words or bands that the models see.
    """
    if not limits:
        return csr_array((data.n_items, 0), dtype=bool), NONE
    items = pq.read_table(run.clean("items"), columns=["item_id", "attributes"]).combine_chunks()
    cells = pc.list_flatten(items["attributes"])
    owners = pc.index_in(items["item_id"], data.ids.item).take(pc.list_parent_indices(items["attributes"]))
    holders, values, caps = [], [], NONE
    for name, cap in limits.items():
        theirs = pc.equal(pc.struct_field(cells, "name"), name)
        spelt = pc.utf8_normalize(pc.struct_field(cells, "value").filter(theirs), "NFKC")
        distinct = spelt.unique()
        holders.append(owners.filter(theirs).to_numpy())
        values.append(pc.index_in(spelt, distinct).to_numpy() + len(caps))
        caps = np.append(caps, np.full(len(distinct), cap))
    return pair_matrix(np.concatenate(holders), np.concatenate(values), (data.n_items, len(caps))), caps
