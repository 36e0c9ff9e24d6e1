"""Forecasting with a model that 0.1.0 or 0.2.0 stored. Nothing here can train one."""

from dataclasses import dataclass

import msgspec
import numpy as np
import safetensors.torch

from yieldledger_ml.arrays import Array
from yieldledger_ml.forecasters.base import Files, Fitted, Forecaster, Forecasts, TrainingData
from yieldledger_ml.forecasters.boosters import BOOSTERS
from yieldledger_ml.forecasters.linear import Linear
from yieldledger_ml.forecasters.network import Network, steps_of
from yieldledger_ml.forecasters.settings import Settings

_HEAD_SHARE = 0.3


class _Parameters(msgspec.Struct):
    settings: Settings
    weights: list[float]
    trend: float
    shares: dict[str, float]
    trees: bool


@dataclass(frozen=True)
class Released(Forecaster):
    """A blend of a ridge regression and the four tree models, which a small network corrects."""

    name: str = "stack"

    def fit(self, data: TrainingData, record: Forecasts) -> Fitted:
        raise NotImplementedError("Only the release that made such a model can train it.")

    def from_files(self, files: Files, data: TrainingData) -> Fitted:
        return _FittedStack(files, data)


class _FittedStack(Fitted):
    def __init__(self, files: Files, data: TrainingData) -> None:
        stored = msgspec.json.decode(files["model.json"], type=_Parameters)
        self._data, self._steps, self._shares = data, steps_of(data), stored.shares
        self._linear = Linear(np.array(stored.weights), stored.trend)
        level = self._linear.level(data.history, data.anomalies.earlier)
        pulls = np.nan_to_num(data.history.naive - level[:, None])
        self._level = level + pulls @ [stored.shares["trend"], stored.shares["last5"]]
        kinds = BOOSTERS.values() if stored.trees else ()
        self._trees = [kind.from_bytes(files[kind.file]) for kind in kinds]

        self._network = Network(1 + len(stored.weights), 1 + len(self._trees), stored.settings)
        weights = safetensors.torch.load(files["network.safetensors"])
        head = "stacked" if stored.trees else "alone"
        self._network.load_state_dict(
            {name: weights[name.replace("head", head)] for name in self._network.state_dict()}
        )

    def predict(self, readings: Array, members: Forecasts) -> Array:
        anomalies = self._data.anomalies.transform(readings)
        rows = np.concatenate(anomalies)
        trees = [tree.predict(rows).reshape(len(readings), -1) for tree in self._trees]
        response = anomalies @ self._linear.weights
        head = self._network.departures(self._steps, anomalies, np.dstack([response, *trees]))
        blend = self._shares["linear"] * response + self._shares["trees"] * sum(trees) / len(
            BOOSTERS
        )
        return np.asarray(self._level + self._data.history.scale * (blend + _HEAD_SHARE * head))
