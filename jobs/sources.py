"""Which files an input's path covers."""

from glob import glob
from pathlib import Path

from nightrec.schemas.config import Config
from nightrec.schemas.errors import InputError

Files = dict[str, list[Path]]


def find_files(config: Config) -> Files:
    return {name: _expand(name, source.path) for name, source in config.inputs.sources.items()}


def _expand(name: str, path: Path) -> list[Path]:
    root = next(folder for folder in (path, *path.parents) if folder.exists())
    matches = [root] if root == path else glob(str(path.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    files = sorted({file for match in matches for file in _inside(root / match) if _is_data(file, root)})
    if not files:
        raise InputError(f"inputs.{name}: there is no file at {path}")
    for file in files:
        if file.name.startswith(("_", ".")) or ":" in file.name:
            raise InputError(f"inputs.{name}: Spark cannot read a file named {file.name}; rename it")
    return files


def _inside(path: Path) -> list[Path]:
    return [file for file in path.rglob("*") if file.is_file()] if path.is_dir() else [path]


def _is_data(file: Path, root: Path) -> bool:
    """Writers leave markers, checksums and drafts in a folder, under names such as _SUCCESS."""
    return not any(part.startswith(("_", ".")) for part in file.relative_to(root).parts)
