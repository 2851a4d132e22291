"""TransR (Lin, Liu, Sun, Liu and Zhu, 2015): embed a graph so that Wᵣh + r ≈ Wᵣt for each of its edges."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, relu

from nightrec.models.data import Knowledge

MARGIN = 1.0
RATE = 0.02
GROUPS, GROUP_SIZE = 16, 128
"""A batch is so many groups of one relation each, so that no Wᵣ is copied for each edge."""


class TransR(nn.Module):
    def __init__(self, nodes: Tensor, n_relations: int) -> None:
        super().__init__()
        width = nodes.shape[1]
        self.nodes = nn.Parameter(nodes.detach().clone())
        self.relations = nn.Parameter(nodes.new_zeros(n_relations, width))
        self.projections = nn.Parameter(torch.eye(width).to(nodes).repeat(n_relations, 1, 1))

    def loss(self, relation: Tensor, ends: Tensor) -> Tensor:
        """The mean of max(0, margin + g(h, r, t) - g(h, r, t′)). `ends` is [group, edge, (h, t, t′)]."""
        vectors = normalize(self.nodes.index_select(0, ends.flatten())).view(*ends.shape, -1)
        gaps = (vectors[:, :, :1] - vectors[:, :, 1:]).flatten(1, 2)
        misses = gaps @ self.projections.index_select(0, relation).mT
        g = (misses + self.relations.index_select(0, relation)[:, None]).square().sum(2).view(-1, 2)
        return relu(MARGIN + g[:, 0] - g[:, 1]).mean()


def pretrained(nodes: Tensor, graph: Knowledge, steps: int, seed: int) -> Tensor:
    """Unit vectors, learnt from `nodes`. A false tail is that of another edge of the same relation."""
    device, order = nodes.device, np.argsort(graph.relation, kind="stable")
    head, relation, tail = (torch.tensor(column[order], device=device) for column in graph)
    counts = relation.bincount()
    starts, random = counts.cumsum(0) - counts, torch.Generator(device).manual_seed(seed)
    model = TransR(nodes, len(counts))
    optimiser = torch.optim.Adam([model.nodes, model.relations], lr=RATE, fused=True)
    optimiser.add_param_group({"params": [model.projections], "lr": RATE / 10})
    for _ in range(steps):
        chosen = relation[torch.randint(len(relation), [GROUPS], generator=random, device=device)]
        lots = torch.randint(2**62, [2, GROUPS, GROUP_SIZE], generator=random, device=device)
        true, false = starts[chosen, None] + lots % counts[chosen, None]
        optimiser.zero_grad()
        model.loss(chosen, torch.stack([head[true], tail[true], tail[false]], dim=2)).backward()
        optimiser.step()
    return normalize(model.nodes.detach())
