"""An item's vector, from its place in the knowledge graph and from its attributes."""

from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn.functional import relu

from nightrec.models.data import Dataset
from nightrec.models.propagation import Sums

SCALE = 0.1
"""Of a new embedding's cells."""
GRAPH_GAIN = 0.5
"""Where the graph's half of W starts."""


class ItemEncoder(nn.Module):
    """W[two graph layers ‖ attributes]. The attributes' half of W is a table, with a row for each."""

    def __init__(self, data: Dataset, width: int) -> None:
        super().__init__()
        self.data = data
        self.item_nodes, self.entity_nodes = (
            nn.Parameter(SCALE * torch.randn(len(ids), width)) for ids in (data.ids.item, data.ids.entity)
        )
        # Not drawn: it has rows for users' attributes too whenever another model asks for those.
        self.attribute_table = nn.Parameter(torch.zeros(len(data.ids.attribute), width))
        self.first, self.second, self.out = (nn.Linear(width, width, bias=False) for _ in range(3))
        for layer in (self.first, self.second):
            nn.init.orthogonal_(layer.weight, nn.init.calculate_gain("relu"))
        nn.init.orthogonal_(self.out.weight, GRAPH_GAIN)

    @property
    def nodes(self) -> Tensor:
        return torch.cat([self.item_nodes, self.entity_nodes])

    @torch.no_grad()
    def start_from(self, units: Tensor) -> None:
        parts = (units * SCALE * units.shape[1] ** 0.5).split([len(self.item_nodes), len(self.entity_nodes)])
        for table, part in zip((self.item_nodes, self.entity_nodes), parts, strict=True):
            table.copy_(part)

    @cached_property
    def means(self) -> tuple[Sums, Sums, Sums]:
        """Over each node and its neighbours; the same for the items alone; over each item's attributes."""
        data, like = self.data, self.item_nodes
        head, tail = (
            np.append(end, np.arange(data.n_nodes)) for end in (data.knowledge.head, data.knowledge.tail)
        )
        of_items = head < data.n_items
        shape = data.n_items, len(data.ids.attribute)
        described, attribute = data.graphs.get("item_attributes", csr_array(shape)).nonzero()
        return (
            Sums.means(head, tail, (data.n_nodes, data.n_nodes), like),
            Sums.means(head[of_items], tail[of_items], (data.n_items, data.n_nodes), like),
            Sums.means(described, attribute, shape, like),
        )

    def forward(self, graph: bool) -> Tensor:
        around_nodes, around_items, attributes = self.means
        described = attributes(self.attribute_table)
        if not graph:
            return described
        h = relu(self.first(around_nodes(self.nodes)))
        vectors: Tensor = self.out(relu(self.second(around_items(h)))) + described
        return vectors
