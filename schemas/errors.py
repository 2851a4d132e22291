"""The ways a night stops. Each has an exit code and a message meant for its user."""


class Stop(Exception):
    """Trying again will not help until someone changes something."""

    exit_code: int


class InputError(Stop):
    """The config or an input cannot be used."""

    exit_code = 2


class Refusal(Stop):
    """A gate would not let the night through."""

    exit_code = 3


class StepFailed(Exception):
    """A step crashed. Another try might succeed."""

    exit_code = 1
