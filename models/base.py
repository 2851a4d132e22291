"""The interface that every model keeps."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from safetensors.torch import load_file, save_file
from torch import nn

from nightrec.models.carry import State, carry
from nightrec.models.data import Dataset, Floats, Has, Indices, Vocabulary
from nightrec.models.evidence import Evidence
from nightrec.models.metrics import Holdout, headline
from nightrec.models.progress import Progress, silent
from nightrec.models.topk import Lists
from nightrec.schemas.section import Section
from nightrec.schemas.tables import HEADLINE_K
from nightrec.schemas.walks import WalkSettings


class Model[S: Section](nn.Module, ABC):
    """A recommender for one cut. All that it learns is in its parameters and buffers."""

    Settings: ClassVar[type[Section]] = Section
    graphs: ClassVar[frozenset[str]] = frozenset()
    """The graphs that it reads, beside the interactions. A night builds only those that some model names."""

    def __init__(self, settings: S, data: Dataset, seed: int) -> None:
        super().__init__()
        self.settings, self.data, self.seed = settings, data, seed

    @classmethod
    def unsuited(cls, has: Has) -> str | None:
        """Why this model has nothing to offer on these inputs, if so."""
        return None

    @classmethod
    def corpora(cls, settings: S) -> Mapping[str, WalkSettings]:
        """How to walk each graph that it wants a corpus of."""
        return {}

    @classmethod
    def shrunk(cls, settings: S, data: Dataset, room: float) -> dict[str, Any]:
        """The settings to change, for training to take at most `room` bytes. BoundToFail if none would do."""
        return {}

    @abstractmethod
    def fit(self, teachers: Holdout, progress: Progress = silent) -> None:
        """Learn from the cut. The teachers, who may be none, choose settings and when to stop."""

    @abstractmethod
    def catch_up(self, progress: Progress = silent) -> None:
        """After `inherit`, take in the newer events at a fixed cost."""

    def resume(self, progress: Progress = silent) -> None:
        """In place of `fit`, after `start_from`."""
        self.catch_up(progress)

    @abstractmethod
    def score(self, users: Indices, items: Indices) -> Floats:
        """The scores of these pairs, eligible or not. -inf where the model has no opinion."""

    @abstractmethod
    def propose(self, users: Indices, k: int) -> Lists:
        """These users' best eligible items, by way of `topk`."""

    def rough_score(self, users: Indices, items: Indices) -> Floats:
        """What stands in for `score` outside the model's own proposals, where that has a costly part."""
        return self.score(users, items)

    def evidence(self, users: Indices, items: Indices) -> Evidence:
        """What weighed most in the scores of these pairs, which it has proposed."""
        return Evidence.none(len(users))

    def quality(self, holdout: Holdout) -> float:
        """The headline metric of its own lists."""
        return headline(self.propose(holdout.users, HEADLINE_K).items, holdout)

    def inherit(self, earlier: Self) -> None:
        """Start from a model of another cut, whose users, items and event types may differ."""
        self._carry(earlier.state_dict(), earlier.data.ids)

    def start_from(self, path: Path, ids: Vocabulary) -> None:
        """The same, from one that an earlier night saved."""
        self._carry(load_file(path), ids)

    def _carry(self, learnt: State, ids: Vocabulary) -> None:
        self.load_state_dict(carry(learnt, ids, self.data.ids, self.state_dict()))

    def save(self, path: Path) -> None:
        save_file({name: tensor.contiguous() for name, tensor in self.state_dict().items()}, path)

    def load(self, path: Path) -> None:
        """On a CPU the file is mapped: processes share it, and what serving never reads takes no memory."""
        self.load_state_dict(load_file(path), assign=not torch.cuda.is_available())
