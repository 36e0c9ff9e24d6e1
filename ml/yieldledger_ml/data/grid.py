"""Laying tables' cells out in arrays of shape (zones, years)."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import polars as pl

from yieldledger.errors import InputError
from yieldledger_ml.arrays import Array

MAX_YEARS = 300


class Grid:
    """Some zones in a run of years. Cells of other zones are passed over."""

    def __init__(self, names: Mapping[str, str], years: Iterable[int]) -> None:
        self.zones = tuple(sorted(names))
        self.names = tuple(names[zone] for zone in self.zones)
        years = set(years) or {0}
        self.years = range(min(years), max(years) + 1)
        if len(self.years) > MAX_YEARS:
            raise InputError("too-many-years", first=min(years), last=max(years), most=MAX_YEARS)
        self._row = pl.col("zone").cast(pl.Enum(self.zones), strict=False).to_physical()

    def place(self, cells: pl.DataFrame) -> Array:
        """Lay out `zone, year, value`. A value with no year holds in every year without one."""
        return self.place_months(cells, [None])[..., 0]

    def place_months(self, cells: pl.DataFrame, months: Sequence[int | None]) -> Array:
        """The same with a last axis for `months`, which is `[None]` for figures with no date."""
        array = np.full((len(self.zones), len(self.years), len(months)), np.nan)
        step = pl.lit(0)
        if months[0]:
            step = pl.col("month").replace_strict(months, range(len(months)), default=None)
        cells = cells.select(self._row, pl.col("year") - self.years[0], "value", step=step)
        cells = cells.drop_nulls(["zone", "step"])
        if cells["year"].has_nulls():
            zones, _, values, _ = map(pl.Series.to_numpy, cells.filter(pl.col("year").is_null()))
            array[zones] = values[:, None, None]
        zones, years, values, steps = map(pl.Series.to_numpy, cells.drop_nulls("year"))
        array[zones, years, steps] = values
        return array

    def mark(self, records: pl.DataFrame) -> Array:
        """True at each `zone, year` of `records` that is on the grid."""
        inside = records.filter(pl.col("year").is_in(self.years))
        return ~np.isnan(self.place(inside.with_columns(value=1.0)))
