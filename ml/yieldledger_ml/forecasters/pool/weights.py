"""Weighing forecasters by their out-of-fold errors in earlier years."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from yieldledger_ml.arrays import Array
from yieldledger_ml.forecasters.base import Files, Fitted, Forecaster, Forecasts, TrainingData

FADING = 0.75
"""A year's say against the next one's."""
PULL = 1.5
"""How hard the weights are pulled towards their prior. A few years prove little."""
LIMIT_SIGMAS = 4.0
LEAST_WEIGHT = 0.02
"""A member with less gets none, which spares a forecast from loading its library."""

_ROUNDS = 4


@dataclass(frozen=True)
class Pool(Forecaster):
    memory: int = 8

    def fit(self, data: TrainingData, record: Forecasts) -> Fitted:
        names = [member.name for member in self.members]
        weights = _weights(errors_of(data, self.members, record), self.prior_weights(data))
        return _FittedPool(dict(zip(names, weights.tolist(), strict=True)))

    def prior_weights(self, data: TrainingData) -> Array:
        """What the weights are pulled towards: the first member alone."""
        return np.asarray(np.eye(len(self.members))[0])

    def from_files(self, files: Files, data: TrainingData) -> Fitted:
        return _FittedPool(msgspec.json.decode(files["pool.json"], type=dict[str, float]))


def errors_of(data: TrainingData, members: Sequence[Forecaster], record: Forecasts) -> Array:
    """(zones, the years that test them, members), with NaN where a zone had no harvest or no past.

    Where the target adds up, large zones would drown the rest, so errors are in swings there.
    """
    yields = data.known.yields[:, :-1]
    tested = data.history.evidence & (np.cumsum(~np.isnan(yields), 1) > 1)
    forecasts = np.dstack([record[member.name][:, :-1] for member in members])
    errors = forecasts - np.where(tested, yields, np.nan)[..., None]
    if data.known.adds_up:
        errors /= data.swings[:, None, None]
    return np.asarray(errors[:, ~np.isnan(errors.sum(2)).all(0)])


def _weights(errors: Array, prior: Array) -> Array:
    """Non-negative weights that add up to one, and minimise the logarithms of the years' errors.

    So a calm year counts as much as a wild one. Each round is a least-squares fit, in which a year
    is scaled by its error under the last round's weights.
    """
    from scipy.optimize import nnls

    size, weights = len(prior), prior
    years = [year[~np.isnan(year.sum(1))] for year in errors.swapaxes(0, 1)]
    for _ in range(_ROUNDS if years else 0):
        floor = 0.1 * np.sqrt(np.mean((np.vstack(years) @ weights) ** 2)) + 1e-9
        rows = [
            _scaled(year, weights, floor) * np.sqrt(FADING**ago / len(year))
            for ago, year in enumerate(years[::-1])
        ]
        system = np.vstack([*rows, PULL * np.eye(size), np.full(size, 1e3)])
        weights = nnls(system, np.r_[np.zeros(sum(map(len, rows))), PULL * prior, 1e3])[0]
    weights = np.where(weights < LEAST_WEIGHT, 0, weights)
    return np.asarray(weights / weights.sum())


def _scaled(year: Array, weights: Array, floor: float) -> Array:
    """A zone that every member missed by far is a slip, and counts for less."""
    errors = year / (np.sqrt(np.mean((year @ weights) ** 2)) + floor)
    size = np.sqrt((errors**2).mean(1, keepdims=True))
    return np.asarray(errors / np.maximum(size / LIMIT_SIGMAS, 1))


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
