"""The loss that teaches the blend and the trees: a softmax over each user's row of candidates."""

import numpy as np
import torch

from nightrec.models.data import Floats, Indices
from nightrec.models.metrics import Holdout, ideal_gain
from nightrec.schemas.tables import HEADLINE_K

PADDING = -100
"""A score for a place with no item, which then has no share. Infinity would make NaN."""


def gains_of(items: Indices, holdout: Holdout) -> Floats:
    """What each candidate would add to NDCG in first place. A row adds up to 1 at most."""
    gains = holdout.hits(items) / ideal_gain(holdout.sizes, HEADLINE_K)[:, None]
    capped: Floats = (gains / gains.sum(axis=1, keepdims=True).clip(1)).astype(np.float32)
    return capped


def shares(scores: Floats) -> Floats:
    return torch.tensor(scores, dtype=torch.float32).softmax(1).numpy()


def cross_entropy(scores: Floats, gains: Floats) -> float:
    wanted = gains > 0
    return float(-gains[wanted].astype(float) @ np.log(shares(scores)[wanted].clip(1e-30)))


def slopes(scores: Floats, gains: Floats) -> tuple[Floats, Floats]:
    """Its first and second derivatives by each score, flat."""
    share = shares(scores)
    expected = share * gains.sum(axis=1, keepdims=True)
    return (expected - gains).ravel(), (expected * (1 - share)).ravel()
