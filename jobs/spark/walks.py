"""Write the corpora of random walks that the night's models ask for."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from nightrec.jobs.datasets import load_graph
from nightrec.jobs.run import Result, Run
from nightrec.jobs.spark.session import session, store
from nightrec.models import registry
from nightrec.models.data import blocks
from nightrec.models.walking import Walker

SCHEMA = "start int, number int, nodes array<int>"
BATCH_TOKENS = 2_000_000


def write_walks(run: Run) -> Result:
    walks: dict[str, int] = {}
    for name in run.manifest.models:
        for graph, settings in registry.corpora(name, run.config).items():
            for cut in (1, 2):
                walker = Walker.of(load_graph(run, cut, graph), settings, run.config.seed)
                if walker.counts.any():
                    store(
                        corpus(session(run.config, run.manifest.files), walker), run.walks(cut, name, graph)
                    )
                walks[f"{name}.{graph}"] = int(walker.counts.sum())
    return {"walks": walks}


def corpus(spark: SparkSession, walker: Walker, partitions: int | None = None) -> DataFrame:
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

    return spark.range(len(walker.counts), numPartitions=partitions).mapInArrow(walk, SCHEMA)
