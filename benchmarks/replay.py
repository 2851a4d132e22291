"""Run a log's nights in a row with the cheap models. Then try one night more, on damaged copies of it:

python -m benchmarks.replay CONFIG FIRST LAST

The log must be one file of comma-separated text. Dates that are published are not run again.
"""

from collections.abc import Iterator
from datetime import date, datetime
from pathlib import Path

import pandas as pd
import typer

from benchmarks.common import RESULTS, print_table
from nightrec.jobs.days import DAY, days_from
from nightrec.jobs.output.ledger import read_ledger
from nightrec.jobs.run import fit_step
from nightrec.night import run_night
from nightrec.schemas.config import Config, load_config
from nightrec.schemas.errors import Refusal

CHEAP = ["popular", "history", "item_knn", "trending"]


def night(config: Config, day: date, models: list[str]) -> str:
    try:
        run = run_night(config, day, models)
    except Refusal as refusal:
        return "refused: " + "; ".join(line.strip() for line in str(refusal).splitlines() if "gate." in line)
    return "published, " + str(run.result(fit_step(models[0]))["start"]).partition(",")[0]


def megabytes(folder: Path) -> str:
    return f"{sum(path.stat().st_size for path in folder.rglob('*')) / 1e6:.1f}"


def damaged(config: Config, day: date, folder: Path) -> Iterator[tuple[str, Config]]:
    (source,) = config.inputs.sources("events").values()
    rows = pd.read_csv(source.path, dtype=str)
    user, time = (source.columns.get(name) or name for name in ("user_id", "timestamp"))
    tonight = rows[time].str.startswith(str(day))
    logs = {
        "the log cut to a tenth": rows[::10],
        "the day cut to a tenth": rows[~tonight | (rows.index % 10 == 0)],
        "the day's events gone": rows[~tonight],
        "all user ids in a new format": rows.assign(**{user: "C" + rows[user]}),
        "the day's user ids in a new format": rows.assign(
            **{user: rows[user].mask(tonight, "C" + rows[user])}
        ),
    }
    for damage, log in logs.items():
        log.to_csv(path := folder / "damaged.csv", index=False)
        inputs = config.inputs.model_copy(update={"events": source.model_copy(update={"path": path})})
        yield damage, config.model_copy(update={"inputs": inputs})


def main(path: Path, first: datetime, last: datetime) -> None:
    config, rows = load_config(path, RESULTS / "replay" / "out"), []
    for day in days_from(first.date(), last.date()):
        verdict = "published" if day in read_ledger(config).standing else night(config, day, CHEAP)
        rows.append([f"{day:%a %F}", verdict, megabytes(config.output / "runs")])
    print_table(["night", "verdict", "runs/, MB"], rows)
    day = last.date() + DAY
    nights = [
        [damage, night(each, day, CHEAP)] for damage, each in damaged(config, day, config.output.parent)
    ]
    print_table([str(day), "verdict"], [*nights, ["the log as it is", night(config, day, CHEAP)]])


if __name__ == "__main__":
    typer.run(main)
