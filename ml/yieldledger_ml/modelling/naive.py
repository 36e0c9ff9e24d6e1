"""Forecasts that need no model: the ones to beat."""

import numpy as np

from yieldledger_ml.arrays import Array, count, filled, mean

NAIVE = ("mean", "last5", "trend", "recent")


def normal(earlier: Array) -> Array:
    """The mean of each zone's last five yields. `earlier` has the shape (zones, years)."""
    from_the_end = np.cumsum(~np.isnan(earlier[:, ::-1]), 1)[:, ::-1]
    return mean(np.where(from_the_end <= 5, earlier, np.nan), 1)


def naive_forecasts(earlier: Array) -> dict[str, Array]:
    """Each naive forecast of the year after `earlier`; NaN for a zone without history."""
    when = np.where(np.isnan(earlier), np.nan, np.arange(-earlier.shape[1], 0))
    average, middle = mean(earlier, 1), mean(when, 1)
    offset = when - middle[:, None]
    slope = mean(offset * earlier, 1) / np.where(count(earlier, 1) >= 5, mean(offset**2, 1), np.nan)
    return {
        "mean": average,
        "last5": normal(earlier),
        "trend": average - filled(slope) * middle,
        "recent": mean(0.8**-when * earlier, 1) / mean(0.8**-when, 1),
    }
