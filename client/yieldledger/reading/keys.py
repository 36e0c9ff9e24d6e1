"""The columns that say which row of a Table a cell is for, kept small while a file is read.

As text, they would take more memory than the values, and most of the time to compare.
"""

from dataclasses import replace

import polars as pl

from yieldledger.records.table import ROW, ROW_SCHEMA, Table

PLACE = pl.Schema({"zone": pl.Categorical(), "name": pl.Categorical()})
"""A zone's key, and its name as this row spells it."""


def period(month: int | None, day: int | None = None) -> str:
    return f"{month:02}-{day:02}" if day else f"{month:02}" if month else ""


def when(year: int | None, period: str) -> str:
    """Name a row's time to a person, as `2020` or `2020-08`."""
    return "-".join(str(part) for part in (year, period) if part)


_UNDATED = [period(month) for month in range(13)]
_DATED = [period(month, day) for month in range(1, 13) for day in range(1, 32)]
MOMENT = pl.Schema({"year": pl.Int16(), "period": pl.Enum(_UNDATED + _DATED)})


def has_days(rows: pl.DataFrame) -> bool:
    return (rows["period"] >= _DATED[0]).any()


def row_ids(rows: pl.DataFrame) -> pl.Series:
    """Give one integer for each zone, year and period."""
    zone, year, moment = (pl.col(name).to_physical().cast(pl.Int64) for name in ROW)
    ids = (zone * 2**16 + year.fill_null(0)) * 2**16 + moment
    return rows.lazy().select(ids).collect(engine="streaming").to_series()


def spelt_out(table: Table) -> Table:
    """Give the keys the types that a Table promises."""
    return replace(table, frame=table.frame.cast(ROW_SCHEMA))
