"""Open delimited text, mark its titles and headers, and stop where its rows cannot be told apart."""

import re
from collections.abc import Set
from functools import reduce
from operator import and_, or_

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from nightrec.jobs.spark.reading.layouts import PADDING, Delimited, Row, plain
from nightrec.jobs.spark.reading.values import HEADING, MALFORMED, STRICT, quoted
from nightrec.schemas.inputs import LONGEST_CELL
from nightrec.schemas.sources import Source

JAVA_NAMES = {
    "cp874": "x-windows-874",
    "cp932": "windows-31j",
    "cp949": "x-windows-949",
    "cp950": "x-windows-950",
    "mac-roman": "x-MacRoman",
}
"""Java would take most of these for IBM's code pages of the same numbers."""
OPEN_QUOTE = (
    "a quote in %s is left open, and takes in the rows after it. If no cell is quoted, write `quote: ''`"
)
OTHER_HEADER = "%s has a second header, unlike the first. Keep its parts as files of a folder"


def open_delimited(
    spark: SparkSession,
    paths: list[str],
    layout: Delimited,
    titles: list[Row],
    source: Source,
    wanted: Set[str],
) -> DataFrame:
    frame = spark.read.options(**STRICT).csv(
        paths,
        T.StructType([T.StructField(name, T.StringType()) for name in (*layout.names, MALFORMED)]),
        header=not source.names,  # Spark drops the first row, be it a title. Then the header counts for it.
        sep=layout.separator,
        lineSep=layout.line_end,
        quote=source.quote,
        escape=layout.escape,
        encoding=JAVA_NAMES.get(source.encoding or "", source.encoding),
        multiLine=True,
        ignoreLeadingWhiteSpace=True,
        ignoreTrailingWhiteSpace=True,
        maxCharsPerColumn=LONGEST_CELL,
        columnNameOfCorruptRecord=MALFORMED,
    )
    named = {name: plain(name) for name in layout.names if not re.fullmatch(r"_c\d+|.* \(\d+\)", name)}
    cells = {name: F.lower(F.translate(quoted(name), PADDING, "")) for name in list(named)[:20]}
    heading = _all([cell == named[name] for name, cell in cells.items()])
    ours = [cell for name, cell in cells.items() if named[name] in wanted]
    telling = ours if len(ours) > 1 else list(cells.values())
    shuffled = _all([cell.isin(*named.values()) for cell in telling]) & F.lit(len(cells) > 1)
    frame = _stop_at(frame, _swallowed_rows(layout), OPEN_QUOTE)
    frame = _stop_at(frame, F.when(shuffled, ~heading), OTHER_HEADER)
    if titles:
        lines = {"\x1f".join(filter(None, row[: len(layout.names)])) for row in titles}
        heading |= F.concat_ws("\x1f", *(F.trim(quoted(name)) for name in layout.names)).isin(*lines)
    return frame.withColumn(HEADING, heading)


def _all(tests: list[Column]) -> Column:
    """Under a plain `and`, Spark works out every test's cell before it tries the first."""
    return F.when(tests[0], reduce(and_, tests)).otherwise(False) if tests else F.lit(False)


def _stop_at(frame: DataFrame, sign: Column, fault: str) -> DataFrame:
    sound = ~F.coalesce(sign, F.lit(False))
    return frame.filter(F.assert_true(sound, F.format_string(fault, F.input_file_name())).isNull())


def _swallowed_rows(layout: Delimited) -> Column:
    """Whether a row runs over several lines, and either does not fit or has a cell shaped like rows."""
    mark, end = re.escape(layout.separator), layout.line_end
    row = f"{end}[^{mark}{end}]*({mark}[^{mark}{end}]*){{{len(layout.names) - 1}}}({end}|$)"

    def seam(place: int) -> str:
        """The rest of one row, and the next up to the same column. In prose, a space follows a comma."""
        rest, start = (
            f"[^{mark}{end}]*({mark}(?! )[^{mark}{end}]*){{{n}}}"
            for n in (len(layout.names) - 1 - place, place)
        )
        return f"^{rest}{end}{start}$"

    cells = (
        quoted(name).contains(end) & quoted(name).rlike(f"{row}|{seam(place)}")
        for place, name in enumerate(layout.names)
    )
    return reduce(or_, cells, quoted(MALFORMED).rlike(rf"\S\s*{end}\s*\S"))
