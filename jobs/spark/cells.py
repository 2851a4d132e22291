"""Keep the other columns of `users` and `items` as one sorted list of (name, value, listed) a row."""

import logging
import re

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from nightrec.jobs.spark import values
from nightrec.jobs.spark.files import quoted
from nightrec.schemas.config import Described
from nightrec.schemas.errors import InputError

log = logging.getLogger(__name__)

NO_ATTRIBUTE = r"_|unnamed: \d+$"
"""Our own columns, and the row numbers that data frames write."""


def attribute_cells(raw: DataFrame, mapped: dict[str, str], table: str, source: Described) -> Column:
    others = raw.drop(*(theirs for ours, theirs in mapped.items() if ours != "title")).schema
    names = {field.name.strip().lower(): field for field in others}
    chosen = [name for name in names if not re.match(NO_ATTRIBUTE, name)]
    if source.attributes is not None:
        chosen = [name.strip().lower() for name in source.attributes]
    lists = [F.array(_cell("", F.lit(None).cast("string"), F.lit(False)))]
    for name in chosen:
        if name not in names:
            raise InputError(f"inputs.{table}.attributes names `{name}`; its other columns are {list(names)}")
        field = names[name]
        found = _of_column(
            "title" if field.name == mapped.get("title") else name, quoted(field.name), field.dataType
        )
        if found is None:
            log.info(f"{table}: `{name}` is not used, as it holds {field.dataType.simpleString()}")
        else:
            lists.append(F.coalesce(found, F.array()))
    return F.array_sort(F.filter(F.concat(*lists), lambda cell: cell["value"] != ""))


def _of_column(name: str, column: Column, kind: T.DataType) -> Column | None:
    """None for what is nested, and for a list of floats, which is a vector and not tags."""
    if isinstance(kind, T.ArrayType):
        entry = kind.elementType
        if not isinstance(entry, T.AtomicType) or isinstance(entry, values.FLOATS):
            return None
        return F.transform(column, lambda each: _cell(name, _spelt(each, entry), F.lit(True)))
    if not isinstance(kind, T.AtomicType):
        return None
    # A bar is how text files most often hold a list.
    text = _spelt(column, kind)
    parts = F.array(text) if name == "title" else F.split(text, r"\|")
    return F.transform(parts, lambda each: _cell(name, each, F.size(parts) > 1))


def _spelt(column: Column, kind: T.DataType) -> Column:
    """As an id is, so that 3.0 is 3; but a float too large to be an exact id is still a number."""
    spelt = values.identifier(column, kind)
    return (
        F.coalesce(spelt, values.number(column, kind).cast("string"))
        if isinstance(kind, values.FLOATS)
        else spelt
    )


def _cell(name: str, value: Column, listed: Column) -> Column:
    return F.struct(F.lit(name).alias("name"), F.lower(F.trim(value)).alias("value"), listed.alias("listed"))
