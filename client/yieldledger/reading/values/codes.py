"""Numbers that stand for "no figure", such as -999, told from figures that resemble them."""

import re
from functools import reduce
from operator import or_

import polars as pl

from yieldledger.reading.values.numbers import bounds, without
from yieldledger.records.vocabulary import HARVEST, meaning, quantity

_SURE_CODES = (-999.0, -9999.0, -99999.0)
_LOW_CODES = (
    *(-99.0, -99.9, -99.99, -999.9, -999.99, -9999.9),
    *(-6999.0, -7777.0, -8888.0, -32767.0, -32768.0),
)
_SMALL_CODES = (-9.0, -9.9, -9.99, -88.0, -88.8, -888.0)
"""These are codes only among figures that can't be negative."""
_HIGH_CODES = (99.9, 99.99, 999.0, 999.9, 8888.0, 9999.0, 9999.9, 99999.0, 999999.0)
_FILL_VALUES = (1e20, 1e30, 9.96921e36, 3.40282e38)
"""What rasters and NetCDF files hold where there is no figure, with either sign.

The round ones could be figures of an unknown attribute.
"""
_SIGNED = re.compile(
    r"(^|_)(anom\w*|bal\w*|bilan|cwb|change|diff\w*|deficit|departure|deviation|gap|lon|long\w*|x|ecart)(_|$)"
)
_NEVER_NEGATIVE = ("yield", "production", "area", "rain")
_OTHER_AMOUNTS = re.compile(
    r"(^|_)(srad|solar|sunshine|insolation|humidity|humidite|rh|rh2m|wind_?speed|ws2m)(_|$)"
)
"""Weather that can't be negative either."""
_ENOUGH_FIGURES = 4

Sifted = tuple[pl.Series, pl.Series | None]
"""The figures, and which of them could be a code or a figure, if any could."""


def taken_out(floats: pl.Series, name: str, unit: str | None) -> Sifted:
    """Take out the sure codes, and find the first doubtful one."""
    low, high = bounds(floats)
    if max(-low, high) >= min(_FILL_VALUES):
        fills = [fill for fill in _FILL_VALUES if quantity(name) or fill > 1e30]
        near = (floats.abs().is_close(fill, rel_tol=1e-5) for fill in fills)
        floats = without(floats, reduce(or_, near))
        low, high = bounds(floats)
    if low <= max(_SMALL_CODES):
        floats, doubtful = _low_codes(without(floats, floats.is_in(_sure(floats, name))), name)
        if doubtful is not None:
            return floats, doubtful
    if high in _HIGH_CODES and _stands_out(high, floats, name, unit):
        return floats, floats == high
    return _impossible_code(floats, name, unit)


def has_any(floats: pl.Series, name: str) -> bool:
    """Say whether any figure could be taken for a code."""
    usual = floats.is_in([*_SURE_CODES, *_LOW_CODES, *_SMALL_CODES, *_HIGH_CODES])
    return usual.any() or _only_impossible(floats, name) is not None


def _sure(floats: pl.Series, name: str) -> tuple[float, ...]:
    measured = quantity(name)
    if measured not in _NEVER_NEGATIVE:
        return (*_SURE_CODES, *_LOW_CODES) if measured else _SURE_CODES
    every = (*_SURE_CODES, *_LOW_CODES, *_SMALL_CODES)
    # Other negative figures show a departure or a change, in which -9 is one more.
    signed = _SIGNED.search(name) or bounds(floats.filter(~floats.is_in(every)))[0] < -1
    return _SURE_CODES if signed else every


def _low_codes(floats: pl.Series, name: str) -> Sifted:
    """-99 is a figure among others nearly as low, and a code where none is below zero."""
    if not (codes := floats.is_in(_LOW_CODES)).any():
        return floats, None
    code, lowest = bounds(floats.filter(codes))[1], bounds(floats.filter(~codes))[0]
    if lowest <= code / 2:
        return floats, None
    return (floats, codes) if lowest < 0 or _SIGNED.search(name) else (without(floats, codes), None)


def _stands_out(high: float, floats: pl.Series, name: str, unit: str | None) -> bool:
    """Say whether a highest figure such as 9999 is too high to be taken on trust."""
    measured, next_highest = quantity(name), bounds(floats.filter(floats != high))[1]
    if measured in (None, *HARVEST):
        sizes_vary = measured in ("area", "production")
        return not sizes_vary and high > 900 and high > 10 * next_highest > 0
    if high < 900 and (unit == "°F" or (measured == "rain" and unit != "inch")):
        return False
    return high > 9000 or high > 2 * next_highest > 0


def _impossible_code(floats: pl.Series, name: str, unit: str | None) -> Sifted:
    """An impossible figure is a code if it is -1 or recurs. Else it is a slip, for a finding."""
    if (figure := _only_impossible(floats, name)) is None:
        return floats, None
    codes = floats == figure
    plain = meaning(name, unit) == quantity(name)
    if figure in _SMALL_CODES or (figure == -1 and plain):
        return without(floats, codes), None
    # -1, 0 and 1 alone are classes, such as terciles.
    doubtful = bounds(floats)[1] > 1 if figure == -1 else codes.sum() > 1
    return floats, codes if doubtful else None


def _only_impossible(floats: pl.Series, name: str) -> float | None:
    """Give a figure far outside its quantity's range, if all the others are inside it."""
    measured = quantity(name)
    if _SIGNED.search(name):
        return None
    if measured == "ndvi":
        wrong = (floats.abs() > 1) & floats.is_not_nan()
        figure = _the_only(floats.filter(wrong))
        scaled = figure > 0 and not (floats.filter(~wrong) % 1 > 0).any()
        return None if scaled or abs(figure) < 2 else figure
    if measured in _NEVER_NEGATIVE or _OTHER_AMOUNTS.search(name):
        figure = _the_only(floats.filter(floats < 0))
        return figure if figure <= -1 else None  # Models leave rain a hair below zero.
    return -1 if not measured and _is_far_below(floats) else None


def _the_only(figures: pl.Series) -> float:
    """Give the one figure that all of these are, or else 0."""
    low, high = bounds(figures)
    return low if low == high else 0


def _is_far_below(floats: pl.Series) -> bool:
    """Say whether -1 is further from the other figures than they are from each other."""
    if floats.min() != -1:
        return False
    others = floats.filter(floats != -1)
    low, high = bounds(others)
    return len(others) >= _ENOUGH_FIGURES and low >= max(10, high - low)
