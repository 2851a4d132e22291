"""What the list rules cost in accuracy, and what the analyst's parts cost in time, for a published night:

python -m benchmarks.analyst OUTPUT... [--cap COLUMN]
"""

import shutil
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer

from benchmarks.common import live_run, nightrec, print_table
from nightrec.jobs.catalogue import load_titles
from nightrec.jobs.datasets import with_graphs
from nightrec.jobs.hindsight import hindsight
from nightrec.jobs.marking import gains
from nightrec.jobs.rank import heard_holdouts, load_panel, load_rules
from nightrec.jobs.report.write import report
from nightrec.jobs.run import Run
from nightrec.jobs.storage import read_record
from nightrec.models import similar
from nightrec.models.data import NO_ITEM, blocks
from nightrec.models.ranking.ranker import Ranker
from nightrec.models.ranking.teaching import cross_validate, teach
from nightrec.models.reasons.witnesses import Witnesses
from nightrec.models.reasons.wording import Wording
from nightrec.models.variety import diversity, likeness
from nightrec.schemas.config import ListRules
from nightrec.schemas.records import Lesson
from nightrec.schemas.tables import HEADLINE_K


def rule_costs(run: Run, caps: list[str]) -> Iterator[list[str]]:
    panel = load_panel(run, 1)
    (teachers, judges), data = heard_holdouts(run, panel), panel.features.data
    heard = panel.propose(teachers.users)
    ranker = teach(cross_validate(heard, teachers, 0)[0], heard, teachers, 0)
    tried = {"none": ListRules()} | {
        f"diversity {each}": ListRules(diversity=each) for each in (0.1, 0.3, 0.5)
    }
    for name, settings in (
        tried | {f"5 of one {cap}": ListRules(caps={cap: 5}) for cap in caps if run.clean("items").exists()}
    ).items():
        rules = load_rules(run, settings, data, panel.popular)
        if rules and settings.caps and not len(rules.caps):
            continue  # this set has no such column
        heard = replace(panel, rules=rules).propose(judges.users)
        orders = ranker.orders(heard)
        cost = gains(heard, ranker, orders, judges).get("rules_lift", (0, 0, 0))
        varied = diversity(ranker.served(heard, orders).items[:, :HEADLINE_K], likeness(data)).mean()
        yield [run.config.name, name, "{:+.4f} ({:+.4f} to {:+.4f})".format(*cost), f"{varied:.3f}"]


def times(run: Run, scratch: Path) -> dict[str, float]:
    seconds = defaultdict[str, float](float)

    @contextmanager
    def timed(part: str) -> Iterator[None]:
        started = time.monotonic()
        yield
        seconds[part] += time.monotonic() - started

    panel, ranker = load_panel(run, 2), Ranker(read_record(run.lesson, Lesson))
    data, titles = panel.features.data, load_titles(run, panel.features.data)
    witnesses, wording = Witnesses(panel, ranker.lesson), Wording(data, titles, run.config.graphs.neighbours)
    for users in blocks(np.arange(data.n_users), 2000):
        with timed("the lists"):
            lists = ranker.served(proposals := panel.propose(users)).items
        with timed("reasons"):
            rows, places = np.nonzero(lists != NO_ITEM)
            wording.of(users[rows], lists[rows, places], witnesses.testimony(proposals, lists)[1])
    with timed("similar items"):
        described, k = with_graphs(data, run, 2, similar.GRAPHS), panel.top_k
        list(
            similar.similar_items(described, titles, np.arange(data.n_items), k, panel.popular.overall(k + 1))
        )
    copy = Run.open(shutil.copytree(run.folder, scratch / "run"))
    for step in (hindsight, report):
        with timed(step.__name__):
            step(copy)
    (scratch / "config.yaml").write_text(run.config.model_dump_json(include={"name", "inputs", "output"}))
    with timed("explain, start to exit"):
        nightrec("explain", "config.yaml", "--top", "1", "--", data.ids.user[-1].as_py(), folder=scratch)
    return seconds


def main(outputs: list[Path], cap: list[str] | None = None) -> None:
    runs, seconds = [live_run(output) for output in outputs], []
    for run in runs:
        with TemporaryDirectory() as scratch:
            seconds.append(times(run, Path(scratch)))
    rows = [[part, *(f"{each[part]:.1f}" for each in seconds)] for part in seconds[0]]
    print_table(["seconds", *(run.config.name for run in runs)], rows)
    print()
    costs = [row for run in runs for row in rule_costs(run, cap or [])]
    print_table(["set", "rule", "change in NDCG@10", "diversity@10"], costs)


if __name__ == "__main__":
    typer.run(main)
