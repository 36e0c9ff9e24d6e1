"""What a zone's own harvests say: the naive forecasts, and how far it swings."""

from dataclasses import dataclass

import numpy as np

from yieldledger_ml.arrays import Array, count, filled, latest, mean, median
from yieldledger_ml.data.panel import Panel

NAIVE = ("mean", "last5", "trend", "recent", "last")
"""The forecasts that need no model: the ones to beat."""

SWING_PRIOR_YEARS = 8
"""The years of evidence at which a zone's own swings count as much as everyone's."""
SLIP_SIGMAS = 3.0
"""How far a yield may stray from its zone and its year before it is pulled in."""
SCALE_PRIOR_YEARS = 5
"""The years of evidence at which a zone's own variability counts as much as everyone's."""
_SIGMAS_PER_MAD = 1.4826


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
        "last": latest(earlier),
    }


def swings(known: Panel) -> Array:
    """The size of each zone's usual swing about the shared trend. Tonnes swing with their level."""
    yields = known.yields[:, :-1]
    levels = filled(median(yields, 1), median(yields))
    size = (
        np.maximum(levels, 1e-4 * levels.mean() + 1e-9) if known.adds_up else np.ones_like(levels)
    )
    gaps = (yields - mean(yields, 1)[:, None]) / size[:, None]
    time = np.where(np.isnan(yields), np.nan, np.arange(yields.shape[1]))
    time -= mean(time, 1)[:, None]
    gaps -= time * np.nansum(gaps * time) / (np.nansum(time**2) + 1e-9)
    squares, freedom = np.nansum(gaps**2, 1), np.maximum(count(yields, 1) - 1, 0)
    least = (1e-3 * np.mean(levels / size)) ** 2 + 1e-12
    pooled = max(squares.sum() / max(freedom.sum(), 1), least)
    own = (squares / pooled + SWING_PRIOR_YEARS) / (freedom + SWING_PRIOR_YEARS)
    return np.asarray(size * np.sqrt(pooled) * own**0.3)


@dataclass(frozen=True)
class History:
    """Each yield as `average + scale * departure`, for the years before a forecast."""

    average: Array
    scale: Array
    """The size of a zone's usual swing from year to year, in the yield's unit."""
    departures: Array
    evidence: Array
    """True where a departure is the zone's own, and so something to learn from."""

    @classmethod
    def of(cls, known: Panel) -> "History":
        yields = winsorised(known.yields[:, :-1], SLIP_SIGMAS)
        average = filled(mean(yields, 1), mean(yields))
        size = _size(average, float(mean(yields)))
        swings = (yields - average[:, None]) / size[:, None]
        freedom = np.maximum(count(yields, 1) - 1, 0)
        pooled = max(np.nansum(swings**2) / max(freedom.sum(), 1), 1e-6)
        variance = (np.nansum(swings**2, 1) + SCALE_PRIOR_YEARS * pooled) / (
            freedom + SCALE_PRIOR_YEARS
        )
        scale = size * np.sqrt(variance)
        departures = (yields - average[:, None]) / scale[:, None]
        evidence = ~np.isnan(yields) & ~known.inherited[:, :-1]
        return cls(average, scale, departures, evidence)


def _size(level: Array, overall: float) -> Array:
    """Swings grow with a zone's level, but more slowly than it: as its square root."""
    overall = abs(overall) or 1.0
    return np.asarray(np.sqrt(np.maximum(level, 0.1 * overall) * overall))


def winsorised(yields: Array, sigmas: float) -> Array:
    """Pull in yields that are far from both their zone and their year. A drought is shared."""
    overall = median(yields)
    usual = filled(median(yields, 1), overall)[:, None]
    size = _size(usual, float(overall))
    swings = (yields - usual) / size
    reporting = count(swings, 0)
    shared = filled(median(swings, 0)) * reporting / (reporting + 2)
    own = swings - shared
    # One yield in each zone is its median, or half of it, and says nothing of the spread.
    telling = np.abs(own[(count(yields, 1) > 1)[:, None] & (np.abs(swings) > 0)])
    if not len(telling):
        return yields
    limit = sigmas * _SIGMAS_PER_MAD * np.median(telling)
    return np.asarray(usual + size * (shared + own.clip(-limit, limit)))
