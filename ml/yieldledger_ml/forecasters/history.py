"""What a zone's own harvests say: the naive forecasts, its level and its variability."""

from dataclasses import dataclass

import numpy as np

from yieldledger_ml.arrays import Array, count, filled, latest, mean, median
from yieldledger_ml.data.panel import Panel

NAIVE = ("mean", "last5", "trend", "recent", "last")
"""The forecasts that need no model: the ones to beat."""

SLIP_SIGMAS = 3.0
"""How far a yield may stray from its zone and its year before it is pulled in."""
GROSS_SLIP_SIGMAS = 10.0
MEMORY = 0.8
"""A harvest's weight in the level, against that of the year after it."""
SCALE_PRIOR_YEARS = 5
"""The years of evidence at which a zone's own variability counts as much as everyone's."""
POOLING = 2.0
"""Misfiled figures make levels differ more than zones do, so they are pooled twice as hard."""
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


@dataclass(frozen=True)
class History:
    """Each yield as `average + scale * departure`, for the years before a forecast."""

    average: Array
    scale: Array
    """The size of a zone's usual swing from year to year, in the yield's unit."""
    departures: Array
    evidence: Array
    """True where a departure is the zone's own, and so something to learn from."""
    naive: Array
    """The naive `trend` and `last5` forecasts as two columns, with only gross slips pulled in."""

    @classmethod
    def of(cls, known: Panel) -> "History":
        yields = _without_slips(known.yields[:, :-1], SLIP_SIGMAS)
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
        naive = naive_forecasts(_without_slips(known.yields[:, :-1], GROSS_SLIP_SIGMAS))
        return cls(average, scale, departures, evidence, np.c_[naive["trend"], naive["last5"]])

    @property
    def harvests(self) -> Array:
        """How many yields each zone has."""
        return count(self.departures, 1)

    def level(self, explained: Array, trend: float) -> Array:
        """Each zone's yield in an ordinary next season.

        `explained` is the part of each departure that its weather accounts for, and `trend` the
        rise in a year. Both are taken out first, so that a run of droughts is not read as decline.
        """
        ago = np.arange(self.departures.shape[1], 0, -1)
        rest = self.departures - explained + trend * ago
        own = filled(mean(rest, 1))
        rest = rest - own[:, None]
        # A year's shared part is smoothed over all zones, so it reaches those that didn't report.
        reporting = count(rest, 0)
        shared = np.nansum(rest, 0) / (reporting + 2)
        rest = rest - shared
        weights = MEMORY ** (ago - 1.0)
        drift = _shrunk_mean(rest, weights * ~np.isnan(rest))
        shared_drift = _shrunk_mean(shared, weights * reporting / (reporting + 2))
        level = self.average + self.scale * (own + drift + shared_drift)

        # Partial pooling: the noisier and shorter a history, the more it leans on the others.
        seen = self.harvests > 0
        noise = POOLING * mean(rest**2) * self.scale**2
        doubt = (noise + 1e-12) / (noise + 1e-12 + self.harvests * self.average[seen].var())
        return np.asarray(level + doubt * (level[seen].mean() - level))


def _shrunk_mean(values: Array, weights: Array) -> Array:
    return np.asarray(np.nansum(values * weights, -1) / (weights.sum(-1) + 0.5))


def _size(level: Array, overall: float) -> Array:
    """Swings grow with a zone's level, but more slowly than it: as its square root."""
    overall = abs(overall) or 1.0
    return np.asarray(np.sqrt(np.maximum(level, 0.1 * overall) * overall))


def _without_slips(yields: Array, sigmas: float) -> Array:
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
