"""Choosing the predictors that a forecaster could really have had."""

import re
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from msgspec import Struct

from yieldledger.records.vocabulary import is_code, quantity
from yieldledger_ml.arrays import Array, count, filled, mean, median
from yieldledger_ml.data.areas import is_lost_area, measure_of, quantity_of
from yieldledger_ml.data.monthly import AS_TOTAL
from yieldledger_ml.data.panel import Panel, Predictor

_ENOUGH = 12
"""Fewer pairs of figures than this can agree by chance."""
_PLENTY = 2000
"""A sample of this many pairs settles a correlation."""

_FEW_YEARS = 5
"""In fewer years than this, a drought alone can make weather rise and fall with a zone's yield."""

_MOST_AREAS = 8
_EXACT, _CLOSE, _LOOSE = 0.05, 0.3, 0.6
"""Misfits, as `_misfit` gives them, that go with correlations of 0.999, 0.95 and 0.8."""
_NEAR = 1.4
_CHANCE = 0.005

_ROW_NUMBERS = {"row", "unnamed", "objectid"}


class Selection(Struct, frozen=True):
    """The predictors that a model reads."""

    varying: tuple[Predictor, ...] = ()
    static: tuple[Predictor, ...] = ()
    left_out: dict[str, str] = {}
    """The others, each with the code of its reason."""


def select(known: Panel) -> Selection:
    """Sort the predictors of a panel from `Panel.known_in`, by its earlier years alone."""
    varying, static, left_out, blank = [], [], {}, set()
    earlier, harvest = known.values[:, :-1], _Harvest(known)
    highest, lowest = np.fmax.reduce(earlier, 1), np.fmin.reduce(earlier, 1)
    varies = (highest > lowest).any(0)
    differs = np.fmax.reduce(highest) > np.fmin.reduce(lowest)
    variables = {predictor.variable for predictor in known.predictors}
    for index, predictor in enumerate(known.predictors):
        values = earlier[..., index] if varies[index] else None
        if predictor.variable + AS_TOTAL in variables:
            continue
        if not differs[index]:
            blank.add(predictor.variable)
        elif reason := _objection(predictor, values, known, harvest):
            left_out[predictor.name] = reason
        elif varies[index]:
            varying.append(predictor)
        else:
            static.append(predictor)
    blank -= {predictor.variable for predictor in (*varying, *static)}
    left_out = dict.fromkeys(sorted(blank), "empty-or-constant") | left_out
    return Selection(tuple(varying), tuple(static), left_out)


def is_no_reading(label: str) -> bool:
    """Whether a column's name shows it to be a code, an area or a figure of the harvest."""
    name = label.rpartition(":")[2]
    return bool(_by_name(Predictor(name))) or quantity_of(name) == "area"


class _Harvest:
    """The earlier harvests, in each form that a column is compared with."""

    def __init__(self, known: Panel) -> None:
        self.all_yields, self.all_areas = known.yields[:, :-1], known.area[:, :-1]
        self.all_reported = known.reported[:, :-1]
        farmed = np.flatnonzero(count(self.all_yields, 1))
        wanted = len(farmed) * _PLENTY // max(int(count(self.all_yields)), 1) + 1
        self.sample = np.sort(np.random.default_rng(0).permutation(farmed)[:wanted])
        """Enough zones to settle a correlation, so that more of them cost no more."""
        self.yields = self.all_yields[self.sample]
        self.relative, self.standardised = _relative(self.yields), _standardised(self.yields)
        self.swings = self.yields - mean(self.yields, 1)[:, None]
        self.zones_differ = _correlation(self.swings, self.yields) < 0.9
        areas = [self.all_areas] + [
            known.values[:, :-1, index]
            for index, predictor in enumerate(known.predictors)
            if measure_of(predictor.attribute, predictor.unit) == "area"
        ]
        sampled = [area[self.sample] for area in areas[:_MOST_AREAS]]
        self.areas = [np.where(one > 0, one, np.nan) for one in sampled if (one > 0).any()]
        """The columns that a production could have been reckoned from."""

    @cached_property
    def national(self) -> list[Array]:
        """Each year's mean yield, reckoned in each usual way."""
        years = np.broadcast_to(np.arange(self.all_yields.shape[1]), self.all_yields.shape)
        return [one[:1] for one in self.means(years)]

    @cached_property
    def _ways(self) -> list[tuple[Array, Array]]:
        """Figures and their weights. A mean may hold slips, or zones that are missing here."""
        even = np.ones(self.all_yields.shape)
        weighted = [(self.all_reported, filled(self.all_areas))] if count(self.all_areas) else []
        return [(self.all_reported, even), (_relative(self.all_yields), even), *weighted]

    def means(self, groups: Array) -> Iterator[Array]:
        """For each zone and year, the mean yield of those that `groups` numbers alike."""
        for figures, weights in self._ways:
            weights = np.where(np.isnan(figures), 0, weights).ravel()
            sums = np.bincount(groups.ravel(), weights * filled(figures).ravel())
            totals = np.bincount(groups.ravel(), weights)
            yield (sums / np.where(totals > 0, totals, np.nan))[groups]


