from datetime import date

import duckdb
import pandas as pd
import pyarrow as pa
import pytest

from nightrec.jobs import storage
from nightrec.jobs.output.ledger import latest
from nightrec.jobs.output.publish import publish
from nightrec.jobs.run import Run
from nightrec.opening import open_run
from nightrec.schemas.config import load_config
from nightrec.schemas.errors import InputError
from nightrec.schemas.tables import TABLES
from tests.shop import rows, write_shop


def ready(folder, day, **settings):
    """A run whose tables hold only its id."""
    config = load_config(write_shop(folder, {"events": "user_id,item_id\na,x\n"}, **settings))
    run = Run.open(open_run(config, date(2024, 3, day), ["popular"]))
    for name, schema in TABLES.items():
        storage.write_table(
            run.table(name), schema, [pa.Table.from_pylist([{"run_id": run.folder.name}], schema)]
        )
    return run


def files(output):
    paths = (
        path for path in output.rglob("*") if path.is_file() and not path.is_relative_to(output / "runs")
    )
    return {path: path.read_bytes() for path in paths}


def test_an_earlier_date_leaves_latest_alone_and_a_rerun_replaces_its_own(tmp_path):
    runs = [ready(tmp_path, day, seed=seed) for seed, day in enumerate((20, 20, 10))]
    for run in runs:
        publish(run)
    _, second, earlier = (run.manifest.run_id for run in runs)
    output = tmp_path / "out"
    for table in TABLES:
        assert rows(latest(output, table), "run_id") == [(second,)]
        assert pd.read_parquet(output / table).run_id.tolist() == [earlier, second]
        everything = duckdb.sql(f"SELECT date, run_id FROM '{output / table}/*/*.parquet'").fetchall()
        assert everything == [(date(2024, 3, 10), earlier), (date(2024, 3, 20), second)]


def test_a_reader_keeps_the_whole_old_file(tmp_path):
    old, new = ready(tmp_path, 20), ready(tmp_path, 21)
    publish(old)
    with latest(tmp_path / "out", "popular").open("rb") as reader:
        publish(new)
        assert reader.read() == old.table("popular").read_bytes()


def test_a_failure_while_copying_publishes_nothing(tmp_path):
    publish(ready(tmp_path, 20))
    before, broken = files(tmp_path / "out"), ready(tmp_path, 21)
    broken.table("metrics").unlink()
    with pytest.raises(FileNotFoundError):
        publish(broken)
    assert files(tmp_path / "out") == before
    assert not list(tmp_path.rglob("*.draft"))


def test_an_output_folder_belongs_to_one_name(tmp_path):
    rival = ready(tmp_path, 21, name="other")
    publish(ready(tmp_path, 20))
    with pytest.raises(InputError, match="holds the tables of `shop`"):
        publish(rival)
    with pytest.raises(InputError, match="holds the tables of `shop`"):
        ready(tmp_path, 22, name="other")
