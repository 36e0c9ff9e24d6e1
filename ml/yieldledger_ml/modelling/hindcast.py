"""An earlier first stage beside the harvest that followed: what a second stage learns from."""

import numpy as np

from yieldledger_ml.arrays import Array, mean
from yieldledger_ml.modelling.base import Base
from yieldledger_ml.modelling.features import LIMIT_SIGMAS
from yieldledger_ml.modelling.inputs import LAST_YIELD, Evidence
from yieldledger_ml.modelling.linear import shared_part
from yieldledger_ml.modelling.naive import normal
from yieldledger_ml.modelling.network import Examples
from yieldledger_ml.modelling.shares import Shares
from yieldledger_ml.modelling.trees import TREES


class Hindcast:
    """It has a row for each zone with a harvest and a normal, in units of the zone's scale."""

    def __init__(self, evidence: Evidence, base: Base) -> None:
        self._evidence, self._base = evidence, base
        self._step = base.year - evidence.known.first_year
        yields = evidence.known.yields
        self._harvest, self._normal = yields[:, self._step], normal(yields[:, : self._step])
        self._rows = evidence.history.evidence[:, self._step] & ~np.isnan(self._normal)

    def parts(self) -> Array:
        """The columns that `Shares.fit` takes."""
        base = self._base
        return self._parts(base.level, base.response, base.corrections.mean(1))

    def plain_parts(self) -> Array:
        """The same without the predictors."""
        nothing = np.zeros_like(self._harvest)
        return self._parts(self._base.plain_level, nothing, nothing)

    def examples(self, shares: Shares) -> Examples:
        """For a network that corrects the line and the trees."""
        base = self._base
        linear, trees = self._scaled(base.response)[:, 0], self._scaled(base.corrections)
        plain = self._examples(shares.pulled(base.naive, base.level))
        # Without the miss that all zones shared, the network can't learn each year by heart.
        miss = plain.departures - shares.linear * linear - shares.trees * mean(trees, 1)
        departures = plain.departures - shared_part(len(miss)) * miss.sum()
        return plain._replace(linear=linear, trees=trees, departures=departures)

    def plain_examples(self) -> Examples:
        """For a network that has neither."""
        return self._examples(self._base.plain_level)

    def _parts(self, level: Array, response: Array, trees: Array) -> Array:
        pulls = self._base.naive - level[:, None]
        return self._scaled(pulls, response, trees, self._harvest - level)

    def _examples(self, expected: Array) -> Examples:
        departures = self._scaled(self._harvest - expected)[:, 0]
        return Examples(
            sequences=self._evidence.sequences(self._step, expected)[self._rows, :, LAST_YIELD:],
            linear=np.zeros(len(departures)),
            trees=np.zeros((len(departures), len(TREES))),
            departures=departures.clip(-LIMIT_SIGMAS, LIMIT_SIGMAS),
            good=(self._harvest >= self._normal)[self._rows],
        )

    def _scaled(self, *columns: Array) -> Array:
        scale = self._evidence.history.scale[:, None]
        return np.asarray((np.column_stack(columns) / scale)[self._rows])