def _objection(
    predictor: Predictor, values: Array | None, known: Panel, harvest: _Harvest
) -> str | None:
    """`values` is None for a static predictor, which can't follow a year's harvest."""
    trusted = predictor.column in known.trusted
    reason = None if trusted else _by_name(predictor)
    if reason or values is None:
        return reason
    if predictor.month is None and known.season.until:
        return "undated-before-cut-off"
    return None if trusted else _by_value(predictor, np.ascontiguousarray(values), harvest)


def _by_name(predictor: Predictor) -> str | None:
    name = predictor.attribute
    if is_code(name) or _ROW_NUMBERS.intersection(name.split("_")):
        return "an-identifier"
    # Word by word, because an anomaly or an index of the harvest gives it away too.
    of_harvest = {"yield", "production"} & {quantity_of(name), *map(quantity, name.split("_"))}
    is_outcome = of_harvest or is_lost_area(name) or re.search("harvested|recoltee", name)
    if predictor.month is None and is_outcome:
        return "figure-of-the-harvest"
    return None


def _by_value(predictor: Predictor, all_values: Array, harvest: _Harvest) -> str | None:
    values, yields, dated = all_values[harvest.sample], harvest.yields, predictor.month is not None
    if not dated and _counts_up(values):
        return "an-identifier"
    alike = _correlation(values, yields)
    if alike > (0.98 if dated else 0.9) and _copies(values, harvest):
        return "copy-of-the-yield"
    # A share or an index can lie where yields in t/ha do, by chance.
    if alike >= 0.5 and not (dated and predictor.kind) and _same_figures(values, yields):
        return "copy-of-the-yield"
    if not dated:
        for implied in (values / area for area in harvest.areas):
            if (
                _in_step(implied, yields)
                and _correlation(_relative(implied), harvest.relative) > 0.95
            ):
                return "yield-times-area"
        forms = (_relative, harvest.relative), (_standardised, harvest.standardised)
        if _in_step(values, yields) and any(_correlation(f(values), y) > 0.98 for f, y in forms):
            return "copy-of-the-yield"
    return "mean-of-the-yields" if _is_mean(predictor, all_values, harvest) else None


def _in_step(values: Array, yields: Array) -> bool:
    """Whether these seldom fall when yields rise. It is far cheaper to ask than a correlation."""
    moves = np.diff(values) * np.diff(yields)
    return bool((moves < 0).sum() <= count(moves) / 3)


def _is_mean(predictor: Predictor, values: Array, harvest: _Harvest) -> bool:
    """Whether these are each year's mean yield over the nation, or over each region.

    Weather that is shared by many zones can follow their harvest well. So a column is held to be
    a mean only where it moves in proportion to one, or follows one more closely than weather can.
    """
    overall = mean(values, 0)[None]
    if any(_misfit(overall, one, in_proportion=True) < _EXACT for one in harvest.national):
        return True
    fullest = values[:, count(values, 0).argmax()]
    if 2 * len(np.unique(fullest[~np.isnan(fullest)])) > count(fullest):
        # The mean of all other zones is no two zones' alike, and yet is all but shared.
        if not mean((values - overall) ** 2) < 0.1 * mean((overall - mean(overall)) ** 2):
            return False
        pairs = [(overall, one) for one in harvest.national]
    else:
        # The zones that share a figure in a year are its region, whether or not one is named.
        _, figure = np.unique(values, return_inverse=True)
        years = values.shape[1]
        _, groups = np.unique(figure * years + np.arange(years), return_inverse=True)
        shared = np.where(np.bincount(groups.ravel())[groups] > 1, values, np.nan)
        pairs = [(shared, one) for one in harvest.means(groups)]
    weather = bool(predictor.month or predictor.kind) or len(values) < 3
    if not weather and _looks_like(*pairs[0]):
        return True
    return any(
        _misfit(*pair, in_proportion=True) < (_CLOSE if weather else _LOOSE)
        or _misfit(*pair, in_proportion=False) < (_EXACT if weather else _CLOSE)
        for pair in pairs
    )


