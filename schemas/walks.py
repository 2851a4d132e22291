"""How a model wants a graph walked: from where, how often and how far."""

from typing import Literal

from pydantic import Field

from nightrec.schemas.section import Section

Centrality = Literal["pagerank", "eigenvector", "betweenness", "none"]


class WalkSettings(Section):
    centrality: Centrality = "pagerank"
    most: int = Field(32, ge=1, le=1000)
    """Walks from the most central node."""
    least: int = Field(1, ge=1, le=1000)
    steps: int = Field(7, ge=1, le=1000)
    stop: float = Field(0.1, ge=0.01, le=1)
    """The chance that a walk ends before each further step."""
    # The bounds keep rejection sampling to 100 tries a step, at worst, on average.
    p: float = Field(1, ge=0.1, le=10)
    """A step back to the last node has its weight divided by p."""
    q: float = Field(1, ge=0.1, le=10)
    """A step to a node that is no neighbour of the last has its weight divided by q."""
