"""Choosing the predictors that a forecaster could really have had."""

import re

import numpy as np
from msgspec import Struct

from yieldledger.records.vocabulary import UNITS, is_code, quantity, slug
from yieldledger_ml.arrays import Array, count, mean, median, spread
from yieldledger_ml.data.panel import Panel, Predictor

_ENOUGH = 12
"""Fewer pairs of figures than this can agree by chance."""
_PLENTY = 2000
"""A sample of this many pairs settles a correlation."""

_FEW_YEARS = 5
"""In fewer years than this, a drought alone can make weather rise and fall with a zone's yield."""

_ROW_NUMBERS = {"row", "unnamed", "objectid"}


class Selection(Struct, frozen=True):
    """The predictors that a model reads."""

    varying: tuple[Predictor, ...] = ()
    static: tuple[Predictor, ...] = ()
    left_out: dict[str, str] = {}
    """The others, each with its reason."""


def select(known: Panel) -> Selection:
    """Sort the predictors of a panel from `Panel.known_in`, by its earlier years alone."""
    varying, static, left_out, blank = [], [], {}, set()
    areas = _areas(known)
    for index, predictor in enumerate(known.predictors):
        values = known.values[:, :-1, index]
        varies = bool((spread(values, 1) > 0).any())
        if not spread(values) > 0:
            blank.add(predictor.variable)
        elif reason := _objection(predictor, values if varies else None, known, areas):
            left_out[predictor.name] = reason
        elif varies:
            varying.append(predictor)
        else:
            static.append(predictor)
    blank -= {predictor.variable for predictor in (*varying, *static)}
    left_out = dict.fromkeys(sorted(blank), "empty or constant in the training years") | left_out
    return Selection(tuple(varying), tuple(static), left_out)


def _areas(known: Panel) -> list[Array]:
    """Every column that a production could have been reckoned from."""
    areas = [known.area[:, :-1]]
    for index, predictor in enumerate(known.predictors):
        unit = UNITS.get(slug(predictor.unit or ""))
        if quantity(predictor.attribute) == "area" or (unit and unit.measures == "area"):
            areas.append(known.values[:, :-1, index])
    return [np.where(area > 0, area, np.nan) for area in areas]


def _objection(
    predictor: Predictor, values: Array | None, known: Panel, areas: list[Array]
) -> str | None:
    """`values` is None for a static predictor, which can't follow a year's harvest."""
    trusted = predictor.column in known.trusted
    reason = None if trusted else _by_name(predictor)
    if reason or values is None:
        return reason
    if predictor.month is None and known.season.until:
        return "it has no date, so it may not be known by the cut-off"
    return None if trusted else _by_value(predictor, values, known, areas)


def _by_name(predictor: Predictor) -> str | None:
    name = predictor.attribute
    if is_code(name) or _ROW_NUMBERS.intersection(name.split("_")):
        return "an identifier"
    # Word by word, because an anomaly or an index of the harvest gives it away too.
    of_harvest = {"yield", "production"}.intersection(map(quantity, name.split("_")))
    if predictor.month is None and (of_harvest or re.search("harvested|recoltee", name)):
        return "a figure of the harvest itself"
    return None


def _by_value(predictor: Predictor, values: Array, known: Panel, areas: list[Array]) -> str | None:
    yields, dated = known.yields[:, :-1], predictor.month is not None
    if not dated and _counts_up(values):
        return "an identifier"
    if _copies(values, yields, 0.98 if dated else 0.9) or _same_figures(values, yields):
        return "a copy of the yield"
    if dated:
        return None
    if any(_correlation(_relative(values / area), _relative(yields)) > 0.95 for area in areas):
        return "the yield times the area"
    if any(_correlation(form(values), form(yields)) > 0.98 for form in (_relative, _standardised)):
        return "a copy of the yield"
    return None


def _counts_up(values: Array) -> bool:
    """Whether these are whole numbers that rise every year in every zone, as row numbers do."""
    zones, _ = np.nonzero(~np.isnan(values))
    present = values[~np.isnan(values)]
    steps = np.diff(present)[np.diff(zones) == 0]
    return len(steps) >= _ENOUGH and bool((steps > 0).all() and (present % 1 == 0).all())


def _copies(values: Array, yields: Array, threshold: float) -> bool:
    """Weather follows yields from year to year. Only a copy also ranks zones as yields do."""
    if _correlation(values, yields) <= threshold:
        return False
    swings = yields - mean(yields, 1)[:, None]
    zones_differ = _correlation(swings, yields) < 0.9
    return zones_differ and _correlation(values - mean(values, 1)[:, None], swings) > 0.6


def _same_figures(values: Array, yields: Array) -> bool:
    """Whether these are the yields in their own unit plus noise, however heavy.

    Then the gaps centre on zero and ignore the yield, which no real measurement does by chance.
    """
    gaps = values - yields
    if count(gaps) < _ENOUGH or _correlation(values, yields) < 0.5:
        return False
    chance = 0.05 + 3 / min(int(count(gaps)), _PLENTY) ** 0.5
    centred = abs(median(gaps)) < 2 * chance * median(np.abs(gaps))
    return bool(centred and abs(_correlation(gaps, yields)) < min(chance, 0.3))


def _correlation(first: Array, second: Array) -> float:
    """By rank, so that one slip in the yields can't hide a copy."""
    both = np.flatnonzero(~np.isnan(first + second))
    if len(both) > _PLENTY:
        both = np.random.default_rng(0).choice(both, _PLENTY, replace=False)
    pair = first.flat[both], second.flat[both]
    if len(both) < _ENOUGH or not all(np.ptp(side) for side in pair):
        return 0.0
    ranks = [np.searchsorted(np.sort(side), side) for side in pair]
    return float(np.corrcoef(ranks).flat[1])


def _relative(values: Array) -> Array:
    usual = mean(values, 1)[:, None]
    return values / np.where(usual > 0, usual, np.nan)


def _standardised(values: Array) -> Array:
    swings = values - mean(values, 1)[:, None]
    size = np.sqrt(mean(swings**2, 1))
    usable = (size > 0) & (count(values, 1) >= _FEW_YEARS)
    return np.asarray(swings / np.where(usable, size, np.nan)[:, None])
