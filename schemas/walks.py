"""How a model wants a graph walked: from where, how often and how far."""

from typing import Literal

from pydantic import Field

from nightrec.schemas.section import Section

Centrality = Literal["pagerank", "eigenvector", "betweenness", "none"]


class WalkSettings(Section):
    centrality: Centrality = "pagerank"
    """What earns a node more walks. `betweenness` is slow, and `none` gives every node `most`."""
    most: int = Field(32, ge=1, le=1000)
    """Walks from the most central node."""
    least: int = Field(1, ge=1, le=1000)
    """Walks from the least central. An isolated node starts none."""
    steps: int = Field(7, ge=1, le=1000)
    """The steps that every walk takes."""
    stop: float = Field(0.1, ge=0.01, le=1)
    """The chance that a walk ends before each further step."""
    # The bounds keep rejection sampling to 100 tries a step, at worst, on average.
    p: float = Field(1, ge=0.1, le=10)
    """node2vec's bias: a step back to the last node has its weight divided by p."""
    q: float = Field(1, ge=0.1, le=10)
    """A step to a node that is no neighbour of the last has its weight divided by q."""
