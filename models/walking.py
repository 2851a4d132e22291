"""Walk a graph, the more often from the more central nodes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from nightrec.models.centrality import centrality
from nightrec.models.data import Corpus, Dataset, Indices
from nightrec.models.kernels.walks import Paths, walk
from nightrec.schemas.walks import WalkSettings


class Walker(NamedTuple):
    """All that a task needs to walk from any nodes of one graph."""

    paths: Paths
    counts: Indices
    settings: WalkSettings
    seed: int

    @classmethod
    def of(cls, graph: csr_array, settings: WalkSettings, seed: int) -> Self:
        """A linked node gets max(⌈most · c⌉, least) walks, where c is its centrality scaled to 0..1."""
        linked, counts = np.diff(graph.indptr) > 0, np.zeros(graph.shape[0], dtype=np.int64)
        if linked.any():
            c = centrality(graph, settings.centrality, seed)[linked]
            spread = np.ptp(c)
            c = (c - c.min()) / spread if spread > 1e-6 * c.max() else np.ones_like(c)
            counts[linked] = np.ceil(settings.most * c).clip(min=settings.least)
        return cls(Paths.of(graph), counts, settings, seed)

    def walks_from(self, starts: Indices) -> Corpus:
        how = self.settings
        return walk(self.paths, starts, self.counts[starts], how.steps, how.stop, how.p, how.q, self.seed)


def walked(data: Dataset, wanted: Mapping[str, WalkSettings], seed: int) -> Dataset:
    """With the corpora that the walk step would write, made in this process."""
    walkers = {
        name: Walker.of(data.graphs[name], how, seed) for name, how in wanted.items() if name in data.graphs
    }
    return replace(
        data, corpora={name: each.walks_from(np.arange(len(each.counts))) for name, each in walkers.items()}
    )
