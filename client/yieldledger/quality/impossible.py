"""Values that no field and no weather can give."""

import math
from collections.abc import Iterator

import polars as pl

from yieldledger.quality.finding import Finding
from yieldledger.quality.series import number_columns
from yieldledger.reading.keys import when
from yieldledger.records.table import IS_DAY, RECORD, ROW, Table
from yieldledger.records.vocabulary import quantity

_MOST_T_HA = 200  # Above the best sugar cane.
_IN_ONE_T_HA = {"t/ha": 1, "q/ha": 10, "kg/ha": 1_000, "hg/ha": 10_000}
_MOST_MM = 30_000  # Above the wettest year on record; a day or a dekad gets a fifth of it.
_CELSIUS = (-90, 70)
_MOST_PERIODS = 1 + 12 + 366
_FEW_RECORDS, _MANY_RECORDS = 50, 1_000
"""One finding speaks for many records, or for more than a few that are a quarter of the cells."""


def impossible_values(table: Table) -> Iterator[Finding]:
    names = number_columns(table)
    for name in filter(quantity, names):
        values = table.frame[name]
        for code, wrong, problem in _tests(table, values, names):
            if wrong.any():
                yield from _found(table, values, wrong, code, problem)


def _tests(
    table: Table, values: pl.Series, names: list[str]
) -> Iterator[tuple[str, pl.Series, str]]:
    name, measures = values.name, quantity(values.name)
    low, high = _bounds(measures, table.description.attributes[name].unit)
    yield "impossible", values < low, f"is below {low:g}"
    yield "impossible", values > high, f"is above {high:g}"
    if measures == "rain" and high == _MOST_MM:
        dated = table.frame.select(IS_DAY).to_series()
        yield "impossible", dated & (values > high / 5) & (values <= high), f"is above {high / 5:g}"
    if measures == "tmin" and (most := name.replace("min", "max")) in names:
        yield "impossible", values > table.frame[most], f"is above {most}"
    if measures == "yield":
        yield (
            "zero-yield",
            values == 0,
            f"is zero: if that means no figure, give --missing {name}=0",
        )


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


def _found(
    table: Table, values: pl.Series, wrong: pl.Series, code: str, problem: str
) -> Iterator[Finding]:
    """Give a finding for each record, which shows its first wrong cell, or one for them all."""
    name, count, total = values.name, wrong.sum(), values.count()
    most = _FEW_RECORDS if count * 4 > total else _MANY_RECORDS
    # So many cells are in too many records, and the rest need not be looked at.
    cells = table.frame.select(*ROW, name)[wrong.arg_true().head(most * _MOST_PERIODS + 1)]
    if cells.select(RECORD).n_unique() > most:
        yield Finding(code, None, None, name, f"In {count:,} of {total:,} cells, {name} {problem}.")
        return
    for zone, year, period, value in cells.sort(ROW).unique(RECORD, keep="first").iter_rows():
        where = f"{table.names[zone]} {when(year, period)}".strip()
        yield Finding(code, zone, year, name, f"{where}: {name} ({value:g}) {problem}.")
