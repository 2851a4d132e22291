"""Which model speaks for each row of the lists, and what it has to say."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nightrec.models.data import NO_ITEM, SIDES, Floats, Indices, Mask, look_up
from nightrec.models.evidence import Evidence, Kind, common
from nightrec.models.ranking.panel import Panel, Proposals, highest
from nightrec.models.reasons import words
from nightrec.schemas.errors import blaming
from nightrec.schemas.records import Lesson

PAST_ANY_LIST = 10_000
HEARINGS = 3


@dataclass(frozen=True)
class Witnesses:
    panel: Panel
    lesson: Lesson

    def testimony(self, proposals: Proposals, lists: Indices) -> tuple[Indices, Evidence]:
        """For the lists' items, row by row: the model that placed each highest, and the evidence for it.

        That an item is the user's own outweighs any other tie.
        """
        rows, columns = np.nonzero(lists != NO_ITEM)
        users, items = proposals.pool.users[rows], lists[rows, columns]
        places = proposals.places(lists, self.lesson.models)[:, rows, columns]
        sources = highest(places)
        places += self._handicaps(proposals.warm)[:, rows]
        own = look_up(self.panel.features.data.owned, users, items) > 0
        recalled = "history" in self.lesson.models
        places[:, own & recalled] = np.inf
        found = self._hear(users, items, places)
        own &= (found.kind != Kind.STANDING) | recalled
        return sources, Evidence.of(Kind.ITEM, own, items).otherwise(found)

    def _handicaps(self, warm: Mask) -> Indices:
        """Models × users. A model that is served alone speaks first, and one that the blend ignores last."""
        lesson = self.lesson
        ignored = [
            np.where(warm, not lesson.weights.get(name), not lesson.cold_weights.get(name))
            for name in lesson.models
        ]
        alone = np.outer([name == lesson.choice for name in lesson.models], warm)
        handicaps: Indices = PAST_ANY_LIST * (np.stack(ignored) - 2 * alone)
        return handicaps

    def _hear(self, users: Indices, items: Indices, places: Floats) -> Evidence:
        """The model that placed the item highest speaks. Where that is vague, the next may do better."""
        found, unclear = np.stack(Evidence.none(len(users))), np.ones(len(users), dtype=bool)
        for hearing in range(HEARINGS):
            speakers = np.where(unclear, highest(places), -1)
            for number, name in enumerate(self.lesson.models):
                if (theirs := np.flatnonzero(speakers == number)).size:
                    with blaming(name):
                        said = self.panel.sources[name].evidence(users[theirs], items[theirs])
                    places[number, theirs], unclear[theirs] = np.inf, self._vague(said)
                    kept = ~unclear[theirs] | (hearing == 0)
                    found[:, theirs[kept]] = np.stack(said)[:, kept]
        return Evidence(*found)

    def _vague(self, said: Evidence) -> Mask:
        vague = np.isin(said.kind, (Kind.ATTRIBUTE, Kind.PEERS))
        vague[vague] = self._vague_attributes[said.detail[vague]]
        return vague

    @cached_property
    def _vague_attributes(self) -> Mask:
        """Bands of numbers, what would mean nothing to a reader, and what a great many have."""
        data = self.panel.features.data
        parsed = map(words.attribute, data.ids.attribute.to_pylist())
        vague = np.array([each.mark == "#" or not each.telling for each in parsed], dtype=bool)
        for name in data.graphs.keys() & {f"{side}_attributes" for side in SIDES}:
            vague |= common(data.graphs[name])
        return vague
