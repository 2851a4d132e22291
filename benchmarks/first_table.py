"""Time the way from a raw export to published tables, through the commands and with no edit to the config:

python -m benchmarks.first_table LOG...
"""

import shutil
import time
from pathlib import Path

import typer

from benchmarks.common import RESULTS, judges_figures, live_run, nightrec, print_table
from nightrec.schemas.tables import FALLBACK, PUBLISHED_MODEL

CONFIG = "nightrec.yaml"


def timed(folder: Path, *arguments: str) -> float:
    started = time.monotonic()
    nightrec(*arguments, folder=folder)
    return time.monotonic() - started


def measure(log: Path) -> list[str]:
    folder = RESULTS / "first_table" / log.name.partition(".")[0]
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    commands = ("init", str(log.absolute())), ("check", CONFIG), ("run", CONFIG)
    seconds = [f"{timed(folder, *command):.0f}" for command in commands]
    run = live_run(folder / "out")
    marks = judges_figures(run)
    accuracy = (f"{marks[name]:.4f}" for name in (PUBLISHED_MODEL, FALLBACK))
    return [log.name, str(run.funnels["events"]), *seconds, *accuracy]


def main(logs: list[Path]) -> None:
    header = ["log", "rows", "`init`, s", "`check`, s", "`run`, s", "judges' NDCG@10", "`popular`'s"]
    print_table(header, [measure(log) for log in logs])


if __name__ == "__main__":
    typer.run(main)
