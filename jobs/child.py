"""Train in a child process, so that a crash or a hang is one model's alone.

One trainer process imports torch, and forks for each model. It is asked, and reports, in JSON lines.
"""

import ctypes
import gc
import json
import os
import signal
import subprocess
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from nightrec.jobs.run import Result, Run
from nightrec.models.importing import imported
from nightrec.schemas.errors import BoundToFail, StepFailed

PARENT = "NIGHTREC_PARENT"
REPORT = "nightrec report: "
"""Sets a report apart from whatever a library prints."""
# glibc gives large blocks back to the system at once, so each training step would fault them in again.
REUSE_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**30), "MALLOC_TRIM_THRESHOLD_": str(2**31)}
PR_SET_PDEATHSIG = 1

Fit = Callable[[Run, str], Result]
_thread = threading.local()
"""A trainer dies with the thread that started it."""


def fit_in_child(run: Run, name: str) -> Result:
    if reason := run.result("walks")["unsuited"].get(name):
        return {"skipped": reason}
    minutes, trainer = run.config.fit_timeout_minutes, _trainer()
    assert trainer.stdin
    assert trainer.stdout
    deadline, timer = time.monotonic() + minutes * 60, threading.Timer(minutes * 60, trainer.kill)
    said: dict[str, Any] = {}
    timer.start()
    try:
        print(json.dumps([str(run.folder.absolute()), name]), file=trainer.stdin, flush=True)
        while "status" not in said and (line := trainer.stdout.readline()):
            printed, _, report = line.partition(REPORT)
            sys.stderr.write(printed)
            said |= json.loads(report or "{}")
            if progress := said.pop("progress", None):
                run.progress(*progress)
    finally:
        timer.cancel()
        if "status" not in said:
            trainer.kill()
            trainer.communicate()
    if "result" in said:
        return dict(said["result"])
    if time.monotonic() >= deadline:
        raise BoundToFail(f"it ran past fit_timeout_minutes ({minutes:g})")
    if "error" in said:
        raise (BoundToFail if said["lasting"] else StepFailed)(said["error"])
    status = said.get("status", trainer.returncode)
    if status == -signal.SIGKILL:
        raise StepFailed("its process was killed, most likely for lack of memory")
    raise StepFailed(f"its process ended with status {status}")


def _trainer() -> subprocess.Popen[str]:
    trainer: subprocess.Popen[str] | None = getattr(_thread, "trainer", None)
    if trainer is None or trainer.poll() is not None:
        trainer = _thread.trainer = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**REUSE_MEMORY, **os.environ, PARENT: str(os.getpid())},
            errors="replace",
        )
    return trainer


def _serve() -> NoReturn:
    """The trainer's side. What `prepare` imports for one model is there for the next."""
    _end_with(int(os.environ[PARENT]))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    gc.disable()  # this process only imports
    # The only other threads are those of Arrow's allocator and of BLAS, which both expect a fork.
    warnings.filterwarnings("ignore", "This process .* is multi-threaded")
    trainer, fitting = os.getpid(), imported("nightrec.jobs.fit")
    for request in sys.stdin:
        folder, name = json.loads(request)
        fitting.prepare(name)
        gc.freeze()  # so that no fork searches, and so copies, what was imported
        sys.stdout.flush()
        if not (child := os.fork()):
            _end_with(trainer)
            gc.enable()
            with suppress(OSError):  # short of memory, the kernel should take this process first
                Path("/proc/self/oom_score_adj").write_text("1000")
            _work(fitting.fit, Path(folder), name)
        _say(status=os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    os._exit(0)  # tearing torch down takes seconds, and reports what was frozen as leaks


def _work(fit: Fit, folder: Path, name: str) -> NoReturn:
    try:
        _say(result=fit(Run.open(folder, progress=lambda *progress: _say(progress=progress)), name))
        os._exit(0)
    except BaseException as error:
        traceback.print_exc()
        lasting = isinstance(error, ArithmeticError | BoundToFail)
        _say(error=f"{type(error).__name__}: {error}", lasting=lasting)
    finally:
        os._exit(1)


def _say(**message: object) -> None:
    print(REPORT + json.dumps(message), flush=True)


def _end_with(parent: int) -> None:
    """The kernel sees to it, so that it holds even for a process that hangs."""
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


if __name__ == "__main__":
    _serve()
