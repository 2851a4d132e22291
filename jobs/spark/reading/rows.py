"""Turn a part's rows into ours, and say of each why it cannot be kept, if so."""

from dataclasses import dataclass
from functools import reduce
from operator import and_

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from nightrec.jobs.spark.reading import numbers, times, values
from nightrec.jobs.spark.reading.cells import attribute_cells
from nightrec.jobs.spark.reading.doubts import Spellings
from nightrec.jobs.spark.reading.files import Part
from nightrec.jobs.spark.reading.layouts import Delimited
from nightrec.jobs.spark.reading.values import HEADING, MALFORMED, OURS, quoted
from nightrec.schemas.inputs import LONGEST_ID, MISFIT, Input
from nightrec.schemas.sources import Described, Log, Source

NOTES = ("filtered", "rejected", "file", "row")
"""The columns that are added to ours: the two kinds of reason, and where and what the row was."""
MEANINGS = {
    "event": "a name",
    "timestamp": "a time such as 2024-06-16 08:26:00 (`time_format` reads others)",
    "value": "a number",
    "available": "true or false",
}
TOTALS = r"^(Grand |GRAND )?(Totals?|TOTALS?):?$"
AN_ID = f"an exact id (it is rounded, in another `encoding`, or over {LONGEST_ID} bytes)"


@dataclass(frozen=True)
class Mapping:
    """How one part of a source is read."""

    label: str
    table: Input
    source: Source
    part: Part
    columns: dict[str, str]
    """The part's name for each of ours."""
    compared: list[str]
    """The text columns that `where` takes for numbers."""

    @property
    def questions(self) -> dict[str, str]:
        """The text columns whose spelling must be settled, each with the key that would do it."""
        keys = {"timestamp": "time_format", "value": "decimal"}
        mapped = {theirs: keys[ours] for ours, theirs in self.columns.items() if ours in keys}
        asked, kinds = dict.fromkeys(self.compared, "decimal") | mapped, self.part.kinds
        return {name: key for name, key in asked.items() if isinstance(kinds[name], T.StringType)}

    def rows(self, spellings: Spellings) -> DataFrame:
        kinds, marks = self.part.kinds, spellings["decimal"] or ["point"]
        cells = [quoted(name) for name in kinds]
        ours = {our: self._parsed(our, kinds[their], marks, spellings) for our, their in self.columns.items()}
        ours |= {our: F.lit(None).cast("string") for our in self.table.required if our not in ours}
        if isinstance(self.source, Described):
            ours["attributes"] = attribute_cells(self.label, self.source, kinds, self.columns)
        frame = self.part.frame.withColumns({OURS + our: column for our, column in ours.items()})
        malformed = quoted(MALFORMED).isNotNull()
        empty = F.coalesce(
            *map(values.text, cells), values.text(F.regexp_replace(quoted(MALFORMED), r"[\W_]", ""))
        )
        notes = {
            "filtered": F.when(empty.isNull(), "empty row")
            .when(quoted(HEADING), "title or repeated header")
            .when(self._totals(), "totals"),
            "rejected": F.coalesce(
                F.when(malformed, MISFIT), *(self._fault(our, kinds) for our in self.columns)
            ),
            "row": F.coalesce(quoted(MALFORMED), F.to_json(F.struct(*cells))),
        }
        frame = frame.withColumns({OURS + note: column for note, column in notes.items()})
        if self.source.where:
            frame = self._judged(frame, self.source.where, marks)
        return frame.select(*(quoted(OURS + name).alias(name) for name in (*ours, *NOTES)))

    def _totals(self) -> Column:
        """A spreadsheet's last row, which would else be an item to offer or a user to serve."""
        if not (isinstance(self.source, Described) and isinstance(self.part.head.layout, Delimited)):
            return F.lit(False)
        key, *others = (quoted(OURS + our) for our in self.columns)
        return reduce(and_, (other.isNull() for other in others), key.rlike(TOTALS))

    def _parsed(self, our: str, kind: T.DataType, marks: list[str], spellings: Spellings) -> Column:
        column = quoted(self.columns[our])
        match our:
            case "event":
                assert isinstance(self.source, Log)
                return values.event(column, kind, self.source.event_names)
            case "timestamp":
                return times.timestamp(column, kind, spellings["time_format"])
            case "value":
                return numbers.number(column, kind, marks)
            case "title":
                return values.title(column)
            case "available":
                return values.flag(column)
        return values.identifier(column, kind)

    def _fault(self, our: str, kinds: dict[str, T.DataType]) -> Column:
        their = self.columns[our]
        worded = our in ("value", "available")
        present = values.stated(quoted(their)) if worded else values.present(quoted(their), kinds[their])
        fault = F.when(present & quoted(OURS + our).isNull(), f"{our} is not {MEANINGS.get(our, AN_ID)}")
        return fault if our in self.table.may_be_empty else fault.when(~present, f"no {our}")

    def _judged(self, frame: DataFrame, condition: str, marks: list[str]) -> DataFrame:
        """The condition sees ids, events, times and numbers as we read them, however the file spells them."""
        kinds, seen = self.part.kinds, {}
        doubts = [F.when(quoted(MALFORMED).isNotNull(), MISFIT)]
        for our, their in self.columns.items():
            if our == "timestamp" and their.lower() in condition.lower() and their not in self.compared:
                seen[their] = quoted(OURS + our)
                doubts.append(self._fault(our, kinds))
            elif not isinstance(kinds[their], T.StringType):
                continue
            elif our == "event":
                seen[their] = F.collate(values.trimmed(quoted(their)), "UTF8_LCASE")
            elif our in self.table.required:
                seen[their] = F.coalesce(quoted(OURS + our), values.text(quoted(their)))
        for name in self.compared:
            seen[name] = numbers.number(quoted(name), kinds[name], marks, "decimal(38, 12)")
            doubts.append(
                F.when(values.stated(quoted(name)) & seen[name].isNull(), f"{name} is not a number")
            )
        filtered, rejected, doubt = (OURS + note for note in ("filtered", "rejected", "doubt"))
        frame = frame.withColumns({**seen, doubt: F.coalesce(*doubts)})
        # A row that cannot be judged is rejected, and so stored, rather than filtered.
        passes = F.coalesce(F.when(quoted(doubt).isNotNull(), True), F.expr(condition), F.lit(False))
        return frame.withColumns(
            {
                filtered: F.coalesce(quoted(filtered), F.when(~passes, "fails `where`")),
                rejected: F.coalesce(quoted(rejected), quoted(doubt)),
            }
        )
