"""Intervals and chances from the errors that the model made in earlier years."""

import numpy as np
import polars as pl
from scipy import special

from yieldledger import InputError
from yieldledger_ml.arrays import Array

CALIBRATION_YEARS = 12
MEMORY = 0.6
"""A year's weight against the next one's. Surveys and climates change, and errors with them."""
USUAL_ERROR, PRIOR_YEARS = 0.7, 0.7
"""The mean error, in swings, that is assumed before any record, and the years that it counts as."""
DEGREES = 5
"""Errors follow Student's t. A dozen years alone have no tails."""
DRIFT = 0.05
"""The variance, in squared swings, that a level gains in each year without a harvest."""

_MEAN_OF_STUDENT = np.abs(special.stdtrit(DEGREES, (np.arange(999) + 0.5) / 999)).mean()


def check_level(level: float) -> None:
    if not 0.5 <= level <= 0.99:
        raise InputError("level-out-of-range", level=level)


def calibrate(rows: pl.DataFrame, record: pl.DataFrame, level: float = 0.8) -> pl.DataFrame:
    """Add intervals and chances to one year's `walk.zone_rows`, from the record before it."""
    past = _past(record, rows["year"][0])
    error = _mean_error(past) / _MEAN_OF_STUDENT

    forecast, harvests = rows["stack"].to_numpy(), rows["harvests"].to_numpy()
    # A new zone could be like any other.
    unknown = (harvests == 0) * forecast[harvests > 0].var()
    size = np.sqrt((error * _size(rows)) ** 2 + unknown)

    def below(share: float) -> Array:
        """A zone that has harvested nothing has no normal to fall short of."""
        limit = share * rows["last5"].to_numpy()
        return np.where(limit > 0, special.stdtr(DEGREES, (limit - forecast) / size), np.nan)

    reach = size * special.stdtrit(DEGREES, (1 + level) / 2)
    added = {
        "forecast": forecast,
        "lower": (forecast - reach).clip(0),
        "upper": forecast + reach,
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


def _mean_error(past: pl.DataFrame) -> float:
    """In swings. Zones miss together, so a year counts once however many zones it has."""
    error = pl.lit((past["observed"] - past["stack"]).abs() / _size(past))
    years = (
        past.select("year", error=error)
        .with_columns(pl.col("error").clip(upper_bound=8 * pl.mean("error")))
        .group_by("year", maintain_order=True)
        .agg(pl.mean("error"), say=pl.len() / (pl.len() + 2))
        .sort("year", descending=True)
    )
    weights = years["say"].to_numpy() * MEMORY ** np.arange(len(years))
    return float(np.average([*years["error"], USUAL_ERROR], weights=[*weights, PRIOR_YEARS]))
