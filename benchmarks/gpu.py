"""On a GPU: time each torch model's training against plain eager code, then a night's training and ranking.

    python -m benchmarks.gpu RUN_FOLDER

It needs no Spark, only the folder of a run with every model that has got past `walks`.
"""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import typer

from benchmarks.common import judges_figures, print_table
from nightrec.jobs.datasets import load_for_training
from nightrec.jobs.run import Run, fit_step
from nightrec.models import registry
from nightrec.models.data import Dataset
from nightrec.models.embedding import EmbeddingModel
from nightrec.models.sequence.model import SequenceModel
from nightrec.models.trainer import TrainedModel
from nightrec.night import take_step
from nightrec.plan import plan
from nightrec.schemas.tables import PUBLISHED_MODEL

BATCHES = {"mvef": 1024, "lightgcn": 1024, "mnher": 1024, "sage_cnn": 512, "kgacn": 128}
"""Positives: LightGCN's, GraphSAGE's and KGCN's. MVEF and MNHER take LightGCN's."""
HISTORIES = 128
"""In one of SASRec's batches."""
STEPS = 100


def seconds_of(work: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    started = time.perf_counter()
    work()
    torch.cuda.synchronize()
    return time.perf_counter() - started


def eager_step(model: TrainedModel[Any]) -> float:
    """Seconds, with torch's default Adam and no recording."""
    random, optimiser = torch.Generator(model.device), torch.optim.Adam(model.parameters())

    def steps(count: int) -> None:
        for _ in range(count):
            optimiser.zero_grad()
            model.loss(random).backward()
            optimiser.step()

    steps(5)
    return seconds_of(lambda: steps(STEPS)) / STEPS


def our_step(model: TrainedModel[Any]) -> float:
    """Seconds, from the first check on. Checks are counted."""
    every = model.settings.check_every
    checks = model.descend(every + STEPS, slow_down=False)
    next(checks)
    return seconds_of(lambda: list(checks)) / STEPS


def plain_pass(name: str, data: Dataset) -> float:
    """Seconds, with the paper's batches. A graph model has its one negative a positive."""
    kind = registry.built_in(name)
    model = kind(kind.Settings.model_validate({"loss": "bpr"} if name in BATCHES else {}), data, 0)
    if isinstance(model, EmbeddingModel):
        steps = model.steps_per_pass * model.positives.batch_size / BATCHES[name]
        model.positives.batch_size = BATCHES[name]
    else:
        assert isinstance(model, SequenceModel)
        assert data.sequences
        followed, length = (np.bincount(data.sequences.users) - 1).clip(0), model.settings.length
        steps = np.ceil(followed / length).sum() / HISTORIES  # each history is cut and padded on its own
        model.baskets.steps_per_pass = math.ceil(followed.sum() / length / HISTORIES)
    return float(steps * eager_step(model))


def race(run: Run, name: str) -> list[str] | None:
    data = load_for_training(run, 2, name)
    kind = registry.built_in(name)
    if not issubclass(kind, TrainedModel) or kind.unsuited(data.has):
        return None
    model = registry.create(name, run.config, data, {"replay": True})
    assert isinstance(model, TrainedModel)
    ours, eager = (model.steps_per_pass * step(model) for step in (our_step, eager_step))
    plain = plain_pass(name, data)
    return [name, *(f"{1000 * each:.0f}" for each in (plain, eager, ours)), f"{plain / ours:.1f}"]


def main(folder: Path) -> None:
    run = Run.open(folder)
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}\n")
    rows = [row for name in run.manifest.models if name in registry.ON_GPU and (row := race(run, name))]
    print_table(["a pass, ms", "plain", "eager at our batch size", "replayed", "ratio"], rows)
    for step in plan(run.manifest.models):
        if step.name == "rank" or step.name.startswith("fit_"):
            take_step(step, folder)
    run = Run.open(folder)
    steps = {name: fit_step(name) for name in run.manifest.models} | {PUBLISHED_MODEL: "rank"}
    rows = [
        [steps[name], f"{run.manifest.steps[steps[name]].seconds:.1f}", f"{figure:.4f}"]
        for name, figure in judges_figures(run).items()
        if name in steps
    ]
    print()
    print_table(["step", "s", "judges' NDCG@10"], rows)


if __name__ == "__main__":
    typer.run(main)
