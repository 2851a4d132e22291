"""Runs with token tables, for testing what happens to an output folder. Light enough to fork from."""

import errno
import os
import signal
import sys
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq

from nightrec.jobs import storage
from nightrec.jobs.output.ledger import latest
from nightrec.jobs.output.publish import publish
from nightrec.jobs.run import MANIFEST, Run, new_run_id, run_folder
from nightrec.schemas.config import Config
from nightrec.schemas.records import Manifest, StepRecord
from nightrec.schemas.tables import PUBLISHED, REPORT, TABLES

FILE_OPERATIONS = {"open", "os.rename", "os.remove", "os.mkdir", "os.rmdir", "fcntl.flock"}


def config_in(folder, **settings):
    return Config(**{"name": "shop", "inputs": {"events": "unread"}, "output": folder / "out", **settings})


def ready(config, day, start=None):
    """A run whose tables hold only its id."""
    day, unused = (
        date(2024, 3, day),
        {"models": [], "graphs": [], "files": {}, "recipe": "", "fingerprint": ""},
    )
    manifest = Manifest(run_id=new_run_id(), date=day, config=config, start=start, last_cold=day, **unused)
    run = Run(run_folder(config.output, manifest.key), manifest)
    with storage.locked(config.output / "nightrec.json"):
        storage.write_record(run.folder / MANIFEST, manifest)
    for name, schema in TABLES.items():
        row = pa.Table.from_pylist([{"run_id": manifest.run_id}], schema)
        storage.write_table(run.table(name), schema, [row])
    storage.write_text(run.table(REPORT), manifest.run_id)
    return run


def published(config, day):
    run = ready(config, day)
    run.record("publish", StepRecord(status="done", token="", after={}, seconds=0, result=publish(run)))
    return run.manifest.run_id


def writer(path):
    if path.suffix == ".html":
        return path.read_text()
    with pq.ParquetFile(path) as file:
        return file.read()["run_id"][0].as_py()


def seen(output):
    """The run in `latest`, and the run of each day. Every table must tell the same."""
    views = [
        (
            writer(latest(output, table)),
            {int(path.name[-2:]): writer(next(path.glob("[!.]*"))) for path in days},
        )
        for table in PUBLISHED
        for days in [(output / table).iterdir()]
    ]
    assert all(view == views[0] for view in views)
    return views[0]


def interrupted(operation, number, how, *arguments):
    """In a process of its own: die at this file operation, or find the disk full from it on."""
    done = 0

    def watch(event, details):
        nonlocal done
        done += event in FILE_OPERATIONS
        if event in FILE_OPERATIONS and done >= number:
            if how == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            needs_room = event == "os.mkdir" or (event == "open" and details[2] & os.O_CREAT)
            if needs_room and not isinstance(details[0], int) and not os.path.exists(details[0]):  # noqa: PTH110
                raise OSError(errno.ENOSPC, "No space left on device")

    sys.addaudithook(watch)
    try:
        operation(*arguments)
    except OSError as error:
        os._exit(error.errno)
    os._exit(0 if done < number else 1)
