"""Items that the same users had and, where there are times, that they had one after the other."""

from pydantic import Field
from scipy.sparse import hstack, vstack

from nightrec.models.covisits import capped, contents, onward
from nightrec.models.item_to_item import ItemToItemModel, ItemToItemSettings, Links
from nightrec.models.kernels.neighbours import best_neighbours
from nightrec.models.taste import scaled, unit_rows
from nightrec.models.tuned import Options

WINDOW = 8
"""The baskets, on either side, that a basket leads on to."""
BACKWARD = 0.4
"""The weight of what came before, against what came after."""
SHRINK = 5
"""Added to each item's number of users, so that two rare items are not alike by chance."""


class ItemKnnSettings(ItemToItemSettings):
    covisits: float | None = Field(None, ge=0, le=1)
    """The share of a similarity that comes from nearness in time."""


class ItemKnn(ItemToItemModel[ItemKnnSettings]):
    Settings = ItemKnnSettings
    graphs = frozenset({"sequences"})
    linking = ("covisits",)

    def options(self) -> Options:
        return super().options() | {"covisits": (0.5, 0, 0.9) if self.data.timed else (0,)}

    def link(self) -> Links:
        """Two items are alike by the hubs that they share: users, and baskets with those around them."""
        data = self.data
        share = self.chosen("covisits") if data.sequences else 0
        hubs = [(data.owned, (1 - share) * unit_rows(data.owned))]
        if share and data.sequences:
            baskets, after = contents(data.sequences, data.n_items), onward(data.sequences, 1, WINDOW)
            units = unit_rows(baskets)
            hubs.append((baskets, share * (units + (after + BACKWARD * after.T) @ units)))
        rarity = (data.audience + SHRINK) ** -0.5
        own = scaled(hstack([own.T for own, _ in hubs], "csr"), rows=rarity)
        members = scaled(capped(vstack([members for _, members in hubs], "csr")), columns=rarity)
        return best_neighbours(own, members, self.settings.neighbours, self.seed)
