"""Small sums over arrays in which NaN is a missing figure."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def count(values: Array, axis: int | tuple[int, ...] | None = None) -> Array:
    return np.asarray((~np.isnan(values)).sum(axis))


def mean(values: Array, axis: int | tuple[int, ...] | None = None) -> Array:
    """The mean of what is there; NaN, without a warning, where nothing is."""
    there = count(values, axis)
    return np.asarray(np.nansum(values, axis) / np.where(there, there, np.nan))


def median(values: Array, axis: int | None = None) -> Array:
    """The median of what is there; NaN, without a warning, where nothing is."""
    empty = np.isnan(values).all(axis, keepdims=True)
    middle = np.nanmedian(np.where(empty, 0, values), axis, keepdims=True)
    return np.where(empty, np.nan, middle).squeeze(axis)


def spread(values: Array, axis: int | None = None) -> Array:
    """The greatest figure minus the least; NaN, without a warning, where there is none."""
    return np.asarray(np.fmax.reduce(values, axis) - np.fmin.reduce(values, axis))


def filled(values: Array, fallback: Array | float = 0.0) -> Array:
    return np.where(np.isnan(values), fallback, values)


def latest(values: Array) -> Array:
    """The last figure of each row, or NaN."""
    last = np.where(np.isnan(values), 0, np.arange(values.shape[1])).max(1)
    return np.asarray(values[np.arange(len(values)), last])
