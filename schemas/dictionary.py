"""The data dictionary:

python -m nightrec.schemas.dictionary > docs/dictionary.md
"""

from collections.abc import Iterator

from nightrec.schemas.tables import DICTIONARY, METRICS


def lines() -> Iterator[str]:
    yield "# Data dictionary\n"
    yield "Generated from `schemas/tables.py`. [Tables](tables.md) says where they lie and how they are made."
    for name, table in DICTIONARY.items():
        yield f"\n## {name}\n\n{table.about}\n\n| column | type | meaning |\n| --- | --- | --- |"
        for column, (kind, meaning) in table.columns.items():
            yield f"| `{column}` | {kind} | {meaning} |"
    yield "\n| metric | meaning |\n| --- | --- |"
    yield from (f"| `{metric}` | {meaning} |" for metric, meaning in METRICS.items())


if __name__ == "__main__":
    print(*lines(), sep="\n")
