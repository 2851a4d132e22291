"""The pages that are made from the types. `make docs` writes them, and a test holds them to the code."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from nightrec.models.registry import MODELS, built_in
from nightrec.schemas.config import Config
from nightrec.schemas.section import Section
from nightrec.schemas.sources import Described, Inputs, Log, Source
from nightrec.schemas.tables import DICTIONARY, METRICS
from nightrec.schemas.walks import WalkSettings

LINKS = {
    "inputs": "inputs.md",
    "lists": "lists.md#list-rules",
    "models": "#models",
    "own_models": "python.md#your-own-model",
    "fit_memory_gb": "sizing.md#memory",
    "warm_start_days": "operations.md#warm-starts",
    "graphs": "graphs.md",
    "gate": "gate.md",
    "retention": "operations.md#retention",
    "airflow": "airflow.md#the-dag",
    "spark": "sizing.md#more-machines",
}
BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


def dictionary() -> Iterator[str]:
    yield "# Data dictionary\n"
    yield "Generated from `schemas/tables.py`. [Tables](tables.md) says where they lie and how they are made."
    for name, table in DICTIONARY.items():
        yield f"\n## {name}\n\n{table.about}"
        rows = [[f"`{column}`", str(kind), meaning] for column, (kind, meaning) in table.columns.items()]
        yield _table(["column", "type", "meaning"], rows)
    yield _table(["metric", "meaning"], [[f"`{metric}`", meaning] for metric, meaning in METRICS.items()])


def reference() -> Iterator[str]:
    yield "# Config reference\n"
    yield "Generated from the config's types. [Config](config.md) has an example, and how to get a first one."
    yield _keys(Config)
    yield "\n## inputs\n\nEvery input may be given in this long form."
    yield _keys(Source)
    for inputs, kind in (("`events`", Log), ("`items` and `users`", Described)):
        yield f"\nFor {inputs}, also:"
        yield _keys(kind, Source)
    for name, field in Config.model_fields.items():
        if (section := _section(field)) and section is not Inputs:
            yield f"\n## {name}"
            yield _keys(section)
    yield "\n## models\n"
    yield "As in `models: {mvef: {layers: 2}}`. [Models](models/README.md) says what each does."
    yield "Where a companion's setting has no default, the teachers choose it."
    yield _settings()
    yield "\nUnder `walks`:"
    yield _keys(WalkSettings)


def _keys(section: type[Section], beyond: type[Section] = Section) -> str:
    rows = [
        [f"[`{key}`]({LINKS[key]})" if section is Config and key in LINKS else f"`{key}`", *cells]
        for key, field in section.model_fields.items()
        if key not in beyond.model_fields
        for cells in [(_default(field), _values(field), _meaning(section, key))]
    ]
    return _table(["key", "default", "values", "meaning"], rows)


def _settings() -> str:
    """A row for each setting, meaning and default, with all the models that have it."""
    holders = defaultdict(list)
    for name in MODELS:
        section = built_in(name).Settings
        for key, field in section.model_fields.items():
            holders[key, _meaning(section, key), _default(field), _values(field)].append(f"`{name}`")
    rows, last = [], None
    for (key, meaning, default, values), names in sorted(holders.items(), key=lambda each: each[0][:2]):
        first, last = (key, meaning) != last, (key, meaning)
        rows.append([f"`{key}`" * first, ", ".join(names), default, values, meaning * first])
    return _table(["setting", "models", "default", "values", "meaning"], rows)


def _section(field: FieldInfo) -> type[Section] | None:
    kind = field.annotation
    return kind if isinstance(kind, type) and issubclass(kind, Section) else None


def _meaning(section: type[Section], key: str) -> str:
    """A subclass that only changes the default keeps the words."""
    for kind in section.mro():
        if issubclass(kind, Section) and key in kind.model_fields and kind.model_fields[key].description:
            return " ".join(str(kind.model_fields[key].description).split())
    raise ValueError(f"{section.__name__}.{key} needs a docstring")


def _default(field: FieldInfo) -> str:
    if field.is_required() or _section(field) or field.default in (None, {}, []):
        return ""
    value = to_jsonable_python(field.default)
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def _values(field: FieldInfo) -> str:
    kinds = (field.annotation, *get_args(field.annotation))
    choices = [f"`{choice}`" for kind in kinds if get_origin(kind) is Literal for choice in get_args(kind)]
    bounds = [
        f"{sign} {getattr(limit, name):,}"
        for limit in field.metadata
        for name, sign in BOUNDS.items()
        if hasattr(limit, name)
    ]
    return ", ".join(choices + bounds)


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    return "".join("\n| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |" for cells in lines)


def pages() -> dict[Path, str]:
    folder = Path(__file__).parent
    return {folder / f"{page.__name__}.md": "\n".join(page()) + "\n" for page in (dictionary, reference)}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
