"""Kills and full disks, with a reader at work throughout."""

import errno
import multiprocessing
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count
from threading import Event

import psutil
import pytest

from nightrec.jobs.days import DAY
from nightrec.jobs.output.ledger import holding, latest, read_ledger
from nightrec.jobs.output.publish import publish, rollback
from nightrec.jobs.run import Run, run_folders
from nightrec.night import run_night
from nightrec.plan import plan
from nightrec.schemas.config import load_config
from nightrec.schemas.tables import TABLES
from tests import shop
from tests.output import config_in, interrupted, published, ready, seen, writer

pytestmark = pytest.mark.slow


@contextmanager
def polling(output):
    """Yields the runs that a reader of `latest` meets. A read that fails, fails the test."""
    met, over = set(), Event()

    def poll():
        while not over.wait(0.02):
            met.update(writer(latest(output, table)) for table in TABLES)

    with ThreadPoolExecutor(1) as thread:
        reader = thread.submit(poll)
        try:
            yield met
        finally:
            over.set()
    reader.result()


@pytest.mark.parametrize(
    ("day", "how"),
    [(11, "kill"), (12, "kill"), (12, "full disk")],
    ids=["same date", "new date", "full disk"],
)
@pytest.mark.parametrize("operation", [publish, rollback])
def test_cut_short_at_any_file_operation_it_is_all_or_nothing(tmp_path, operation, day, how):
    config = config_in(tmp_path, retention={"runs": 1, "rollbacks": 1})  # so that publishing also deletes
    output, processes = config.output, multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["tests.output", "pytest"])
    published(config, 10), published(config, 11)
    argument = run = ready(config, day)
    if operation is rollback:
        publish(run)
        argument = config
    before, saved = seen(output), shutil.copytree(output, tmp_path / "saved")
    operation(argument)
    after, outcomes = seen(output), []
    for number in count(1):
        shutil.rmtree(output)
        shutil.copytree(saved, output)
        with polling(output) as met:
            process = processes.Process(target=interrupted, args=(operation, number, how, argument))
            process.start()
            process.join()
            if process.exitcode == 0:
                break
            assert process.exitcode in ([-signal.SIGKILL] if how == "kill" else [errno.ENOSPC, 1])
            left_whole = how == "kill" or seen(output)
            ledger = read_ledger(config)  # as any next command does
            outcomes.append(seen(output))
            assert left_whole in (True, outcomes[-1])
            assert outcomes[-1] in (before, after)
            assert ledger.live.run_id == outcomes[-1][0]
            if operation is publish or outcomes[-1] == before:
                operation(argument)
            assert seen(output) == after
            with holding(config):
                assert not (output / ".pending").exists()
        assert met <= {before[0], after[0]}
    assert min(outcomes.count(before), outcomes.count(after)) > 10


def test_repeating_a_rollback_that_was_killed_withdraws_one_run(tmp_path):
    config = config_in(tmp_path)
    runs = [published(config, day) for day in (10, 11, 12)]
    for number in count(1):
        process = multiprocessing.get_context("forkserver").Process(
            target=interrupted, args=(rollback, number, "kill", config)
        )
        process.start()
        process.join()
        if (config.output / ".pending/intent.json").exists():
            break
    assert rollback(config).live.run_id == seen(config.output)[0] == runs[1]


def under_way(process, step, output):
    """Whether Spark is writing, or a model training, or else the command holds this step's lock."""
    assert process.poll() is None, f"the command ended before {step}"
    if written := {"ingest": "clean", "graphs": "cut1", "walks": "cut1/walks"}.get(step):
        return any(output.glob(f"runs/{shop.D}/*/{written}"))
    family = psutil.Process(process.pid)
    if step.startswith("fit_") and len(family.children(recursive=True)) < 2:
        return False
    return any(file.path.endswith(f"/.{step}.lock") for file in family.open_files())


def test_killed_in_every_step_a_night_leaves_no_process_and_ends_as_if_it_had_not_been(tmp_path):
    models, inputs = ["mnher"], {"events": shop.random_log()}
    path = shop.write_shop(
        tmp_path, inputs, target="buy", models=shop.QUICK, warm_start_days=0, gate={"min_lift": -1}
    )
    config = load_config(path)
    old = run_night(config, shop.D - DAY, ["popular"]).manifest.run_id
    command = [sys.executable, "-m", "nightrec", "run", path, "--date", str(shop.D), "--models", *models]
    helpers = 0
    with polling(config.output) as met:
        for step in plan(models, publish=False):
            with subprocess.Popen(command) as process:
                while not under_way(process, step.name, config.output):
                    time.sleep(0.01)
                children = psutil.Process(process.pid).children(recursive=True)
                process.kill()
            helpers += len(children)
            unreached = "report" if step.name == "report" else "gate"
            assert not Run.open(run_folders(config.output)[-1]).manifest.finished(unreached)
            assert not survivors(children)
        assert met == {old}
        subprocess.run(command, check=True)
    assert helpers >= 7  # Spark three times, and twice a trainer with its child
    assert len(run_folders(config.output, shop.D)) == 1
    unharmed = run_night(load_config(path, tmp_path / "unharmed"), shop.D, models)
    assert shop.published(config.output) == shop.published(unharmed.config.output)


def survivors(processes):
    def alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 60
    while (processes := list(filter(alive, processes))) and time.monotonic() < deadline:
        time.sleep(0.1)
    return processes
