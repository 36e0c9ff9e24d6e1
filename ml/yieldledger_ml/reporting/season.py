"""The season so far against earlier ones, and the ways in which it might end."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from yieldledger_ml.arrays import Array, count, filled, mean
from yieldledger_ml.data.panel import Panel, Predictor
from yieldledger_ml.data.verified import Verified
from yieldledger_ml.evaluation.totals import national_figure
from yieldledger_ml.evaluation.walk import walk
from yieldledger_ml.forecasters.history import normal
from yieldledger_ml.model import Prediction, TrainedModel

VARIABLES_SHOWN = 3
SIMILAR_SEASONS = 3
MIN_YEARS = 5
"""Fewer earlier seasons have no usual range."""

_WETNESS = ("rain", "water_balance", "soil_moisture", "greenness")
_TELLING = ("rain", "greenness", "heat", "soil_moisture", "water_balance", "temperature")


class Month(NamedTuple):
    month: int | None
    now: float | None
    low: float
    usual: float
    high: float
    """Eight earlier seasons in ten lay between `low` and this."""


@dataclass(frozen=True)
class Course:
    """One variable through the season, over all zones."""

    predictor: Predictor
    months: list[Month]
    now: float
    """The sum or the mean of the months that this season has."""
    usual: float
    higher_than: int
    lower_than: int
    years: int


class Similar(NamedTuple):
    year: int
    against_normal: float


@dataclass(frozen=True)
class SeasonSoFar:
    courses: list[Course]
    similar: list[Similar]

    @classmethod
    def of(cls, known: Panel, weights: Array, shown: Callable[[Predictor], bool]) -> Self:
        """`known` ends in the season. `weights` are the zones', and `shown` picks what may be."""
        readings = _over_zones(known.values, weights)
        variables = [
            places
            for places in _variables(known.predictors).values()
            if count(readings[-1, places]) and _is_seasonal(readings[:-1, places])
        ]
        kinds = {known.predictors[places[0]].kind: places for places in reversed(variables)}
        telling = [kinds[kind] for kind in _TELLING if kind in kinds] or variables
        telling = telling[:VARIABLES_SHOWN]
        courses = [
            _course([known.predictors[place] for place in places], readings[:, places])
            for places in telling
            if shown(known.predictors[places[0]])
        ]
        return cls(courses, _similar(known, weights, [readings[:, one] for one in telling]))


class Remainder:
    """What each season had still to come, at a point that the last one has reached."""

    def __init__(self, predictors: tuple[Predictor, ...], whole: Panel, so_far: Panel) -> None:
        """Both panels end in the season, and `so_far` has the earlier cut-off."""
        season = so_far.season
        shares = [
            season.last_day(one.month) / whole.season.last_day(one.month)
            if one.month and one.aggregate != "sum"
            else 1
            for one in predictors
        ]
        part = so_far.columns(predictors) * shares
        part[..., count(part[:, -1], 0) == 0] = 0
        self._predictors, self._now = predictors, part[:, -1]
        self._rest = whole.columns(predictors)[:, :-1] - part[:, :-1]

    def usual(self, years: Array | slice = slice(None)) -> Array:
        """This season's readings, completed as in the mean of those years: (zones, predictors)."""
        return np.asarray(self._now + mean(self._rest[:, years], 1))

    def endings(self, weights: Array) -> Array | None:
        """The same with a dry, a normal and a wet ending, if any water is still to come.

        Each is the mean of a third of the earlier seasons, so heat and rain stay in step.
        """
        to_come = np.nan_to_num(np.abs(self._rest)).max((0, 1), initial=0) > 1e-9
        kinds = np.array([one.kind for one in self._predictors])
        gauge = next(filter(np.any, (to_come & (kinds == kind) for kind in _WETNESS)), None)
        if gauge is None:
            return None
        wetness = _over_zones(self._rest[..., gauge], weights).sum(1)
        ranked = np.argsort(wetness)[: count(wetness)]
        if len(ranked) <= MIN_YEARS:
            return None
        return np.stack([self.usual(years) for years in np.array_split(ranked, 3)])


