"""The config's `inputs`: where each is, and what cannot be known from its files."""

import codecs
import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, field_validator, model_validator

from nightrec.schemas.inputs import INPUTS
from nightrec.schemas.section import Location, Section

EventName = Annotated[str, AfterValidator(lambda name: name.strip().lower())]
Mark = Annotated[str, AfterValidator(lambda mark: mark.replace(r"\t", "\t")), Field(min_length=1)]
AS_TYPED = ("names", "nulls", "event_names", "attributes")
"""Keys whose entries are text, even where YAML would see a number or a null."""

DATE_ORDERS = ("day_first", "month_first", "year_first")
TIME_UNITS = ("seconds", "milliseconds", "microseconds", "nanoseconds", "days", "excel")


class Source(Section):
    path: Location
    """A file, a folder or a glob. The short form is this alone."""
    columns: dict[str, str | None] = {}
    """Your name for each of our columns. `timestamp: null` says that there is no such column."""
    where: str | None = None
    """A Spark SQL condition on your columns. It sees ids, times and numbers as we read them, and event names
    in any case."""
    names: list[str] | None = Field(None, min_length=1)
    """The columns of a file with no header."""
    separator: Mark | None = None
    """What stands between cells. Left out, the first rows show it."""
    quote: str = Field('"', max_length=1)
    """`''` is for text in which `"` is an ordinary character."""
    escape: str | None = Field(None, min_length=1, max_length=1)
    """What stands before a quote inside quotes. Left out, it is a backslash if the first 131,072 characters
    show one, and else the quote."""
    encoding: str | None = None
    """Such as `windows-1252` or `utf-16`. Left out, UTF-8."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark, where the cells do not show it."""
    nulls: list[str] = []
    """Cells that mean empty, as in `[NA, '-']`."""

    @model_validator(mode="before")
    @classmethod
    def _short_form(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        """In a spelling that Java mostly shares."""
        try:
            return encoding and re.sub(r"-sig$|-(?=[lb]e$)", "", codecs.lookup(encoding).name)
        except LookupError:
            raise ValueError(f"`{encoding}` is not an encoding's name, such as windows-1252") from None


class Log(Source):
    event: EventName | None = None
    """For a log with no event column: the type of every row."""
    event_names: dict[EventName, EventName] = {}
    """New names for codes. Others keep theirs."""
    time_format: str | None = None
    """`day_first`, `month_first`, `year_first`; `seconds`, `milliseconds`, `microseconds`, `nanoseconds` or
    `days` since 1970; `excel`; or a Spark pattern such as `dd/MM/yyyy HH:mm`."""

    @field_validator("time_format")
    @classmethod
    def _whole_date(cls, form: str | None) -> str | None:
        """Spark would read dd/mm/yyyy with every month as January."""
        if form in (None, *DATE_ORDERS, *TIME_UNITS) or ("%" not in str(form) and {*"yMd"} <= {*str(form)}):
            return form
        raise ValueError(
            f"`{form}` is not one of {', '.join(DATE_ORDERS + TIME_UNITS)}, or a pattern with a year, month "
            "and day such as 'dd/MM/yyyy HH:mm'"
        )


class Described(Source):
    attributes: list[str] | None = None
    """The columns to use, as in `[brand, title]`. Left out, all are, and are copied into the run's folder."""
    list_separator: Mark = "|"
    """What stands between a cell's tags."""


Logs = Annotated[
    Annotated[Log, Tag("<one>")] | Annotated[list[Log], Field(min_length=1), Tag("<many>")],
    Discriminator(lambda given: "<many>" if isinstance(given, list) else "<one>"),
]
Links = Annotated[
    Annotated[Literal["same_ids"], Tag("<same>")] | Annotated[Source, Tag("<table>")],
    Discriminator(lambda given: "<same>" if given == "same_ids" else "<table>"),
]


class Inputs(Section):
    events: Logs
    items: Described | None = None
    users: Described | None = None
    social: Source | None = None
    triples: Source | None = None
    links: Links | None = None
    exclusions: Source | None = None
    forget: Source | None = None

    def sources(self, *names: str) -> dict[str, Source]:
        """Of these inputs, or of all. A label is the input's name, or `events.0` and so on in a list."""
        labelled: dict[str, Source] = {}
        for name in names or INPUTS:
            given = getattr(self, name)
            if isinstance(given, list):
                labelled |= {f"{name}.{place}": source for place, source in enumerate(given)}
            elif isinstance(given, Source):
                labelled[name] = given
        return labelled

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.triples and not self.links:
            raise ValueError("`triples` needs `links`: a table of item_id and entity, or `links: same_ids`")
        for name, table in INPUTS.items():
            for label, source in self.sources(name).items():
                if unknown := sorted(source.columns.keys() - table.columns):
                    keys = ", ".join(table.columns)
                    raise ValueError(f"{label}.columns has `{unknown[0]}`; its keys can be {keys}")
                for column in table.required:
                    if not source.columns.get(column, column) and column not in table.may_be_empty:
                        raise ValueError(f"{label}.columns cannot do without `{column}`")
        return self
