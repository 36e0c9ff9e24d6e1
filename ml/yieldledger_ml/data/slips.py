"""Harvest figures that can only be slips of the pen or of the unit."""

import numpy as np

from yieldledger_ml.arrays import Array, count, filled

_TOO_HIGH = 6
"""A misplaced decimal mark puts even a poor yield this many times above a good one."""
_TOO_MUCH = 8
"""The same for an area or a production, which can really leap from one year to the next."""
_OTHER_UNIT = 300
"""No crop fails this badly without being reported as zero. One that gives a tenth is believed."""
_OTHER_YIELD_UNIT = 50
_FEW_YEARS = 3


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


def slips_when_reported(amounts: Array) -> Array:
    """Mark the slips among amounts, each judged only by the years up to its own."""
    years = range(1, amounts.shape[1] + 1)
    return np.stack([gross_slips(amounts[:, :end], adds_up=True)[:, -1] for end in years], 1)
