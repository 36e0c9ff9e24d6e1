"""Finding readings that can't be weather: codes for no figure, filled zeros and other units.

Each year is judged by earlier years only, and the first three by each other. No fit has fewer
than three, so later data can't change what an earlier forecast read.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from yieldledger_ml.arrays import Array, count, filled, mean
from yieldledger_ml.data.kinds import Kind
from yieldledger_ml.data.slips import quantile

_CODES = [-99.0, -99.9, -99.99, -999.0, -999.9, -9999.0, -32768.0, 9999.0, 32767.0, 99999.0]
_TEMPERATURES = ("heat", "temperature")
_NEVER_NEGATIVE = ("rain", "soil_moisture", "humidity", "radiation")
_COLDEST = -90
_MOST_MM = {"day": 2_000, "month": 10_000}
"""Above the records, of Réunion in 1966 and Cherrapunji in 1861."""
_DEGREES = 16
"""No month has been this many degrees Celsius from its normal, outside the polar winter."""
_FACTORS: dict[Kind | None, float] = {"radiation": 2.5, "greenness": 5, "humidity": 5, "rain": 6}
"""How many times its usual figure a quantity can't be, or what fraction of it."""
_ANY_FACTOR = 8
_SIGMAS = 6
_FAR = 50
"""So many times the size of any quantity, or of its spread, is no reading of it."""
_FIRST_YEARS = 3
_MANY_ZONES = 6
_SHORT_SEASON = 3
"""A winter can be extreme for this many months."""


def impossible(kind: Kind | None, unit: str | None) -> pl.Expr:
    """True for a `value` that is false in itself, among rows with a `zone`, `year` and `month`.

    One such day would hide in its month's mean, so this is asked before days are combined.
    """
    value, month = pl.col("value"), ("zone", "year", "month")
    # A water balance can be -99, but then the year has other figures near it.
    is_code = value.is_in(_CODES)
    others = pl.when(~is_code).then(value)
    reach = pl.when(value < 0).then(others.min().over("year")).otherwise(others.max().over("year"))
    coded = is_code & (reach / value < 0.5).fill_null(True)
    if kind in _TEMPERATURES:
        gap = (value - value.median().over(month)).abs()
        return coded | (value < _COLDEST) | (gap > 4 * _DEGREES) | ((value == 0) & (gap > 20))
    if kind == "rain":
        most = pl.when(pl.col("day").is_null()).then(_MOST_MM["month"]).otherwise(_MOST_MM["day"])
        dated_mm = pl.col("month").is_not_null() & (unit in ("mm", "mm/day"))
        return coded | (value < -1) | (dated_mm & (value > most))
    if kind in ("greenness", "radiation", "humidity"):
        coded |= (value == 0) & (value.median().over(month) > others.max().over("year") / 4)
    return coded | (value < -1) if kind in _NEVER_NEGATIVE else coded


def implausible(values: Array, kind: Kind | None, unit: str | None) -> Array:
    """Mark what can't belong with the earlier years, in one variable's (zones, years, months)."""
    found = np.zeros(values.shape, bool)
    for earlier, judged in _blocks(np.flatnonzero(count(values, (0, 2)))):
        past = np.where(found[:, earlier], np.nan, values[:, earlier])
        found[:, judged] = _judge(past, values[:, judged], kind, unit)
    return found


def implausible_in_hindsight(values: Array, kind: Kind | None, unit: str | None) -> Array:
    """Mark the same in the first years, which had little to be judged by, from all years.

    This may stop a run. It must blank nothing, since an earlier forecast could not have known.
    """
    found, years = np.zeros(values.shape, bool), np.flatnonzero(count(values, (0, 2)))
    if len(years) > _FIRST_YEARS:
        first = years[: 3 * _FIRST_YEARS]
        found[:, first] = _judge(values[:, years], values[:, first], kind, unit)
    return found


def _judge(past: Array, now: Array, kind: Kind | None, unit: str | None) -> Array:
    if kind is None and past.shape[1] < 2 * _FIRST_YEARS:
        return np.zeros(now.shape, bool)  # Too soon to know what sort of quantity it is.
    if kind is None and not _is_steady(past):
        # An anomaly or a count can be nil, and has no usual size.
        return np.asarray(_far_out(past, now, kind) | _in_fractions(past, now))
    if kind in _TEMPERATURES:
        wrong = _other_scale(past, now, _DEGREES * (1 if unit in ("°C", "K") else 1.25))
    else:
        wrong = _other_unit(past, now, kind) | _far_out(past, now, kind)
    return np.asarray((wrong | _filled_with_zeros(past, now, kind)) & ~np.isnan(now))


