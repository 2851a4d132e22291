"""Matrix factorisation for implicit feedback (Hu, Koren and Volinsky, 2008), by the `implicit` library."""

import threading

import numpy as np
import torch
from implicit.cpu.als import AlternatingLeastSquares
from pydantic import Field
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits
from torch import Tensor
from tqdm.auto import tqdm

from nightrec.models.data import Dataset, Indices
from nightrec.models.metrics import Holdout
from nightrec.models.progress import Progress, silent
from nightrec.models.taste import TasteModel, TasteSettings
from nightrec.models.tuned import Options
from nightrec.models.vectors import VectorModel, VectorSettings

# implicit makes a progress bar even to hide it. Its usual lock is a semaphore, which a forked fit would leak.
tqdm.set_lock(threading.RLock())


class AlsSettings(TasteSettings, VectorSettings):
    dimensions: int = Field(64, ge=1)
    passes: int = Field(6, ge=1)
    """For each trial of its settings."""
    catch_up_passes: int = Field(4, ge=0)
    """After the choice of settings, and on cut 2."""
    confidence: float | None = Field(None, gt=0)
    """α: a pair of mean strength weighs 1 + α, and a pair with no event 1."""
    ridge: float | None = Field(None, gt=0)
    """λ, against the top singular value of the confidences. From 1, every vector shrinks to nothing."""


class Als(TasteModel[AlsSettings], VectorModel[AlsSettings]):
    Settings = AlsSettings
    half_lives = (16, 1)
    user_vectors: Tensor

    def __init__(self, settings: AlsSettings, data: Dataset, seed: int) -> None:
        super().__init__(settings, data, seed)
        self.user_vectors, self.item_vectors = map(torch.nn.Buffer, self._start())

    @classmethod
    def training_vectors(cls, settings: AlsSettings, data: Dataset) -> float:
        return 3 * (data.n_users + data.n_items)

    def options(self) -> Options:
        return {"ridge": (0.1, 0.03, 0.2), "confidence": (10, 3, 30)} | super().options()

    def count(self) -> None:
        self.user_vectors, self.item_vectors = self._start()
        self._alternate(self.settings.passes)

    def fit(self, teachers: Holdout, progress: Progress = silent) -> None:
        self.choose(teachers, progress)
        self.count()
        self.catch_up()

    def catch_up(self, progress: Progress = silent) -> None:
        self._alternate(self.settings.catch_up_passes)

    def queries(self, users: Indices) -> Tensor:
        return self.user_vectors[self.put(users)]

    def _start(self) -> list[Tensor]:
        random, sizes = torch.Generator().manual_seed(self.seed), (self.data.n_users, self.data.n_items)
        return [0.01 * torch.randn(size, self.settings.dimensions, generator=random) for size in sizes]

    def _alternate(self, passes: int) -> None:
        confidence = csr_matrix(self.taste())
        if not confidence.nnz:
            return
        strength = np.sqrt(confidence.data)
        confidence.data = 1 + self.chosen("confidence") * strength / strength.mean()
        with threadpool_limits(1, "blas"):  # each thread solves rows of its own
            solver = AlternatingLeastSquares(
                self.settings.dimensions,
                self.chosen("ridge") * top_singular_value(confidence),
                iterations=passes,
            )
            solver.user_factors, solver.item_factors = self.user_vectors.numpy(), self.item_vectors.numpy()
            solver.fit(confidence, show_progress=False)


def top_singular_value(matrix: csr_matrix) -> float:
    """Roughly, by power iteration. It has no negative entry, so ones are a good start."""
    vector = np.ones(matrix.shape[1])
    for _ in range(5):
        vector = matrix.T @ (matrix @ (vector / np.linalg.norm(vector)))
    return float(np.linalg.norm(vector) ** 0.5)
