"""Make a published night's lists again: here, and on a Spark master with one worker and with two.

python -m benchmarks.cluster OUTPUT
"""

import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet as pq
import typer

from benchmarks.common import live_run, print_table
from infra.local_spark import local_spark
from nightrec.jobs.rank import load_panel
from nightrec.jobs.serving import Server, Spread, on_cores
from nightrec.jobs.spark.ranking import on_cluster
from nightrec.jobs.spark.session import session
from nightrec.jobs.storage import read_record
from nightrec.models.ranking.ranker import Ranker
from nightrec.schemas.config import Spark
from nightrec.schemas.records import Lesson


def timed(spread: Spread, server: Server) -> list[str]:
    started = time.perf_counter()
    rows = pa.concat_tables(block.rows for block in spread(server))
    seconds = time.perf_counter() - started
    stored = pq.read_table(server.run.table("recommendations"), columns=rows.column_names)
    return [f"{seconds:.0f}", "yes" if rows.cast(stored.schema) == stored else "NO"]


def main(output: Path) -> None:
    run = live_run(output)
    server = Server(run, load_panel(run, 2), Ranker(read_record(run.lesson, Lesson)))
    rows = [["this process", *timed(on_cores, server)]]
    for workers in (1, 2):
        with TemporaryDirectory() as home, local_spark(Path(home), workers) as spark:
            config = run.config.model_copy(update={"spark": Spark(**spark)})
            server.run = replace(run, manifest=run.manifest.model_copy(update={"config": config}))
            with session(config, run.manifest.files):
                rows.append([f"workers of one core: {workers}", *timed(on_cluster, server)])
    print_table([f"{server.data.n_users:,} users", "s", "the published rows"], rows)


if __name__ == "__main__":
    typer.run(main)
