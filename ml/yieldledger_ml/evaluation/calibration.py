"""Intervals and chances from the errors that the model made in earlier years."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from msgspec import Struct
from scipy import special

from yieldledger import InputError
from yieldledger_ml.arrays import Array
from yieldledger_ml.forecasters.linear import SHARED

CALIBRATION_YEARS = 12
MEMORY = 0.8
"""A year's weight against the next one's. Surveys and climates change, and errors with them."""
SMOOTHING_YEARS = 5.0
"""The weight of a Student curve among the errors. A dozen years alone have no tails."""
DRIFT = 0.05
"""The variance, in squared swings, that a level gains in each year without a harvest."""

_STUDENT = special.stdtrit(4, (np.arange(999) + 0.5) / 999)


class National(Struct, frozen=True):
    """The mean over the zones that have a history."""

    forecast: float
    lower: float
    upper: float
    normal: float
    zones: int
    weighted_by_area: bool


@dataclass(frozen=True)
class _Errors:
    """A conformal predictive distribution: weighted ranks of standardised out-of-fold errors."""

    values: Array
    ranks: Array

    @classmethod
    def of(cls, errors: Array, weights: Array) -> "_Errors":
        sizes = np.abs(errors)
        # With an error or two to go by, a zone's own swing (a size of about 0.8) still has a say.
        usual = np.average([*sizes.clip(0, 4 * np.median(sizes)), 0.8], weights=[*weights, 0.1])
        values = np.append(errors, _STUDENT * usual / np.abs(_STUDENT).mean())
        weights = np.append(weights, np.full(len(_STUDENT), SMOOTHING_YEARS / len(_STUDENT)))
        order = np.argsort(values, kind="stable")
        return cls(values[order], (weights[order].cumsum() - weights[order] / 2) / weights.sum())

    def quantile(self, chance: float) -> float:
        return float(np.interp(chance, self.ranks, self.values))

    def below(self, errors: Array) -> Array:
        return np.asarray(np.interp(errors, self.values, self.ranks))

    @property
    def sigma(self) -> float:
        return (self.quantile(0.84) - self.quantile(0.16)) / 2


def check_level(level: float) -> None:
    if not 0.5 <= level <= 0.99:
        raise InputError("level-out-of-range", level=level)


def calibrate(rows: pl.DataFrame, record: pl.DataFrame, level: float = 0.8) -> pl.DataFrame:
    """Add intervals and chances to one year's `walk.zone_rows`, from the record before it."""
    # Old errors are sized by today's scales, which have grown with any wild years among them.
    scales = rows.select("zone", "scale")
    past = _past(record.drop("scale").join(scales, "zone", maintain_order="left"), rows["year"][0])
    weight = MEMORY ** (pl.max("year") - pl.col("year")) / (pl.len().over("year") + 2)
    weights = past.select(weight).to_series().to_numpy()
    errors = _Errors.of(_standardised(past), weights)

    forecast, harvests = rows["stack"].to_numpy(), rows["harvests"].to_numpy()
    # A new zone could be like any other.
    unknown = (harvests == 0) * forecast[harvests > 0].var() / errors.sigma**2
    size = np.sqrt(_size(rows) ** 2 + unknown)

    def below(share: float) -> Array:
        """A zone that has harvested nothing has no normal to fall short of."""
        limit = share * rows["last5"].to_numpy()
        return np.where(limit > 0, errors.below((limit - forecast) / size), np.nan)

    tail = (1 - level) / 2
    added = {
        "forecast": forecast,
        "lower": (forecast + size * min(errors.quantile(tail), 0)).clip(0),
        "upper": forecast + size * max(errors.quantile(1 - tail), 0),
        "p_good": 1 - below(1),
        "p_below_90": below(0.9),
        "p_below_75": below(0.75),
    }
    return rows.hstack(pl.DataFrame(added, nan_to_null=True))


def published(rows: pl.DataFrame) -> pl.DataFrame:
    """The columns of a forecast file, from calibrated rows."""
    return rows.select(
        pl.col("name").alias("zone"),
        "year",
        pl.col("forecast", "lower", "upper").round_sig_figs(6),
        pl.col("p_good", "p_below_90", "p_below_75").round(4),
    )


def national(rows: pl.DataFrame, record: pl.DataFrame, level: float = 0.8) -> National:
    """Zones miss together, so the interval rests on one error for each earlier year."""
    rows = rows.filter(pl.col("harvests") > 0)
    by_area = (rows["area"] > 0).any()
    # A zone or a year without an area counts as a middling one.
    area = pl.when(pl.col("area") > 0, by_area).then("area")
    weight = area.fill_null(area.median()).fill_null(1)
    share = weight / weight.sum()

    forecast, normal = rows.select((pl.col("stack", "last5") * share).sum()).row(0)
    misses = (
        _past(record, rows["year"][0])
        .group_by("year", maintain_order=True)
        .agg(((pl.col("stack") - pl.col("observed")) * share).sum())
        .get_column("stack")
        .to_numpy()
    )
    # A year or two can be hit by luck, so the miss that the zones' swings imply is one year more.
    swings = rows.select(share).to_series().to_numpy() * _size(rows)
    implied = np.sqrt(SHARED * swings.sum() ** 2 + (1 - SHARED) * (swings**2).sum())
    misses = np.insert(misses, 0, implied, 0)
    weights = MEMORY ** np.arange(len(misses))[::-1]
    years = weights.sum() ** 2 / (weights**2).sum()
    size = np.sqrt(np.average(misses**2, 0, weights))
    reach = float(special.stdtrit(years, (1 + level) / 2) * size)
    return National(
        forecast, max(forecast - reach, 0), forecast + reach, normal, len(rows), by_area
    )


def _past(record: pl.DataFrame, year: int) -> pl.DataFrame:
    earlier = record.filter(pl.col("year") < year)
    recent = earlier.filter(pl.col("year").rank("dense", descending=True) <= CALIBRATION_YEARS)
    usable = recent.filter(pl.col("harvests") > 0, ~pl.col("excluded"), ~pl.col("slip"))
    if usable.is_empty():
        raise InputError("no-errors-to-calibrate", year=year)
    return usable


def _size(rows: pl.DataFrame) -> Array:
    """A zone's usual swing, widened where its level rests on few harvests or on old ones."""
    doubt = 1 / pl.col("harvests").cast(float).clip(0.5) + DRIFT * pl.col("idle_years")
    return rows.select(pl.col("scale") * (1 + doubt).sqrt()).to_series().to_numpy()


def _standardised(past: pl.DataFrame) -> Array:
    return np.asarray((past["observed"] - past["stack"]).to_numpy() / _size(past))
