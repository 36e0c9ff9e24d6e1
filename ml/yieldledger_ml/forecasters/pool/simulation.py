"""Synthetic panels of many characters, on which the pool's network is pretrained.

No real figure goes into them. Each draws its own size, persistence, trends, response to weather,
gaps, slips and changes of method, so that the network meets panels where each member is best.
"""

import numpy as np

from yieldledger_ml.arrays import Array
from yieldledger_ml.data.panel import Panel, Predictor
from yieldledger_ml.data.season import Season

_MONTHS = range(6, 10)
_VARIABLES = ("rain_mm", "tmax_c")


class Simulation:
    """Its parts are arrays of shape (zones, years), in about the size of a yield's swings."""

    def __init__(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)
        self._shape = int(self._size(5, 50)), int(self._random.integers(10, 26))
        self._places = self._random.uniform(size=(self._shape[0], 2))

    def panel(self) -> Panel:
        weather = np.dstack([self._field() for _ in _VARIABLES for _ in _MONTHS])
        yields = self._as_reported(self._yields(weather))
        zones = tuple(map(str, range(len(yields))))
        predictors = tuple(Predictor(name, month) for name in _VARIABLES for month in _MONTHS)
        none, area = np.zeros(self._shape, bool), np.full(self._shape, np.nan)
        return Panel(
            zones, zones, 2000, "t/ha", yields, none, none, area, predictors, weather, Season()
        )

    def _yields(self, weather: Array) -> Array:
        random, (zones, years) = self._random, self._shape
        departures = (
            self._sometimes(0.7, 0.2, 1.5) * self._response(weather)
            + self._size(0.1, 1) * self._field()
            + self._size(0.1, 1) * random.standard_t(4, self._shape)
            + self._sometimes(0.7, 0.1, 1) * self._lasting(random.uniform(0.3, 0.9))
            + self._sometimes(0.7, 0.05, 0.5) * self._lasting(1)
            + self._sometimes(0.3, 0.5, 3) * self._field() * (random.random(years) < 0.1).cumsum()
        )
        trends = random.normal(0.05, 0.1) + self._size(0.01, 0.1) * random.normal(size=(zones, 1))
        departures += trends * np.arange(-years, 0)
        levels = np.exp(self._size(0.1, 0.6) * random.normal(size=(zones, 1)))
        swings = self._size(0.06, 0.25) * levels ** random.uniform(-1, 0)
        return np.asarray(levels * np.exp(np.tanh(swings * departures)))

    def _response(self, weather: Array) -> Array:
        """Mostly rain helps and heat hurts. The scarcest factor may limit the yield."""
        random = self._random
        slopes = np.repeat([0.6, -0.5], len(_MONTHS)) + random.normal(size=weather.shape[2])
        effects = (weather * slopes).reshape(*self._shape, len(_VARIABLES), -1).sum(3)
        limiting = random.uniform()
        response = limiting * effects.min(2) + (1 - limiting) * effects.mean(2)
        sensitivity = np.exp(random.uniform(0, 2) * (self._places[:, :1] - 0.5))
        return np.asarray(sensitivity * (response - response.mean()) / response.std())

    def _field(self) -> Array:
        """New each year, and alike in zones that are near each other."""
        distances = np.linalg.norm(self._places[:, None] - self._places, axis=2)
        covariance = np.exp(-distances / self._size(0.3, 4)) + 1e-6 * np.eye(len(distances))
        return np.asarray(np.linalg.cholesky(covariance) @ self._random.normal(size=self._shape))

    def _lasting(self, memory: float) -> Array:
        """Shocks of which the share `memory` is left a year later."""
        shared = self._random.uniform(0, 0.7)
        shocks = shared * self._field() + (1 - shared) * self._random.standard_t(3, self._shape)
        later = np.arange(self._shape[1]) - np.arange(self._shape[1])[:, None]
        return np.asarray(shocks @ np.triu(memory ** np.abs(later)))

    def _as_reported(self, yields: Array) -> Array:
        """Offices leave gaps, make slips, and in some years only nudge the last figure."""
        random, years = self._random, self._shape[1]
        nudged = (random.random(years) < self._sometimes(0.25, 0.1, 0.3)).cumsum() % 2
        nudge = self._size(0.05, 0.4)
        for year in np.flatnonzero(nudged[1:]) + 1:
            yields[:, year] = nudge * yields[:, year] + (1 - nudge) * yields[:, year - 1]
        slips = random.random(self._shape) < self._sometimes(0.4, 0.002, 0.03)
        yields *= np.exp(0.7 * slips * random.normal(size=self._shape))
        return np.where(
            random.random(self._shape) < self._sometimes(0.4, 0.02, 0.3), np.nan, yields
        )

    def _size(self, low: float, high: float) -> float:
        return float(np.exp(self._random.uniform(np.log(low), np.log(high))))

    def _sometimes(self, chance: float, low: float, high: float) -> float:
        return self._size(low, high) * (self._random.random() < chance)
