"""Every read and write of the output folder that is not Spark's or DuckDB's own."""

import errno
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock
from pydantic import BaseModel, ValidationError

from nightrec.schemas.errors import InputError
from nightrec.schemas.records import FORMAT_VERSION

DRAFTS = ".*.draft"
"""What a kill may leave behind."""
NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write. It takes the place of `path` in one step, if the block ends well."""
    draft = path.parent / f".{uuid4().hex}.draft"
    draft.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield draft
        _flush(draft)
        merge(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def copy(source: Path, target: Path) -> None:
    with replacing(target) as draft:
        shutil.copyfile(source, draft)


def merge(source: Path, target: Path) -> None:
    """Move a file or folder by renames alone, so that each file appears whole."""
    if source.is_dir() and target.is_dir():
        for child in sorted(source.iterdir()):
            merge(child, target / child.name)
    else:
        source.replace(target)
        _flush(target.parent)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def locked(path: Path) -> FileLock:
    """Held until the block ends or its process dies."""
    return FileLock(path.with_name(f".{path.name}.lock"))


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_record(path: Path, record: BaseModel) -> None:
    write_text(path, record.model_dump_json(indent=2))


def read_record[Record: BaseModel](path: Path, kind: type[Record]) -> Record:
    try:
        return kind.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise InputError(f"{path} is damaged, or was written by a later nightrec: {error}") from None


def write_table(path: Path, schema: pa.Schema, parts: Iterable[pa.Table]) -> None:
    stamped = schema.with_metadata({"nightrec.format_version": str(FORMAT_VERSION)})
    with replacing(path) as draft, pq.ParquetWriter(draft, stamped, compression="zstd") as writer:
        for part in parts:
            writer.write_table(part)


def read_table(folder: Path) -> pa.Table:
    """What a Spark job wrote."""
    return pq.read_table(folder, partitioning=None)


def count_rows(folder: Path) -> int:
    return sum(pq.read_metadata(part).num_rows for part in folder.glob("*.parquet"))
