"""The four tree models as forecasters. Each predicts what the hierarchical model leaves."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from yieldledger_ml.arrays import Array
from yieldledger_ml.forecasters.base import Files, Fitted, Forecaster, Forecasts, TrainingData
from yieldledger_ml.forecasters.boosters import BOOSTERS, Booster
from yieldledger_ml.forecasters.features import LIMIT_SIGMAS
from yieldledger_ml.forecasters.hierarchical import HIERARCHICAL

MIN_ROWS, MAX_ROWS = 30, 5000


@dataclass(frozen=True)
class Trees(Forecaster):
    """Its name is one of `BOOSTERS`."""

    members: tuple[Forecaster, ...] = (HIERARCHICAL,)
    seed: int = 0

    def fit(self, data: TrainingData, record: Forecasts) -> Fitted:
        shocks = HIERARCHICAL.fit(data, {}).shocks[:, :-1] / data.swings[:, None]
        seen = ~np.isnan(shocks.T)
        inputs = _inputs(data, data.anomalies.earlier.swapaxes(0, 1))[seen]
        target = shocks.T[seen].clip(-LIMIT_SIGMAS, LIMIT_SIGMAS)
        enough = data.selection.varying and len(target) >= MIN_ROWS
        if not (enough and np.ptp(target) and np.ptp(inputs, 0).any()):
            return _FittedTrees(None, data)
        rows = np.sort(np.random.default_rng(self.seed).permutation(len(target))[:MAX_ROWS])
        return _FittedTrees(BOOSTERS[self.name].fit(inputs[rows], target[rows], self.seed), data)

    def from_files(self, files: Files, data: TrainingData) -> Fitted:
        kind = BOOSTERS[self.name]
        return _FittedTrees(kind.from_bytes(files[kind.file]) if kind.file in files else None, data)


def tree_models(seed: int) -> tuple[Trees, ...]:
    return tuple(Trees(name, seed=seed) for name in BOOSTERS)


@dataclass(frozen=True)
class _FittedTrees(Fitted):
    booster: Booster | None
    """There is none without predictors or rows to split."""
    data: TrainingData

    @property
    def needs(self) -> Collection[str]:
        return (HIERARCHICAL.name,)

    def predict(self, readings: Array, members: Forecasts) -> Array:
        base = members[HIERARCHICAL.name]
        if self.booster is None:
            return base
        inputs = _inputs(self.data, self.data.anomalies.transform(readings))
        rest = self.booster.predict(np.concatenate(inputs)).reshape(base.shape)
        return np.asarray(base + self.data.swings * rest)

    def to_files(self) -> Files:
        return {self.booster.file: self.booster.to_bytes()} if self.booster else {}


def _inputs(data: TrainingData, anomalies: Array) -> Array:
    """A zone's own features and its usual yield. Regional ones would name the year outright."""
    own = anomalies[..., [not feature.regional for feature in data.anomalies.features]]
    return np.dstack([own, np.broadcast_to(data.history.average.astype(own.dtype), own.shape[:2])])
