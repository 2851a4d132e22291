"""Time and peak memory of a night on a made-up log that is all hubs, at three sizes:

python -m benchmarks.hubs
"""

import shutil
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import typer
import yaml

from benchmarks.common import NIGHT, RESULTS, print_table, resident, timed_command

SIZES = 12_500, 25_000, 50_000
MODELS = "mnher", "sage_cnn"
ISOLATED = 100


def write_hubs(folder: Path, n: int) -> Path:
    """n users and n items. User 0 has every item and is everyone's friend, everyone has item 0, and one tag
    is on every item. Each user has two items more. Some further users and items have nothing at all."""
    everyone, hub, random = np.arange(n), np.zeros(n, dtype=int), np.random.default_rng(0)
    tables = {
        "events": {
            "user_id": np.concatenate([hub, *[everyone] * 3]),
            "item_id": np.concatenate([everyone, hub, random.integers(n, size=2 * n)]),
        },
        "social": {"user_id": hub, "friend_id": everyone},
        "users": {"user_id": np.arange(n + ISOLATED)},
        "items": {"item_id": np.arange(n + ISOLATED), "tags": [["all"]] * n + [[]] * ISOLATED},
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, columns in tables.items():
        pq.write_table(pa.table(columns), folder / f"{name}.parquet")
    config = {
        "inputs": {name: f"{name}.parquet" for name in tables},
        "models": {name: {"max_steps": 20, "catch_up_passes": 1} for name in MODELS},
        "gate": {"min_lift": -1},  # barely trained, on noise, they lose to `popular`
    }
    (folder / "nightrec.yaml").write_text(yaml.safe_dump(config))
    return folder / "nightrec.yaml"


def measure(n: int) -> list[str]:
    folder, readings = RESULTS / "hubs" / str(n), []
    shutil.rmtree(folder, ignore_errors=True)
    config = write_hubs(folder, n)
    with ThreadPoolExecutor() as pool:
        night = pool.submit(timed_command, config, folder / "out", "--models", ",".join(MODELS))
        while wait([night], timeout=0.2).not_done:
            readings.append(resident())
    run, took = night.result()
    assert all(step.status == "done" for step in run.manifest.steps.values())
    seconds = took[NIGHT], took["graphs"], took["walks"]
    peaks = (max(reading[kind] for reading in readings) / 2**30 for kind in ("java", "python"))
    return [f"{n:,}", *(f"{each:.0f}" for each in seconds), *(f"{peak:.1f}" for peak in peaks)]


def main() -> None:
    header = ["n", "night, s", "graphs, s", "walks, s", "Java, GiB", "Python, GiB"]
    print_table(header, [measure(n) for n in SIZES])


if __name__ == "__main__":
    typer.run(main)