def endings(
    prediction: Prediction, model: TrainedModel, data: Verified, whole: Panel, in_tonnes: bool
) -> list[float] | None:
    """The total if the rest of the season is dry, normal or wet. `whole` has no cut-off.

    A model with a cut-off knows nothing of later months, so its leading member is fitted on whole
    seasons. Only the gaps between the endings are taken from that fit.
    """
    year, ensemble = prediction.year, prediction.ensemble
    if model.task.season.until:
        leading = [*model.forecaster.members, model.forecaster][0]
        ensemble = walk(whole, [year], leading)[0].ensemble
    remainder = Remainder(ensemble.predictors, whole.known_in(year), data.panel.known_in(year))
    variants = remainder.endings(prediction.totals.weights)
    if variants is None:
        return None
    made = ensemble.predict(variants)[:, np.isin(whole.zones, prediction.zones["zone"])]
    moved = (prediction.zones["forecast"].to_numpy() + made - made[1]).clip(0)
    rows = (prediction.zones.with_columns(forecast=one) for one in moved)
    return [national_figure(one, data.panel, in_tonnes) for one in rows]


def _variables(predictors: tuple[Predictor, ...]) -> dict[str, list[int]]:
    places: dict[str, list[int]] = {}
    for place, predictor in enumerate(predictors):
        places.setdefault(predictor.variable, []).append(place)
    return places


def _is_seasonal(earlier: Array) -> bool:
    whole = earlier[~np.isnan(earlier).any(1)]
    return len(whole) >= MIN_YEARS and not np.allclose(whole, whole[0])


def _over_zones(values: Array, weights: Array) -> Array:
    """The weighted mean by year and predictor. A zone's absence doesn't pass for weather."""
    usual = mean(values, 1)[:, None]
    overall = _weighted(usual, weights)
    reporting = np.tensordot(weights, ~np.isnan(values), 1)
    enough = reporting >= reporting.max(0) / 2
    return np.where(enough, overall + _weighted(values - usual, weights), np.nan)


def _weighted(values: Array, weights: Array) -> Array:
    present = np.tensordot(weights, ~np.isnan(values), 1)
    return np.asarray(np.tensordot(weights, filled(values), 1) / np.where(present, present, np.nan))


def _course(predictors: list[Predictor], readings: Array) -> Course:
    earlier, now = readings[:-1][~np.isnan(readings[:-1]).any(1)], readings[-1]
    bands = np.quantile(earlier, [0.1, 0.5, 0.9], axis=0).T.tolist()
    months = [
        Month(predictor.month, None if np.isnan(one) else float(one), *band)
        for predictor, one, band in zip(predictors, now, bands, strict=True)
    ]
    combine = np.sum if predictors[0].aggregate == "sum" else np.mean
    so_far, then = combine(now[~np.isnan(now)]), combine(earlier[:, ~np.isnan(now)], 1)
    ranks = int((so_far > then).sum()), int((so_far < then).sum()), len(then)
    return Course(predictors[0], months, so_far, then.mean(), *ranks)


def _similar(known: Panel, weights: Array, variables: list[Array]) -> list[Similar]:
    """The nearest seasons, month by month. Each variable counts alike, in its own spread."""
    if not variables:
        return []
    distances = np.zeros(len(known.years) - 1)
    for readings in variables:
        readings = readings[:, ~np.isnan(readings[-1])]
        variance = mean((readings[:-1] - mean(readings[:-1], 0)) ** 2)
        distances += ((readings[:-1] - readings[-1]) ** 2).mean(1) / (variance or 1)
    yields, found = known.yields, []
    for step in np.argsort(distances)[: count(distances)]:
        usual = normal(yields[:, :step])
        both = np.where(count(yields[:, :step], 1) >= 3, yields[:, step] * 0 + weights, np.nan)
        if np.nansum(both) >= weights.sum() / 2 and np.nansum(both * usual):
            outcome = np.nansum(both * yields[:, step]) / np.nansum(both * usual) - 1
            found.append(Similar(int(known.years[step]), float(outcome)))
        if len(found) == SIMILAR_SEASONS:
            break
    return found
