"""The model in its two stages: the line and the trees, then the network on top of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from yieldledger_ml.arrays import Array
from yieldledger_ml.features import LIMIT_SIGMAS
from yieldledger_ml.guards import Selection, select
from yieldledger_ml.inputs import EXPECTED, FIRST_PREDICTOR, LAST_YIELD, SCALE, Evidence, Inputs
from yieldledger_ml.linear import Linear, moments, shared_part
from yieldledger_ml.naive import normal
from yieldledger_ml.network import Examples, Network, Output, train
from yieldledger_ml.panel import Panel
from yieldledger_ml.settings import Settings
from yieldledger_ml.trees import TREES, Trees

MIN_TREE_ROWS = 30
PRIOR_SHARES = np.array([1.0, 0.3])
"""How far the line and the trees are believed before any year has tested them."""
PRIOR_STRENGTH = np.array([30.0, 5.0])


@dataclass(frozen=True)
class Base:
    """The first stage, fitted on the years before `year`, with what it predicted for `year`.

    The network of every later year trains on these predictions, so each is made once.
    """

    year: int
    selection: Selection
    linear: Linear
    trees: Trees | None
    """They predict what the line leaves. There are none without predictors or rows to split."""
    history_only: Array
    """The forecast from earlier yields alone. Like the next three, it is in the yield's unit."""
    expected: Array
    response: Array
    """What the line adds to `expected`."""
    corrections: Array
    """What each tree model adds to the line, of shape (zones, 4)."""


def fit_base(panel: Panel, year: int, seed: int = 0) -> Base:
    known = panel.known_in(year)
    selection = select(known)
    evidence = Evidence.of(known, selection)
    history, anomalies = evidence.history, evidence.anomalies.values
    linear = Linear.fit(history, anomalies)
    rows = anomalies[:, :-1][history.evidence]
    residuals = linear.residuals(history, anomalies)[history.evidence]
    splittable = len(rows) >= MIN_TREE_ROWS and np.ptp(residuals) and np.ptp(rows, 0).any()
    trees = Trees.fit(rows, residuals, seed) if selection.varying and splittable else None
    nothing = anomalies[..., :0]
    return Base(
        year=year,
        selection=selection,
        linear=linear,
        trees=trees,
        history_only=Linear.fit(history, nothing).expected(history, nothing),
        expected=linear.expected(history, anomalies),
        response=history.scale * (anomalies[:, -1] @ linear.weights),
        corrections=history.scale[:, None] * _corrections(trees, anomalies[:, -1]),
    )


@dataclass(frozen=True)
class Stack:
    """A fitted model. `predict` and `predict_alone` are pure functions of `Inputs.values`."""

    selection: Selection
    linear: Linear
    trees: Trees | None
    network: Network

    def inputs(self, panel: Panel, year: int) -> Inputs:
        """Levels and normals come from the panel's years before `year`, whenever this was fitted."""
        return Evidence.of(panel.known_in(year), self.selection).inputs(self.linear)

    def predict(self, values: Array) -> Array:
        """The forecast, in the yield's unit, for each sequence of shape (STEPS, features)."""
        trees = _corrections(self.trees, values[:, -1, FIRST_PREDICTOR:]) if self.trees else None
        with torch.no_grad():
            return self.forward(_tensor(values), None if trees is None else _tensor(trees)).numpy()

    def predict_alone(self, values: Array) -> Array:
        """The same from the network without the trees."""
        with torch.no_grad():
            return self.forward(_tensor(values)).numpy()

    def forward(self, values: Tensor, trees: Tensor | None = None) -> Tensor:
        """The differentiable part: the network alone, or the stack at the given trees' outputs."""
        last = values[:, -1]
        output: Output = self.network(
            values[..., LAST_YIELD:],
            last[:, FIRST_PREDICTOR:] @ _tensor(self.linear.weights),
            last.new_zeros(len(last), len(TREES)) if trees is None else trees,
        )
        departure = (output.alone if trees is None else output.stacked)[:, 0]
        return (last[:, EXPECTED] + last[:, SCALE] * departure).clamp(min=0).double()


def fit_stack(panel: Panel, base: Base, earlier: Sequence[Base], settings: Settings) -> Stack:
    """Train the network for `base.year` on what the `earlier` first stages predicted."""
    evidence = Evidence.of(panel.known_in(base.year), base.selection)
    network = Network(1 + len(base.linear.weights), settings)
    years = [examples for one in earlier if len((examples := _examples(evidence, one)).good)]
    shares = _shares(years)
    network.linear_share[()], network.tree_share[()] = shares
    if years:
        columns = zip(*(vars(_within_year(year, *shares)).values() for year in years), strict=True)
        train(network, Examples(*map(np.concatenate, columns)), settings)
    trees = base.trees if settings.stacked else None
    return Stack(base.selection, base.linear, trees, network.eval())


def _examples(evidence: Evidence, base: Base) -> Examples:
    step, history = base.year - evidence.known.first_year, evidence.history
    before = normal(evidence.known.yields[:, :step])
    rows = history.evidence[:, step] & ~np.isnan(before)
    harvest = evidence.known.yields[:, step]
    departures = ((harvest - base.expected) / history.scale).clip(-LIMIT_SIGMAS, LIMIT_SIGMAS)
    return Examples(
        sequences=evidence.sequences(step, base.expected)[rows, :, LAST_YIELD:],
        linear=(base.response / history.scale)[rows],
        trees=(base.corrections / history.scale[:, None])[rows],
        departures=departures[rows],
        good=(harvest >= before)[rows],
    )


def _shares(years: Sequence[Examples]) -> list[float]:
    """Shrink the line and the trees by how much of each came true in years that they hadn't seen."""
    total = np.zeros((3, 3))
    for year in years:
        total += moments(np.column_stack([year.linear, year.trees.mean(1), year.departures]))
    shares = np.linalg.solve(
        total[:2, :2] + np.diag(PRIOR_STRENGTH), total[:2, 2] + PRIOR_STRENGTH * PRIOR_SHARES
    )
    return [float(share) for share in shares.clip(0, 1.25)]


def _within_year(year: Examples, linear_share: float, tree_share: float) -> Examples:
    """Take out the miss that all zones shared, or the network would learn each year by heart."""
    miss = year.departures - linear_share * year.linear - tree_share * year.trees.mean(1)
    return replace(year, departures=year.departures - shared_part(len(miss)) * miss.sum())


def _corrections(trees: Trees | None, anomalies: Array) -> Array:
    return trees.predict(anomalies) if trees else np.zeros((len(anomalies), len(TREES)))


def _tensor(array: Array) -> Tensor:
    return torch.as_tensor(array, dtype=torch.float32)
