"""Query a run's files with DuckDB."""

from collections.abc import Iterator
from contextlib import contextmanager
from glob import escape
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

Database = duckdb.DuckDBPyConnection
UNREADABLE = duckdb.Error, OSError
"""What a file raises that someone has deleted or damaged. For a torn page, DuckDB has no narrower error."""


@contextmanager
def database(views: dict[str, Path]) -> Iterator[Database]:
    """With a view of each Parquet file or folder."""
    with (
        TemporaryDirectory() as spill,
        duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": spill}) as connection,
    ):
        connection.execute("SET enable_progress_bar = false")
        for name, path in views.items():
            pattern = escape(str(path)) + ("/*.parquet" if path.is_dir() else "")
            connection.read_parquet(pattern, hive_partitioning=False).create_view(name)
        yield connection
