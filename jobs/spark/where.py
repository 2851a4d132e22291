"""Apply a source's `where` to its rows.

Spark compares text with 0 as a whole number, and so fails on 2.55. Such columns are first read as decimals.
"""

import re

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from nightrec.jobs.spark import values
from nightrec.jobs.spark.files import MALFORMED, quoted
from nightrec.schemas.errors import InputError


def compared_as_numbers(raw: DataFrame, condition: str) -> list[str]:
    """The text columns that Spark would cast to numbers. Only its plan for the condition can tell."""
    plan = raw.select(F.expr(condition))._jdf.queryExecution().optimizedPlan().toString().splitlines()[0]
    texts = [name for name, kind in raw.dtypes if kind == "string"]
    column = rf"({'|'.join(map(re.escape, texts))})#\d+"
    if pair := re.search(rf"\({column} [<>]=? {column}\)", plan):
        raise InputError(
            f"`where` would compare {pair[1]} and {pair[2]} as text, in which 10 is less than 9. "
            f"Say what they are, as in CAST({pair[1]} AS DOUBLE)"
        )
    return sorted(set(re.findall(rf"\bcast\({column} as (?:bigint|double)\)", plan)))


def judge(frame: DataFrame, condition: str, numbers: list[str]) -> DataFrame:
    """Add to the reasons in `_filtered` and `_rejected`."""
    parsed = {name: quoted(name).try_cast("decimal(38, 12)") for name in numbers}
    faults = (
        F.when(
            values.text(quoted(name)).isNotNull() & number.isNull(),
            values.complaint(name, quoted(name), "a number"),
        )
        for name, number in parsed.items()
    )
    frame = frame.withColumns({**parsed, "_doubt": F.coalesce(*faults, F.lit(None).cast("string"))})
    # A row that cannot be judged is rejected, and so stored, rather than filtered.
    passes = F.coalesce(
        F.when(F.coalesce(MALFORMED, "_doubt").isNotNull(), True), F.expr(condition), F.lit(False)
    )
    return frame.withColumns(
        {
            "_filtered": F.coalesce("_filtered", F.when(~passes, "fails `where`")),
            "_rejected": F.coalesce("_rejected", "_doubt"),
        }
    )
