"""Synthetic inputs for the benchmarks."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl


def write_dekads(path: Path, zones: int, years: Iterable[int] = range(1981, 2021)) -> Path:
    """Write five weather figures for each zone and each of a year's 36 dekads."""
    dates = [f"{y}-{m:02}-{d:02}" for y in years for m in range(1, 13) for d in (1, 11, 21)]
    places = pl.DataFrame({"zone": [f"zone {number}" for number in range(zones)]})
    table = places.join(pl.DataFrame({"date": dates}), how="cross", maintain_order="left_right")
    random = np.random.default_rng(zones)
    names = ("rain_mm", "tmax_c", "tmin_c", "ndvi", "soil_moisture")
    values = {name: random.gamma(2, 10, len(table)).round(3) for name in names}
    table.with_columns(**values).write_csv(path)
    return path
