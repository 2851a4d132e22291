"""Move what a model has learnt from one vocabulary to another, by id."""

import pyarrow.compute as pc
import torch
from torch import Tensor

from nightrec.models.data import Vocabulary

State = dict[str, Tensor]


def has_rows_of(kind: str, tensor: str) -> bool:
    """A tensor named for a kind of id, as item_* is, has a row for each."""
    return tensor.rpartition(".")[2].startswith(f"{kind}_")


def carry(learnt: State, old: Vocabulary, new: Vocabulary, fresh: State) -> State:
    """New ids keep their `fresh` rows."""
    carried = dict(learnt)
    for kind, old_ids, new_ids in zip(Vocabulary._fields, old, new, strict=True):
        source = torch.tensor(pc.index_in(new_ids, old_ids).fill_null(-1).to_numpy(), dtype=torch.int64)
        known = source >= 0
        for name, tensor in learnt.items():
            if has_rows_of(kind, name):
                carried[name] = fresh[name].clone()
                carried[name][known] = tensor[source[known]].to(fresh[name].device)
    return carried
