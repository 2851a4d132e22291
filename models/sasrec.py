"""SASRec (Kang and McAuley, 2018), with sampled softmax. See docs/models/sasrec.md."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from nightrec.models.sequence.model import SequenceModel, SequenceSettings


class SasRec(SequenceModel[SequenceSettings]):
    Settings = SequenceSettings

    def add_layers(self) -> None:
        self.positions = nn.Parameter(torch.zeros(self.settings.length, self.settings.dimensions))

    def placed(self, tokens: Tensor, places: Tensor) -> Tensor:
        return tokens + embedding(places, self.positions)
