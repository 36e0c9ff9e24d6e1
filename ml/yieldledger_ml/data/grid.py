"""Laying tables' cells out in arrays of shape (zones, years)."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from yieldledger.errors import InputError
from yieldledger.records.description import Attribute
from yieldledger.records.table import Table
from yieldledger_ml.arrays import Array
from yieldledger_ml.data import monthly
from yieldledger_ml.data.panel import Predictor
from yieldledger_ml.data.season import Season

MAX_YEARS = 300


class Column(NamedTuple):
    dataset: str
    name: str
    attribute: Attribute


class Grid:
    """Every zone and year that any of the tables holds."""

    def __init__(self, tables: Mapping[str, Table], season: Season, namer: str) -> None:
        """Zones are spelt as the dataset `namer` spells them, where it has them."""
        self._tables, self._season = tables, season
        self._dated = {name: monthly.dated(table.frame, season) for name, table in tables.items()}
        names = {z: name for t in (*tables.values(), tables[namer]) for z, name in t.names.items()}
        self.zones = tuple(sorted(names))
        self.names = tuple(names[zone] for zone in self.zones)
        frames = [*(table.frame for table in tables.values()), *self._dated.values()]
        years = {year for frame in frames for year in frame["year"].drop_nulls().unique()} or {0}
        self.years = range(min(years), max(years) + 1)
        if len(self.years) > MAX_YEARS:
            raise InputError(
                f"The data runs from {min(years)} to {max(years)}, more than {MAX_YEARS} years.",
                "One of these is probably a slip: have its record withdrawn.",
            )

    def place(self, cells: pl.DataFrame) -> Array:
        """Lay out `zone, year, value`. A value with no year holds in every year without one."""
        array = np.full((len(self.zones), len(self.years)), np.nan)
        cells = cells.select(
            pl.col("zone").cast(pl.Enum(self.zones)).to_physical(),
            pl.col("year") - self.years[0],
            "value",
        )
        zones, _, values = map(pl.Series.to_numpy, cells.filter(pl.col("year").is_null()))
        array[zones] = values[:, None]
        zones, years, values = map(pl.Series.to_numpy, cells.drop_nulls("year"))
        array[zones, years] = values
        return array

    def mark(self, records: pl.DataFrame) -> Array:
        """True at each `zone, year` of `records` that is on the grid."""
        inside = pl.col("zone").is_in(self.zones), pl.col("year").is_in(self.years)
        return ~np.isnan(self.place(records.filter(*inside).with_columns(value=1.0)))

    def yearly(self, column: Column) -> Array:
        if column.attribute.type == "text":
            raise InputError(f"{column.name} in {column.dataset} holds text, not numbers.")
        rows = self._tables[column.dataset].frame.filter(period="")
        return self.place(rows.select("zone", "year", value=column.name).drop_nulls("value"))

    def predictors(self, label: str, column: Column) -> Iterator[tuple[Predictor, Array]]:
        """Whatever a column gives for the year and for each month of the season."""
        yearly = self.yearly(column)
        if not np.isnan(yearly).all():
            yield (
                Predictor(label, None, column.attribute.aggregate, column.attribute.unit, label),
                yearly,
            )
        rows, season = self._dated[column.dataset], self._season
        for name, kind, cells in monthly.by_month(rows, column.name, column.attribute, season):
            variable = label + name.removeprefix(column.name)
            for month in season.months:
                if len(some := cells.filter(month=month)):
                    yield (
                        Predictor(variable, month, kind.aggregate, kind.unit, label),
                        self.place(some),
                    )
