"""Write the corpora of random walks that the night's models ask for."""

import logging
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession

from nightrec.jobs.datasets import load_graph
from nightrec.jobs.run import Result, Run
from nightrec.jobs.spark.graphs import GRAPHS
from nightrec.jobs.spark.session import session, store
from nightrec.models import registry
from nightrec.models.data import blocks
from nightrec.models.walking import Walker

log = logging.getLogger(__name__)

SCHEMA = "start int, number int, nodes array<int>"
BATCH_TOKENS = 2_000_000


def write_walks(run: Run) -> Result:
    """A failure here is one model's alone. Its training then fails with the same reason."""
    failed, unsuited = {}, {}
    lacking = GRAPHS.keys() - run.result("graphs")["graphs"] | (set() if run.timed else {"times"})
    for model in run.manifest.models:
        try:
            # Told here that it lacks a whole input, a model's task need not import torch and load the log.
            if reason := registry.model_type(model, run.config).unsuited(lambda trait: trait not in lacking):
                unsuited[model] = reason
                continue
            for (graph, settings), cut in product(registry.corpora(model, run.config).items(), (1, 2)):
                walker = Walker.of(load_graph(run, cut, graph), settings, run.config.seed)
                if walker.counts.any():
                    write_corpus(
                        session(run.config, run.manifest.files), walker, run.walks(cut, model, graph)
                    )
        except Exception as error:
            log.exception(f"The walks for {model} failed")
            failed[model] = f"{type(error).__name__}: {error}"
    return {"failed": failed, "unsuited": unsuited}


def write_corpus(spark: SparkSession, walker: Walker, path: Path, partitions: int | None = None) -> None:
    """A row a walk. Each task has the whole pruned graph, and walks from its own share of the nodes."""
    shared = spark.sparkContext.broadcast(walker)

    def walk(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        walker = shared.value
        tokens = walker.counts.max() * (walker.settings.steps + 1 / walker.settings.stop)
        for batch in batches:
            for starts in blocks(np.array(batch["id"]), int(BATCH_TOKENS / tokens) + 1):
                (bounds, nodes), counts = walker.walks_from(starts), walker.counts[starts]
                numbers = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
                yield pa.record_batch(
                    {
                        "start": nodes[bounds[:-1]],
                        "number": numbers.astype(np.int32),
                        "nodes": pa.ListArray.from_arrays(bounds, nodes),
                    }
                )

    try:
        store(spark.range(len(walker.counts), numPartitions=partitions).mapInArrow(walk, SCHEMA), path)
    finally:
        shared.destroy()
