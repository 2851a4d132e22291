"""LightGCN (He et al., 2020), on the graph of all event types."""

from functools import cached_property

import numpy as np
from torch import Tensor

from nightrec.models.graph import GraphModel, GraphSettings
from nightrec.models.propagation import View, mean, propagate


class LightGcn(GraphModel[GraphSettings]):
    Settings = GraphSettings
    copies = 20

    @cached_property
    def view(self) -> View:
        everything = np.ones(len(self.data.interactions.event), dtype=bool)
        return View.of(self.data, everything, self_loops=False, device=self.device)

    def embed(self, nodes: Tensor, hidden: Tensor) -> Tensor:
        adjacency, _ = self.view.normalised(hidden)
        return mean(propagate(adjacency, self.table, self.settings.layers)).index_select(0, nodes)
