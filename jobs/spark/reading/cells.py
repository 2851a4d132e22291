"""Keep the other columns of `users` and `items` as one sorted list of (name, value, listed) a row."""

import logging
import re

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from nightrec.jobs.spark.reading import numbers, values
from nightrec.jobs.spark.reading.columns import find
from nightrec.schemas.errors import InputError
from nightrec.schemas.sources import Described

log = logging.getLogger(__name__)

NO_ATTRIBUTE = r"(?i)_c\d+$|unnamed: \d+$|__index_level_\d+__$"
"""The row numbers that data frames write."""


def attribute_cells(
    label: str, source: Described, kinds: dict[str, T.DataType], mapped: dict[str, str]
) -> Column:
    others = [name for name in kinds if name not in mapped.values() or name == mapped.get("title")]
    chosen = [name for name in others if not re.match(NO_ATTRIBUTE, name)]
    lists = [F.array(cell("", F.lit(None).cast("string"), F.lit(False)))]
    for wanted in chosen if source.attributes is None else source.attributes:
        if not (theirs := find(mapped.get(wanted, wanted), others)):
            raise InputError(f"inputs.{label}.attributes names `{wanted}`; its other columns are {others}")
        name = "title" if theirs == mapped.get("title") else theirs.lower()
        found = _of_column(name, values.quoted(theirs), kinds[theirs], source)
        if found is None:
            log.info(f"{label}: `{name}` is not used, as it holds {kinds[theirs].simpleString()}")
        else:
            lists.append(F.coalesce(found, F.array()))
    return F.array_sort(F.filter(F.concat(*lists), lambda each: each["value"] != ""))


def cell(name: str, value: Column, listed: Column) -> Column:
    return F.struct(F.lit(name).alias("name"), F.lower(F.trim(value)).alias("value"), listed.alias("listed"))


def _of_column(name: str, column: Column, kind: T.DataType, source: Described) -> Column | None:
    """None for a map or a list of records, and for a list of floats, which is a vector and not tags."""
    if isinstance(kind, T.ArrayType):
        entry = kind.elementType
        if not isinstance(entry, T.AtomicType) or isinstance(entry, values.FLOATS):
            return None
        return F.transform(column, lambda each: cell(name, _spelt(each, entry), F.lit(True)))
    if not isinstance(kind, T.AtomicType):
        return None
    text = _spelt(column, kind)
    if name == "title" or not isinstance(kind, T.StringType):
        return F.array(cell(name, text, F.lit(False)))
    if source.decimal:
        text = F.coalesce(numbers.respelt(text, source.decimal), text)
    # Data frames write a list as ['a', 'b'].
    bracketed = F.when(column.startswith("["), F.from_json(column, "array<string>"))
    parts = F.coalesce(bracketed, F.split(text, re.escape(source.list_separator)))
    return values.given(
        parts,
        lambda found: F.transform(
            found, lambda each: cell(name, each, bracketed.isNotNull() | (F.size(found) > 1))
        ),
    )


def _spelt(column: Column, kind: T.DataType) -> Column:
    """3.0 is 3, as in an id. But what is too large or too long for an id still has a meaning."""
    if isinstance(kind, values.FLOATS):
        return F.coalesce(values.identifier(column, kind), numbers.number(column, kind, []).cast("string"))
    return F.regexp_replace(values.title(column), values.WHOLE, "$1")
