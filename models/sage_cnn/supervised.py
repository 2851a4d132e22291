"""The CNN's loss, on such pairs as it will be shown: those that the dot product puts on top."""

import math

import torch
from torch import Tensor
from torch.nn.functional import softplus

from nightrec.models.data import NO_ITEM, Dataset
from nightrec.models.dots import dots
from nightrec.models.ragged import PairSet, marked
from nightrec.models.sage_cnn.head import Head


class Rivals:
    """A user's best items by the dot product, among those that they have no event on."""

    def __init__(self, data: Dataset, shortlist: int, negatives: int, device: torch.device) -> None:
        self._seen = PairSet(data.owned, device)
        self._unavailable = torch.tensor(~data.eligibility.available, device=device)
        self._shortlist, self._negatives = min(shortlist, data.n_items), negatives

    @torch.no_grad()
    def draw(
        self, users: Tensor, items: Tensor, user: Tensor, liked: Tensor, random: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        """For each (user, liked), a row of that item and some rivals; and the mean score of all the rivals.

        A row is all NO_ITEM where the liked item would not have made the shortlist.
        """
        barred = self._seen.among(user, torch.arange(len(items), device=user.device)) | self._unavailable
        scores, rivals = (users[user] @ items.T).masked_fill_(barred, -math.inf).topk(self._shortlist)
        rivals = rivals.where(scores.isfinite(), NO_ITEM)
        places = torch.randint(
            self._shortlist, [len(user), self._negatives], generator=random, device=random.device
        )
        shown = torch.cat([liked[:, None], rivals.gather(1, places)], dim=1)
        shown.masked_fill_((dots(users, user, items, liked) < scores[:, -1])[:, None], NO_ITEM)
        return shown, scores.where(scores.isfinite(), math.nan).nanmean(1).nan_to_num()


def head_loss(
    head: Head,
    users: Tensor,
    items: Tensor,
    user: Tensor,
    shown: Tensor,
    level: Tensor,
    random: torch.Generator | None,
) -> Tensor:
    """Cross-entropy on what `Rivals` drew for each `user`. A row's first item is the liked one."""
    width, cells = shown.shape[1], marked(shown.flatten() != NO_ITEM)
    if not len(cells):
        return users.new_zeros(())
    rows, liked, item = cells // width, cells % width == 0, shown.flatten()[cells]
    logits = head(users.index_select(0, user[rows]), items.index_select(0, item.clamp(min=0)), random)
    # A shift for each user changes no order. Left to learn it, the CNN would add more noise than sense.
    logits, real = logits - level[rows] - math.log(width - 1), item != NO_ITEM
    return (softplus(torch.where(liked, -logits, logits)) * real).sum() / (liked & real).sum().clamp(min=1)
