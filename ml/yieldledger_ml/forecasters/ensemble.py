"""A fitted forecaster together with its members: what the rest of the package forecasts with."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from yieldledger_ml.arrays import Array
from yieldledger_ml.data.guards import Selection
from yieldledger_ml.data.panel import Panel, Predictor
from yieldledger_ml.forecasters.base import Files, Fitted, Forecaster, TrainingData
from yieldledger_ml.parallel import one_thread

_CELLS = 1_000_000
"""Readings in one batch. With far fewer, a call costs more than they do."""


@dataclass(frozen=True)
class Ensemble:
    """It forecasts one year, for every zone of a panel, in its order."""

    data: TrainingData
    known: Panel
    """The panel as it is known in the year."""
    readings: Array
    """The year's own, of shape (zones, `predictors`)."""
    parts: Mapping[str, Fitted]
    """By name. Each comes after those that it needs, and the forecaster itself comes last."""

    @classmethod
    def of(
        cls,
        forecaster: Forecaster,
        fitted: Callable[[Forecaster], Fitted],
        data: TrainingData,
        panel: Panel,
    ) -> Self:
        """Gather the forecaster and the members that it needs, each as `fitted` gives it."""
        parts: dict[str, Fitted] = {}

        def add(one: Forecaster) -> None:
            part = fitted(one)
            for member in one.members:
                if member.name in part.needs and member.name not in parts:
                    add(member)
            parts[one.name] = part

        add(forecaster)
        return cls(data, panel.known_in(data.year), readings_of(panel, data), parts)

    @classmethod
    def from_files(
        cls, forecaster: Forecaster, files: Files, selection: Selection, panel: Panel, year: int
    ) -> Self:
        data = TrainingData.of(panel, year, selection)
        with one_thread():  # Sums then come out alike on any number of cores.
            return cls.of(forecaster, lambda one: one.from_files(files, data), data, panel)

    def to_files(self) -> dict[str, bytes]:
        return {name: file for p in self.parts.values() for name, file in p.to_files().items()}

    @property
    def name(self) -> str:
        return [*self.parts][-1]

    @property
    def predictors(self) -> tuple[Predictor, ...]:
        return self.data.selection.varying

    @property
    def weights(self) -> dict[str, float]:
        return dict(self.parts[self.name].weights)

    @property
    def batch(self) -> int:
        """How many variants to predict at once."""
        return max(_CELLS // max(self.readings.size, 1), 1)

    def forecast(self) -> Array:
        """Each zone's yield under the year's own readings."""
        return np.asarray(self.predict(self.readings[None])[0])

    def predict(self, readings: Array) -> Array:
        """From (variants, zones, predictors) to (variants, zones)."""
        return self.predict_members(readings)[self.name]

    def predict_members(self, readings: Array) -> dict[str, Array]:
        """The same from each of `parts`."""
        batches, readings = [], readings[:, self.data.present]
        for start in range(0, len(readings), self.batch):
            forecasts: dict[str, Array] = {}
            for name, part in self.parts.items():
                forecasts[name] = predicted(part, readings[start : start + self.batch], forecasts)
            batches.append(forecasts)
        return {
            name: self.data.for_all_zones(np.concatenate([batch[name] for batch in batches]))
            for name in self.parts
        }


def readings_of(panel: Panel, data: TrainingData) -> Array:
    """The readings that `data` leaves blank."""
    return panel.known_in(data.year).columns(data.selection.varying)[:, -1].copy()


def predicted(part: Fitted, readings: Array, members: Mapping[str, Array]) -> Array:
    """No yield is negative, whatever forecasts it."""
    forecasts = np.asarray(part.predict(readings, members), float)
    return np.broadcast_to(forecasts, readings.shape[:2]).clip(0)
