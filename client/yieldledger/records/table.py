"""The one shape that data has between a file, the store and a model."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from yieldledger.records.description import Description

RECORD = ("zone", "year")
"""The columns that name a record."""

ROW = (*RECORD, "period")
"""The columns that name a row. Every other column is an attribute."""

ROW_SCHEMA = pl.Schema({"zone": pl.String, "year": pl.Int32, "period": pl.String})

IS_DAY = pl.col("period").str.len_bytes() > len("MM")
IS_MONTH = pl.col("period").str.len_bytes() == len("MM")
_MONTH, _DAY = (
    pl.col("period").cast(pl.String).str.slice(at, 2).cast(pl.Int8, strict=False) for at in (0, 3)
)
DATE = pl.date("year", _MONTH, _DAY)
"""Null for a year, a month or a static value."""
STARTS_RECORD = pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in RECORD)


def when(year: int | None, period: str) -> str:
    """Name a row's time to a person, as `2020` or `2020-08`."""
    return "-".join(str(part) for part in (year, period) if part)


@dataclass(frozen=True)
class Table:
    """The cells of one dataset.

    `frame` has one row for each zone, year and period that holds a cell, in any order:

    - `zone` is the zone's key (`zones.zone_key`).
    - `year` is null for static data, such as soil.
    - `period` is `""` for the whole year, `"08"` for a month, or `"08-11"` for a day. A dekad or
      a satellite composite goes by its first day.
    - Each attribute of `description` is a Float64 column of finite numbers or a String column of
      NFC text. Null is an absent cell.
    """

    frame: pl.DataFrame
    names: Mapping[str, str]
    """Each zone's name as its owner wrote it, by key."""
    description: Description
