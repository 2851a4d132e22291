"""The models by name. One is imported only when asked for, so that listing them costs nothing."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from nightrec.models.importing import imported
from nightrec.schemas.config import Config
from nightrec.schemas.errors import InputError
from nightrec.schemas.section import Section, validate
from nightrec.schemas.tables import FALLBACK
from nightrec.schemas.walks import WalkSettings

if TYPE_CHECKING:
    from nightrec.models.base import Model
    from nightrec.models.data import Dataset

MODELS = {
    "popular": "nightrec.models.popular:Popular",
    "history": "nightrec.models.history:History",
    "item_knn": "nightrec.models.item_knn:ItemKnn",
    "ease": "nightrec.models.ease:Ease",
    "als": "nightrec.models.als:Als",
    "trending": "nightrec.models.popular:Trending",
    "content": "nightrec.models.content:Content",
    "new_items": "nightrec.models.content:NewItems",
    "friends": "nightrec.models.peers:Friends",
    "lookalikes": "nightrec.models.peers:Lookalikes",
    "mvef": "nightrec.models.mvef:Mvef",
    "lightgcn": "nightrec.models.lightgcn:LightGcn",
    "mnher": "nightrec.models.mnher:Mnher",
    "sage_cnn": "nightrec.models.sage_cnn.model:SageCnn",
    "kgacn": "nightrec.models.kgacn.model:Kgacn",
    "sasrec": "nightrec.models.sasrec:SasRec",
    "sr_kga": "nightrec.models.sr_kga.model:SrKga",
}
ON_GPU = frozenset({"ease", "mvef", "lightgcn", "mnher", "sage_cnn", "kgacn", "sasrec", "sr_kga"})
"""Those that use one where there is one."""


def model_type(name: str) -> type[Model[Any]]:
    found: type[Model[Any]] = imported(MODELS[name])
    return found


def settings_of(name: str, config: Config) -> Section:
    given = config.models.get(name)
    return validate(model_type(name).Settings, given if isinstance(given, dict) else {}, f"models.{name}")


def corpora(name: str, config: Config) -> Mapping[str, WalkSettings]:
    return model_type(name).corpora(settings_of(name, config))


def graphs(names: list[str]) -> list[str]:
    """Those that these models read, and the ranker where it has more than one to merge.

    Similar items and the list rules always read the items' attributes.
    """
    from nightrec.models.ranking.features import GRAPHS

    named = [model_type(name).graphs for name in with_fallback(names)]
    return sorted(frozenset().union(*named, GRAPHS if len(names) > 1 else {"item_attributes"}))


def create(name: str, config: Config, data: Dataset, changes: Mapping[str, Any] | None = None) -> Model[Any]:
    return model_type(name)(settings_of(name, config).model_copy(update=changes), data, config.seed)


def chosen(config: Config, only: list[str] | None = None) -> list[str]:
    """The models named in `only`, or else all that the config leaves on."""
    if unknown := [name for name in (*config.models, *(only or ())) if name not in MODELS]:
        raise InputError(f"there is no model `{unknown[0]}`; the models are {', '.join(MODELS)}")
    names = [name for name in MODELS if (name in only if only else config.models.get(name) is not False)]
    if not names:
        raise InputError("`models` turns every model off")
    return names


def with_fallback(names: list[str]) -> list[str]:
    return list(dict.fromkeys([FALLBACK, *names]))
