"""What the first cells of each column look like."""

import re
from collections import Counter
from datetime import UTC, datetime
from typing import NamedTuple

from pyspark.sql import functions as F
from pyspark.sql import types as T

from nightrec.jobs.spark.reading import numbers, times, values
from nightrec.jobs.spark.reading.files import Part
from nightrec.schemas.sources import DATE_ORDERS

SAMPLE_ROWS, MOST_CODES, MOST = 2_000, 8, 0.8
EARLIEST = datetime(1990, 1, 1, tzinfo=UTC)


class Sample(NamedTuple):
    cells: Counter[str]
    numeric: bool
    past: bool
    """Whether they read as times that have passed."""
    timely: bool
    """Whether those are lately too. Many ids pass both tests."""

    @property
    def commonest(self) -> str:
        return max(self.cells, key=self.cells.__getitem__, default="")

    @property
    def day_count(self) -> str | None:
        """The `time_format` of numbers that are too small to be seconds."""
        whole = self.numeric and re.fullmatch(r"(\d{1,5})(\.\d+)?", self.commonest)
        return ("excel" if int(whole[1]) > times.EXCEL_EPOCH else "days") if whole else None

    @property
    def codes(self) -> bool:
        """Few, and the first the commonest, as in a funnel. Ratings lean the other way."""
        few = 0 < len(self.cells) <= MOST_CODES and all(map(str.isdecimal, self.cells))
        return few and self.commonest == min(self.cells, key=int)

    def could_hold(self, text: str) -> bool:
        return not re.search(r"[^\W\d]", text) or _shape(text) in map(_shape, self.cells)


Samples = dict[str, Sample]


def sample(part: Part) -> Samples:
    cell, kind = F.col("col"), T.StringType()
    time = times.timestamp(cell, kind, DATE_ORDERS[:2])
    tests = {
        "numeric": numbers.number(cell, kind, list(numbers.MARKS)).isNotNull(),
        "past": time < F.now(),
        "timely": time.between(F.lit(EARLIEST), F.now()),
    }
    rows = part.sound.select(
        F.array(*(values.text(values.quoted(name)) for name in part.kinds)).alias("cells")
    )
    counts = rows.limit(SAMPLE_ROWS).select(F.posexplode("cells")).dropna().groupBy("pos", cell).count()
    found = sorted(counts.withColumns(tests).collect())
    samples = {}
    for place, name in enumerate(part.kinds):
        own = [row for row in found if row.pos == place]
        cells = Counter({row.col: row["count"] for row in own})
        passed = (sum(row["count"] for row in own if row[test]) > MOST * cells.total() for test in tests)
        samples[name] = Sample(cells, *passed)
    return samples


def _shape(text: str) -> str:
    return re.sub(r"\d+", "0", text)
