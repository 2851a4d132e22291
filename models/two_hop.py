"""Models whose score sums the ways from a user to an item, through one thing between them."""

from abc import abstractmethod
from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csr_array

from nightrec.models.data import Dataset, Floats, Indices
from nightrec.models.kernels.contributions import heaviest_hubs
from nightrec.models.kernels.products import product_entries, product_rows
from nightrec.models.taste import TasteModel, TasteSettings
from nightrec.models.topk import Lists, Scores, top_k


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
        def all_items(block: Indices) -> Scores:
            return Scores(torch.from_numpy(unreached_last(product_rows(*self._hops, block))))

        return top_k(all_items, users, k, self.data.eligibility)


def unreached_last(scores: Floats) -> Floats:
    """In place."""
    torch.threshold_(torch.from_numpy(scores), 0, -np.inf)
    return scores
