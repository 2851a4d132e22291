"""The one training loop, for every model that learns by gradient descent."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from itertools import count, islice

import torch
from pydantic import Field
from torch import Tensor

from nightrec.models.base import Model
from nightrec.models.metrics import MOST_TEACHERS, Holdout
from nightrec.models.progress import Progress, silent
from nightrec.models.replay import replayed
from nightrec.schemas.section import Section
from nightrec.schemas.tables import HEADLINE

WARM_RATE = 0.25
"""Of the learning rate. A new optimiser's first steps shake every row, and a few passes cannot mend that."""


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


class Diverged(ArithmeticError):
    """Training gave a loss or a parameter that is not a finite number."""


class TrainingSettings(Section):
    learning_rate: float = Field(0.05, gt=0)
    """Adam's."""
    max_steps: int = Field(400, ge=1)
    """The most on cut 1."""
    check_every: int = Field(20, ge=1)
    """Steps between two readings of the teachers' NDCG."""
    patience: int = Field(3, ge=1)
    """Training stops after so many readings with under 0.5% gain."""
    catch_up_passes: int = Field(12, ge=0)
    """Over cut 2, with a rate that falls to zero."""
    warm_passes: int = Field(3, ge=0)
    """Over cut 1, after a warm start."""
    replay: bool = False
    """On a GPU, record a step once and replay it, with TF32 products. Off until a card has tested it."""


class TrainedModel[S: TrainingSettings](Model[S]):
    """A subclass gives the loss of a random batch; this class does the rest."""

    @abstractmethod
    def loss(self, random: torch.Generator) -> Tensor:
        """On a GPU it may be recorded once, so it may not read a tensor's value in Python. See `ragged`."""

    @abstractmethod
    def refresh(self) -> None:
        """Bring what scoring reads up to date with the parameters."""

    @property
    @abstractmethod
    def steps_per_pass(self) -> int: ...

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def rate_share(self, parameter: str) -> float:
        """Of the learning rate, for the parameter of this name."""
        return 1

    def reading(self, teachers: Holdout) -> float:
        """What decides when training stops."""
        return self.quality(teachers)

    def fit(self, teachers: Holdout, progress: Progress = silent) -> None:
        """Keep the state that the teachers liked best or, with no teachers, the last."""
        teachers = teachers.sample(MOST_TEACHERS)
        best, best_state, stale = -1.0, None, 0
        for done in self.descend(self.settings.max_steps, slow_down=False):
            self.refresh()
            if not teachers:
                progress(done, self.settings.max_steps, "")
                continue
            quality = self.reading(teachers)
            progress(done, self.settings.max_steps, f"teachers' {HEADLINE} {quality:.4f}")
            stale = 0 if quality > best * 1.005 else stale + 1
            if quality >= best:
                best, best_state = quality, deepcopy(self.state_dict())
            if stale == self.settings.patience:
                break
        if best_state:
            self.load_state_dict(best_state)

    def catch_up(self, progress: Progress = silent) -> None:
        self._pass_over(self.settings.catch_up_passes, progress)

    def resume(self, progress: Progress = silent) -> None:
        self._pass_over(self.settings.warm_passes, progress, WARM_RATE)

    def _pass_over(self, passes: int, progress: Progress, share: float = 1) -> None:
        steps = passes * self.steps_per_pass
        for done in self.descend(steps, slow_down=True, share=share):
            progress(done, steps, "catching up")
        self.refresh()

    def descend(self, steps: int, slow_down: bool, share: float = 1) -> Iterator[int]:
        """Take so many steps, and pause with the count at each check and at the end."""
        random = torch.Generator(self.device).manual_seed(self.seed)
        by_share = defaultdict(list)
        for name, parameter in self.named_parameters():
            by_share[self.rate_share(name)].append(parameter)
        first_rates = torch.tensor(list(by_share), device=self.device) * (share * self.settings.learning_rate)
        rates, on_gpu = first_rates.clone(), self.device.type == "cuda"  # a replayed step reads tensors alone
        groups = [{"params": group, "lr": rate} for group, rate in zip(by_share.values(), rates, strict=True)]
        optimiser = torch.optim.Adam(groups, fused=True, capturable=on_gpu)

        def step() -> Tensor:
            loss = self.loss(random)
            loss.backward()
            optimiser.step()
            optimiser.zero_grad()  # gradients are as large as the model
            return loss.detach()

        losses = replayed(step, random) if on_gpu and self.settings.replay else (step() for _ in count())
        for done, loss in enumerate(islice(losses, steps), start=1):
            if slow_down:
                torch.mul(first_rates, 1 - done / steps, out=rates)
            if done % self.settings.check_every == 0 or done == steps:
                if not all(tensor.isfinite().all() for tensor in (loss, *self.parameters())):
                    raise Diverged(f"training diverged within {done} steps")
                yield done
