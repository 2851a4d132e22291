"""MNHER: multi-network hybrid embedding (Wang, Lyu, Wu, He and Zeng, 2022). See docs/models/mnher.md."""

import math
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize

from nightrec.models.data import SIDES, Dataset, Floats, Has, Indices
from nightrec.models.embedding import EmbeddingModel, EmbeddingSettings
from nightrec.models.kernels.chance import Aliases
from nightrec.models.kernels.skipgram import noise, skip_gram
from nightrec.models.topk import BLOCK_CELLS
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
    projections: bool = True
    friends: bool = True
    tags: bool = True
    window: int = Field(5, ge=1)
    noise: int = Field(5, ge=1)
    """Skip-gram's negatives."""
    walk_weight: float = Field(0.1, ge=0)
    """c: of skip-gram, against the interactions."""
    delta: float = Field(0.3, ge=0, le=1)
    """The user graphs' share of c."""
    similar_users: int = Field(25, ge=1)
    own_share: float = Field(0.6, ge=0, le=1)
    """Of a score. The rest is the similar users'."""


class Mnher(EmbeddingModel[MnherSettings]):
    Settings = MnherSettings
    graphs = frozenset({"user_projection", "user_friends", "item_projection", "item_tags"})

    def __init__(self, settings: MnherSettings, data: Dataset, seed: int) -> None:
        super().__init__(settings, data, seed)
        # These stay on the CPU, where the kernel reads them.
        for graph in self.corpora(settings):
            rows = data.n_users if graph.startswith("user") else data.n_items
            self.register_buffer(f"{graph}_contexts", torch.zeros(rows, settings.dimensions))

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
        seed = int(torch.randint(2**62, (), generator=random, device=self.device))
        return vertical + self.skip_gram_loss(seed)

    def skip_gram_loss(self, seed: int) -> Tensor:
        """A term with the gradient of -α(the user graphs' skip-gram) - β(the item graphs'), each a token.

        The kernel works that gradient out, and steps the context tables as it goes.
        """
        vectors = NORM * normalize(self.table)
        frozen = vectors.detach().cpu().numpy()
        gradient = np.zeros_like(frozen)
        with ThreadPoolExecutor() as threads:  # the two sides share no rows
            list(threads.map(lambda side: self._read_walks(side, frozen, gradient, seed), SIDES))
        return -vectors.flatten().dot(torch.from_numpy(gradient).to(self.device).flatten())

    def _read_walks(self, side: str, vectors: Floats, gradient: Floats, seed: int) -> None:
        how, n_users = self.settings, self.data.n_users
        rows, share = (slice(n_users), how.delta) if side == "user" else (slice(n_users, None), 1 - how.delta)
        for graph in (graph for graph in self.noises if graph.startswith(side)):
            corpus, negatives = self.data.corpora[graph], self.noises[graph]
            size = math.ceil(len(negatives) / NODES_A_WALK)
            walks = np.random.default_rng(seed).integers(len(corpus.bounds) - 1, size=size)
            tokens = (corpus.bounds[walks + 1] - corpus.bounds[walks]).sum()
            tables = vectors[rows], gradient[rows], self.get_buffer(f"{graph}_contexts").numpy()
            rates = how.walk_weight * share / tokens, CONTEXT_RATE
            skip_gram(corpus, walks, *tables, negatives, how.window, how.noise, rates, seed)

    @cached_property
    def noises(self) -> dict[str, Aliases]:
        return {graph: noise(corpus) for graph, corpus in self.data.corpora.items()}

    @cached_property
    def peers(self) -> Tensor:
        activity = np.bincount(self.data.pairs.user, minlength=self.data.n_users)
        return self.put(np.argsort(-activity, kind="stable")[: min(MOST_PEERS, self.data.active.sum())])

    def queries(self, users: Indices) -> Tensor:
        """own_share · u + the rest · the cosine-weighted mean of the nearest users."""
        share, vectors, peers = self.settings.own_share, self.user_vectors, self.peers
        theirs, blended = vectors[peers], []
        directions = normalize(theirs)
        for block in self.put(users).split(BLOCK_CELLS // len(peers)):
            own = vectors[block]
            cosines = (normalize(own) @ directions.T).masked_fill_(block[:, None] == peers, 0)
            nearness, nearest = cosines.topk(min(self.settings.similar_users, len(peers)), sorted=False)
            weights = normalize(nearness.clamp(min=0), p=1)
            blended.append(
                share * own
                + (1 - share) * embedding_bag(nearest, theirs, mode="sum", per_sample_weights=weights)
            )
        return torch.cat(blended)
