"""The step `rank` on a cluster. The driver teaches the ranker, and the executors make the users' lists."""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import torch
from py4j.protocol import Py4JJavaError
from pyspark.resource import ResourceProfileBuilder, TaskResourceRequests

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
    """A task takes a whole executor, so that its cores share one copy of the models: a block for each."""
    run, context = server.run, session(server.run.config, server.run.manifest.files).sparkContext
    cores, without = _executor_cores(context), frozenset(run.manifest.models).difference(server.panel.sources)
    whole_executor = ResourceProfileBuilder().require(TaskResourceRequests().cpus(cores)).build
    numbers = context.parallelize(range(server.n_blocks), math.ceil(server.n_blocks / cores))
    task = partial(_write_blocks, run.folder.absolute(), without, uuid4().hex, cores)
    storage.remove(run.blocks)
    try:
        for number, over_caps in enumerate(
            numbers.mapPartitions(task).withResources(whole_executor).collect()
        ):
            yield Block(storage.read_table(run.blocks / f"{number}.parquet"), over_caps)
    except Py4JJavaError:
        for fault in run.blocks.glob("*.failed"):
            raise ModelFailed(fault.read_text(encoding="utf-8"), fault.stem) from None
        raise
    finally:
        context.cancelAllJobs()
        storage.remove(run.blocks)


def _executor_cores(context: Any) -> int:
    """Of the smallest. Python's API does not tell them."""
    context.range(1).count()  # waits for an executor
    listed = context._jsc.sc().statusStore().executorList(True)
    executors = map(listed.apply, range(listed.size()))
    return min((int(each.totalCores()) for each in executors if each.id() != "driver"), default=1)


def _write_blocks(
    folder: Path, without: frozenset[str], attempt: str, cores: int, numbers: Iterable[int]
) -> list[int]:
    """Returns how many lists of each block pass a cap."""

    def write(number: int) -> int:
        rows, over_caps = server.block(number)
        storage.write_table(server.run.blocks / f"{number}.parquet", rows.schema, [rows])
        return over_caps

    torch.set_num_threads(cores)
    try:
        server = _server(folder, without, attempt)
        return in_threads(write, numbers)
    except ModelFailed as failure:  # Spark tries again, and in the end passes on no more than a traceback
        storage.write_text(Run.open(folder).blocks / f"{failure.model}.failed", str(failure))
        raise


@lru_cache(1)
def _server(folder: Path, without: frozenset[str], attempt: str) -> Server:
    """Spark keeps a Python process from one task to the next, so each loads the models once an attempt."""
    run = Run.open(folder)
    return Server(run, ranking.load_panel(run, 2, without), Ranker(storage.read_record(run.lesson, Lesson)))
