"""The model's second stage: the network, on top of the line and the trees."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from yieldledger_ml.arrays import Array, mean
from yieldledger_ml.data.guards import Selection
from yieldledger_ml.data.panel import Panel
from yieldledger_ml.modelling.base import Base
from yieldledger_ml.modelling.features import LIMIT_SIGMAS
from yieldledger_ml.modelling.inputs import (
    EXPECTED,
    FIRST_PREDICTOR,
    LAST_YIELD,
    SCALE,
    Evidence,
    Inputs,
)
from yieldledger_ml.modelling.linear import Linear, shared_part
from yieldledger_ml.modelling.naive import normal
from yieldledger_ml.modelling.network import Examples, Network, Output, train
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
        return self.trees and _tensor(self.trees.predict(values[:, -1, FIRST_PREDICTOR:]))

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


def fit_stack(panel: Panel, base: Base, earlier: Sequence[Base], settings: Settings) -> Stack:
    """Train the network for `base.year` on what the `earlier` first stages predicted."""
    evidence = Evidence.of(panel.known_in(base.year), base.selection)
    trials = [_Trial(evidence, one) for one in earlier]
    shares = Shares.fit([trial.parts() for trial in trials])
    network = Network(1 + len(base.linear.weights), settings)
    network.linear_share[()], network.tree_share[()] = shares.linear, shares.trees
    if years := [vars(trial.examples(shares)).values() for trial in trials if trial.rows.any()]:
        train(network, Examples(*map(np.concatenate, zip(*years, strict=True))), settings)
    trees = base.trees if settings.stacked else None
    return Stack(base.selection, base.linear, trees, network.eval(), shares)


def history_only(panel: Panel, base: Base, earlier: Sequence[Base]) -> Array:
    """The forecast from earlier yields alone, which predictors must beat to earn any credit."""

    def blind(one: Base) -> Base:
        response, corrections = np.zeros_like(one.response), np.zeros_like(one.corrections)
        return replace(one, level=one.plain_level, response=response, corrections=corrections)

    evidence = Evidence.of(panel.known_in(base.year), Selection())
    shares = Shares.fit([_Trial(evidence, blind(one)).parts() for one in earlier])
    return shares.pulled(base.naive, base.plain_level)


class _Trial:
    """An earlier first stage beside the harvest that followed, in units of each zone's scale."""

    def __init__(self, evidence: Evidence, base: Base) -> None:
        self.evidence, self.base = evidence, base
        self.step = base.year - evidence.known.first_year
        self.harvest = evidence.known.yields[:, self.step]
        self.normal = normal(evidence.known.yields[:, : self.step])
        self.rows = evidence.history.evidence[:, self.step] & ~np.isnan(self.normal)

    def parts(self) -> Array:
        base = self.base
        pulls, trees = base.naive - base.level[:, None], base.corrections.mean(1)
        return self._scaled(pulls, base.response, trees, self.harvest - base.level)

    def examples(self, shares: Shares) -> Examples:
        base = self.base
        expected = shares.pulled(base.naive, base.level)
        linear, departures = self._scaled(base.response, self.harvest - expected).T
        departures, trees = (
            departures.clip(-LIMIT_SIGMAS, LIMIT_SIGMAS),
            self._scaled(base.corrections),
        )
        # Without the miss that all zones shared, the network can't learn each year by heart.
        miss = departures - shares.linear * linear - shares.trees * mean(trees, 1)
        return Examples(
            sequences=self.evidence.sequences(self.step, expected)[self.rows, :, LAST_YIELD:],
            linear=linear,
            trees=trees,
            departures=departures - shared_part(len(miss)) * miss.sum(),
            good=(self.harvest >= self.normal)[self.rows],
        )

    def _scaled(self, *columns: Array) -> Array:
        return np.asarray(
            (np.column_stack(columns) / self.evidence.history.scale[:, None])[self.rows]
        )


def _tensor(array: Array) -> Tensor:
    return torch.as_tensor(array, dtype=torch.float32)
