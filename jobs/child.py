"""Train in a child process, so that a crash or a hang is one model's alone. It reports in JSON lines."""

import json
import os
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any

from nightrec.jobs.run import Result, Run
from nightrec.models.progress import Progress
from nightrec.schemas.errors import StepFailed

PARENT = "NIGHTREC_PARENT"
REPORT = "nightrec report: "
"""Sets a report apart from whatever a library prints."""
# glibc gives large blocks back to the system at once, so each training step would fault them in again.
REUSE_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**30), "MALLOC_TRIM_THRESHOLD_": str(2**31)}


def fit_in_child(run: Run, name: str) -> Result:
    command = [sys.executable, "-P", "-m", "nightrec.jobs.fit", str(run.folder), name]
    environment = {**REUSE_MEMORY, **os.environ, PARENT: str(os.getpid())}
    minutes = run.config.fit_timeout_minutes
    deadline = time.monotonic() + minutes * 60
    said: dict[str, Any] = {}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        timer = threading.Timer(minutes * 60, process.kill)
        timer.start()
        try:
            for line in process.stdout or ():
                printed, _, report = line.decode(errors="replace").partition(REPORT)
                sys.stderr.write(printed)
                if not report:
                    continue
                said = json.loads(report)
                if "progress" in said:
                    run.progress(*said["progress"])
            process.wait()
        finally:
            timer.cancel()
            process.kill()
    if "result" in said:
        return dict(said["result"])
    if time.monotonic() >= deadline:
        raise StepFailed(f"it ran past fit_timeout_minutes ({minutes:g})")
    raise StepFailed(said.get("error") or f"its process ended with status {process.returncode}")


def serve(work: Callable[[Progress], Result]) -> None:
    """The child's side."""

    def say(**message: object) -> None:
        print(REPORT + json.dumps(message), flush=True)

    if PARENT in os.environ:
        threading.Thread(target=_end_with, args=[int(os.environ[PARENT])], daemon=True).start()
    try:
        say(result=work(lambda *progress: say(progress=progress)))
    except Exception as error:
        traceback.print_exc()
        say(error=f"{type(error).__name__}: {error}")
        sys.exit(1)


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
