"""A season as an ordinary one plus a departure for each driver, such as August's rain.

A driver is one of a forecaster's varying predictors. It moves in all zones at once and reaches the
forecaster as readings, so every feature that is made from it moves with it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from yieldledger import Problem
from yieldledger_ml.arrays import Array, mean
from yieldledger_ml.data.panel import Predictor
from yieldledger_ml.evaluation.verdict import Verdict
from yieldledger_ml.forecasters.ensemble import Ensemble
from yieldledger_ml.parallel import on_local_cores, run_all


def drivers_matter(verdict: Verdict) -> bool:
    """Any model has attributions. They speak of the crop only if its predictors have skill."""
    return verdict.naive.outcome == verdict.predictors.outcome == "better"


@dataclass(frozen=True)
class Drivers:
    """The drivers of some zones' forecasts."""

    ensemble: Ensemble
    zones: Array
    """Their places in the panel."""
    gaps: Array
    """Each reading less its normal, or NaN, for all the panel's zones: (zones, predictors)."""

    @classmethod
    def of(cls, ensemble: Ensemble, zones: Sequence[str]) -> Self:
        places = {zone: place for place, zone in enumerate(ensemble.known.zones)}
        gaps, present = np.full_like(ensemble.readings, np.nan), ensemble.data.present
        gaps[present] = ensemble.data.anomalies.gaps(ensemble.readings[present])
        return cls(ensemble, np.array([places[zone] for zone in zones], int), gaps)

    @property
    def predictors(self) -> tuple[Predictor, ...]:
        return self.ensemble.predictors

    @property
    def departures(self) -> Array:
        """Of shape (zones, predictors): as a share of normal for a total, or else in its unit.

        A zone with no past has none: the gaps that it is forecast with are the other zones'.
        """
        data = self.ensemble.data
        normals = np.full_like(self.gaps, np.nan)
        normals[data.present] = data.anomalies.normals
        return self._told(self.ensemble.readings - normals, normals)[self.zones]

    @property
    def regional_departures(self) -> Array:
        """The same for the mean of all zones, of shape (predictors,)."""
        return self._told(mean(self.gaps, 0), mean(self.ensemble.readings - self.gaps, 0))

    def forecasts(self, strengths: Array) -> Array:
        """Of shape (rows, zones). A strength of 0 makes a driver normal and 1 leaves it."""
        return self.shifted(strengths - 1, self.gaps)

    def shifted(self, steps: Array, sizes: Array) -> Array:
        """The same, with each driver moved by so many `steps` of its `sizes`."""
        ensemble = self.ensemble

        def of(start: int) -> Array:
            moves = steps[start : start + ensemble.batch, None] * np.nan_to_num(sizes)
            return ensemble.predict(ensemble.readings + moves)[:, self.zones]

        starts = range(0, len(steps), ensemble.batch)
        batches = run_all(on_local_cores, of, starts, Problem.of("varying-the-season"))
        return np.concatenate([np.empty((0, len(self.zones))), *batches])

    def _told(self, gaps: Array, normals: Array) -> Array:
        relative = np.array([one.aggregate == "sum" for one in self.predictors], bool)
        return np.where(relative, gaps / np.where(normals > 0, normals, np.nan), gaps)
