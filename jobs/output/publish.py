"""Put a run's tables and report where readers look, or take them back."""

import logging
from contextlib import suppress
from pathlib import Path

from nightrec.jobs import storage
from nightrec.jobs.output.ledger import commit, holding, latest, partition, pending
from nightrec.jobs.output.retention import tidy
from nightrec.jobs.run import Result, Run, run_folder, run_table
from nightrec.schemas.config import Config
from nightrec.schemas.errors import InputError, Refusal
from nightrec.schemas.ledger import Ledger
from nightrec.schemas.records import RunKey
from nightrec.schemas.tables import PUBLISHED, REPORT

log = logging.getLogger(__name__)


def publish(run: Run) -> Result:
    output, key = run.config.output, run.manifest.key
    with holding(run.config) as ledger:
        if withdrawn := next((each for each in (key, run.manifest.start) if each in ledger.withdrawn), None):
            which = "this run," if withdrawn == key else f"{withdrawn}, which this one started from,"
            raise Refusal(f"a rollback has withdrawn {which} so run the night afresh")
        Run.require_whole(run.folder)
        new = ledger.with_run(key)
        sources = {partition(output, table, key.date): run.table(table) for table in PUBLISHED}
        if newest := new.live == key:
            sources |= {latest(output, table): run.table(table) for table in PUBLISHED}
        commit(output, "publication", ledger, new, sources)
        log.info(f"Published {key.date} to {output}" + ("" if newest else "; `latest` stays at a later date"))
        with suppress(OSError):  # it is published all the same
            storage.copy(run.table(REPORT), run.report)
        tidy(run.config, new)
    return {"latest": newest}


def rollback(config: Config) -> Ledger:
    """Withdraw the live run. One who repeats a rollback that was killed does not mean a second."""
    output = config.output
    if not output.is_dir():
        raise InputError(f"nothing is published in {output}")
    unfinished = pending(output)
    with holding(config) as ledger:
        if unfinished and unfinished.action == "rollback":
            return ledger
        new = ledger.rolled_back()
        if not ledger.live or not new.live:
            raise InputError(
                f"{ledger.live} is the only one to be had: with it withdrawn, readers would find no table"
                if ledger.live
                else f"nothing is published in {output}"
            )
        sources = {latest(output, table): _stored(output, ledger, new.live, table) for table in PUBLISHED}
        if restored := new.standing.get(day := ledger.live.date):
            sources |= {
                partition(output, table, day): _stored(output, ledger, restored, table) for table in PUBLISHED
            }
        commit(output, "rollback", ledger, new, sources)
    return new


def _stored(output: Path, ledger: Ledger, key: RunKey, table: str) -> Path:
    """A date's partitions outlast its run's folder."""
    paths = [run_table(run_folder(output, key), table)]
    if ledger.standing[key.date] == key:
        paths.insert(0, partition(output, table, key.date))
    if found := next((path for path in paths if path.exists()), None):
        return found
    raise InputError(f"{key} cannot be brought back, as {paths[0]} is gone. Run that date again")
