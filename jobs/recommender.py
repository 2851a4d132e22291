"""One model of a run, to be asked for lists by id."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nightrec.jobs.run import Run, fit_step
from nightrec.models import registry
from nightrec.models.data import NO_ITEM, Indices, blocks
from nightrec.schemas.errors import InputError, StepFailed
from nightrec.schemas.tables import FALLBACK

BLOCK_USERS = 1000


@dataclass(frozen=True, eq=False)
class Recommender:
    """Torch is imported only once there is one, so that reading a table stays quick."""

    name: str
    module: Any = field(repr=False)
    """The `Model` itself. Its `data.ids` has the id at each index."""
    metrics: pd.DataFrame = field(repr=False)
    """Its rows of the table `metrics`, and those of `popular` to compare with."""
    _popular: Any = field(repr=False)

    @classmethod
    def of(cls, run: Run, name: str) -> Self:
        from nightrec.jobs.datasets import load_dataset, load_model, with_graphs

        if name not in (fitted := registry.with_fallback(run.manifest.models)):
            raise InputError(f"this run has no model `{name}`; it has {', '.join(fitted)}")
        if why := run.manifest.left_out.get(name):
            raise StepFailed(f"{name} failed: {why}")
        if why := run.result(fit_step(name)).get("skipped"):
            raise InputError(f"{name} was not trained, as {why}")
        data = with_graphs(load_dataset(run, 2), run, 2, registry.model_type(name, run.config).graphs)
        model, popular = (load_model(run, 2, each, data) for each in (name, FALLBACK))
        metrics = pq.read_table(run.table("metrics"), filters=pc.field("model").isin([name, FALLBACK]))
        own_night = pc.field("lists_date") == run.manifest.date
        return cls(name, model, metrics.filter(own_night).to_pandas(), popular)

    def recommend(self, users: Iterable[object] | str | int | None = None, k: int = 10) -> pd.DataFrame:
        """The k best eligible items of these users, or of all, topped up from `popular`."""
        from nightrec.models.topk import top_up

        if k < 1:
            raise InputError(f"k is {k}, and must be 1 or more")
        ids, indices, k = self.module.data.ids, self._indices(users), min(k, self.module.data.n_items)
        parts = []
        for block in blocks(indices, BLOCK_USERS) if len(indices) else [indices]:
            lists = top_up(self.module.propose(block, k), self._popular.propose(block, k))
            at = rows, places = np.nonzero(lists.items != NO_ITEM)
            columns = ids.user.take(block[rows]), places + 1, ids.item.take(lists.items[at]), lists.scores[at]
            parts.append(pa.table(list(columns), ["user_id", "rank", "item_id", "score"]))
        return pa.concat_tables(parts).to_pandas()

    def _indices(self, users: Iterable[object] | str | int | None) -> Indices:
        known = self.module.data.ids.user
        known = pc.if_else(pc.equal(known, ""), None, known)  # `forget` blanks an id
        if users is None:
            return np.flatnonzero(known.is_valid())
        listed = [users] if isinstance(users, str) or not isinstance(users, Iterable) else users
        asked = [str(int(user) if isinstance(user, float) and user.is_integer() else user) for user in listed]
        found = pc.index_in(pa.array(asked, known.type), known)
        if found.null_count:
            raise InputError(f"the user {asked[found.to_pylist().index(None)]!r} is not known to this model")
        return np.array(found, dtype=np.int64)
