"""Train one model on cut 1, then catch it up on cut 2. It needs nothing but the run's folder:

python -m nightrec.jobs.fit RUN_FOLDER MODEL
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch

from nightrec.jobs import child, storage
from nightrec.jobs.datasets import load_for_training, load_holdouts
from nightrec.jobs.run import Result, Run
from nightrec.jobs.warm import start_warm
from nightrec.models import registry
from nightrec.models.base import Model
from nightrec.models.trainer import Diverged, TrainedModel, best_device
from nightrec.schemas.errors import BoundToFail

PROBED_USERS = 32


def fit(run: Run, name: str) -> Result:
    if error := run.result("walks")["failed"].get(name):
        raise BoundToFail(f"its walks were not written: {error}")
    earlier, whole = load_for_training(run, 1, name), load_for_training(run, 2, name)
    if reason := registry.model_type(name).unsuited(whole.has):
        return {"skipped": reason}
    first = registry.create(name, run.config, earlier)
    if cold := start_warm(run, name, first):
        first.fit(load_holdouts(run, earlier).teachers, run.progress)
    else:
        first.resume(run.progress)
    second = registry.create(name, run.config, whole)
    second.inherit(first)
    second.catch_up(run.progress)
    for cut, model in enumerate((first, second), start=1):
        refuse_nan(model)
        with storage.replacing(run.model(name, cut)) as draft:
            model.save(draft)
    return {"device": str(best_device()), "start": f"cold, as {cold}" if cold else "warm"}


def refuse_nan(model: Model[Any]) -> None:
    """NaN would never rank, but nobody would hear of it."""
    users = np.flatnonzero(model.data.active)[:PROBED_USERS]
    scores = model.score(users, users % model.data.n_items) if len(users) else np.zeros(0)
    if np.isnan(scores).any() or any(tensor.isnan().any() for tensor in model.state_dict().values()):
        raise Diverged("the model gives NaN")


def _prepare(name: str) -> None:
    if issubclass(registry.model_type(name), TrainedModel):
        torch.optim.Adam([torch.empty(0)])  # the first optimiser imports for over a second


if __name__ == "__main__":
    if len(sys.argv) > 1:
        child.work(fit, Path(sys.argv[1]), sys.argv[2])
    child.serve(_prepare, fit)
