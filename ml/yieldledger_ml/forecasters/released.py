"""Forecasting with a model that 0.1.0 or 0.2.0 stored. Nothing here can train one."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np
import safetensors.torch

from yieldledger_ml.arrays import Array, count, filled, mean
from yieldledger_ml.forecasters.base import Files, Fitted, Forecaster, Forecasts, TrainingData
from yieldledger_ml.forecasters.boosters import BOOSTERS
from yieldledger_ml.forecasters.history import History, naive_forecasts, winsorised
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
        """It was fitted with any slips in the yields, which its own limits pull in."""
        return _FittedStack(files, replace(data, known=data.known.with_slips()))


class _FittedStack(Fitted):
    def __init__(self, files: Files, data: TrainingData) -> None:
        stored = msgspec.json.decode(files["model.json"], type=_Parameters)
        self._data, self._steps, self._shares = data, steps_of(data), stored.shares
        self._slopes = np.array(stored.weights)
        level = _level(data.history, data.anomalies.earlier @ self._slopes, stored.trend)
        naive = naive_forecasts(winsorised(data.known.yields[:, :-1], 10))
        pulls = np.nan_to_num(np.c_[naive["trend"], naive["last5"]] - level[:, None])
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
        response = anomalies @ self._slopes
        head = self._network.departures(self._steps, anomalies, np.dstack([response, *trees]))
        correction = sum(trees) / len(BOOSTERS)
        blend = self._shares["linear"] * response + self._shares["trees"] * correction
        return np.asarray(self._level + self._data.history.scale * (blend + _HEAD_SHARE * head))


def _level(history: History, explained: Array, trend: float) -> Array:
    """Each zone's yield in an ordinary season, once earlier seasons and the trend are taken out."""
    ago = np.arange(history.departures.shape[1], 0, -1)
    rest = history.departures - explained + trend * ago
    own = filled(mean(rest, 1))
    rest = rest - own[:, None]
    reporting = count(rest, 0)
    shared = np.nansum(rest, 0) / (reporting + 2)
    rest = rest - shared
    weights = 0.8 ** (ago - 1.0)
    drift = _shrunk_mean(rest, weights * ~np.isnan(rest))
    shared_drift = _shrunk_mean(shared, weights * reporting / (reporting + 2))
    level = history.average + history.scale * (own + drift + shared_drift)

    # The noisier and shorter a history, the more it leans on the others.
    harvests = count(history.departures, 1)
    noise = 2 * mean(rest**2) * history.scale**2 + 1e-12
    pooled = noise / (noise + harvests * history.average[harvests > 0].var())
    return np.asarray(level + pooled * (level[harvests > 0].mean() - level))


def _shrunk_mean(values: Array, weights: Array) -> Array:
    return np.asarray(np.nansum(values * weights, -1) / (weights.sum(-1) + 0.5))
