"""MNHER: multi-network hybrid embedding (Wang, Lyu, Wu, He and Zeng, 2022). See docs/models/mnher.md."""

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize

from nightrec.models.batched_skipgram import BatchedSkipGram
from nightrec.models.data import SIDES, Dataset, Eligibility, Floats, Has, Indices, pair_matrix
from nightrec.models.embedding import EmbeddingModel, EmbeddingSettings
from nightrec.models.kernels.chance import Aliases
from nightrec.models.kernels.skipgram import noise, skip_gram
from nightrec.models.ragged import fixed
from nightrec.models.threads import in_threads
from nightrec.models.topk import by_dots
from nightrec.schemas.walks import WalkSettings

NODES_A_WALK = 32
"""A step reads one walk of a corpus for so many of its nodes."""
CONTEXT_RATE = 0.025
NORM = 2.0
"""Skip-gram sees vectors of this length, since a score depends on little but their direction."""
MOST_PEERS = 20_000
"""Similar users are sought among the most active, or the search would grow as the users squared."""


class MnherSettings(EmbeddingSettings):
    learning_rate: float = Field(0.03, gt=0)
    popular_negatives: float = Field(0.75, ge=0, le=1)
    walks: WalkSettings = WalkSettings()
    """How each graph is walked, as in `walks: {centrality: none, q: 2}`."""
    projections: bool = True
    """Whether to walk the graphs of similar users and of similar items."""
    friends: bool = True
    """Whether to walk the friendships."""
    tags: bool = True
    """Whether to walk the graph of shared tags."""
    window: int = Field(5, ge=1)
    """Skip-gram's widest reach."""
    noise: int = Field(5, ge=1)
    """Skip-gram's negatives for each pair."""
    walk_weight: float = Field(0.1, ge=0)
    """c: the weight of skip-gram, against the interactions."""
    delta: float = Field(0.3, ge=0, le=1)
    """δ: the user graphs' share of c."""
    similar_users: int = Field(25, ge=1)
    """The users whose vectors go into one user's score."""
    own_share: float = Field(0.6, ge=0, le=1)
    """The user's own share of a score. The rest is the similar users'."""


class Mnher(EmbeddingModel[MnherSettings]):
    Settings = MnherSettings
    copies = 26
    graphs = frozenset({"user_projection", "user_friends", "item_projection", "item_tags"})

    def __init__(self, settings: MnherSettings, data: Dataset, seed: int) -> None:
        super().__init__(settings, data, seed)
        for graph in self.corpora(settings):
            rows = data.n_users if graph.startswith("user") else data.n_items
            self.register_buffer(f"{graph}_contexts", torch.zeros(rows, self.width, device=self.device))

    @classmethod
    def corpora(cls, settings: MnherSettings) -> Mapping[str, WalkSettings]:
        used = {
            "user_projection": settings.projections,
            "user_friends": settings.friends,
            "item_projection": settings.projections,
            "item_tags": settings.tags,
        }
        return {graph: settings.walks for graph in used if used[graph]}

    @classmethod
    def unsuited(cls, has: Has) -> str | None:
        linked = any(map(has, ["item_projection", *cls.graphs]))  # the likeliest first
        return None if linked else "no two users or items share an event, a tag or a friendship"

    def encode(self) -> Tensor:
        return self.table

    def loss(self, random: torch.Generator) -> Tensor:
        table, drawn = self.table, self.positives.draw(random)
        vertical = self.interaction_loss(
            drawn, lambda nodes: self.scaled(table.index_select(0, nodes), nodes), random
        )
        return vertical + self.skip_gram_loss(random)

    def skip_gram_loss(self, random: torch.Generator) -> Tensor:
        """A term with the gradient of -α(the user graphs' skip-gram) - β(the item graphs'), each a token.

        The walks' readers work that gradient out, and step the context tables as they go.
        """
        vectors = NORM * normalize(self.table)
        frozen, gradient = vectors.detach(), torch.zeros_like(vectors)
        if fixed(vectors):
            self._read_at_once(frozen, gradient, random)
        else:
            seed = int(torch.randint(2**62, (), generator=random))
            in_threads(lambda side: self._read_in_turn(side, frozen.numpy(), gradient.numpy(), seed), SIDES)
        return -vectors.flatten().dot(gradient.flatten())

    def _read_in_turn(self, side: str, vectors: Floats, gradient: Floats, seed: int) -> None:
        """The two sides share no rows, so each can have a thread."""
        how = self.settings
        for graph in (graph for graph in self.noises if graph.startswith(side)):
            corpus, (rows, weight, size, contexts) = self.data.corpora[graph], self._reading(graph)
            walks = np.random.default_rng(seed).integers(len(corpus.bounds) - 1, size=size)
            rates = weight / (corpus.bounds[walks + 1] - corpus.bounds[walks]).sum(), CONTEXT_RATE
            tables = vectors[rows], gradient[rows], contexts.numpy()
            skip_gram(corpus, walks, *tables, self.noises[graph], how.window, how.noise, rates, seed)

    def _read_at_once(self, vectors: Tensor, gradient: Tensor, random: torch.Generator) -> None:
        for graph, reader in self.batched.items():
            rows, weight, size, contexts = self._reading(graph)
            gradient[rows] += weight * reader.slope(size, vectors[rows], contexts, CONTEXT_RATE, random)

    def _reading(self, graph: str) -> tuple[slice, float, int, Tensor]:
        """Its nodes' rows, its weight in the loss, the walks that a step reads, and its contexts."""
        how, n_users, of_users = self.settings, self.data.n_users, graph.startswith("user")
        rows, share = (slice(n_users), how.delta) if of_users else (slice(n_users, None), 1 - how.delta)
        size = math.ceil(len(self.noises[graph]) / NODES_A_WALK)
        return rows, how.walk_weight * share, size, self.get_buffer(f"{graph}_contexts")

    @cached_property
    def batched(self) -> dict[str, BatchedSkipGram]:
        how = self.settings.window, self.settings.noise, self.device
        return {graph: BatchedSkipGram(corpus, *how) for graph, corpus in self.data.corpora.items()}

    @cached_property
    def noises(self) -> dict[str, Aliases]:
        return {graph: noise(corpus) for graph, corpus in self.data.corpora.items()}

    @cached_property
    def peers(self) -> tuple[Tensor, Eligibility]:
        """And the rule that no user is their own."""
        activity = np.bincount(self.data.pairs.user, minlength=self.data.n_users)
        peers = np.argsort(-activity, kind="stable")[: min(MOST_PEERS, self.data.active.sum())]
        selves = pair_matrix(peers, np.arange(len(peers)), (len(activity), len(peers)))
        return self.put(peers), Eligibility(np.ones(len(peers), dtype=bool), selves)

    def queries(self, users: Indices) -> Tensor:
        """own_share · u + the rest · the cosine-weighted mean of the nearest users."""
        how, (peers, others) = self.settings, self.peers
        own, theirs = self.user_vectors[self.put(users)], self.user_vectors[peers]
        nearest, nearness = by_dots(normalize(own), normalize(theirs), users, how.similar_users, others)
        weights = normalize(own.new_tensor(nearness).clamp(min=0), p=1)
        mean = embedding_bag(self.put(nearest.clip(0)), theirs, mode="sum", per_sample_weights=weights)
        return how.own_share * own + (1 - how.own_share) * mean
