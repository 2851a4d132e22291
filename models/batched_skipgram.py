"""Skip-gram for a GPU: the objective of `kernels.skipgram`, with many pairs stepped at once."""

import math

import numpy as np
import torch
from torch import Tensor

from nightrec.models.data import Corpus
from nightrec.models.kernels.skipgram import NOISE_POWER

BLOCK_PAIRS = 131_072


class BatchedSkipGram:
    def __init__(self, corpus: Corpus, window: int, negatives: int, device: torch.device) -> None:
        lengths, gaps = np.diff(corpus.bounds), np.arange(1, window + 1)
        gaps = gaps.repeat(gaps[::-1])  # as often as a reach drawn from 1..window covers each
        walks = np.arange(len(lengths), dtype=np.int32).repeat(lengths)
        noise = (np.bincount(corpus.nodes) ** NOISE_POWER).cumsum()
        self._nodes, self._walks, self._gaps, self._noise = (
            torch.tensor(each, device=device) for each in (corpus.nodes, walks, np.append(gaps, -gaps), noise)
        )
        self._negatives, self._pairs_a_token, self._a_walk = negatives, window + 1, lengths.mean()

    def slope(
        self, walks: int, vectors: Tensor, contexts: Tensor, context_rate: float, random: torch.Generator
    ) -> Tensor:
        """The vectors' gradient for a token, from as many pairs as so many walks hold. The contexts step."""
        pairs, slope = math.ceil(walks * self._a_walk * self._pairs_a_token), torch.zeros_like(vectors)
        for done in range(0, pairs, BLOCK_PAIRS):
            nodes, rows, real = self._draw(min(BLOCK_PAIRS, pairs - done), random)
            v, c = vectors[nodes, None], contexts[rows]
            wanted = torch.arange(rows.shape[1], device=rows.device) == 0
            errors = ((wanted.float() - (v * c).sum(2).sigmoid()) * real[:, None])[..., None]
            slope.index_add_(0, nodes, (errors * c).sum(1))
            # Steps in turn would each see the last one's effect. Summed, a hub's would overshoot.
            bends = v.square().sum(2).expand_as(rows).flatten() / 4
            damping = 1 + context_rate * torch.zeros_like(contexts[:, 0]).index_add_(0, rows.flatten(), bends)
            steps = errors * (context_rate / damping[rows, None]) * v
            contexts.index_add_(0, rows.flatten(), steps.flatten(0, 1))
        return slope * (self._pairs_a_token / pairs)

    def _draw(self, count: int, random: torch.Generator) -> tuple[Tensor, Tensor, Tensor]:
        """Nodes; for each a context and then negatives; and whether the two are of one walk."""
        n, device = len(self._nodes), random.device
        place = torch.randint(n, [count], generator=random, device=device)
        other = place + self._gaps[torch.randint(len(self._gaps), [count], generator=random, device=device)]
        real = (other % n == other) & (self._walks[other % n] == self._walks[place])
        spots = torch.rand(count, self._negatives, generator=random, device=device, dtype=torch.float64)
        negatives = torch.searchsorted(self._noise, spots * self._noise[-1])
        return self._nodes[other % n], torch.cat([self._nodes[place, None], negatives], dim=1), real
