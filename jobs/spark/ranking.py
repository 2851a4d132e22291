"""The step `rank` on a cluster. The driver teaches the ranker, and the executors make the users' lists."""

from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from nightrec.jobs import rank as ranking
from nightrec.jobs import storage
from nightrec.jobs.run import Result, Run
from nightrec.jobs.serving import Block, Server
from nightrec.jobs.spark.session import session
from nightrec.models.ranking.ranker import Ranker
from nightrec.models.threads import in_threads
from nightrec.schemas.errors import ModelFailed
from nightrec.schemas.records import Lesson


def rank(run: Run) -> Result:
    return ranking.rank(run, on_cluster) | {"on_cluster": True}


def on_cluster(server: Server) -> Iterator[Block]:
    """A task takes a block of users for each of its cores, and leaves their rows in the run's folder."""
    run, context = server.run, session(server.run.config, server.run.manifest.files).sparkContext
    cores = int(context.getConf().get("spark.task.cpus", "1"))
    without = frozenset(run.manifest.models).difference(server.panel.sources)
    task = partial(_write_blocks, run.folder.absolute(), without, uuid4().hex)
    try:
        numbers = context.parallelize(range(server.n_blocks), -(-server.n_blocks // cores))
        outcomes = numbers.mapPartitions(task).collect()
        for outcome in outcomes:
            if isinstance(outcome, ModelFailed):
                raise outcome
        for number, over_caps in enumerate(outcomes):
            yield Block(storage.read_table(run.blocks / f"{number}.parquet"), over_caps)
    finally:
        storage.remove(run.blocks)


def _write_blocks(folder: Path, without: frozenset[str], attempt: str, numbers: Iterable[int]) -> list[Any]:
    """How many lists of each block pass a cap. A model's crash is returned, or Spark would lose its name."""

    def write(number: int) -> int:
        rows, over_caps = server.block(number)
        storage.write_table(server.run.blocks / f"{number}.parquet", rows.schema, [rows])
        return over_caps

    try:
        server = _server(folder, without, attempt)
        return in_threads(write, numbers)
    except ModelFailed as failure:
        return [failure]


@lru_cache(1)
def _server(folder: Path, without: frozenset[str], attempt: str) -> Server:
    """Spark keeps a Python process from one task to the next, so each loads the models once an attempt."""
    run = Run.open(folder)
    return Server(run, ranking.load_panel(run, 2, without), Ranker(storage.read_record(run.lesson, Lesson)))
