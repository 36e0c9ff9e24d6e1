"""The model's second stage: the network, on top of the line and the trees."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from yieldledger_ml.arrays import Array
from yieldledger_ml.data.guards import Selection
from yieldledger_ml.data.panel import Panel
from yieldledger_ml.modelling.base import Base
from yieldledger_ml.modelling.hindcast import Hindcast
from yieldledger_ml.modelling.inputs import (
    EXPECTED,
    FIRST_PREDICTOR,
    LAST_YIELD,
    SCALE,
    Evidence,
    Inputs,
)
from yieldledger_ml.modelling.linear import Linear
from yieldledger_ml.modelling.network import Network, Output, train
from yieldledger_ml.modelling.settings import Settings
from yieldledger_ml.modelling.shares import Shares
from yieldledger_ml.modelling.trees import TREES, Trees

MODELS = ("stack", "network")
"""The published forecast, and the network's without the trees."""


@dataclass(frozen=True)
class Stack:
    """A fitted model. Its forecasts are pure functions of `Inputs.values`."""

    selection: Selection
    linear: Linear
    trees: Trees | None
    network: Network
    shares: Shares

    def inputs(self, panel: Panel, year: int) -> Inputs:
        """Levels and normals come from the panel's years before `year`, not from the fit."""
        return Evidence.of(panel.known_in(year), self.selection).inputs(self.linear, self.shares)

    def predict(self, values: Array) -> Array:
        """The forecast, in the yield's unit, for each sequence of shape (STEPS, features)."""
        return self.predict_both(values)[:, 0]

    def predict_alone(self, values: Array) -> Array:
        """The same from the network without the trees."""
        return replace(self, trees=None).predict(values)

    def predict_both(self, values: Array) -> Array:
        """A column for each of `MODELS`, at the cost of one: they share the network's backbone."""
        with torch.no_grad():
            return self.forward(_tensor(values), self.corrections(values)).numpy()

    def corrections(self, values: Array) -> Tensor | None:
        """What each tree model predicts, if there are any."""
        return _tensor(self.trees.predict(values[:, -1, FIRST_PREDICTOR:])) if self.trees else None

    def forward(self, values: Tensor, trees: Tensor | None) -> Tensor:
        """The differentiable part of `predict_both`, at the given trees' outputs."""
        last = values[:, -1]
        output: Output = self.network(
            values[..., LAST_YIELD:],
            last[:, FIRST_PREDICTOR:] @ _tensor(self.linear.weights),
            last.new_zeros(len(last), len(TREES)) if trees is None else trees,
        )
        heads = output.alone if trees is None else output.stacked, output.alone
        departures = torch.column_stack([head[:, 0] for head in heads])
        return (last[:, [EXPECTED]] + last[:, [SCALE]] * departures).clamp(min=0).double()


def fit_stack(
    evidence: Evidence, base: Base, earlier: Sequence[Hindcast], settings: Settings
) -> Stack:
    """Train the network for `base.year` on what the `earlier` first stages predicted."""
    shares = Shares.fit([one.parts() for one in earlier])
    network = Network(1 + len(base.linear.weights), settings)
    network.linear_share[()], network.tree_share[()] = shares.linear, shares.trees
    train(network, [one.examples(shares) for one in earlier], settings)
    trees = base.trees if settings.stacked else None
    return Stack(base.selection, base.linear, trees, network.eval(), shares)


def history_only(base: Base, earlier: Sequence[Hindcast]) -> Array:
    """The forecast from earlier yields alone, which predictors must beat to earn any credit."""
    return Shares.fit([one.plain_parts() for one in earlier]).pulled(base.naive, base.plain_level)


def _tensor(array: Array) -> Tensor:
    return torch.as_tensor(array, dtype=torch.float32)
