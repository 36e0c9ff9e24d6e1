"""What a crop makes of daily weather: degree days, and the share of its thirst that is met."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from yieldledger.records.description import Attribute
from yieldledger_ml.arrays import Array, filled
from yieldledger_ml.data.monthly import combine

BASE_CELSIUS, EXTREME_CELSIUS = 10, 30
SOIL_MM = 100
"""What a metre of middling soil holds for roots. It is taken to be half full at first."""
_TOP_OF_ATMOSPHERE_MJ = 37
"""Within a tenth of this in the tropics, and in summer as far as 55 degrees from the equator."""
_DAY = ["zone", "year", "step", "day"]
_DEGREE_DAYS = Attribute("number", "°C days", "sum")


def derived(days: Mapping[str, pl.DataFrame]) -> Iterator[tuple[str, str, Attribute, pl.DataFrame]]:
    """Yield the quantity that each is named after, its ending, its kind and its monthly figures.

    `days` holds the daily `tmax` and `tmin` in °C, and the `rain` in mm if there is any.
    """
    both = days["tmax"].join(days["tmin"].select(*_DAY, low="value"), _DAY)
    both = both.with_columns(high=pl.max_horizontal("value", "low"))
    extreme = _degrees_over(EXTREME_CELSIUS)
    for ending, degrees in (
        ("degree_days", _degrees_over(BASE_CELSIUS) - extreme),
        ("extreme_degree_days", extreme),
    ):
        yield "tmax", ending, _DEGREE_DAYS, combine(both.with_columns(value=degrees), "sum")
    if "rain" in days:
        weather = both.join(days["rain"].select(*_DAY, rain="value"), _DAY).sort(_DAY)
        if len(weather):
            met = weather.with_columns(value=_thirst_met(weather))
            yield "rain", "water_balance", Attribute("number"), combine(met, "mean")


def _degrees_over(limit: float) -> pl.Expr:
    """A day's mean excess over `limit`, as temperature follows a sine from its low to its high."""
    middle, swing = (pl.col("high") + pl.col("low")) / 2, (pl.col("high") - pl.col("low")) / 2
    crossing = ((limit - middle) / swing.clip(1e-9)).clip(-1, 1).arcsin()
    return (((middle - limit) * (np.pi / 2 - crossing) + swing * crossing.cos()) / np.pi).clip(0)


def _thirst_met(weather: pl.DataFrame) -> Array:
    """Each day's evapotranspiration over Hargreaves' reference, from a bucket that rain fills.

    As in FAO's paper 56, the crop has all it wants until the soil is half empty.
    """
    high, low = pl.col("high"), pl.col("low")
    demand = (
        0.0023 * 0.408 * _TOP_OF_ATMOSPHERE_MJ * ((high + low) / 2 + 17.8) * (high - low).sqrt()
    )
    season, day, rain, wanted = map(
        pl.Series.to_numpy,
        weather.select(
            pl.struct("zone", "year").rle_id(),
            (pl.col("step") * 31 + pl.col("day") - 1).alias("place"),
            "rain",
            demand.clip(0).alias("demand"),
        ),
    )
    rains, demands, met = np.full((3, day.max() + 1, season.max() + 1), np.nan)
    rains[day, season], demands[day, season] = rain, wanted
    soil = np.full(season.max() + 1, SOIL_MM / 2)
    for today, (fallen, thirst) in enumerate(zip(filled(rains), filled(demands), strict=True)):
        soil = np.minimum(soil + fallen, SOIL_MM)
        met[today] = np.minimum(2 * soil / SOIL_MM, 1)
        soil -= met[today] * thirst
    return np.asarray(met[day, season])
