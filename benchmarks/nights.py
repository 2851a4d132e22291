"""Time a whole night of each set through the command, and score it against the set's truth:

    python -m benchmarks.nights SET...

Each finished set is kept under benchmarks/results, so a second call resumes.
"""

import json
import shutil
import time
from pathlib import Path

import typer

from benchmarks.common import RESULTS, command, print_table, truth
from nightrec.jobs.datasets import load_dataset
from nightrec.jobs.rank import Source
from nightrec.jobs.run import fit_step
from nightrec.models.metrics import HEADLINE, HEADLINE_K, accuracy
from nightrec.models.registry import MODELS


def measure(folder: Path, output: Path) -> dict[str, dict[str, str]]:
    shutil.rmtree(output, ignore_errors=True)  # or finished steps would be skipped
    started = time.monotonic()
    run = command(folder / "nightrec.yaml", output)
    seconds = {"night": time.monotonic() - started} | {
        name: step.seconds for name, step in run.manifest.steps.items()
    }
    data = load_dataset(run, 2)
    wanted, ndcg = truth(folder, data), {}
    for name in MODELS:
        if "skipped" in run.result(fit_step(name)):
            ndcg[name] = ""
            continue
        lists, _ = Source.load(run, name, 2, data).lists(wanted.users, run.config.top_k)
        ndcg[name] = f"{accuracy(lists.items, wanted, HEADLINE_K)[HEADLINE].mean():.4f}"
    return {
        "NDCG@10": ndcg | {"served": run.result("rank")["served"]},
        "seconds": {name: f"{value:.0f}" for name, value in seconds.items()},
    }


def main(folders: list[Path]) -> None:
    results = {}
    for folder in folders:
        path = RESULTS / "nights" / f"{folder.name}.json"
        if not path.exists():
            path.write_text(json.dumps(measure(folder, path.with_suffix(""))))
        results[folder.name] = json.loads(path.read_text())
    for title, columns in results[folders[0].name].items():
        print_table([title, *columns], ([name, *result[title].values()] for name, result in results.items()))
        print()


if __name__ == "__main__":
    typer.run(main)
