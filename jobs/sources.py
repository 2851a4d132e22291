"""Which files an input's path covers."""

import logging
import os
from glob import glob
from pathlib import Path

from nightrec.schemas.config import Config
from nightrec.schemas.errors import InputError

log = logging.getLogger(__name__)

Files = dict[str, list[Path]]
HIDDEN = ("_", ".")
DATA_SUFFIXES = (".parquet", ".csv", ".tsv", ".txt", ".gz")


def find_files(config: Config, only: str | None = None) -> Files:
    files = {}
    for name, source in config.inputs.sources.items():
        if only and name != only:
            continue
        try:
            files[name] = _expand(source.path)
        except OSError as error:
            raise InputError(f"inputs.{name}: {error}") from None
    return files


def root_of(path: Path) -> Path:
    """The path itself or, for a glob, the folder that it starts from."""
    return next(folder for folder in (path, *path.parents) if folder.exists())


def _expand(path: Path) -> list[Path]:
    root = root_of(path)
    matches = ["."] if root == path else glob(str(path.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    files = sorted({file for match in matches for file in _inside(root / match) if _is_data(file, root)})
    if not files:
        raise OSError(f"there is no file at {path}")
    for file in files:
        file.stat()  # a link may lead nowhere
        if file.name.startswith(HIDDEN) or ":" in file.name:
            raise OSError(f"Spark cannot read a file named {file.name}; rename it")
    return files


def _inside(path: Path) -> list[Path]:
    def fail(error: OSError) -> None:
        raise error

    if not path.is_dir():
        return [path]
    return [
        Path(folder, name)
        for folder, _, names in os.walk(path, onerror=fail, followlinks=True)
        for name in names
    ]


def _is_data(file: Path, root: Path) -> bool:
    """Writers leave markers, checksums and drafts in a folder, under names such as _SUCCESS."""
    hidden = any(part.startswith(HIDDEN) for part in file.relative_to(root).parts)
    if hidden and file.suffix in DATA_SUFFIXES:
        log.warning(f"{file} is not read: a name that starts with _ or . marks a draft")
    return not hidden