def _looks_like(values: Array, means: Array) -> bool:
    """Whether these have the means' size, in some unit of yield, and rise and fall with them.

    That is all that shows of a mean whose weights are far from even, and are not in the data.
    """
    ours, theirs = (np.log10(np.where(one > 0, one, np.nan)) for one in (values, means))
    gaps = ours - theirs
    if not count(gaps) or not mean(np.abs(gaps - median(gaps).round())) < np.log10(_NEAR):
        return False
    ours, theirs = (np.diff(one).ravel() for one in (ours, theirs))
    return bool(np.nansum(ours * theirs) > 0.3 * np.sqrt(np.nansum(ours**2) * np.nansum(theirs**2)))


def _misfit(values: Array, means: Array, *, in_proportion: bool) -> float:
    """How much of the means' changes from year to year the values' changes leave unexplained.

    It is 0 for a perfect match, and infinite where so few years could match as well by chance.
    """
    if in_proportion:
        values, means = (np.log(np.where(one > 0, one, np.nan)) for one in (values, means))
    there = ~np.isnan(values + means)
    zones, years = np.nonzero(there)
    steps = np.diff(zones) == 0
    ours, theirs = np.diff(values[there])[steps], np.diff(means[there])[steps]
    freedom = len(np.unique(years)) - (1 if in_proportion else 2)
    if freedom < 1 or not (ours.any() and theirs.any()):
        return np.inf
    slope = 1 if in_proportion else ours @ theirs / (ours @ ours)
    misfit = float(np.linalg.norm(theirs - slope * ours) / np.linalg.norm(theirs))
    return misfit if misfit < _CHANCE ** (1 / freedom) else np.inf


def _counts_up(values: Array) -> bool:
    """Whether these are whole numbers that rise every year in every zone, as row numbers do."""
    zones, _ = np.nonzero(~np.isnan(values))
    present = values[~np.isnan(values)]
    steps = np.diff(present)[np.diff(zones) == 0]
    return len(steps) >= _ENOUGH and bool((steps > 0).all() and (present % 1 == 0).all())


def _copies(values: Array, harvest: _Harvest) -> bool:
    """Weather follows yields from year to year. Only a copy also ranks zones as yields do."""
    swings = values - mean(values, 1)[:, None]
    return harvest.zones_differ and _correlation(swings, harvest.swings) > 0.6


def _same_figures(values: Array, yields: Array) -> bool:
    """Whether these are the yields in their own unit plus noise, however heavy.

    Then the gaps centre on zero and ignore the yield, which no real measurement does by chance.
    """
    gaps = values - yields
    if count(gaps) < _ENOUGH:
        return False
    chance = 0.05 + 3 / min(int(count(gaps)), _PLENTY) ** 0.5
    centred = abs(median(gaps)) < 2 * chance * median(np.abs(gaps))
    return bool(centred and abs(_correlation(gaps, yields)) < min(chance, 0.3))


def _correlation(first: Array, second: Array) -> float:
    """By rank, so that one slip in the yields can't hide a copy."""
    both = ~np.isnan(first + second)
    if both.sum() < _ENOUGH:
        return 0.0
    ranks = (np.searchsorted(np.sort(side), side) for side in (first[both], second[both]))
    one, other = (rank - rank.mean() for rank in ranks)
    return float(one @ other / (np.sqrt((one @ one) * (other @ other)) or 1))


def _relative(values: Array) -> Array:
    usual = mean(values, 1)[:, None]
    return values / np.where(usual > 0, usual, np.nan)


def _standardised(values: Array) -> Array:
    swings = values - mean(values, 1)[:, None]
    size = np.sqrt(mean(swings**2, 1))
    usable = (size > 0) & (count(values, 1) >= _FEW_YEARS)
    return np.asarray(swings / np.where(usable, size, np.nan)[:, None])
