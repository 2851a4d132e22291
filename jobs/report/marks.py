"""The rows of `metrics` that the report shows, tonight's and those of past nights."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import NamedTuple, Self

import pyarrow as pa
import pyarrow.parquet as pq

from nightrec.jobs.output.ledger import partition
from nightrec.schemas.ledger import Ledger
from nightrec.schemas.tables import EVERYONE, FALLBACK, HEADLINE, PUBLISHED_MODEL, REALISED

NIGHTS = 60


class Row(NamedTuple):
    model: str
    lists_date: date
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Marks:
    rows: dict[tuple[str, str], list[Row]]
    """Of all users, by split and metric. Best first."""

    @classmethod
    def read(cls, path: Path) -> Self:
        table = pq.read_table(
            path,
            columns=["split", "metric", *Row._fields],
            filters=[("segment", "=", EVERYONE)],
            partitioning=None,
        )
        rows: dict[tuple[str, str], list[Row]] = {}
        for row in table.drop_null().sort_by([("value", "descending")]).to_pylist():
            rows.setdefault((row["split"], row["metric"]), []).append(Row(*map(row.get, Row._fields)))
        return cls(rows)

    def of(self, metric: str, split: str = "judges") -> list[Row]:
        return self.rows.get((split, metric), [])

    def on(self, day: str) -> list[Row]:
        """How that date's lists fared."""
        return [row for row in self.of(HEADLINE, REALISED) if str(row.lists_date) == day]

    def by_model(self, metric: str) -> dict[str, Row]:
        return {row.model: row for row in self.of(metric)}


def trend(output: Path, ledger: Ledger, tonight: date, marks: Marks) -> dict[str, list[Row]]:
    """The lines of a plot, each by date. Of two marks for one date's lists, the later saw more of the log."""
    days = [day for day in ledger.standing if day < tonight][-NIGHTS:]
    nights = [*_readable(output, days), marks]

    def line(split: str, model: str) -> list[Row]:
        rows = {
            row.lists_date: row for each in nights for row in each.of(HEADLINE, split) if row.model == model
        }
        return [rows[day] for day in sorted(rows)]

    return {
        "ours": line("judges", PUBLISHED_MODEL),
        "popular": line("judges", FALLBACK),
        "realised": line(REALISED, PUBLISHED_MODEL),
    }


def _readable(output: Path, days: list[date]) -> Iterator[Marks]:
    for day in days:
        with suppress(OSError, pa.ArrowException):
            yield Marks.read(partition(output, "metrics", day))
