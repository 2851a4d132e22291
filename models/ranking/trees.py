"""Boosted trees that correct the blend's scores on a shortlist."""

from typing import Any, NamedTuple, Self, cast

import lightgbm as lgb
import numpy as np
from numpy.typing import NDArray

from nightrec.models.data import Floats, Indices, Mask
from nightrec.models.ranking.listwise import PADDING, cross_entropy, slopes
from nightrec.models.threads import cores

TRUST = 0.7
"""The share of the blend's score that the trees start from. The rest is theirs to give or withhold."""
MOST_ROUNDS = 400
PATIENCE = 20
SETTINGS = {
    "learning_rate": 0.1,
    # Labels are few and noisy: small trees, random splits, strong shrinkage.
    "num_leaves": 15,
    "min_data_in_leaf": 50,
    "feature_fraction": 0.3,
    "extra_trees": True,
    "lambda_l2": 30,
    # Fine bins would let a count name one item, and the trees learn its luck in the holdout.
    "max_bin": 31,
    "bin_construct_sample_cnt": 50_000,
    "feature_pre_filter": False,
    "deterministic": True,
    "force_col_wise": True,
    "metric": "None",
    "verbose": -1,
}


class Shortlists(NamedTuple):
    features: Floats
    """Users × places × features."""
    blend: Floats

    @property
    def rows(self) -> Floats:
        return self.features.reshape(-1, self.features.shape[2])

    @property
    def start(self) -> Floats:
        return TRUST * self.blend

    def of(self, users: Mask) -> Self:
        return self if users.all() else type(self)(self.features[users], self.blend[users])


def try_trees(lists: Shortlists, gains: Floats, folds: Indices, seed: int) -> tuple[int, Floats]:
    """How many trees cross-validation supports, and each user's scores by a fold that left them out."""
    useful = gains.any(axis=1)
    of_rows, each = folds[useful].repeat(gains.shape[1]), np.unique(folds[useful])
    trial = lgb.cv(
        *_task(lists, gains, seed),
        MOST_ROUNDS,
        folds=[(np.flatnonzero(of_rows != fold), np.flatnonzero(of_rows == fold)) for fold in each],
        feval=lambda *given: ("loss", cross_entropy(*_by_user(gains.shape[1], *given)), False),
        callbacks=[lgb.early_stopping(PATIENCE, verbose=False)],
        return_cvbooster=True,
    )
    tried, unseen = cast(lgb.CVBooster, trial["cvbooster"]), lists.start
    for fold, trees in zip(each, tried.boosters, strict=True):
        unseen[folds == fold] = corrected(trees, lists.of(folds == fold), tried.best_iteration)
    return tried.best_iteration, unseen


def grow(lists: Shortlists, gains: Floats, rounds: int, seed: int) -> str:
    """The trees, as text."""
    return lgb.train(*_task(lists, gains, seed), rounds).model_to_string()


def corrected(trees: lgb.Booster, lists: Shortlists, rounds: int | None = None) -> Floats:
    change = trees.predict(lists.rows, num_iteration=rounds, raw_score=True, num_threads=cores())
    return lists.start + np.asarray(change, np.float32).reshape(lists.blend.shape)


def _task(lists: Shortlists, gains: Floats, seed: int) -> tuple[dict[str, Any], lgb.Dataset]:
    """A user whose shortlist holds nothing that they wanted has nothing to teach."""
    useful = gains.sum(axis=1) > 0
    lists = lists.of(useful)
    return (
        SETTINGS | {"seed": seed, "objective": lambda *given: slopes(*_by_user(gains.shape[1], *given))},
        lgb.Dataset(lists.rows, gains[useful].ravel(), init_score=lists.start.clip(PADDING).ravel()),
    )


def _by_user(width: int, scores: NDArray[Any], data: lgb.Dataset) -> tuple[Floats, Floats]:
    return scores.reshape(-1, width), np.reshape(cast(Floats, data.get_label()), (-1, width))
