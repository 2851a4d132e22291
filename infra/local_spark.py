"""A real Spark master and its workers on this machine, listening on loopback alone."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pyspark

HOST = "127.0.0.1"
SPARK = Path(pyspark.__file__).parent


@contextmanager
def local_spark(home: Path, workers: int = 2, cores: int = 1) -> Iterator[dict[str, Any]]:
    """Runs until the block ends. Yields the `spark` section of a config."""
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    url, logs = f"spark://{HOST}:{port}", [home / f"worker{number}.log" for number in range(workers)]
    home.mkdir(parents=True, exist_ok=True)
    environment = os.environ | {
        "SPARK_HOME": str(SPARK),
        "SPARK_LOCAL_IP": HOST,
        "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
        "PYSPARK_PYTHON": sys.executable,
    }

    def start(log: Path, kind: str, *arguments: object) -> subprocess.Popen[bytes]:
        command = [SPARK / "bin" / "spark-class", f"org.apache.spark.deploy.{kind}", *arguments]
        with log.open("wb") as file:
            process = subprocess.Popen(
                [*map(str, command), "--host", HOST, "--webui-port", "0"],
                env=environment,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        started.callback(process.wait)
        started.callback(os.killpg, process.pid, signal.SIGKILL)  # its executors too
        return process

    with ExitStack() as started:
        _wait_for(
            "elected leader", home / "master.log", start(home / "master.log", "master.Master", "--port", port)
        )
        size = "--cores", cores, "--memory", "2g"
        processes = [
            start(log, "worker.Worker", url, *size, "--work-dir", log.with_suffix("")) for log in logs
        ]
        for log, process in zip(logs, processes, strict=True):
            _wait_for("Successfully registered", log, process)
        yield {"master": url, "conf": {"spark.driver.bindAddress": HOST, "spark.driver.host": HOST}}


def _wait_for(words: str, log: Path, process: subprocess.Popen[bytes], seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while words not in log.read_text(errors="replace"):
        if process.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError(f"Spark did not start: see {log}")
        time.sleep(0.2)
