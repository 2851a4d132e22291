"""A history as a matrix of users × items, weighted by recency and event type."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy.sparse import csr_array

from nightrec.models.data import Dataset
from nightrec.models.tuned import Options, RecencySettings, TunedModel


class TasteSettings(RecencySettings):
    conversion_power: float | None = Field(None, ge=0)
    """An event type weighs its chance of going with the target event, to this power."""


class TasteModel[S: TasteSettings](TunedModel[S]):
    def options(self) -> Options:
        return super().options() | {"conversion_power": (0.5, 0, 1) if self.data.n_events > 1 else (0.5,)}

    def taste(self) -> csr_array:
        return taste(self.data, self.chosen("half_life_days"), self.chosen("conversion_power"))


def taste(data: Dataset, half_life_days: float, conversion_power: float) -> csr_array:
    """An event fades from its user's latest, and by a hyperbola, so that an old one still tells something."""
    events = data.interactions
    freshness = 1 / (1 + (events.age - data.idle_days[events.user]) / half_life_days)
    strength = np.sqrt(events.weight / events.weight.mean()) if len(events.weight) else 1
    return data.matrix(freshness * strength * conversion(data)[events.event] ** conversion_power)


def conversion(data: Dataset) -> NDArray[np.float64]:
    """For each event type, the share of its pairs that also have the target event."""
    events, pairs = data.interactions, data.pairs
    converted = np.bincount(pairs.of_interaction, events.event == data.target)[pairs.of_interaction] > 0
    hits, tries = (np.bincount(events.event, of, data.n_events) for of in (converted, None))
    return (hits + 1) / (tries + 1)


def scaled(
    matrix: csr_array, rows: NDArray[Any] | None = None, columns: NDArray[Any] | None = None
) -> csr_array:
    """With each row, and each column, times its own factor."""
    weights = matrix.data if rows is None else matrix.data * rows.repeat(np.diff(matrix.indptr))
    weights = weights if columns is None else weights * columns[matrix.indices]
    return csr_array((weights.astype(np.float32), matrix.indices, matrix.indptr), matrix.shape)


def unit_rows(matrix: csr_array, norm: int = 2) -> csr_array:
    return scaled(matrix, rows=matrix.power(norm).sum(axis=1).clip(1e-12) ** (-1 / norm))
