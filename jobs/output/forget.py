"""Remove some users' rows from all that is stored. Cut short, it can be run again."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from safetensors.numpy import load_file, save_file

from nightrec.jobs import storage
from nightrec.jobs.output.ledger import PENDING, commit, holding
from nightrec.jobs.output.retention import retire
from nightrec.jobs.report.erasure import erase, label
from nightrec.jobs.run import MANIFEST, Run, run_folders, stored_manifest
from nightrec.models.carry import has_rows_of
from nightrec.schemas.config import Config
from nightrec.schemas.inputs import MISFIT, USER_COLUMNS
from nightrec.schemas.records import RunKey

PUBLISHED = ("latest", "recommendations/date=*")
REPORTS = ("latest", "report/date=*", "runs/*/*", "runs/*/*/tables")
BY_ID = {"attributes/user": ("id",)} | dict.fromkeys(("rejected", "tables", "clean"), USER_COLUMNS)
"""Where in a run's folder users are named, and by which columns. `clean` is last: it shows who is left."""
BY_INDEX = {
    "*": ("user",),
    "user_*": ("node",),
    "user_projection": ("neighbour",),
    "user_friends": ("neighbour",),
}
"""The same in a cut's folder, where they are numbered."""


@dataclass
class Erasure:
    published_rows: int = 0
    run_rows: int = 0
    shaped: list[RunKey] = field(default_factory=list)
    """The runs whose models were trained on these users."""
    deleted: list[RunKey] = field(default_factory=list)
    unread: list[Path] = field(default_factory=list)


def forget(config: Config, users: list[str]) -> Erasure:
    ids, output, erasure = pa.array(users, pa.string()), config.output, Erasure()
    with holding(config) as ledger:
        commit(output, "deletion", ledger, ledger.model_copy(update={"forgets": True}), {})
        files = [path for place in PUBLISHED for path in output.glob(f"{place}/*.parquet")]
        erasure.published_rows = _drop(files, USER_COLUMNS, ids, scratch=output / PENDING)
        storage.remove(output / PENDING)
        for folder in run_folders(output):
            if manifest := stored_manifest(folder):
                _erase(Run(folder, manifest), manifest.key in ledger.published, ids, erasure)
            elif (folder / MANIFEST).exists():
                erasure.unread.append(folder)
            else:
                storage.remove(folder)
        labels = set(map(label, users))
        for report in (path for place in REPORTS for path in output.glob(f"{place}/report.html")):
            erase(report, labels)
    return erasure


def _erase(run: Run, published: bool, ids: pa.Array, erasure: Erasure) -> None:
    if run.manifest.retired:
        retire(run, keep_manifest=published)
    elif not published and (not run.manifest.finished("ingest") or _knows(run, ids)):
        retire(run, keep_manifest=False)  # or it might yet publish them
        erasure.deleted.append(run.manifest.key)
    else:
        if _knows(run, ids):
            erasure.shaped.append(run.manifest.key)
            for draft in run.folder.rglob(storage.DRAFTS):
                storage.remove(draft)
            erasure.run_rows += sum(_scrub_cut(run, cut, ids) for cut in (1, 2))
        _drop(_parts(run.folder, "rejected"), ("reason",), pa.array([MISFIT]))
        erasure.run_rows += sum(
            _drop(_parts(run.folder, place), names, ids) for place, names in BY_ID.items()
        )


def _knows(run: Run, ids: pa.Array) -> bool:
    return any(_count(path, USER_COLUMNS, ids) for path in _parts(run.folder, "clean"))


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
    for path in run.models.glob(f"*/cut{cut}.safetensors"):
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


def _drop(files: list[Path], columns: Iterable[str], values: pa.Array, scratch: Path | None = None) -> int:
    rows = 0
    for path in files:
        if found := _count(path, columns, values):
            others = pc.invert(_theirs(path, columns, values))
            _rewrite(path, (table.filter(others) for table in _tables(path)), scratch)
            rows += found
    return rows


def _tables(path: Path, columns: list[str] | None = None) -> Iterator[pa.Table]:
    with pq.ParquetFile(path) as file:
        yield from (pa.table(batch) for batch in file.iter_batches(columns=columns))


def _rewrite(path: Path, tables: Iterable[pa.Table], scratch: Path | None = None) -> None:
    """With `scratch`, no draft lies where readers look."""
    storage.remove(path.with_name(f".{path.name}.crc"))  # Spark would refuse a file that no longer fits it
    draft = scratch / path.name if scratch else path
    storage.write_table(draft, pq.read_schema(path), tables)
    storage.merge(draft, path)
