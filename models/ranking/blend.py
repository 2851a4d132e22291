"""The simple blend: a weighted sum of the models' standard scores."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize

from nightrec.models.data import NO_ITEM, Floats
from nightrec.models.ranking.listwise import PADDING, cross_entropy, slopes
from nightrec.models.ranking.pool import Pool

PRIOR = 0.1
IMPERSONAL_PRIORS = {"popular": 0.025, "trending": 0.025}
"""Lower, so that these two do not outvote the one source that knows something of a new user."""
PULL = 30
"""Toward the priors. They settle the blend where the teachers are few, or none."""
MOST_USERS = 2500
"""Plenty, for one weight a model."""


def fit_blend(pool: Pool, gains: Floats) -> dict[str, float]:
    """No weight is below 0, so a model that fails its teachers is at worst ignored."""
    rows = np.flatnonzero(gains.any(axis=1))
    rows = rows[:: 1 + len(rows) // MOST_USERS]
    pool, gains = pool[rows], gains[rows]
    flat = torch.from_numpy(np.ascontiguousarray(pool.scores)).flatten(1)
    padding = np.where(pool.items == NO_ITEM, np.float32(PADDING), 0)
    priors = np.array([IMPERSONAL_PRIORS.get(model, PRIOR) for model in pool.models])

    def cost(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        scores = (flat.new_tensor(weights) @ flat).numpy().reshape(gains.shape) + padding
        slope = (flat @ torch.from_numpy(slopes(scores, gains)[0])).numpy()
        stray = weights - priors
        return cross_entropy(scores, gains) + PULL * float(stray @ stray) / 2, slope + PULL * stray

    found = minimize(cost, priors, jac=True, method="L-BFGS-B", bounds=[(0, None)] * len(flat), tol=1e-6)
    return dict(zip(pool.models, map(float, found.x), strict=True))


def blended(pool: Pool, weights: dict[str, float]) -> Floats:
    scores = sum(
        np.float32(weights[model]) * scores for model, scores in zip(pool.models, pool.scores, strict=True)
    )
    return np.where(pool.items == NO_ITEM, np.float32(-np.inf), scores)
