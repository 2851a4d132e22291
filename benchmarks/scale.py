"""Time and peak memory of each step, for nights on made-up logs of 1 and 10 million events:

    python -m benchmarks.scale [--models A,B] [--steps N]

`--steps` gives each trained model that many steps and one pass to catch up. A finished step is kept under
benchmarks/results, so a second call resumes.
"""

import json
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import typer
import yaml

from benchmarks.common import RESULTS, command, judges_figures, print_table, resident
from nightrec.jobs.run import Run, run_folders
from nightrec.models import registry
from nightrec.models.trainer import TrainedModel
from nightrec.schemas.tables import FALLBACK, PUBLISHED_MODEL

SIZES = [10**6, 10**7]
DAYS, LAST = 120, date(2024, 4, 30)
CLUB_ITEMS = 200


def skewed(random: np.random.Generator, bound: int, count: int, power: float) -> Any:
    """The chance of n falls as (n + 10) ** -power."""
    odds = (np.arange(bound) + 10.0) ** -power
    return random.choice(bound, count, p=odds / odds.sum())


def write_log(folder: Path, events: int, steps: int | None) -> Path:
    """A user for ten events, and an item for a hundred. Half of a user's events are on their club's items."""
    random, n_users, n_items = np.random.default_rng(0), events // 10, events // 100
    users = np.append(np.arange(n_users), skewed(random, n_users, events - n_users, 0.6))
    clubs = n_items // CLUB_ITEMS
    own = skewed(random, CLUB_ITEMS, events, 1) * clubs + users % clubs
    end = np.datetime64(LAST, "us") + np.timedelta64(1, "D")
    tables = {
        "events": {
            "user_id": users,
            "item_id": np.where(random.random(events) < 0.5, own, skewed(random, n_items, events, 1)),
            "event": pa.array(["view", "buy"]).take((random.random(events) < 0.3).astype(int)),
            "timestamp": end - random.integers(1, DAYS * 86_400, events).astype("timedelta64[s]"),
        },
        "items": {
            "item_id": np.arange(n_items),
            "category": [f"c{item % clubs}" for item in range(n_items)],
            "brand": [f"b{brand}" for brand in skewed(random, n_items // 20, n_items, 1)],
        },
        "users": {"user_id": np.arange(n_users), "region": [f"r{user % 20}" for user in range(n_users)]},
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, columns in tables.items():
        pq.write_table(pa.table(columns), folder / f"{name}.parquet")
    trained = [name for name in registry.MODELS if issubclass(registry.built_in(name), TrainedModel)]
    config = {
        "inputs": {name: f"{name}.parquet" for name in tables},
        "target": "buy",
        "models": {name: {"max_steps": steps, "catch_up_passes": 1} for name in trained if steps},
    }
    (folder / "nightrec.yaml").write_text(yaml.safe_dump(config))
    return folder / "nightrec.yaml"


def measure(events: int, models: str | None, steps: int | None) -> tuple[Run, dict[str, float]]:
    """The run, and the peak of all its processes during each step, in GB."""
    folder = RESULTS / "scale" / f"{events}-{models or 'all'}-{steps or 'default'}"
    config, path = folder / "nightrec.yaml", folder / "peaks.json"
    if not config.exists():
        write_log(folder, events, steps)
    peaks: dict[str, float] = json.loads(path.read_text()) if path.exists() else {}
    options, peak = ["--date", str(LAST), *(["--models", models] if models else [])], 0
    with ThreadPoolExecutor() as pool:
        night, ended = pool.submit(command, config, folder / "out", *options), False
        while not ended:
            ended, peak = not wait([night], timeout=0.5).not_done, max(peak, sum(resident().values()))
            runs = filter(None, map(Run.whole, run_folders(folder / "out")[-1:]))
            if fresh := [step for run in runs for step in run.manifest.steps if step not in peaks]:
                peaks, peak = peaks | dict.fromkeys(fresh, peak / 1e9), 0
                path.write_text(json.dumps(peaks))
    return night.result(), peaks


def main(sizes: list[int] = SIZES, models: str | None = None, steps: int | None = None) -> None:
    runs, peaks = zip(*(measure(events, models, steps) for events in sizes), strict=True)
    seconds = [{name: step.seconds for name, step in run.manifest.steps.items()} for run in runs]
    rows = [
        [
            name,
            *(f"{each[name]:.0f}" for each in seconds),
            f"{seconds[-1][name] / max(seconds[0][name], 0.01):.1f}",
            *(f"{each[name]:.1f}" for each in peaks),
            str(runs[-1].result(name).get("shrunk") or runs[-1].result(name).get("error", "")),
        ]
        for name in seconds[0]
    ]
    units = [f"{events:,}, {unit}" for unit in ("s", "GB") for events in sizes]
    print_table(["step", *units[: len(sizes)], "ratio", *units[len(sizes) :], "note"], rows)
    for events, run, each in zip(sizes, runs, seconds, strict=True):
        ours, popular = (judges_figures(run)[name] for name in (PUBLISHED_MODEL, FALLBACK))
        print(f"{events:,}: {sum(each.values()):.0f} s. Judges' NDCG@10 {ours:.4f}; popular's {popular:.4f}")


if __name__ == "__main__":
    typer.run(main)
