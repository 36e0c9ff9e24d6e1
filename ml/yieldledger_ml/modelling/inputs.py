"""Four-year sequences of named features, one for each zone."""

from dataclasses import dataclass

import numpy as np

from yieldledger_ml.arrays import Array, filled
from yieldledger_ml.data.guards import Selection
from yieldledger_ml.data.panel import Panel
from yieldledger_ml.modelling.features import LIMIT_SIGMAS, Anomalies, Feature
from yieldledger_ml.modelling.history import History
from yieldledger_ml.modelling.linear import Linear
from yieldledger_ml.modelling.naive import normal
from yieldledger_ml.modelling.network import STEPS
from yieldledger_ml.modelling.shares import Shares

EXPECTED, SCALE, LAST_YIELD, FIRST_PREDICTOR = range(4)
"""Where features stand in a step."""

_OWN = (
    Feature("expected", "expected"),
    Feature("scale", "scale"),
    Feature("last_yield", "last_yield", relative=True),
)


@dataclass(frozen=True)
class Inputs:
    """All that a stack reads to forecast one year, for every zone of a panel, in its order."""

    features: tuple[Feature, ...]
    values: Array
    """Of shape (zones, STEPS, features). The last step is the year to forecast."""
    departures: Array
    """The last step's features as `Feature.relative` tells them: -0.4 is 40% below normal."""
    missing: Array
    """Of shape (zones, `Selection.varying`): True where the year has no figure."""


@dataclass(frozen=True)
class Evidence:
    """A panel as a forecaster sees it in one year."""

    known: Panel
    history: History
    anomalies: Anomalies

    @classmethod
    def of(cls, known: Panel, selection: Selection) -> "Evidence":
        return cls(known, History.of(known), Anomalies.of(known, selection))

    def inputs(self, linear: Linear, shares: Shares) -> Inputs:
        last = len(self.known.years) - 1
        expected = shares.pulled(
            self.history.naive, linear.level(self.history, self.anomalies.values)
        )
        yields = self.known.yields
        before = normal(yields[:, : last - 1])
        last_yield = yields[:, last - 1] / np.where(before > 0, before, np.nan) - 1
        blank = np.full_like(expected, np.nan)
        return Inputs(
            features=(*_OWN, *self.anomalies.features),
            values=self.sequences(last, expected),
            departures=np.column_stack([blank, blank, last_yield, self.anomalies.departures]),
            missing=self.anomalies.missing,
        )

    def sequences(self, last: int, expected: Array) -> Array:
        """Every zone's sequence that ends in the panel's year number `last`."""
        anomalies, yields, scale = self.anomalies.values, self.known.yields, self.history.scale
        values = np.zeros((len(scale), STEPS, FIRST_PREDICTOR + anomalies.shape[2]), np.float32)
        values[..., EXPECTED], values[..., SCALE] = expected[:, None], scale[:, None]
        for step, year in enumerate(range(last + 1 - STEPS, last + 1)):
            if year >= 0:
                values[:, step, FIRST_PREDICTOR:] = anomalies[:, year]
            if year >= 1:
                surprise = (yields[:, year - 1] - normal(yields[:, : year - 1])) / scale
                values[:, step, LAST_YIELD] = filled(surprise).clip(-LIMIT_SIGMAS, LIMIT_SIGMAS)
        return values
