"""Each zone's level, and the ridge regression on top of it, as forecasters."""

from dataclasses import dataclass

import msgspec
import numpy as np

from yieldledger_ml.arrays import Array
from yieldledger_ml.forecasters.base import Files, Fitted, Forecaster, Forecasts, TrainingData
from yieldledger_ml.forecasters.linear import Linear


@dataclass(frozen=True)
class Ridge(Forecaster):
    name: str = "linear"

    def fit(self, data: TrainingData, record: Forecasts) -> "FittedRidge":
        return FittedRidge(self.name, data.linear, data)

    def from_files(self, files: Files, data: TrainingData) -> "FittedRidge":
        *weights, trend = msgspec.json.decode(files[f"{self.name}.json"], type=list[float])
        return FittedRidge(self.name, Linear(np.array(weights), trend), data)


@dataclass(frozen=True)
class Level(Ridge):
    """The regression without predictors: each zone's level and trend, from its yields alone."""

    name: str = "level"

    def fit(self, data: TrainingData, record: Forecasts) -> "FittedRidge":
        trend = Linear.fit(data.history, data.anomalies.earlier[..., :0]).trend
        return FittedRidge(self.name, Linear(np.zeros(len(data.anomalies.features)), trend), data)


class FittedRidge(Fitted):
    def __init__(self, name: str, linear: Linear, data: TrainingData) -> None:
        self._name, self.linear, self._data = name, linear, data
        self.level = linear.level(data.history, data.anomalies.earlier)

    def predict(self, readings: Array, members: Forecasts) -> Array:
        response = self._data.anomalies.transform(readings) @ self.linear.weights
        return np.asarray(self.level + self._data.history.scale * response)

    def to_files(self) -> Files:
        coefficients = [*self.linear.weights.tolist(), self.linear.trend]
        return {f"{self._name}.json": msgspec.json.encode(coefficients)}


RIDGE, LEVEL = Ridge(), Level()
