"""The Spark session, shared by every job in this process."""

import logging
import os
import re
import shutil
import sys
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from pathlib import Path
from typing import Any

from pyspark.errors import PySparkRuntimeError
from pyspark.sql import DataFrame, SparkSession

from nightrec.schemas.config import Config
from nightrec.schemas.errors import InputError
from nightrec.schemas.records import Files

# No job passes pandas frames to Spark.
warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
logging.getLogger("py4j").setLevel(logging.WARNING)  # or Airflow shows its chatter in every task's log

TINY_INPUT_BYTES, SMALL_INPUT_BYTES = 2 * 2**20, 32 * 2**20
QUICK_JAVA = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=240m"
"""The first flag would shrink the code cache to what a long backfill fills."""
THRIFTY_JAVA = "-XX:G1PeriodicGCInterval=15000"
"""An idle driver gives its heap back, which training needs."""
JOBS_AT_ONCE = 3

ALWAYS = {
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.memory": "4g",
    "spark.sql.ansi.enabled": "true",
    "spark.sql.legacy.parquet.nanosAsLong": "true",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.legacy.javaCharsets": "true",  # or Windows' and Asian encodings are refused
    "spark.sql.csv.parser.columnPruning.enabled": "false",  # or a row's faults depend on the columns read
    "spark.sql.icu.caseMappings.enabled": "false",  # its tables take seconds to load
    "spark.sql.codegen.hugeMethodLimit": "8000",  # Java never compiles a longer method
    "spark.sql.codegen.cache.maxEntries": "2000",  # so that cut 2 finds what was compiled for cut 1
    "spark.python.sql.dataFrameDebugging.enabled": "false",
}
LOCAL = {"spark.driver.bindAddress": "127.0.0.1", "spark.driver.host": "127.0.0.1"}


def _sized(size: int) -> dict[str, str]:
    """On a small input, planning and compiling cost more than they save."""
    small = size < SMALL_INPUT_BYTES
    java = QUICK_JAVA if size < TINY_INPUT_BYTES else THRIFTY_JAVA
    log4j = Path(__file__).with_name("log4j2.properties").resolve().as_uri()
    return {
        "spark.sql.shuffle.partitions": "2" if small else "200",
        "spark.sql.adaptive.enabled": str(not small),
        "spark.driver.defaultJavaOptions": f"{java} -Duser.language=en -Dlog4j2.configurationFile={log4j}",
    }


def session(config: Config, files: Files) -> SparkSession:
    home = os.environ.get("JAVA_HOME")
    if not shutil.which(Path(home, "bin", "java") if home else "java"):
        raise InputError(
            "Spark needs Java 17 or later: install it, such as with `apt install openjdk-17-jre-headless`"
        )
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    size = sum(file.stat().st_size for each in files.values() for file in each.paths if file.exists())
    settings: dict[str, Any] = {
        **ALWAYS,
        **(LOCAL if config.spark.master.startswith("local") else {}),
        **_sized(size),
        **config.spark.conf,
        "spark.sql.session.timeZone": config.timezone,
    }
    try:
        return (
            SparkSession.builder.appName("nightrec")
            .master(config.spark.master)
            .config(map=settings)
            .getOrCreate()
        )
    except PySparkRuntimeError:
        raise InputError(
            "Spark did not start: check the `spark` settings, and that Java is 17 or later"
        ) from None


def together[Done](jobs: Iterable[Callable[[], Done]]) -> list[Done]:
    """One job is planned on one core, and its last tasks leave the others idle. Several fill the gaps."""
    with ThreadPoolExecutor(JOBS_AT_ONCE) as pool:
        futures = [pool.submit(job) for job in jobs]
        try:
            for future in as_completed(futures):
                future.result()
        finally:  # after a failure or a time-out, the others must not hold the step up
            pool.shutdown(wait=False, cancel_futures=True)
            while running := [future for future in futures if not future.done()]:
                SparkSession.active().sparkContext.cancelAllJobs()
                wait(running, timeout=1)
    return [future.result() for future in futures]


def literal(path: Path) -> str:
    """Spark reads every path as a glob."""
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", str(path))


def load(spark: SparkSession, path: Path) -> DataFrame:
    return spark.read.parquet(literal(path))


def store(frame: DataFrame, path: Path) -> DataFrame:
    """Write the frame, and return it as read from its files."""
    frame.write.parquet(str(path), mode="overwrite")
    return frame.sparkSession.read.schema(frame.schema).parquet(literal(path))
