"""Each item's neighbours in the knowledge graph, and a user's attention to them."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from nightrec.models.data import Dataset, Knowledge
from nightrec.models.propagation import Averager
from nightrec.models.tensors import spans


class Neighbours:
    """All of them, or a seeded sample of `most`. Training and serving read the same ones.

    An item's edges of one relation get equal attention, so a pair costs its item's relations, not its edges.
    """

    def __init__(self, data: Dataset, most: int | None, seed: int, like: Tensor) -> None:
        head, relation, tail = data.knowledge
        n = int(np.searchsorted(head, data.n_items))
        shuffled = np.lexsort((np.random.default_rng(seed).random(n), head[:n]))
        kept = np.sort(shuffled[np.arange(n) - np.searchsorted(head, head[:n]) < (most or n)])
        self.edges = head, relation, tail = Knowledge(head[kept], relation[kept], tail[kept])
        firsts = np.flatnonzero(np.diff(head, prepend=-1) | np.diff(relation, prepend=-1))
        edge_bounds = np.append(firsts, len(head))
        groups = np.arange(len(firsts)).repeat(np.diff(edge_bounds))
        self.mean = Averager(head, tail, (data.n_items, data.n_nodes), like)
        """n, under uniform attention."""
        self.group_means = Averager(groups, tail, (len(firsts), data.n_nodes), like)
        """Sᵣ / cᵣ, for each of each item's relations."""
        group_bounds = np.searchsorted(head[firsts], np.arange(data.n_items + 1))
        self._group_bounds, self._edge_bounds, self._relations = (
            torch.tensor(each, device=like.device) for each in (group_bounds, edge_bounds, relation[firsts])
        )
        self._counts = self._edge_bounds.diff().to(like.dtype)
        self.lone = self._group_bounds.diff() == 0
        """The items with no edge."""

    def attended(self, group_means: Tensor, interest: Tensor, rows: Tensor, items: Tensor) -> Tensor:
        """n = Σ πⱼeⱼ, for each pair. `interest` is u·r, and `rows` has each pair's row of it."""
        groups, pairs, shares = self._shares(interest, rows, items)
        starts = torch.searchsorted(pairs, torch.arange(len(items), device=items.device))
        return embedding_bag(groups, group_means, starts, mode="sum", per_sample_weights=shares)

    def attention(self, interest: Tensor, rows: Tensor, items: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For each edge of each pair's item: the edge, the pair, and π."""
        groups, pairs, shares = self._shares(interest, rows, items)
        edges, owners = spans(self._edge_bounds[groups], self._edge_bounds[groups + 1])
        return edges, pairs[owners], (shares / self._counts[groups])[owners]

    def _shares(self, interest: Tensor, rows: Tensor, items: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For each group of each pair's item: the group, the pair, and the sum of π over its edges."""
        groups, pairs = spans(self._group_bounds[items], self._group_bounds[items + 1])
        cells = rows[pairs] * interest.shape[1] + self._relations[groups]
        logits, zeros = interest.flatten().index_select(0, cells), interest.new_zeros(len(items))
        peaks = zeros.scatter_reduce(0, pairs, logits.detach(), "amax", include_self=False)
        powers = self._counts[groups] * (logits - peaks[pairs]).exp()
        return groups, pairs, powers / zeros.index_add(0, pairs, powers).index_select(0, pairs)
