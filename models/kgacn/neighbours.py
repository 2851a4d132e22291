"""Each item's neighbours in the knowledge graph, and a user's attention to them."""

from hashlib import blake2b

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from nightrec.models.data import Dataset, Indices, Knowledge
from nightrec.models.propagation import Sums
from nightrec.models.ragged import padded_spans, spans


class Neighbours:
    """All of them, or a seeded sample of `most`. Training and serving read the same ones.

    An item's edges of one relation get equal attention, so a pair costs its item's relations, not its edges.
    """

    def __init__(self, data: Dataset, most: int | None, seed: int, like: Tensor) -> None:
        kept = np.flatnonzero(data.knowledge.head < data.n_items)
        if most:
            kept = _sample(data, kept, most, seed)
        self.edges = head, relation, tail = Knowledge(*(column[kept] for column in data.knowledge))
        firsts = np.flatnonzero(np.diff(head, prepend=-1) | np.diff(relation, prepend=-1))
        edge_bounds = np.append(firsts, len(head))
        self.mean = Sums.means(head, tail, (data.n_items, data.n_nodes), like)
        """n, under uniform attention."""
        groups = np.arange(len(firsts)).repeat(np.diff(edge_bounds))
        self._group_means = Sums.means(groups, tail, (len(firsts), data.n_nodes), like)
        """Sᵣ / cᵣ"""
        group_bounds = np.searchsorted(head[firsts], np.arange(data.n_items + 1))
        self._most_groups = int(np.diff(group_bounds).max())
        self._group_bounds, self._edge_bounds, self._relations, self.tails = (
            torch.tensor(each, device=like.device)
            for each in (group_bounds, edge_bounds, relation[firsts], tail)
        )
        self._counts = self._edge_bounds.diff().to(like.dtype)
        self.lone = self._group_bounds.diff() == 0
        """The items with no edge."""

    def attended(self, nodes: Tensor, interest: Tensor, rows: Tensor, items: Tensor) -> Tensor:
        """n = Σ πⱼeⱼ, for each pair. `interest` is u·r, and `rows` has each pair's row of it."""
        groups, pairs, shares = self._shares(interest, rows, items)
        means, places = self._group_means.some(nodes, groups)
        return embedding_bag(places, means, _starts(pairs, len(items)), mode="sum", per_sample_weights=shares)

    def attention(self, interest: Tensor, rows: Tensor, items: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For each edge of each pair's item: the edge, the pair, and π."""
        groups, pairs, shares = self._shares(interest, rows, items)
        edges, owners = spans(self._edge_bounds[groups], self._edge_bounds[groups + 1])
        return edges, pairs[owners], (shares / self._counts[groups])[owners]

    def _shares(self, interest: Tensor, rows: Tensor, items: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For each group of each pair's item: the group, the pair, and the sum of π over its edges."""
        ends = self._group_bounds[items], self._group_bounds[items + 1]
        groups, pairs, real = padded_spans(*ends, self._most_groups)
        cells = rows[pairs] * interest.shape[1] + self._relations[groups]
        logits, zeros = interest.flatten().index_select(0, cells), interest.new_zeros(len(items))
        peaks = zeros.scatter_reduce(0, pairs, logits.detach(), "amax", include_self=False)
        powers = self._counts[groups] * real * (logits - peaks[pairs]).exp()
        return groups, pairs, powers / zeros.index_add(0, pairs, powers).clamp(min=1).index_select(0, pairs)


def _starts(owners: Tensor, count: int) -> Tensor:
    return torch.searchsorted(owners, torch.arange(count, device=owners.device))


def _sample(data: Dataset, edges: Indices, most: int, seed: int) -> Indices:
    """Lots go by ids and not by indices, so that both cuts keep the same edges."""
    nodes, relations = data.ids.item.to_pylist() + data.ids.entity.to_pylist(), data.ids.relation.to_pylist()
    head, relation, tail = (column[edges] for column in data.knowledge)
    lots = [
        blake2b(repr((seed, nodes[h], relations[r], nodes[t])).encode(), digest_size=8).digest()
        for h, r, t in zip(head, relation, tail, strict=True)
    ]
    turns = np.arange(len(edges)) - np.searchsorted(head, head)
    return np.sort(edges[np.lexsort((np.array(lots), head))][turns < most])
