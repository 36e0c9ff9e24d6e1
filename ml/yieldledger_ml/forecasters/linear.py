"""The linear response of yields to the season, and their shared trend: a ridge regression."""

from dataclasses import dataclass

import numpy as np

from yieldledger_ml.arrays import Array
from yieldledger_ml.forecasters.history import History

SHARED = 0.3
"""The assumed correlation of zones' errors in one year. Many zones are not many years."""
PENALTIES = (0.015, 0.05, 0.15, 0.5, 1.5, 5, 15, 150)
TREND_PENALTY = 250.0
FOLDS = 10


@dataclass(frozen=True)
class Linear:
    """Departures, in units of a zone's scale, as `anomalies @ weights + trend * year`.

    Its methods take the earlier years' anomalies, of shape (zones, years, features).
    """

    weights: Array
    trend: float

    @classmethod
    def fit(cls, history: History, anomalies: Array) -> "Linear":
        """Fit within zones. Penalties are averaged by their error on years that were left out."""
        seen = ~np.isnan(history.departures)
        time = np.broadcast_to(np.arange(seen.shape[1])[:, None], (*seen.shape, 1))
        inputs = np.concatenate([anomalies, time], 2, dtype=np.float64)
        inputs -= np.einsum("zy,zyk->zk", seen / np.maximum(history.harvests, 1)[:, None], inputs)[
            :, None
        ]
        table = np.concatenate([inputs, history.departures[..., None]], 2)
        years = [table[rows, year] for year, rows in enumerate(history.evidence.T) if rows.any()]

        plain = np.zeros((min(len(years), FOLDS), table.shape[2], table.shape[2]))
        clustered = plain.copy()
        for index, rows in enumerate(years):
            plain[index % FOLDS] += rows.T @ rows
            clustered[index % FOLDS] += moments(rows)

        total, size = clustered.sum(0), inputs.shape[2]
        strength = size * np.sqrt(history.evidence.sum())
        fits, errors = [], []
        for penalty in PENALTIES:
            ridge = np.append(np.full(size - 1, penalty * strength), TREND_PENALTY)
            held_out = np.insert(_solve(total - clustered, ridge), size, -1, 1)
            errors.append(np.einsum("fk,fk->", held_out, (plain @ held_out[..., None])[..., 0]))
            fits.append(_solve(total, ridge))
        excess = np.array(errors) / max(min(errors), 1e-12) - 1
        fitted = np.average(fits, 0, np.exp(-1.5 * len(years) * excess.clip(0)))
        return cls(fitted[:-1], float(fitted[-1]))

    def level(self, history: History, anomalies: Array) -> Array:
        """Each zone's yield if its next season were normal."""
        return history.level(anomalies @ self.weights, self.trend)

    def residuals(self, history: History, anomalies: Array) -> Array:
        """What the line and each zone's mean leave of the departures."""
        time = np.arange(history.departures.shape[1])
        rest = history.departures - anomalies @ self.weights - self.trend * time
        return np.asarray(
            rest - np.nansum(rest, 1, keepdims=True) / np.maximum(history.harvests, 1)[:, None]
        )


def moments(rows: Array) -> Array:
    """One year's cross-products, by generalised least squares for errors that share `SHARED`."""
    totals = rows.sum(0)
    shared = shared_part(len(rows)) * np.outer(totals, totals)
    return np.asarray((rows.T @ rows - shared) / (1 - SHARED))


def shared_part(zones: int) -> float:
    """What turns the sum of a year's errors into the best guess of the error that they share."""
    return SHARED / (1 + (zones - 1) * SHARED)


def _solve(moments: Array, ridge: Array) -> Array:
    """Regress the last column of the cross-products on the others."""
    return np.linalg.solve(moments[..., :-1, :-1] + np.diag(ridge), moments[..., :-1, -1:])[..., 0]
