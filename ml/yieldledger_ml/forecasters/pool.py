"""The default forecaster: a mean of its members, weighted by their walk-forward record."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import msgspec
import numpy as np

from yieldledger_ml.arrays import Array
from yieldledger_ml.forecasters.base import Files, Fitted, Forecaster, Forecasts, TrainingData
from yieldledger_ml.forecasters.history import NAIVE
from yieldledger_ml.forecasters.naive import Naive
from yieldledger_ml.forecasters.ridge import RIDGE
from yieldledger_ml.forecasters.settings import Settings
from yieldledger_ml.forecasters.trees import tree_models

PRIOR = 0.5
"""How hard the weights are pulled towards the first member alone."""


def pool(settings: Settings) -> "Pool":
    members = (RIDGE, *tree_models(settings.seed), *map(Naive, NAIVE))
    return Pool("pool", members, memory=8)


@dataclass(frozen=True)
class Pool(Forecaster):
    def fit(self, data: TrainingData, record: Forecasts) -> Fitted:
        """Non-negative least squares on the members' errors, with weights that add up to one."""
        from scipy.optimize import nnls

        names = [member.name for member in self.members]
        errors = np.dstack([record[name] - data.known.yields for name in names])[:, :-1]
        seen = data.history.evidence & ~np.isnan(errors).any(2)
        errors = (errors / data.history.scale[:, None, None]).clip(-4, 4)
        errors = (errors / np.sqrt(np.maximum(seen.sum(0), 1))[:, None])[seen]
        size = len(names)
        system = np.vstack([errors, PRIOR * np.eye(size), np.full(size, 1e3)])
        weights, _ = nnls(system, np.r_[np.zeros(len(errors)), PRIOR * np.eye(size)[0], 1e3])
        return _FittedPool(dict(zip(names, (weights / weights.sum()).tolist(), strict=True)))

    def from_files(self, files: Files, data: TrainingData) -> Fitted:
        return _FittedPool(msgspec.json.decode(files["pool.json"], type=dict[str, float]))


@dataclass(frozen=True)
class _FittedPool(Fitted):
    shares: dict[str, float]

    @property
    def weights(self) -> Mapping[str, float]:
        return self.shares

    @property
    def needs(self) -> Collection[str]:
        return [name for name, weight in self.shares.items() if weight]

    def predict(self, readings: Array, members: Forecasts) -> Array:
        return np.asarray(sum(self.shares[name] * members[name] for name in self.needs))

    def to_files(self) -> Files:
        return {"pool.json": msgspec.json.encode(self.shares)}
