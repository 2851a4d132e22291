"""The models by name. One is imported only when asked for, so that listing them costs nothing."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from nightrec.models.importing import imported
from nightrec.schemas.config import Config
from nightrec.schemas.errors import InputError
from nightrec.schemas.section import Section, validate
from nightrec.schemas.tables import FALLBACK, NOT_MODELS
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


def names(config: Config) -> list[str]:
    """Ours, then the config's own."""
    if taken := config.own_models.keys() & {*MODELS, *NOT_MODELS}:
        raise InputError(f"own_models: the name `{min(taken)}` is taken")
    return [*MODELS, *config.own_models]


def built_in(name: str) -> type[Model[Any]]:
    found: type[Model[Any]] = imported(MODELS[name])
    return found


def model_type(name: str, config: Config) -> type[Model[Any]]:
    from nightrec.models.own import own_model

    return own_model(config.own_models[name]) if name in config.own_models else built_in(name)


def own_code(models: list[str], config: Config) -> dict[str, str]:
    """A digest of the file of each that is the user's own."""
    from nightrec.models.own import digest

    return {name: digest(config.own_models[name]) for name in models if name in config.own_models}


def settings_of(name: str, config: Config) -> Section:
    given, kind = config.models.get(name), model_type(name, config).Settings
    return validate(kind, given if isinstance(given, dict) else {}, f"models.{name}")


def corpora(name: str, config: Config) -> Mapping[str, WalkSettings]:
    return model_type(name, config).corpora(settings_of(name, config))


def graphs(models: list[str], config: Config) -> list[str]:
    """Those that these models read, and the ranker where it has more than one to merge.

    Similar items and the list rules always read the items' attributes.
    """
    from nightrec.models.ranking.features import GRAPHS

    named = [model_type(name, config).graphs for name in with_fallback(models)]
    return sorted(frozenset().union(*named, GRAPHS if len(models) > 1 else {"item_attributes"}))


def create(name: str, config: Config, data: Dataset, changes: Mapping[str, Any] | None = None) -> Model[Any]:
    return model_type(name, config)(settings_of(name, config).model_copy(update=changes), data, config.seed)


def chosen(config: Config, only: list[str] | None = None) -> list[str]:
    """The models named in `only`, or else all that the config leaves on."""
    known = names(config)
    if unknown := [name for name in (*config.models, *(only or ())) if name not in known]:
        raise InputError(f"there is no model `{unknown[0]}`; the models are {', '.join(known)}")
    models = [name for name in known if (name in only if only else config.models.get(name) is not False)]
    if not models:
        raise InputError("`models` turns every model off")
    return models


def with_fallback(models: list[str]) -> list[str]:
    return list(dict.fromkeys([FALLBACK, *models]))
