"""What a source's `where` asks of its columns.

Spark compares text with 0 as a whole number, and so fails on 2.55. Such columns are first read as decimals.
"""

import re

from pyspark.sql import functions as F
from pyspark.sql import types as T

from nightrec.jobs.spark.reading.files import Part
from nightrec.schemas.errors import InputError


def compared_as_numbers(part: Part, condition: str, time: str | None) -> list[str]:
    """The text columns that Spark would cast to numbers. Only its plan for the condition can tell.

    A `time` column of numbers counts as text here, since it may be compared with a number or with a date.
    """
    kinds = {
        name: T.StringType() if name == time and isinstance(kind, T.NumericType) else kind
        for name, kind in part.kinds.items()
    }
    empty = part.frame.sparkSession.createDataFrame(
        [], T.StructType([T.StructField(*each) for each in kinds.items()])
    )
    plan = empty.select(F.expr(condition))._jdf.queryExecution().optimizedPlan().toString().splitlines()[0]
    texts = [name for name, kind in kinds.items() if isinstance(kind, T.StringType)]
    column = rf"({'|'.join(map(re.escape, texts))})#\d+"
    if pair := re.search(rf"\({column} [<>]=? {column}\)", plan):
        raise InputError(
            f"`where` would compare {pair[1]} and {pair[2]} as text, in which 10 is less than 9. "
            f"Say what they are, as in CAST({pair[1]} AS DOUBLE)"
        )
    return sorted(set(re.findall(rf"\bcast\({column} as (?:bigint|int|double|float|decimal)\b", plan)))
