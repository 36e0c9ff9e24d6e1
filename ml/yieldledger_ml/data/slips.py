"""Harvest figures that can only be slips of the pen or of the unit."""

import numpy as np

from yieldledger_ml.arrays import Array, count, filled

_TOO_HIGH = 6
"""A misplaced decimal mark puts even a poor yield this many times above a good one."""
_TOO_MUCH = 8
"""The same for an area or a production, which can really leap from one year to the next."""
_OTHER_UNIT = 300
"""No crop fails this badly without being reported as zero."""
_OTHER_YIELD_UNIT = 50
_FEW_YEARS = 3
_MANY_ZONES = 5
_APART = 3
"""No trend or weather puts a year this many times beyond every year that is nearer the usual."""
_A_TENTH = 0.15
"""A misplaced decimal mark leaves even a good harvest under this share of the usual one."""
_STEADY = 0.6
_MANY_HARVESTS = 50


def quantile(values: Array, share: float, axis: int | None = None) -> Array:
    """The figure with that share of the others under it, rounding down. NaN where there is none."""
    if axis is None:
        values, axis = values.ravel(), 0
    if not values.shape[axis]:
        return np.full(np.delete(values.shape, axis), np.nan)
    rank = np.expand_dims(((count(values, axis) - 1).clip(0) * share).astype(int), axis)
    return np.take_along_axis(np.sort(values, axis), rank, axis).squeeze(axis)


def gross_slips(figures: Array, *, adds_up: bool) -> Array:
    """Mark the slips among figures of shape (zones, years), judged by all of them.

    Yields are alike enough for zones to judge each other. Amounts that add up are not.
    """
    figures = np.where(figures > 0, figures, np.nan)
    found = np.zeros(figures.shape, bool)
    if not adds_up:
        usual = quantile(figures, 0.5)
        found = (figures > _OTHER_YIELD_UNIT * usual) | (figures < usual / _OTHER_UNIT)
        figures = np.where(found, np.nan, figures)
    found |= _out_of_step(figures, adds_up=adds_up)
    figures = np.where(found, np.nan, figures)
    among_best, good = quantile(figures, 0.9), quantile(figures, 0.75, 1)
    limit = _OTHER_UNIT * good
    long = count(figures, 1) >= _FEW_YEARS
    if adds_up:
        runner_up = quantile(figures, 1 - 1e-9, 1)  # Rounding down passes over the greatest.
        limit = np.where(long, np.minimum(limit, _TOO_MUCH * runner_up), limit)
    else:
        limit = _TOO_HIGH * np.where(long, good, among_best)
    high = figures > np.maximum(limit, among_best)[:, None]
    low = figures < filled(quantile(figures, 0.5, 1))[:, None] / _OTHER_UNIT
    return np.asarray(found | high | low)


def _out_of_step(figures: Array, *, adds_up: bool) -> Array:
    """Whole years in another unit, such as quintals, and a lone tenth where crops never fail."""
    usual = np.where(count(figures, 1) > _FEW_YEARS, quantile(figures, 0.5, 1), np.nan)
    shares = figures / usual[:, None]
    levels = np.where(count(shares, 0) >= _MANY_ZONES, quantile(shares, 0.5, 0), np.nan)
    own = shares / levels
    # A disaster strikes zones unevenly. Another unit leaves them in their usual proportions.
    scatter = quantile(np.abs(np.log(own)), 0.75, 0)
    even = scatter <= 2 * quantile(scatter, 0.5)
    shifted = _beyond_a_gap(levels) | (_beyond_a_gap(1 / levels) & (levels < _A_TENTH) & even)
    found = shifted & ~np.isnan(figures)
    lone = (own < _A_TENTH) & (levels > _STEADY) & even
    rest = own[~lone]
    # An area or a production can collapse anywhere, as after a hurricane.
    steady = not adds_up and count(rest) >= _MANY_HARVESTS and quantile(rest, 0.01) > _STEADY
    return np.asarray(found | (lone & (lone.sum(0) == 1) & steady))


def _beyond_a_gap(levels: Array) -> Array:
    """The years that stand apart above the others, by their levels against the usual one."""
    ordered = np.sort(levels[levels >= quantile(levels, 0.5)])
    first = ordered[1:][ordered[1:] > _APART * ordered[:-1]].min(initial=np.inf)
    return np.asarray(levels >= max(first, _APART))


def slips_when_reported(amounts: Array) -> Array:
    """Mark the slips among amounts, each judged only by the years up to its own."""
    years = range(1, amounts.shape[1] + 1)
    return np.stack([gross_slips(amounts[:, :end], adds_up=True)[:, -1] for end in years], 1)
