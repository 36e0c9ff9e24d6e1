"""The numbers that forecasters read: each predictor as its departure from the zone's normal."""

from collections import defaultdict
from typing import Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from yieldledger_ml.arrays import Array, count, filled, mean
from yieldledger_ml.data.guards import Selection
from yieldledger_ml.data.panel import Panel, Predictor, dated_name

LIMIT_SIGMAS = 3.0
"""Nothing is learnt about seasons more extreme than this, so nothing is claimed of them."""
SPREAD_PRIOR_YEARS = 20

Kind = Literal["static", "yearly", "month", "season"]


class Feature(Struct, frozen=True):
    """One input of a forecaster, in standard deviations. 0 means normal or missing."""

    kind: Kind
    variable: str
    month: int | None = None
    regional: bool = False
    """Whether this is the mean over all zones of the feature of the same variable and month."""
    unit: str | None = None
    relative: bool = False
    """Whether its departure is told as a share of normal (rain) or in its unit (temperature)."""

    @property
    def name(self) -> str:
        season = "_season" if self.kind == "season" else ""
        return (
            dated_name(self.variable, self.month) + season + ("_regional" if self.regional else "")
        )


class Anomalies:
    """Turns readings into features, by the normals and spreads of a panel's earlier years."""

    def __init__(self, known: Panel, selection: Selection) -> None:
        readings = known.columns(selection.varying)[:, :-1]
        self.normals = mean(readings, 1)
        """Each zone's mean reading, of shape (zones, varying predictors)."""
        self._farmed = farmed = count(known.yields, 1) > 0
        local = [_feature(predictor) for predictor in selection.varying]
        self._seasons = list(_months_by_variable(local).values())
        local += [replace(local[months[0]], kind="season", month=None) for months in self._seasons]
        self.features = (
            *local,
            *(replace(feature, regional=True) for feature in local),
            *(Feature("static", p.variable, p.month, unit=p.unit) for p in selection.static),
        )
        gaps = self._with_seasons(readings - self.normals[:, None])
        self.spreads = _spreads(gaps, local, farmed)
        """Each zone's standard deviation of each varying predictor, and then of each season."""

        soil = mean(known.columns(selection.static), 1)
        soil -= mean(soil[farmed], 0)
        self._static = soil / (np.sqrt(mean(soil[farmed] ** 2, 0)) + 1e-9)
        self.earlier = self._standardised(gaps.swapaxes(0, 1)).swapaxes(0, 1)
        """Of shape (zones, earlier years, features)."""

    def transform(self, readings: Array) -> Array:
        """From (variants, zones, varying predictors) to (variants, zones, features)."""
        return self._standardised(self._with_seasons(self.gaps(readings)))

    def gaps(self, readings: Array) -> Array:
        """Readings less their normals. A zone with no past is held to be as unusual as the rest."""
        gaps = readings - self.normals
        if not (new := np.isnan(self.normals)).any():
            return np.asarray(gaps)
        others = mean(gaps[..., self._farmed, :], -2)[..., None, :]
        return np.where(new & ~np.isnan(readings), others, gaps)

    def _with_seasons(self, gaps: Array) -> Array:
        """Add each monthly variable over the whole season, in which a missing month is normal."""
        seasons = (gaps[..., months] for months in self._seasons)
        means = (np.where(count(one, 2) > 0, filled(one).mean(2), np.nan) for one in seasons)
        return np.dstack([gaps, *means])

    def _standardised(self, gaps: Array) -> Array:
        local = (gaps / self.spreads).clip(-LIMIT_SIGMAS, LIMIT_SIGMAS)
        regional = np.broadcast_to(_regional(local[:, self._farmed]), local.shape)
        static = self._static.clip(-LIMIT_SIGMAS, LIMIT_SIGMAS)[None].repeat(len(local), 0)
        return filled(np.concatenate([local, regional, static], 2, dtype=np.float32))


def _feature(predictor: Predictor) -> Feature:
    kind: Kind = "month" if predictor.month else "yearly"
    relative = predictor.aggregate == "sum"
    return Feature(kind, predictor.variable, predictor.month, False, predictor.unit, relative)


def _regional(local: Array) -> Array:
    """The mean over zones, shrunk where only a few of them have reported."""
    reporting = count(local, 1)
    return np.asarray(np.nansum(local, 1) / (reporting + 1 - reporting / local.shape[1]))[:, None]


def _months_by_variable(features: list[Feature]) -> dict[str, list[int]]:
    months = defaultdict(list)
    for index, feature in enumerate(features):
        if feature.month:
            months[feature.variable].append(index)
    return {variable: indices for variable, indices in months.items() if len(indices) > 1}


def _spreads(gaps: Array, features: list[Feature], farmed: Array) -> Array:
    """Each zone's standard deviation of each feature, leaning on all zones' where years are few."""
    squares, freedom = np.nansum(gaps**2, 1), np.maximum(count(gaps, 1) - 1, 0)
    pooled = squares[farmed].sum(0) / np.maximum(freedom[farmed].sum(0), 1)
    variance = (squares + SPREAD_PRIOR_YEARS * pooled) / (freedom + SPREAD_PRIOR_YEARS)
    for months in _months_by_variable(features).values():
        if features[months[0]].relative:  # A shower in the dry season is rare, but it is small.
            variance[:, months] = np.maximum(
                variance[:, months], variance[:, months].mean(1)[:, None]
            )
    return np.asarray(np.sqrt(variance) + 1e-9)
