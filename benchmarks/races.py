"""Race our models against other projects', one after the other on the same cores:

    python -m benchmarks.races lightgcn SET to RecBole LightGCN's best NDCG@10
    python -m benchmarks.races kgcn SET     to RecBole KGCN's best NDCG@10, and to rank for every user
    python -m benchmarks.races sasrec SET   to RecTools SASRec's best
    python -m benchmarks.races epoch SET    through one epoch of SASRec

Both sides train on the whole history. Their clocks stop while their lists are scored against the truth.
"""

import time
import timeit
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import typer

from benchmarks.common import NIGHT, prepare, print_table, timed_command, truth
from benchmarks.nights import published
from benchmarks.peers import kept, peer
from nightrec.jobs.datasets import item_indices, load_for_training
from nightrec.models import registry
from nightrec.models.base import Model
from nightrec.models.data import NO_ITEM, NONE, Dataset
from nightrec.models.metrics import Holdout, headline
from nightrec.models.sasrec import SasRec
from nightrec.models.sequence.model import SequenceSettings
from nightrec.schemas.tables import HEADLINE_K

app = typer.Typer()
SIZE = {"dimensions": 64, "layers": 1, "heads": 2, "length": 50, "negatives": 256}
PACE = {"max_steps": 400, "check_every": 5}
SEEDS = 3
EVERY = 10
"""Epochs between two scorings of RecBole's LightGCN."""


class Check(NamedTuple):
    seconds: float
    ndcg: float


class Track(NamedTuple):
    name: str
    data: Dataset
    wanted: Holdout

    @classmethod
    def of(cls, folder: Path, name: str) -> Track:
        data = load_for_training(prepare(folder, name), 2, name)
        return cls(name, data, truth(folder, data))

    def ours(self, settings: dict[str, Any], seed: int) -> tuple[Model[Any], list[Check]]:
        """The clock starts before the model is built."""
        kind, checks, started = registry.built_in(self.name), [], time.perf_counter()
        model = kind(kind.Settings(**PACE | settings), self.data, seed)

        def check(*_: object) -> None:
            nonlocal started
            seconds = time.perf_counter() - started
            checks.append(Check(seconds, model.quality(self.wanted)))
            started = time.perf_counter() - seconds

        model.fit(self.wanted[NONE], check)
        return model, checks

    def best(self, checks: list[tuple[float, dict[str, list[str]]]]) -> Check:
        """Of a peer's."""
        users, found = self.data.ids.user.take(self.wanted.users).to_pylist(), []
        nothing = [""] * HEADLINE_K  # for a user with no event, who gets none from our model either
        for seconds, lists in checks:
            items = item_indices(pa.chunked_array([lists.get(user, nothing) for user in users]), self.data)
            known = np.where(items < self.data.n_items, items, NO_ITEM).reshape(len(users), -1)
            found.append(Check(seconds, headline(known, self.wanted)))
        typer.echo(found, err=True)
        return max(found, key=lambda check: check.ndcg)

    def race(self, goal: Check, entrants: dict[str, dict[str, Any]]) -> Model[Any]:
        """Print each entrant's slowest time of its seeds. Returns the last model."""
        rows = [["the peer", f"{goal.ndcg:.4f}", f"{goal.seconds:.1f}", ""]]
        for label, settings in entrants.items():
            models, runs = zip(*(self.ours(settings, seed) for seed in range(SEEDS)), strict=True)
            seconds = max(next((at for at, ndcg in checks if ndcg >= goal.ndcg), np.inf) for checks in runs)
            best = np.mean([max(ndcg for _, ndcg in checks) for checks in runs])
            rows.append([label, f"{best:.4f}", f"{seconds:.1f}", f"{goal.seconds / seconds:.0f}"])
        print_table([self.name, "best NDCG@10", "s to the peer's best", "ratio"], rows)
        last: Model[Any] = models[-1]
        return last


@app.command()
def lightgcn(
    folder: Path, steps: int = 400, nights: bool = False, best: tuple[int, float] | None = None
) -> None:
    """The peer's pace is measured beside each run of ours. Its 300 epochs are scored once, and kept.

    `--best EPOCHS NDCG` spares those, where its best is known. `--nights` times whole commands too.
    """
    track = Track.of(folder, "lightgcn")
    how = {"name": "LightGCN", "folder": folder.resolve(), "every": EVERY}

    def scored() -> tuple[int, float]:
        checks = kept(f"lightgcn_{folder.name}", "recbole_training", epochs=300, **how)["checks"]
        top = track.best(checks)
        return EVERY * (1 + [seconds for seconds, _ in checks].index(top.seconds)), top.ndcg

    epochs, ndcg = best or scored()

    def theirs() -> float:
        return float(epochs * peer("recbole_training", epochs=EVERY, **how)["checks"][0][0] / EVERY)

    print(f"The peer is at its best after {epochs} epochs\n")
    before = theirs()
    track.race(Check(before, ndcg), {"ours, at the defaults": {"max_steps": steps}})
    rows = []
    for options in (["--models", "lightgcn"], []) if nights else ():
        with TemporaryDirectory() as output:
            run, took = timed_command(folder / "nightrec.yaml", Path(output), *options)
            seconds, after = took[NIGHT], theirs()
            ours = headline(published(run, track.data)[track.wanted.users], track.wanted)
        peers, before = (before + after) / 2, after
        label = " ".join(["nightrec run", *options])
        rows.append([label, f"{ours:.4f}", f"{seconds:.0f}", f"{peers:.0f}", f"{peers / seconds:.1f}"])
    if rows:
        print()
        print_table([folder.name, "NDCG@10", "s, start to exit", "the peer's training, s", "ratio"], rows)


@app.command()
def kgcn(folder: Path, epochs: int = 120) -> None:
    track = Track.of(folder, "kgacn")
    theirs = peer(
        "recbole_training", name="KGCN", folder=folder.resolve(), epochs=epochs, every=5, rankings=2
    )
    model = track.race(track.best(theirs["checks"]), {"ours, at the defaults": {}})
    everyone = np.arange(track.data.n_users)
    ours = min(timeit.repeat(lambda: model.propose(everyone, HEADLINE_K), number=1, repeat=8))
    ranking = theirs["ranking"]
    print(f"\nTo rank: {ours:.3f} s against {ranking:.2f} s, {ranking / ours:.0f} times as fast.")


@app.command()
def sasrec(folder: Path, epochs: int = 52) -> None:
    track = Track.of(folder, "sasrec")
    theirs = peer("rectools_sasrec", folder=folder, epochs=epochs, every=4, **SIZE)
    track.race(track.best(theirs["checks"]), {"ours, at its size": SIZE, "ours, at the defaults": {}})


@app.command()
def epoch(folder: Path) -> None:
    track = Track.of(folder, "sasrec")
    theirs = track.best(peer("rectools_sasrec", folder=folder, epochs=1, every=1, **SIZE)["checks"])
    steps = SasRec(SequenceSettings(**SIZE), track.data, 0).steps_per_pass
    ours = max(
        track.ours(SIZE | {"max_steps": steps, "check_every": steps}, seed)[1][0] for seed in range(SEEDS)
    )
    rows = [
        [label, f"{check.ndcg:.4f}", f"{check.seconds:.1f}", f"{theirs.seconds / check.seconds:.0f}"]
        for label, check in (("the peer", theirs), ("ours", ours))
    ]
    print_table(["one epoch", "NDCG@10 after it", "s", "ratio"], rows)


if __name__ == "__main__":
    app()
