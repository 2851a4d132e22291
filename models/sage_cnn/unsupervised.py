"""GraphSAGE's own loss: nodes that a short walk joins should be alike."""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import normalize, softplus

from nightrec.models.data import Corpus
from nightrec.schemas.walks import WalkSettings

SHORT_WALKS = WalkSettings(centrality="none", most=4, steps=2, stop=1)
WALKS_A_STEP, NEGATIVES_A_STEP = 1024, 64
Q = 5


class ShortWalks:
    def __init__(self, graph: csr_array, corpus: Corpus, device: torch.device) -> None:
        degrees = np.diff(graph.indptr) + np.bincount(graph.indices, minlength=graph.shape[0])
        self._walks = torch.tensor(corpus.nodes.reshape(-1, SHORT_WALKS.steps + 1), device=device)
        self._totals = torch.tensor((degrees**0.75).cumsum(), device=device)

    def draw(self, random: torch.Generator) -> tuple[Tensor, Tensor]:
        """Some walks, and negatives for them all to share, by degree to the power of 3/4."""
        rows = torch.randint(len(self._walks), [WALKS_A_STEP], generator=random, device=random.device)
        spots = self._totals[-1] * torch.rand(NEGATIVES_A_STEP, generator=random, device=random.device)
        return self._walks[rows], torch.searchsorted(self._totals, spots)


def walk_loss(z: Tensor, walks: Tensor, negatives: Tensor, temperature: float) -> Tensor:
    """The mean of -log σ(zᵤ·zᵥ) - Q·E log σ(-zᵤ·zₙ), for each later node v of a walk from u."""
    walked, noise = (
        normalize(z.index_select(0, nodes.flatten())).unflatten(0, nodes.shape) / temperature**0.5
        for nodes in (walks, negatives)
    )
    start = walked[:, :1]
    return softplus(-(start * walked[:, 1:]).sum(2)).mean() + Q * softplus(start @ noise.T).mean()
