"""The ways a night stops. Each has an exit code and a message meant for its user."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class Stop(Exception):
    """Trying again will not help until someone changes something."""

    exit_code: int


class InputError(Stop):
    """The config or an input cannot be used."""

    exit_code = 2


class UnusableDate(InputError):
    """This date cannot be run, though others may."""


class Ambiguous(InputError):
    """A source can be read in several ways. Each of `choices`, as its `key`, would settle it."""

    def __init__(self, message: str, key: str = "", choices: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.key, self.choices = key, choices


class Refusal(Stop):
    """A gate would not let the night through."""

    exit_code = 3


class StepFailed(Exception):
    """A step crashed. Another try might succeed."""

    exit_code = 1


class ModelFailed(StepFailed):
    """One of the fitted models crashed when it was used."""

    def __init__(self, message: str, model: str = "") -> None:
        super().__init__(message)
        self.model = model


@contextmanager
def blaming(model: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise ModelFailed(f"{type(error).__name__}: {error}", model) from error


class BoundToFail(StepFailed):
    """Another try would end the same way, as when training diverges."""
