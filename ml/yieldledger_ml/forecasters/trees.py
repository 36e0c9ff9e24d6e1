"""The four tree models as forecasters. Each predicts what the ridge regression leaves."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from yieldledger_ml.arrays import Array
from yieldledger_ml.forecasters.base import Files, Fitted, Forecaster, Forecasts, TrainingData
from yieldledger_ml.forecasters.boosters import BOOSTERS, Booster
from yieldledger_ml.forecasters.ridge import RIDGE

MIN_ROWS, MAX_ROWS = 30, 20_000


@dataclass(frozen=True)
class Trees(Forecaster):
    """Its name is one of `BOOSTERS`."""

    members: tuple[Forecaster, ...] = (RIDGE,)
    seed: int = 0

    def fit(self, data: TrainingData, record: Forecasts) -> Fitted:
        history, anomalies = data.history, data.anomalies.earlier
        inputs = anomalies[history.evidence]
        target = data.linear.residuals(history, anomalies)[history.evidence]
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
        return (RIDGE.name,)

    def predict(self, readings: Array, members: Forecasts) -> Array:
        if self.booster is None:
            return members[RIDGE.name]
        rest = self.booster.predict(np.concatenate(self.data.anomalies.transform(readings)))
        return np.asarray(
            members[RIDGE.name] + self.data.history.scale * rest.reshape(len(readings), -1)
        )

    def to_files(self) -> Files:
        return {self.booster.file: self.booster.to_bytes()} if self.booster else {}
