"""What the judges lose when a model is left out, on the nights that benchmarks.nights has kept:

    python -m benchmarks.left_out OUTPUT...

The models propose once. Only the blend and the trees are fitted again, on the teachers, with the night's
number of trees. Each row is kept under benchmarks/results, so a second call resumes.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

from benchmarks.common import RESULTS, live_run, print_table
from nightrec.jobs.rank import heard_holdouts, load_panel
from nightrec.jobs.run import Run
from nightrec.jobs.storage import read_record
from nightrec.models.data import NO_ITEM
from nightrec.models.metrics import PerUser, accuracy
from nightrec.models.ranking.panel import Proposals
from nightrec.models.ranking.pool import DEPTH, Pool
from nightrec.models.ranking.teaching import teach
from nightrec.models.registry import MODELS
from nightrec.schemas.records import Lesson
from nightrec.schemas.tables import BLEND, HEADLINE, HEADLINE_K, TREES

PAPERS = {"mvef", "sage_cnn", "kgacn", "mnher", "sr_kga"}
GROUPS = {name: {name} for name in MODELS} | {
    "the five papers' models": PAPERS,
    "those, `lightgcn` and `sasrec`": PAPERS | {"lightgcn", "sasrec"},
}
NOTHING = "nothing"


def without(proposals: Proposals, names: set[str]) -> Proposals:
    """The models' opinions go, and so do the candidates that only they proposed."""
    pool = proposals.pool
    kept = [place for place, name in enumerate(pool.models) if name not in names]
    items = np.where((pool.places[kept] < DEPTH).any(axis=0), pool.items, NO_ITEM)
    models = [pool.models[place] for place in kept]
    return replace(proposals, pool=Pool(models, pool.users, items, pool.scores[kept], pool.places[kept]))


def measure(run: Run, folder: Path) -> dict[str, PerUser]:
    lesson, panel = read_record(run.lesson, Lesson), load_panel(run, 1)
    groups = {NOTHING: set[str]()} | {
        label: names for label, names in GROUPS.items() if names & set(lesson.models)
    }
    paths = {label: folder / f"{label}.npy" for label in groups}
    if missing := [label for label in groups if not paths[label].exists()]:
        folder.mkdir(parents=True, exist_ok=True)
        teachers, judges = heard_holdouts(run, panel)
        proposed = [panel.propose(holdout.users) for holdout in (teachers, judges)]
        for label in missing:
            taught, judged = (without(each, groups[label]) for each in proposed)
            orders = teach(lesson, taught, teachers, run.config.seed).orders(judged)
            lists = judged.filled(orders[TREES if lesson.choice == TREES else BLEND])
            np.save(paths[label], accuracy(lists.items, judges, HEADLINE_K)[HEADLINE])
    return {label: np.load(path) for label, path in paths.items()}


def main(outputs: list[Path]) -> None:
    found = [measure(live_run(output), RESULTS / "left_out" / output.name) for output in outputs]
    rows = []
    for label in GROUPS:
        losses = [
            100 * (each[NOTHING] - each[label]) / each[NOTHING].mean() for each in found if label in each
        ]
        if losses:
            means, variances = np.array([(loss.mean(), loss.var(ddof=1) / len(loss)) for loss in losses]).T
            shown = (
                f"{mean:.1f}" + "*" * int(abs(mean) > 1.96 * v**0.5)
                for mean, v in zip(means, variances, strict=True)
            )
            overall = f"{means.mean():.1f} ± {1.96 * variances.sum() ** 0.5 / len(losses):.1f}"
            rows.append([label, *(next(shown) if label in each else "" for each in found), overall])
    print_table(["% of NDCG@10 lost without", *(output.name for output in outputs), "mean"], rows)


if __name__ == "__main__":
    typer.run(main)
