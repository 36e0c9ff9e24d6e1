"""The numbers that the model reads: each predictor as its departure from the zone's normal."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

import numpy as np
from msgspec import Struct

from yieldledger_ml.arrays import Array, count, filled, mean
from yieldledger_ml.data.guards import Selection
from yieldledger_ml.data.panel import Panel, Predictor, dated_name

LIMIT_SIGMAS = 3.0
"""Nothing is learnt about seasons more extreme than this, so nothing is claimed of them."""
SPREAD_PRIOR_YEARS = 20

Kind = Literal["expected", "scale", "last_yield", "static", "yearly", "month", "season"]


class Feature(Struct, frozen=True):
    """One input of the model.

    `expected` (the yield of an ordinary season) and `scale` (the zone's usual swing) are in the
    yield's unit. The rest are in standard deviations, and 0 means normal or missing.
    """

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


@dataclass(frozen=True)
class Anomalies:
    """The selected predictors of a panel from `Panel.known_in`, against its earlier years."""

    features: tuple[Feature, ...]
    values: Array
    """Of shape (zones, years, features)."""
    departures: Array
    """The last year's, as `Feature.relative` tells them, of shape (zones, features), or NaN."""
    missing: Array
    """True where a zone lacks one of `Selection.varying` in the last year."""

    @classmethod
    def of(cls, known: Panel, selection: Selection) -> "Anomalies":
        farmed = count(known.yields, 1) > 0
        readings = known.columns(selection.varying)
        normals = _normals(readings, farmed)
        features, gaps, normals = _with_seasons(
            selection.varying, readings - normals[:, None], normals
        )
        spread = _spreads(gaps[:, :-1], features, farmed)
        local = (gaps / spread[:, None]).clip(-LIMIT_SIGMAS, LIMIT_SIGMAS)
        regional = np.broadcast_to(_regional(local[farmed]), local.shape)

        soil = mean(known.columns(selection.static), 1)
        soil_gaps = soil - mean(soil[farmed], 0)
        static = soil_gaps / (np.sqrt(mean(soil_gaps[farmed] ** 2, 0)) + 1e-9)
        static = static.clip(-LIMIT_SIGMAS, LIMIT_SIGMAS)[:, None].repeat(local.shape[1], 1)

        def told(gap: Array, normal: Array) -> Array:
            relative = np.array([feature.relative for feature in features], bool)
            return np.where(relative, gap / np.where(normal > 0, normal, np.nan), gap)

        everywhere = told(mean(gaps[farmed, -1], 0), mean(normals[farmed], 0))
        return cls(
            features=(
                *features,
                *(Feature(f.kind, f.variable, f.month, True, f.unit, f.relative) for f in features),
                *(Feature("static", p.variable, p.month, unit=p.unit) for p in selection.static),
            ),
            values=np.nan_to_num(np.concatenate([local, regional, static], 2, dtype=np.float32)),
            departures=np.hstack(
                [told(gaps[:, -1], normals), np.tile(everywhere, (len(gaps), 1)), soil_gaps]
            ),
            missing=np.isnan(readings[:, -1]),
        )


def _regional(local: Array) -> Array:
    """The mean over zones, shrunk where only a few of them have reported."""
    reporting = count(local, 0)
    return np.asarray(np.nansum(local, 0) / (reporting + 1 - reporting / len(local)))


def _normals(readings: Array, farmed: Array) -> Array:
    """Each zone's earlier mean. A zone with no past is taken to be as unusual as the others."""
    normals = mean(readings[:, :-1], 1)
    return filled(normals, readings[:, -1] - mean((readings[:, -1] - normals)[farmed], 0))


def _with_seasons(
    predictors: tuple[Predictor, ...], gaps: Array, normals: Array
) -> tuple[list[Feature], Array, Array]:
    """Add each monthly variable over the whole season, in which a missing month is normal."""
    features = [
        Feature(
            "month" if p.month else "yearly",
            p.variable,
            p.month,
            False,
            p.unit,
            p.aggregate == "sum",
        )
        for p in predictors
    ]
    all_gaps, all_normals = [gaps], [normals]
    for variable, months in _months_by_variable(features).items():
        first = features[months[0]]
        features.append(Feature("season", variable, unit=first.unit, relative=first.relative))
        some = count(gaps[..., months], 2) > 0
        all_gaps.append(np.where(some, filled(gaps[..., months]).mean(2), np.nan)[..., None])
        all_normals.append(mean(normals[:, months], 1)[:, None])
    return features, np.concatenate(all_gaps, 2), np.concatenate(all_normals, 1)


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
