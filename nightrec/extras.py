"""Ask by name for the part of the package that is not installed."""

from importlib.util import find_spec

from nightrec.schemas.errors import InputError


def require_spark() -> None:
    if not all(map(find_spec, ("pyspark", "great_expectations"))):
        raise InputError(
            "this needs the extra `spark`: install nightrec[spark]. "
            "Without it, nightrec only trains, ranks and reads what is published"
        )
