"""Train one model on cut 1, then catch it up on cut 2. It needs nothing but the run's folder:

python -m nightrec.jobs.fit RUN_FOLDER MODEL
"""

import gc
import json
import math
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch

from nightrec.jobs import memory, storage
from nightrec.jobs.datasets import create_model, load_for_training, load_holdouts
from nightrec.jobs.run import Result, Run
from nightrec.jobs.warm import start_warm
from nightrec.models import registry
from nightrec.models.base import Model
from nightrec.models.data import Vocabulary
from nightrec.models.trainer import Diverged, TrainedModel, best_device
from nightrec.schemas.errors import BoundToFail
from nightrec.schemas.records import Sizing
from nightrec.schemas.tables import FALLBACK

PROBED_USERS = 32


def fit(run: Run, name: str) -> Result:
    if error := run.result("walks")["failed"].get(name):
        raise BoundToFail(f"its walks were not written: {error}")
    room = math.inf if name == FALLBACK else memory.host_room(run)  # with no fallback there is no night
    whole = load_for_training(run, 2, name)
    if reason := registry.model_type(name, run.config).unsuited(whole.has):
        return {"skipped": reason}
    shrunk = memory.shrunk(run, name, whole, room)
    storage.write_record(run.sizing(name), Sizing(shrunk=shrunk))
    ids, cold = _fit_earlier(run, name, shrunk)
    gc.collect()  # only one cut's model is held at a time
    second = create_model(run, name, whole)
    second.start_from(run.model(name, 1), ids)
    second.catch_up(run.progress)
    _save(second, run.model(name, 2))
    return {"device": str(best_device()), "start": f"cold, as {cold}" if cold else "warm", "shrunk": shrunk}


def _fit_earlier(run: Run, name: str, shrunk: dict[str, Any]) -> tuple[Vocabulary, str | None]:
    """Cut 1's ids, and why its model started cold, if it did."""
    first = create_model(run, name, load_for_training(run, 1, name))
    if cold := start_warm(run, name, first, shrunk):
        first.fit(load_holdouts(run, first.data).teachers, run.progress)
    else:
        first.resume(run.progress)
    _save(first, run.model(name, 1))
    return first.data.ids, cold


def _save(model: Model[Any], path: Path) -> None:
    refuse_nan(model)
    with storage.replacing(path) as draft:
        model.save(draft)


def refuse_nan(model: Model[Any]) -> None:
    """NaN would never rank, but nobody would hear of it."""
    users = np.flatnonzero(model.data.active)[:PROBED_USERS]
    scores = model.score(users, users % model.data.n_items) if len(users) else np.zeros(0)
    if np.isnan(scores).any() or any(tensor.isnan().any() for tensor in model.state_dict().values()):
        raise Diverged("the model gives NaN")


def prepare(name: str) -> None:
    """Import all that this model's training will. A user's own code waits for the process that runs it."""
    if name in registry.MODELS and issubclass(registry.built_in(name), TrainedModel):
        torch.optim.Adam([torch.empty(0)])  # the first optimiser imports for over a second


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    print(json.dumps(fit(Run.open(Path(sys.argv[1])), sys.argv[2])))
