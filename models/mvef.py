"""MVEF: multi-view embedding fusion (Shi, Kou, Shen, Nie and Li, 2022). docs/models/mvef.md has the maths."""

from functools import cached_property, reduce
from itertools import accumulate
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from nightrec.models.data import Dataset
from nightrec.models.graph import GraphModel, GraphSettings
from nightrec.models.propagation import Adjacency, View, mean, propagate

ATTENTION_SLOPE = 0.2
TRANSFORM_RATE = 0.02
"""Of the learning rate. Every node moves when W does, so W must move slowly."""


class MvefSettings(GraphSettings):
    variant: Literal["CA", "CC", "AC"] = "CA"
    """Convolution or attention: first over neighbours, then over views."""
    pooling: Literal["mean", "concat"] = "mean"
    """How a view's layers become one vector."""


class Mvef(GraphModel[MvefSettings]):
    Settings = MvefSettings
    copies = 20
    self_loops = True
    output_slope = 0.8
    """A steeper bend leaves all vectors pointing one way, which training must first undo."""

    def __init__(self, settings: MvefSettings, data: Dataset, seed: int) -> None:
        super().__init__(settings, data, seed)
        identity = torch.eye(settings.dimensions).repeat(settings.layers, 1, 1)
        attention = torch.zeros(2, settings.dimensions if settings.variant == "AC" else self.width)
        # View 0 stands apart from the event types' views, which are carried between cuts by name.
        self.union_transforms = nn.Parameter(identity[None])
        self.event_transforms = nn.Parameter(identity.repeat(data.n_events, 1, 1, 1))
        self.union_attention = nn.Parameter(attention[None])
        self.event_attention = nn.Parameter(attention.repeat(data.n_events, 1, 1))
        self.to(self.device)

    @classmethod
    def training_vectors(cls, settings: MvefSettings, data: Dataset) -> float:
        views = 1 + data.n_events * (data.n_events > 1)
        layers = views * (settings.layers + 1) * (data.n_users + data.n_items)
        return super().training_vectors(settings, data) + 1.5 * layers

    @property
    def width(self) -> int:
        return self.settings.dimensions * (
            self.settings.layers + 1 if self.settings.pooling == "concat" else 1
        )

    @cached_property
    def views(self) -> list[View]:
        """The union, then each event type. A lone type would only repeat the union."""
        event = self.data.interactions.event
        kinds = range(self.data.n_events if self.data.n_events > 1 else 0)
        masks = [np.ones(len(event), dtype=bool), *(event == kind for kind in kinds)]
        return [View.of(self.data, mask, self.self_loops, self.device) for mask in masks]

    def rate_share(self, parameter: str) -> float:
        return TRANSFORM_RATE if parameter.endswith("transforms") else 1

    def embed(self, nodes: Tensor, hidden: Tensor) -> Tensor:
        table, variant = self.table, self.settings.variant
        transforms = torch.cat([self.union_transforms, self.event_transforms])
        attention = torch.cat([self.union_attention, self.event_attention])
        vectors, present = [], []
        for r, view in enumerate(self.views):
            adjacency, connected = view.normalised(hidden)
            if variant == "AC":
                layers = _attend_to_neighbours(view, adjacency, table, transforms[r], attention[r])
                layers = [layer.index_select(0, nodes) for layer in layers]
            else:
                layers = _convolve(adjacency, table, transforms[r], nodes)
            vectors.append(mean(layers) if self.settings.pooling == "mean" else torch.cat(layers, dim=1))
            present.append(connected[nodes] | (r == 0))
        if variant == "CA":
            logits = torch.stack(
                [vectors[0] @ w[0] + v @ w[1] for v, w in zip(vectors, attention, strict=False)]
            )
        else:
            logits = table.new_zeros(len(vectors), len(nodes))
        alpha = leaky_relu(logits, ATTENTION_SLOPE).masked_fill(~torch.stack(present), -np.inf).softmax(dim=0)
        fused = reduce(torch.add, (a[:, None] * v for a, v in zip(alpha, vectors, strict=True)))
        return leaky_relu(fused, self.output_slope)


def _convolve(adjacency: Adjacency, table: Tensor, transforms: Tensor, nodes: Tensor) -> list[Tensor]:
    """Layer k is Âᵏ h⁰ W₁…Wₖ: linear, so W can wait until the batch's rows have been picked."""
    first, *hops = (hop.index_select(0, nodes) for hop in propagate(adjacency, table, len(transforms)))
    return [first, *(hop @ w for hop, w in zip(hops, accumulate(transforms, torch.matmul), strict=True))]


def _attend_to_neighbours(
    view: View, adjacency: Adjacency, table: Tensor, transforms: Tensor, w: Tensor
) -> list[Tensor]:
    """For AC: a softmax over the node and its neighbours takes the place of Â."""
    layers, rows = [table], view.rows.long()
    for transform in transforms:
        own, other = w @ layers[-1].T
        logits = leaky_relu(own.index_select(0, rows) + other.index_select(0, view.columns), ATTENTION_SLOPE)
        logits = logits.masked_fill(adjacency.values == 0, -np.inf)
        peak = own.detach().scatter_reduce(0, rows, logits.detach(), "amax", include_self=False)
        weights = (logits - peak[rows]).exp()
        totals = torch.zeros_like(own).index_add(0, rows, weights)
        layers.append(adjacency._replace(values=weights).times(layers[-1]) / totals[:, None] @ transform)
    return layers
