"""The CNN's loss, on such pairs as it will be shown: those that the dot product puts on top."""

import math

import torch
from torch import Tensor

from nightrec.models.data import NO_ITEM, Dataset, Eligibility, pair_matrix
from nightrec.models.losses import logistic
from nightrec.models.sage_cnn.head import Head
from nightrec.models.topk import Scores, top_k
from nightrec.models.vectors import dots


class Rivals:
    """A user's best items by the dot product, among those that they have no event on."""

    def __init__(self, data: Dataset, shortlist: int, negatives: int) -> None:
        seen = pair_matrix(data.pairs.user, data.pairs.item, (data.n_users, data.n_items))
        self._unseen = Eligibility(data.eligibility.available, seen)
        self._shortlist, self._negatives = shortlist, negatives

    @torch.no_grad()
    def draw(
        self, users: Tensor, items: Tensor, user: Tensor, liked: Tensor, random: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        """For each (user, liked), a row of that item and some rivals; and the mean score of all the rivals.

        A row is all NO_ITEM where the liked item would not have made the shortlist.
        """
        best = top_k(
            lambda block: Scores(users[block] @ items.T), user.cpu().numpy(), self._shortlist, self._unseen
        )
        rivals, scores = (torch.tensor(each, device=random.device) for each in best)
        places = torch.randint(
            self._shortlist, [len(user), self._negatives], generator=random, device=random.device
        )
        shown = torch.cat([liked[:, None], rivals.gather(1, places)], dim=1)
        shown[dots(users, user, items, liked) < scores[:, -1]] = NO_ITEM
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
    rows, columns = (shown != NO_ITEM).nonzero().T
    if not len(rows):
        return users.new_zeros(())
    logits = head(users.index_select(0, user[rows]), items.index_select(0, shown[rows, columns]), random)
    # A shift for each user changes no order. Left to learn it, the CNN would add more noise than sense.
    logits = logits - level[rows] - math.log(shown.shape[1] - 1)
    return logistic(logits[columns == 0], logits[columns > 0])
