"""Models whose score sums the ways from a user to an item, through one thing between them."""

from abc import abstractmethod
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from nightrec.models.data import Dataset, Floats, Indices
from nightrec.models.kernels.contributions import heaviest_hubs
from nightrec.models.kernels.products import product_entries
from nightrec.models.taste import TasteModel, TasteSettings
from nightrec.models.topk import Lists, by_paths


class TwoHopModel[S: TasteSettings](TasteModel[S]):
    def __init__(self, settings: S, data: Dataset, seed: int) -> None:
        super().__init__(settings, data, seed)
        self.register_load_state_dict_post_hook(lambda model, _: TwoHopModel.count(model))

    @abstractmethod
    def hops(self) -> tuple[csr_array, csr_array]:
        """Users × things, and things × items."""

    @cached_property
    def _hops(self) -> tuple[csr_array, csr_array]:
        return self.hops()

    def count(self) -> None:
        vars(self).pop("_hops", None)

    def score(self, users: Indices, items: Indices) -> Floats:
        return unreached_last(product_entries(*self._hops, users, items))

    def heaviest(self, users: Indices, items: Indices) -> Indices:
        """The thing on each pair's heaviest way."""
        return heaviest_hubs(*self._hops, users, items)

    def propose(self, users: Indices, k: int) -> Lists:
        return by_paths(*self._hops, users, k, self.data.eligibility)


def unreached_last(scores: Floats) -> Floats:
    return np.where(scores > 0, scores, np.float32(-np.inf))
