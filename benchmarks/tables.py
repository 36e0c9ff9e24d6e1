"""Synthetic inputs for the benchmarks."""

from collections.abc import Iterable
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl


def write_dekads(path: Path, zones: int, years: Iterable[int] = range(1981, 2021)) -> Path:
    """Write five weather figures for each zone and each of a year's 36 dekads."""
    dates = [f"{y}-{m:02}-{d:02}" for y in years for m in range(1, 13) for d in (1, 11, 21)]
    return _write_weather(path, zones, pl.Series(dates))


def write_stations(path: Path, zones: int) -> Path:
    """Write the same dekads as Windows saves them, a date at a time, with gaps and accents."""
    table = pl.read_csv(write_dekads(path, zones)).sort("date", maintain_order=True)
    random = np.random.default_rng(zones)
    wet, clear = (pl.Series(random.random(len(table)) < share) for share in (0.5, 0.9))
    table.with_columns(
        zone=pl.col("zone").str.replace("zone", "Poste météo"),
        rain_mm=pl.when(wet).then(pl.col("rain_mm").round(1)).otherwise(0),
        tmax_c=(30 + pl.col("tmax_c") / 10).round(1),
        tmin_c=(15 + pl.col("tmin_c") / 10).round(1),
        ndvi=pl.when(clear).then((pl.col("ndvi") / 200).round(4)),
    ).write_csv(path, line_terminator="\r\n")
    return path


def write_days(path: Path, zones: int, first: date, last: date) -> Path:
    return _write_weather(path, zones, pl.date_range(first, last, eager=True))


def write_panel(path: Path, zones: int) -> Path:
    """Write yields for 2001 to 2023 that follow July's rain, and six months of weather to 2024."""
    places = pl.DataFrame({"zone": [f"z{number}" for number in range(zones)]})
    years = pl.DataFrame({"year": range(2001, 2025)})
    table = places.join(years, how="cross", maintain_order="left_right")
    random = np.random.default_rng(zones)
    weather = {
        f"{name}_m{month:02}": random.normal(usual, spread, len(table)).round(1)
        for name, usual, spread in (("rain_mm", 150, 25), ("tmax_c", 33, 1))
        for month in range(5, 11)
    }
    level = np.repeat(random.uniform(0.5, 1.5, zones), len(years))
    yields = level * (weather["rain_mm_m07"] / 150 + random.normal(0, 0.08, len(table)))
    harvested = pl.when(pl.col("year") < 2024).then(pl.lit(yields.round(3)))
    table.with_columns(yield_t_ha=harvested, **weather).write_csv(path)
    return path


def _write_weather(path: Path, zones: int, dates: pl.Series) -> Path:
    places = pl.DataFrame({"zone": [f"zone {number}" for number in range(zones)]})
    table = places.join(dates.to_frame("date"), how="cross", maintain_order="left_right")
    random = np.random.default_rng(zones)
    names = ("rain_mm", "tmax_c", "tmin_c", "ndvi", "soil_moisture")
    values = {name: random.gamma(2, 10, len(table)).round(3) for name in names}
    table.with_columns(**values).write_csv(path)
    return path
