"""What an output folder says of itself."""

from datetime import date
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from nightrec.schemas.records import FORMAT_VERSION, RunKey

Action = Literal["publication", "rollback", "deletion"]


class Ledger(BaseModel):
    """Whose folder this is, and which runs it has published. Each list is oldest first."""

    format_version: Literal[1] = FORMAT_VERSION
    name: str
    published: list[RunKey] = []
    served: list[RunKey] = []
    """Those that took `latest`."""
    withdrawn: list[RunKey] = []
    forgets: bool = False
    """Users have been erased from it, so no run may do without the list of them."""

    @property
    def standing(self) -> dict[date, RunKey]:
        """The run in each date's partitions."""
        return dict(sorted({key.date: key for key in self.published}.items()))

    @property
    def live(self) -> RunKey | None:
        return self.served[-1] if self.served else None

    def before(self, day: date) -> RunKey | None:
        """The run of the newest date published before this one."""
        return next((key for key in reversed(self.standing.values()) if key.date < day), None)

    def with_run(self, key: RunKey) -> Self:
        def moved_last(keys: list[RunKey]) -> list[RunKey]:
            return [*(other for other in keys if other != key), key]

        served = self.served if self.live and key.date < self.live.date else moved_last(self.served)
        return self.model_copy(update={"published": moved_last(self.published), "served": served})

    def without(self, gone: set[RunKey]) -> Self:
        lists = {"published": self.published, "served": self.served}
        return self.model_copy(
            update={name: [key for key in keys if key not in gone] for name, keys in lists.items()}
        )

    def rolled_back(self) -> Self:
        """Where no other run was ever live, as after a backfill from the newest date, the newest left is."""
        earlier = self.without(set(self.served[-1:]))
        served = earlier.served or list(earlier.standing.values())[-1:]
        return earlier.model_copy(update={"served": served, "withdrawn": self.withdrawn + self.served[-1:]})

    def needed(self, rollbacks: int) -> set[RunKey]:
        """The live run, and those that so many rollbacks would bring back."""
        if not self.live or not rollbacks:
            return set(self.served[-1:])
        earlier = self.rolled_back()
        restored = set(earlier.standing.values()) - set(self.standing.values())
        return {self.live} | restored | earlier.needed(rollbacks - 1)


class Intent(BaseModel):
    """Once this is stored, a change to the published files will be completed, by whoever comes next."""

    format_version: Literal[1] = FORMAT_VERSION
    action: Action
    removed: list[Path]
    """From the output folder."""
