"""What the models that convolve over the interactions share."""

from abc import abstractmethod

import torch
from pydantic import Field
from torch import Tensor

from nightrec.models.embedding import EmbeddingModel, EmbeddingSettings
from nightrec.models.propagation import NO_EDGE


class GraphSettings(EmbeddingSettings):
    layers: int = Field(3, ge=0)
    """K, the hops of convolution. With 0, `lightgcn` is matrix factorisation."""
    hide_positives: bool = True
    """Take a batch's target events out of the graph, as the future's are out of it."""


class GraphModel[S: GraphSettings](EmbeddingModel[S]):
    @abstractmethod
    def embed(self, nodes: Tensor, hidden: Tensor) -> Tensor:
        """z for these nodes, with the `hidden` interactions out of the graph."""

    def encode(self) -> Tensor:
        return self.embed(self.nodes, self.nodes[:0])

    def loss(self, random: torch.Generator) -> Tensor:
        drawn = self.positives.draw(random)
        first = drawn.diff(prepend=drawn[:1] - 1) > 0
        hidden = drawn.where(first & self.positives.on_target[drawn] & self.settings.hide_positives, NO_EDGE)
        return self.interaction_loss(
            drawn, lambda nodes: self.scaled(self.embed(nodes, hidden), nodes), random
        )
