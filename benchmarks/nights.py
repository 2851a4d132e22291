"""Time a whole night of each set through the command, and score its published lists against the set's truth:

    python -m benchmarks.nights SET...

Each finished set is kept under benchmarks/results, so a second call resumes.
"""

import json
import shutil
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import typer

from benchmarks.common import RESULTS, judges_figures, print_table, timed_command, truth
from nightrec.jobs.datasets import item_indices
from nightrec.jobs.rank import load_panel
from nightrec.jobs.run import Run
from nightrec.models.data import NO_ITEM, Dataset, Indices
from nightrec.models.metrics import accuracy, headline
from nightrec.models.topk import top_up
from nightrec.schemas.tables import HEADLINE, HEADLINE_K, PUBLISHED_MODEL

BEST_PEERS = {
    "retail": 0.3381,
    "amazon": 0.0308,
    "alibaba": 0.3310,
    "taobao": 0.1329,
    "beauty": 0.0530,
    "movies": 0.1698,
    "lastfm": 0.2383,
    "yelp": 0.0585,
}
"""The NDCG@10 that came with each set, for its best tuned peer. They are not measured again here."""


def published(run: Run, data: Dataset) -> Indices:
    rows = pq.read_table(run.table("recommendations"), filters=pc.field("rank") <= HEADLINE_K)
    items, users = np.full((data.n_users, HEADLINE_K), NO_ITEM), pc.index_in(rows["user_id"], data.ids.user)
    items[users.to_numpy(), rows["rank"].to_numpy() - 1] = item_indices(rows["item_id"], data)
    return items


def measure(folder: Path, output: Path) -> dict[str, Any]:
    shutil.rmtree(output, ignore_errors=True)  # or finished steps would be skipped
    run, seconds = timed_command(folder / "nightrec.yaml", output)
    panel = load_panel(run, 2)
    wanted = truth(folder, panel.features.data)
    marks = accuracy(published(run, panel.features.data)[wanted.users], wanted, HEADLINE_K)[HEADLINE]
    spare = panel.popular.propose(wanted.users, HEADLINE_K)
    return {
        "truth": marks.mean(),
        "error": marks.std(ddof=1) / len(marks) ** 0.5,
        "judges": judges_figures(run)[PUBLISHED_MODEL],
        "served": run.result("rank")["served"],
        "alone": {
            name: headline(top_up(model.propose(wanted.users, HEADLINE_K), spare).items, wanted)
            for name, model in panel.sources.items()
        },
        "seconds": seconds,
    }


def print_results(results: dict[str, dict[str, Any]]) -> None:
    ratios = {
        name: found["truth"] / BEST_PEERS[name] for name, found in results.items() if name in BEST_PEERS
    }
    rows = [
        [
            name,
            *(f"{found[figure]:.4f}" for figure in ("truth", "error")),
            *((f"{BEST_PEERS[name]:.4f}", f"{ratios[name]:.2f}") if name in ratios else ("", "")),
            f"{found['judges']:.4f}",
            found["served"],
        ]
        for name, found in results.items()
    ]
    print_table(["set", "NDCG@10", "standard error", "best peer", "ratio", "judges", "served"], rows)
    if ratios:
        print(f"\nGeometric mean of the ratios: {geometric_mean(ratios.values()):.3f}")
    for part, style in (("alone", ".4f"), ("seconds", ".0f")):
        tables = [found[part] for found in results.values()]
        names = dict.fromkeys(name for table in sorted(tables, key=len, reverse=True) for name in table)
        rows = [
            [name, *(format(table[name], style) if name in table else "" for table in tables)]
            for name in names
        ]
        print()
        print_table([part, *results], rows)


def main(folders: list[Path]) -> None:
    results = {}
    for folder in folders:
        path = RESULTS / "nights" / f"{folder.name}.json"
        if not path.exists():
            path.write_text(json.dumps(measure(folder, path.with_suffix(""))))
        results[folder.name] = json.loads(path.read_text())
    print_results(results)


if __name__ == "__main__":
    typer.run(main)
