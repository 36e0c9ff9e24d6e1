"""Values that no field and no weather can give."""

import math
from collections.abc import Iterator

import polars as pl

from yieldledger.quality.finding import Finding
from yieldledger.quality.series import number_columns, when
from yieldledger.reading.vocabulary import quantity
from yieldledger.table import RECORD, ROW, Table

_MOST_T_HA = 200  # Above the best sugar cane.
_IN_ONE_T_HA = {"t/ha": 1, "q/ha": 10, "kg/ha": 1_000, "hg/ha": 10_000}
_MOST_MM = 30_000  # Above the wettest year on record; a day or a dekad gets a fifth of it.
_CELSIUS = (-90, 70)
_WIDESPREAD = 50
"""Past this many records, and a quarter of the cells, one finding speaks for them all."""


def impossible_values(table: Table) -> Iterator[Finding]:
    names = number_columns(table)
    for name in names:
        value, measures = pl.col(name), quantity(name)
        low, high = _bounds(measures, table.description.attributes[name].unit)
        yield from _where(table, "impossible", name, value < low, f"is below {low:g}")
        yield from _where(table, "impossible", name, value > high, f"is above {high:g}")
        if measures == "rain" and high == _MOST_MM:
            dated = (pl.col("period").str.len_bytes() > 2) & value.is_between(high / 5, high)
            yield from _where(table, "impossible", name, dated, f"is above {high / 5:g}")
        if measures == "yield":
            advice = f"is zero; if that means 'no figure', give --missing {name}=0"
            yield from _where(table, "zero-yield", name, value == 0, advice)
        if measures == "tmin" and (most := name.replace("min", "max")) in names:
            yield from _where(table, "impossible", name, value > pl.col(most), f"is above {most}")


def _bounds(measures: str | None, unit: str | None) -> tuple[float, float]:
    match measures:
        case "yield":
            return 0, _MOST_T_HA * _IN_ONE_T_HA.get(unit or "", math.inf)
        case "rain":
            return 0, _MOST_MM if unit in ("mm", "mm/day") else math.inf
        case "area" | "production":
            return 0, math.inf
        case "tmax" | "tmin" | "temperature" if unit == "°C":
            return _CELSIUS
        case "ndvi":
            return -1, 1
    return -math.inf, math.inf


def _where(table: Table, code: str, name: str, wrong: pl.Expr, problem: str) -> Iterator[Finding]:
    """Give a finding for each record with a wrong cell, which shows the first."""
    cells = table.frame.select(*ROW, name).filter(table.frame.select(wrong).to_series())
    if cells.is_empty():
        return
    total = table.frame[name].count()
    if cells.height * 4 > total and cells.select(RECORD).n_unique() > _WIDESPREAD:
        message = f"In {cells.height:,} of {total:,} cells, {name} {problem}."
        yield Finding(code, None, None, name, message)
        return
    for zone, year, period, value in cells.sort(ROW).unique(RECORD, keep="first").iter_rows():
        where = f"{table.names[zone]} {when(year, period)}".strip()
        yield Finding(code, zone, year, name, f"{where}: {name}, at {value:g}, {problem}.")
