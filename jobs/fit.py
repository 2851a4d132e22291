"""Train one model on cut 1, then catch it up on cut 2. It needs nothing but the run's folder:

python -m nightrec.jobs.fit RUN_FOLDER MODEL
"""

import sys
from pathlib import Path

from nightrec.jobs import child, storage
from nightrec.jobs.datasets import load_for_training, load_holdouts
from nightrec.jobs.run import Result, Run
from nightrec.models import registry
from nightrec.models.trainer import best_device
from nightrec.schemas.errors import StepFailed


def fit(run: Run, name: str) -> Result:
    if error := run.result("walks")["failed"].get(name):
        raise StepFailed(f"its walks were not written: {error}")
    earlier, whole = load_for_training(run, 1, name), load_for_training(run, 2, name)
    if reason := registry.model_type(name).unsuited(whole):
        return {"skipped": reason}
    first = registry.create(name, run.config, earlier)
    first.fit(load_holdouts(run, earlier).teachers, run.progress)
    second = registry.create(name, run.config, whole)
    second.inherit(first)
    second.catch_up(run.progress)
    for cut, model in enumerate((first, second), start=1):
        with storage.replacing(run.model(name, cut)) as draft:
            model.save(draft)
    return {"device": str(best_device())}


if __name__ == "__main__":
    child.serve(lambda progress: fit(Run.open(Path(sys.argv[1]), progress=progress), sys.argv[2]))