def _blocks(years: Array) -> Iterator[tuple[Array, Array]]:
    """Runs of years, each with those that judge it. They grow, so the whole cost is linear."""
    start = _FIRST_YEARS
    if len(years) >= start:
        yield years[:start], years[:start]
    while start < len(years):
        yield years[:start], years[start : (start := start * 3 // 2)]


def _usual(past: Array) -> Array:
    """Each zone's median, where it has the years for one, of shape (zones, 1, months)."""
    return np.where(count(past, 1) >= _FIRST_YEARS, quantile(past, 0.5, 1), np.nan)[:, None]


def _is_steady(past: Array) -> bool:
    """Whether a quantity is positive, and seldom far from each zone's usual figure."""
    usual = _usual(past)
    shares = past / np.where(usual > 0, usual, np.nan)
    near = quantile(shares, 0.1) > 0.65 and quantile(shares, 0.9) < 1.5
    return bool(near and quantile(past, 0.02) > 0)


def _other_scale(past: Array, now: Array, degrees: float) -> Array:
    """Temperatures far from their zone's usual, or further than any climate from all zones'."""
    past = np.where(past == 0, np.nan, past)
    usual, everywhere = _usual(past), quantile(past.reshape(-1, past.shape[2]), 0.5, 0)
    limit = degrees + 2 * filled(quantile(np.abs(past - usual), 0.5, 1))[:, None]
    blank = (now == 0) & (np.abs(filled(usual, everywhere)) > degrees / 2)
    far = (np.abs(now - usual) > limit) | (np.abs(now - everywhere) > 3 * degrees)
    # No whole season is half as far out as a month can be, yet lows given as highs are.
    gaps = np.where(blank | far, np.nan, now - usual)
    drift = np.where(count(gaps, 2) > _SHORT_SEASON, quantile(gaps, 0.5, 2), np.nan)[..., None]
    shifted = (np.abs(drift) > limit - degrees / 2) & (gaps / np.where(drift, drift, 1) > 0.5)
    return np.asarray(blank | far | shifted)


def _other_unit(past: Array, now: Array, kind: Kind | None) -> Array:
    """Figures that are many times their usual size, or a sliver of it, and steady as a rule.

    One zone's month can be nearly anything. So its whole season is judged too, and each month
    and season over all zones: these vary less, and show another unit sooner.
    """
    usual, factor = _usual(past), _FACTORS.get(kind, _ANY_FACTOR)
    found = np.zeros(now.shape, bool)
    with np.errstate(divide="ignore", invalid="ignore"):
        # Where a part is in another unit, a sum would blame the rest too.
        astray = ~(np.abs(np.log(now / usual)) < np.log(2))
    for axes in ((), (2,), (0,), (0, 2)):
        sizes, swings = _log_ratio(now, usual, axes), np.abs(_log_ratio(past, usual, axes))
        spread = 1.5 * quantile(swings, 0.5, 1)
        spread = np.maximum(spread, quantile(spread, 0.5, 0))[:, None]
        # Few years can look steady by luck.
        limit = _SIGMAS * spread * (1 + 4 / count(swings, 1).clip(1))[:, None]
        wrong = np.abs(sizes) > np.maximum(limit, np.log(factor))
        if kind is None and 0 not in axes:  # In one zone, most things can fall to almost nothing.
            wrong &= (sizes > 0) | (sizes < -np.log(_FAR))
        if 2 in axes:
            wrong &= _is_most_of_a_season(now, usual, axes)
        if kind == "rain":
            wrong = wrong & _beyond_rain(sizes, now, usual, axes, past.shape[1])
        found |= wrong & astray
    return found


def _is_most_of_a_season(now: Array, usual: Array, axes: tuple[int, ...]) -> Array:
    """A month or two swing far more than the whole seasons that they would be held to."""
    there, expected = ~np.isnan(now + usual), filled(usual)
    share = np.where(there, expected, 0).sum(axes, keepdims=True)
    months = there.any(0, keepdims=True) if 0 in axes else there
    whole = np.where(there.any(2, keepdims=True), expected, 0).sum(axes, keepdims=True)
    return np.asarray((months.sum(2, keepdims=True) >= 3) & (share > 0.4 * whole))


def _beyond_rain(
    sizes: Array, now: Array, usual: Array, axes: tuple[int, ...], years: int
) -> Array:
    """A month can be all but dry, even across a country, and a desert can have anything."""
    typical = quantile(usual, 0.5, 0)
    wettest = np.fmax.reduce(typical, None)
    flood = (sizes > 0) & (np.fmax.reduce(now, axes, keepdims=True) > 3 * wettest)
    if 2 in axes:
        return np.asarray(flood | ((sizes < 0) & (_is_no_desert(usual) | (0 in axes))))
    widespread = (count(now, 0) >= _MANY_ZONES) & (0 in axes) & (years > 2 * _FIRST_YEARS)
    drought = (sizes < -np.log(2 * _FACTORS["rain"])) & (typical > wettest / 2)
    return np.asarray((widespread & (flood | drought)) | (flood & (sizes > np.log(_FAR))))


def _is_no_desert(usual: Array) -> Array:
    return np.asarray(np.nansum(usual, 2, keepdims=True) > np.nansum(quantile(usual, 0.5, 0)) / 4)


def _log_ratio(values: Array, usual: Array, axes: tuple[int, ...]) -> Array:
    """The log of figures over their usual ones, summed along `axes`. Zero counts as a sliver."""
    there = ~np.isnan(values + usual)
    total, expected = (np.where(there, one, 0).sum(axes, keepdims=True) for one in (values, usual))
    return np.asarray(np.log((total / np.where(expected > 0, expected, np.nan)).clip(1e-3)))


def _far_out(past: Array, now: Array, kind: Kind | None) -> Array:
    """Figures out of all proportion to the variable, for which a zone needs no past of its own."""
    sizes = quantile(np.abs(past), 0.5, 1)
    peaks = np.fmax.reduce(sizes, 1)
    size = quantile(past, 0.95) if kind == "rain" else -quantile(-peaks, 0.5)
    if kind is None:
        # Zones may differ without limit, and something rare may be zero in most years.
        own = np.where(count(past, (1, 2)) >= _FIRST_YEARS, peaks, np.nan)
        size = np.maximum(own, size)[:, None, None] * ((past == 0).sum() < count(past) / 10)
    found = (np.abs(now) > _FAR * size) & (size > 0)
    if kind in ("greenness", "radiation", "humidity"):
        # A season that has barely begun may be under snow, so its months are held to their own.
        everywhere = np.where(np.isnan(now), np.nan, quantile(sizes, 0.5, 0))
        expected = np.fmax.reduce(everywhere, 2)
        sliver = np.fmax.reduce(np.abs(now), 2) < expected / _FAR
        found |= (sliver & ~(peaks[:, None] > size / _FAR) & (expected > size / 2))[..., None]
    return np.asarray(found)


def _in_fractions(past: Array, now: Array) -> Array:
    """Years in which many figures all lie between 0 and 1, where percentages are the rule."""
    between = ((now > 0) & (now <= 1)).sum((0, 2), keepdims=True)
    every = between == (~np.isnan(now)).sum((0, 2), keepdims=True)
    return np.asarray(every & (between >= _MANY_ZONES) & (now > 0) & (quantile(past, 0.4) > 20))


def _filled_with_zeros(past: Array, now: Array, kind: Kind | None) -> Array:
    """Zeros across many zones, in a month that has hardly ever had one."""
    zeros, earlier = now == 0, mean(np.where(np.isnan(past), np.nan, past == 0), 0)
    can_be_nil = kind in ("rain", None)
    rare = quantile(earlier, 0.5 if past.shape[1] <= _FIRST_YEARS else 0.9, 0) < 0.05
    if can_be_nil:  # A dry month can be rainless across a country.
        sizes = quantile(quantile(past, 0.5, 1), 0.5, 0)
        rare &= sizes > np.fmax.reduce(sizes) / 5
    crowd = zeros.sum(0) >= np.maximum(count(now, 0) * (0.6 if can_be_nil else 0.2), 3)
    return np.asarray(zeros & ((crowd & rare) | (kind == "rain" and _rainless(past, now))))


def _rainless(past: Array, now: Array) -> Array:
    """Seasons with three months of nil that hold most of the rain, where no season is that dry."""
    usual = filled(_usual(past))
    totals = np.where(count(past, 2) > 0, filled(past, usual).sum(2), np.nan)
    steady = quantile(totals, 0.1, 1)[:, None] > usual.sum(2) / 3
    lost = np.where(now == 0, usual, 0).sum(2) > 0.6 * usual.sum(2)
    dry = steady & lost & ((now == 0).sum(2) >= 3)
    return np.asarray(dry[..., None] & _is_no_desert(usual))
