"""Tell from the head of a file what Spark must be told to read it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Set
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import Final, Literal, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from nightrec.schemas.errors import InputError
from nightrec.schemas.inputs import MOST_COLUMNS
from nightrec.schemas.sources import Source

SEPARATORS = (",", ";", "\t", "|", "::")
HEAD_CHARACTERS, HEAD_ROWS = 2**17, 50
PADDING = ' \t\xa0\ufeff"_-.'
"""What does not count in a column's name."""
GZIP_SUFFIXES = (".gz", ".gzip")
JSON_LINES: Final = "JSON Lines"
Row = list[str]


class Delimited(NamedTuple):
    separator: str
    line_end: str
    escape: str
    names: tuple[str, ...]


type Layout = Delimited | pa.Schema | Literal["JSON Lines"]


class Head(NamedTuple):
    layout: Layout
    titles: tuple[Row, ...] = ()
    """The rows above the header."""
    rows: tuple[Row, ...] = ()
    """The first below it."""


def plain(name: str) -> str:
    """So that `User ID`, userId and user_id are one name."""
    return name.translate(dict.fromkeys(map(ord, PADDING))).lower()


def head_of(file: Path, source: Source, wanted: Set[str]) -> Head | None:
    """None for text with no row. The header is the row that has most of the `wanted` plain names."""
    try:
        with file.open("rb") as stream:
            start = stream.read(4)
        if start == b"PAR1" or file.suffix.lower() == ".parquet":
            return _parquet(file, wanted)
        text = _text(file, start, source.encoding)
        if not text.strip():
            return None
        return _json(text, source) or _delimited(text, source, wanted)
    except UnicodeError:
        raise InputError(
            f"{file} is not {source.encoding or 'UTF-8'} text. Say what it is, as in "
            "`encoding: windows-1252` or `encoding: utf-16`"
        ) from None
    except (OSError, ValueError, csv.Error) as error:
        raise InputError(f"cannot read {file}: {error}") from None


def unreadable(kind: pa.DataType) -> bool:
    """By Spark."""
    return bool(pa.types.is_time(kind) or pa.types.is_float16(kind))


def _parquet(file: Path, wanted: Set[str]) -> Head:
    schema = pq.read_schema(file).remove_metadata()
    for field in schema:
        if unreadable(field.type) and plain(field.name) in wanted:
            raise ValueError(f"Spark has no type for {field.type}, so store `{field.name}` as another")
    return Head(schema)


def _text(file: Path, start: bytes, encoding: str | None) -> str:
    gzipped = file.suffix.lower() in GZIP_SUFFIXES
    if start == b"PK\x03\x04":
        raise ValueError("it is a workbook or a zip archive. Save the table in it as CSV")
    if re.fullmatch(rb"BZh\d|\xfd7zX|\x28\xb5\x2f\xfd", start):
        raise ValueError("it is compressed, but not with gzip. Unpack it")
    if start.startswith(b"\x1f\x8b") != gzipped:  # Spark goes by the name alone
        raise ValueError("it is not whole gzip" if gzipped else "it is gzipped, so its name must end in .gz")
    stream = pa.input_stream(file, compression="gzip" if gzipped else None)
    errors = "replace" if encoding == "utf-8" else "strict"
    with io.TextIOWrapper(stream, encoding or "utf-8", errors, newline="") as lines:
        return lines.read(HEAD_CHARACTERS).removeprefix("\ufeff")


def _json(text: str, source: Source) -> Head | None:
    if re.match(r"\s*(\[\s*\{|\{\s*\n)", text):
        raise ValueError(
            "it is one JSON document, and not a record a line. `jq -c '.[]'` turns an array into that"
        )
    if not re.match(r'\s*((//|#|```).*\s+)*\{\s*["}]', text):
        return None
    if source.encoding not in (None, "utf-8"):
        raise ValueError("JSON Lines must be in UTF-8")
    return Head(JSON_LINES)


def _delimited(text: str, source: Source, wanted: Set[str]) -> Head:
    # Told nothing, Spark takes the first line's ending for every line's, and runs the others together.
    line_end = "\r" if re.match(r"\s*\S[^\r\n]*\r(?![\r\n])|[^\n]*\r$", text) else "\n"

    def split_by(separator: str) -> tuple[tuple[int, ...], Head]:
        slashed = source.quote and re.search(rf"\\{re.escape(source.quote)}[\w ]", text)
        escape = source.escape or ("\\" if slashed else source.quote)
        rows = _rows(text, separator, source.quote, escape)
        titles, header, below = ([], source.names, rows) if source.names else _around_header(rows, wanted)
        if below and all(row[len(header) :] == [""] for row in below):  # each ends in a separator
            header = [*header, ""]
        fitting = sum(len(row) == len(header) > 1 for row in below)
        layout = Delimited(separator, line_end, escape, _distinct(header, wanted))
        return (_known(header, wanted), fitting, len(header)), Head(layout, tuple(titles), tuple(below))

    tries = [split_by(mark) for mark in ([source.separator] if source.separator else SEPARATORS)]
    merit, head = max(tries, key=lambda each: each[0])
    if not source.separator and not merit[1] and len(wanted) > 1:
        merit, head = max((merit, head), split_by(" "), key=lambda each: each[0][:2])
    if merit[2] > MOST_COLUMNS:
        raise ValueError(f"it has over {MOST_COLUMNS:,} columns, which is the limit")
    return head


def _rows(text: str, separator: str, quote: str, escape: str) -> list[Row]:
    reader = csv.reader(
        io.StringIO(text.replace(separator, "\x1f"), newline=""),
        delimiter="\x1f",
        quotechar=quote or None,
        quoting=csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE,
        escapechar=None if escape == quote else escape,
        skipinitialspace=True,
    )
    rows = ([cell.replace("\x1f", separator).strip() for cell in row] for row in reader)
    return list(islice(filter(any, rows), HEAD_ROWS)) or [[""]]


def _known(row: Row, wanted: Set[str]) -> int:
    return len(wanted & {plain(cell) for cell in row})


def _around_header(rows: list[Row], wanted: Set[str]) -> tuple[list[Row], Row, list[Row]]:
    width = mode(map(len, reversed(rows)))
    header = max(rows, key=lambda row: (_known(row, wanted), len(row) == width < 2 * sum(map(bool, row))))
    place = rows.index(header)
    return rows[:place], header, rows[place + 1 :]


def _distinct(header: Row, wanted: Set[str]) -> tuple[str, ...]:
    names, seen = [], Counter[str]()
    for place, name in enumerate(header):
        seen[name.lower()] += 1
        if (times := seen[name.lower()]) > 1 and plain(name) in wanted:
            raise ValueError(f"it has two columns named `{name}`")
        names.append(f"_c{place}" if not name else name if times == 1 else f"{name} ({times})")
    return tuple(names)
