"""Vector models that learn by gradient descent, and those that reorder the top with a costlier head."""

import math
from abc import abstractmethod
from functools import cached_property

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from nightrec.models.data import Floats, Indices
from nightrec.models.metrics import Holdout, headline
from nightrec.models.sampling import Negatives
from nightrec.models.topk import Lists
from nightrec.models.trainer import TrainedModel, TrainingSettings
from nightrec.models.vectors import VectorModel, VectorSettings
from nightrec.schemas.tables import HEADLINE_K

ITEM_NORM_POWER = 0.2
"""Unit vectors learn far sooner, but cannot mark an item as popular. Items keep this power of their norm."""
RECALL_TEMPERATURE = 0.1


class DotProductSettings(TrainingSettings, VectorSettings):
    negatives: int = Field(1024, ge=1)
    """For softmax: the items that a whole batch shares."""
    popular_negatives: float = Field(0, ge=0, le=1)
    """For softmax: negatives are drawn by their number of users to this power, and weighted back."""
    temperature: float | None = Field(None, gt=0)
    """For softmax. Left out, it falls with the share of users' own items that are still eligible."""
    other_events: float = Field(4, ge=0)
    """The most positives from the other event types, for each one from the target."""


class DotProductModel[S: DotProductSettings](VectorModel[S], TrainedModel[S]):
    guess_temperature = 0.2

    @cached_property
    def negatives(self) -> Negatives:
        return Negatives(self.data, self.settings.negatives, self.settings.popular_negatives, self.device)

    @cached_property
    def temperature(self) -> float:
        """Recalling a user's own items takes a sharper softmax than guessing new ones."""
        sharpening = (self.guess_temperature - RECALL_TEMPERATURE) * self.data.eligible_history
        return self.settings.temperature or self.guess_temperature - sharpening

    def rescaled(self, z: Tensor, of_items: Tensor | bool) -> Tensor:
        """So that a score under softmax is a plain dot product."""
        norm: Tensor = torch.linalg.vector_norm(z, dim=-1).clamp(min=1e-12)
        return z * (norm.pow(ITEM_NORM_POWER * of_items - 1) / math.sqrt(self.temperature))[..., None]

    def reading(self, teachers: Holdout) -> float:
        """By the dot product alone. A costly head would take longer than the steps between two readings."""
        return headline(self.retrieve(teachers.users, HEADLINE_K).items, teachers)


class ReorderingModel[S: DotProductSettings](DotProductModel[S]):
    """A head moves items between the top places. The scores stay put, and so on one scale."""

    @property
    @abstractmethod
    def shortlist(self) -> int: ...

    @abstractmethod
    def reordered(self, users: Indices, items: Indices) -> Indices:
        """Each user's shortlist in the head's order, with any NO_ITEM still last."""

    def propose(self, users: Indices, k: int) -> Lists:
        items, scores = self.retrieve(users, max(k, self.shortlist))
        if self.shortlist:
            items[:, : self.shortlist] = self.reordered(users, items[:, : self.shortlist])
        return Lists(items[:, :k], scores[:, :k])

    def score(self, users: Indices, items: Indices) -> Floats:
        """Outside a user's shortlist, the dot product stands in."""
        scores = super().score(users, items)
        distinct, rows = np.unique(users, return_inverse=True)
        top = self.propose(distinct, max(self.shortlist, 1))
        for place in range(top.items.shape[1]):
            here = top.items[rows, place] == items
            scores[here] = top.scores[rows[here], place]
        return scores
