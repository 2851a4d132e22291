"""GraphSAGE (Hamilton, Ying and Leskovec, 2017), over all the nodes of one graph at once."""

from typing import Literal

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn.functional import embedding_bag, relu

Aggregator = Literal["mean", "pool", "lstm"]
LAYERS = 2


class Neighbourhoods:
    def __init__(self, graph: csr_array, samples: int, device: torch.device) -> None:
        degrees = np.diff(graph.indptr)
        best_first = np.lexsort((-graph.data, np.arange(len(degrees)).repeat(degrees)))
        # One entry more, for an isolated last node to point at.
        self._neighbours = torch.tensor(
            np.append(graph.indices[best_first], 0), dtype=torch.int64, device=device
        )
        self._starts, self._degrees = (
            torch.tensor(each[:, None], device=device) for each in (graph.indptr[:-1], degrees)
        )
        self._slices = torch.arange(samples, device=device)
        self.linked = self._degrees > 0

    def sample(self, random: torch.Generator | None) -> Tensor:
        """For each node, one from each equal slice of its neighbours; with no `random`, the middle one."""
        shape = len(self._starts), len(self._slices)
        within = 0.5 if random is None else 0.999 * torch.rand(shape, generator=random, device=random.device)
        return self._neighbours[self._starts + ((self._slices + within) * self._degrees / shape[1]).long()]


class Layer(nn.Module):
    """Wₛh ‖ Wₙ AGG(the neighbours' h), each half of the width."""

    def __init__(self, width: int, aggregator: Aggregator) -> None:
        super().__init__()
        half, self.aggregator = width // 2, aggregator
        self.own = nn.Linear(width, width - half, bias=False)
        self.neighbours = nn.Linear(width if aggregator == "mean" else half, half, bias=False)
        for linear in (self.own, self.neighbours):
            nn.init.orthogonal_(linear.weight)
        if aggregator == "pool":
            self.pool = nn.Linear(width, half)
        if aggregator == "lstm":
            self.lstm = nn.LSTM(width, half, batch_first=True)

    def forward(self, h: Tensor, sampled: Tensor, linked: Tensor) -> Tensor:
        match self.aggregator:
            case "mean":  # linear, so Wₙ can go first, and halve what is gathered
                gathered = embedding_bag(sampled, self.neighbours(h), mode="mean")
            case "pool":
                gathered = self.neighbours(embedding_bag(sampled, relu(self.pool(h)), mode="max"))
            case "lstm":  # the best neighbours last, where it forgets least
                _, (last, _) = self.lstm(
                    h.index_select(0, sampled.flip(1).flatten()).unflatten(0, sampled.shape)
                )
                gathered = self.neighbours(last[0])
        return torch.cat([self.own(h), gathered * linked], dim=1)


class Encoder(nn.Module):
    def __init__(self, width: int, aggregator: Aggregator) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Layer(width, aggregator) for _ in range(LAYERS))

    def forward(self, features: Tensor, graph: Neighbourhoods, random: torch.Generator | None) -> Tensor:
        """The last layer is linear, and the features are added to it."""
        h = features
        for depth, layer in enumerate(self.layers):
            h = layer(relu(h) if depth else h, graph.sample(random), graph.linked)
        return features + h
