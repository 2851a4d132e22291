"""What other users have, where something but a history ties them to this one."""

import numpy as np
from scipy.sparse import csr_array

from nightrec.models.data import Has, Indices
from nightrec.models.evidence import MISSING, Evidence, Kind
from nightrec.models.kernels.products import product_entries
from nightrec.models.taste import TasteSettings, scaled, unit_rows
from nightrec.models.threads import shared_property
from nightrec.models.two_hop import TwoHopModel

SHRINK = 20
"""Added to an attribute's number of users, so that a rare one does not speak too surely."""


class PeerModel(TwoHopModel[TasteSettings]):
    Settings = TasteSettings

    def votes(self) -> csr_array:
        """Users × items. A user votes once for an item, and less the longer they have been away."""
        away = self.data.idle_days / self.chosen("half_life_days")
        return scaled(self.taste().minimum(1), rows=1 / (1 + away))


class Friends(PeerModel):
    graphs = frozenset({"user_friends"})

    @classmethod
    def unsuited(cls, has: Has) -> str | None:
        return None if has("user_friends") else "no user has a friend"

    def hops(self) -> tuple[csr_array, csr_array]:
        return self.data.graph("user_friends"), self.votes()

    def evidence(self, users: Indices, items: Indices) -> Evidence:
        friends = product_entries(self._ties, self.data.owned, users, items)
        return Evidence.of(Kind.FRIENDS, friends > 0, detail=friends.astype(np.int64))

    @shared_property
    def _ties(self) -> csr_array:
        return self.data.graph("user_friends").sign()


class Lookalikes(PeerModel):
    """What is popular among the users who share an attribute, summed over the user's attributes."""

    graphs = frozenset({"user_attributes"})

    @classmethod
    def unsuited(cls, has: Has) -> str | None:
        return None if has("user_attributes") else "no two users share an attribute"

    def hops(self) -> tuple[csr_array, csr_array]:
        described = self.data.graph("user_attributes")
        holders = described.sign().T.tocsr()
        return unit_rows(described, 1), scaled(
            holders, rows=1 / (holders.sum(axis=1) + SHRINK)
        ) @ self.votes()

    def evidence(self, users: Indices, items: Indices) -> Evidence:
        shared = self.heaviest(users, items)
        return Evidence.of(Kind.PEERS, shared != MISSING, detail=shared)
