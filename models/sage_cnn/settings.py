from typing import Self

from pydantic import Field, model_validator

from nightrec.models.embedding import EmbeddingSettings
from nightrec.models.sage_cnn.encoder import Aggregator


class SageCnnSettings(EmbeddingSettings):
    learning_rate: float = Field(0.015, gt=0)
    popular_negatives: float = Field(0.75, ge=0, le=1)
    dimensions: int = Field(128, ge=2)
    attributes: bool = True
    """Whether nodes start from their attributes too."""
    aggregator: Aggregator = "mean"
    """How a layer joins a node's neighbours."""
    samples: int = Field(5, ge=1, le=100)
    """Neighbours that a layer reads, for each node."""
    walk_weight: float = Field(0.003, ge=0)
    """The weight of GraphSAGE's unsupervised loss."""
    side: int = Field(16, ge=1, le=128)
    """t: the CNN reads a t × t outer product. It must be at least 2^`blocks`."""
    blocks: int = Field(3, ge=0, le=5)
    """Of the CNN. With 0, the head is an MLP."""
    shortlist: int = Field(20, ge=0, le=1000)
    """The top of each list that the CNN orders. With 0 there is no CNN."""
    head_positives: int = Field(128, ge=1)
    """Drawn for the CNN at each step, so that its cost does not grow with the log."""
    head_negatives: int = Field(4, ge=1)
    """The CNN's negatives for each positive."""
    head_weight: float = Field(0.003, ge=0)
    """The weight of the CNN's loss."""

    @model_validator(mode="after")
    def _room_to_pool(self) -> Self:
        if self.side < 2**self.blocks:
            raise ValueError(f"{self.blocks} blocks need a `side` of {2**self.blocks} or more")
        return self
