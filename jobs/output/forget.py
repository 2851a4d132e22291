"""Remove some users' rows from all that is stored. Cut short, it can be run again."""

from collections.abc import Iterable, Iterator
from functools import reduce
from operator import or_
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from safetensors.numpy import load_file, save_file

from nightrec.jobs import storage
from nightrec.jobs.output.ledger import holding
from nightrec.jobs.output.retention import retire
from nightrec.jobs.run import MANIFEST, Run, run_folders
from nightrec.models.carry import has_rows_of
from nightrec.schemas.config import Config
from nightrec.schemas.inputs import USER_COLUMNS
from nightrec.schemas.records import RunKey

PUBLISHED = ("latest", "recommendations/date=*")
BY_ID = dict.fromkeys(("clean", "rejected", "tables"), USER_COLUMNS) | {"attributes/user": ("id",)}
"""Where in a run's folder users are named, and by which columns."""
BY_INDEX = {"*": ("user",), "user_*": ("node", "neighbour")}
"""The same in a cut's folder, where they are numbered."""


class Erasure(NamedTuple):
    published_rows: int
    run_rows: int
    shaped: list[RunKey]
    """The runs whose models were trained on these users."""
    deleted: list[RunKey]


def forget(config: Config, users: list[str]) -> Erasure:
    ids, output = pa.array(users, pa.string()), config.output
    run_rows, shaped, deleted = 0, [], []
    with holding(config) as ledger:
        for draft in [path for place in PUBLISHED for path in output.glob(f"{place}/{storage.DRAFTS}")]:
            storage.remove(draft)
        files = [path for place in PUBLISHED for path in output.glob(f"{place}/*.parquet")]
        published_rows = _drop(files, USER_COLUMNS, ids)
        for folder in run_folders(output):
            if not (folder / MANIFEST).exists():
                storage.remove(folder)
                continue
            run = Run.open(folder)
            key, in_use = run.manifest.key, run.manifest.key in ledger.published
            if run.manifest.retired:
                retire(run, keep_manifest=in_use)
            elif in_use:
                shaped += [key] if _knows(run, ids) else []
                run_rows += _scrub(run, ids)
            elif not run.manifest.finished("ingest") or _knows(run, ids):
                retire(run, keep_manifest=False)  # or it might yet publish them
                deleted.append(key)
            else:
                run_rows += _drop(_parts(run.folder, "rejected"), USER_COLUMNS, ids)
    return Erasure(published_rows, run_rows, shaped, deleted)


def _knows(run: Run, ids: pa.Array) -> bool:
    return any(_count(path, USER_COLUMNS, ids) for path in _parts(run.folder, "clean"))


def _scrub(run: Run, ids: pa.Array) -> int:
    for draft in run.folder.rglob(storage.DRAFTS):
        storage.remove(draft)
    rows = sum(_scrub_cut(run, cut, ids) for cut in (1, 2))
    return rows + sum(_drop(_parts(run.folder, place), columns, ids) for place, columns in BY_ID.items())


def _scrub_cut(run: Run, cut: int, ids: pa.Array) -> int:
    """The vocabulary goes last, as all else is found by it. Its rows stay, blank, to keep the numbering."""
    vocabulary = storage.read_table(run.cut(cut, "users"))
    theirs = pc.is_in(vocabulary["id"], ids)
    indices = pc.indices_nonzero(theirs).cast(pa.int64())
    if not len(indices):
        return 0
    rows = sum(_drop(_parts(run.cut(cut), place), columns, indices) for place, columns in BY_INDEX.items())
    rows += _drop(_parts(run.holdout, "."), ("user",), indices) if cut == 1 else 0
    storage.remove(run.cut(cut, "walks"))  # only training reads them
    for path in run.folder.glob(str(run.model("*", cut).relative_to(run.folder))):
        tensors = load_file(path)
        for name in (name for name in tensors if has_rows_of("user", name)):
            tensors[name][indices.to_numpy()] = 0
        with storage.replacing(path) as draft:
            save_file(tensors, draft)
    (part,) = _parts(run.cut(cut), "users")
    _rewrite(part, [vocabulary.set_column(0, "id", pc.if_else(theirs, "", vocabulary["id"]))])
    return rows


def _parts(folder: Path, pattern: str) -> list[Path]:
    return sorted(folder.glob(f"{pattern}/**/*.parquet"))


def _theirs(path: Path, columns: Iterable[str], values: pa.Array) -> pc.Expression | None:
    tests = [pc.field(name).isin(values) for name in pq.read_schema(path).names if name in columns]
    return reduce(or_, tests) if tests else None


def _count(path: Path, columns: Iterable[str], values: pa.Array) -> int:
    if (theirs := _theirs(path, columns, values)) is None:
        return 0
    return sum(len(table.filter(theirs)) for table in _tables(path, list(columns)))


def _drop(files: list[Path], columns: Iterable[str], values: pa.Array) -> int:
    rows = 0
    for path in files:
        if found := _count(path, columns, values):
            others = pc.invert(_theirs(path, columns, values))
            _rewrite(path, (table.filter(others) for table in _tables(path)))
            rows += found
    return rows


def _tables(path: Path, columns: list[str] | None = None) -> Iterator[pa.Table]:
    with pq.ParquetFile(path) as file:
        yield from (pa.table(batch) for batch in file.iter_batches(columns=columns))


def _rewrite(path: Path, tables: Iterable[pa.Table]) -> None:
    storage.remove(path.with_name(f".{path.name}.crc"))  # Spark would refuse a file that no longer fits it
    storage.write_table(path, pq.read_schema(path), tables)
