"""What every part of the config has in common."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, ValidationInfo

from nightrec.schemas.errors import InputError


class Section(BaseModel):
    """A part of the config: fixed once read, and with no unknown keys."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
    )


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context["folder"], path) if info.context else path


Location = Annotated[Path, AfterValidator(_beside_config)]


def validate[S: Section](section: type[S], values: Any, label: str, folder: Path | None = None) -> S:
    """Check `values`, and name each bad key as the user wrote it."""
    try:
        return section.model_validate(values, context={"folder": folder} if folder else None)
    except ValidationError as error:
        plain = {"extra_forbidden": "unknown key", "missing": "this key is required"}
        faults = [
            ".".join(str(key) for key in fault["loc"] if not str(key).startswith("<"))  # a union's tag
            + ": "
            + plain.get(fault["type"], fault["msg"].removeprefix("Value error, "))
            for fault in error.errors()
        ]
        raise InputError(f"{label}: {'; '.join(faults)}") from None
