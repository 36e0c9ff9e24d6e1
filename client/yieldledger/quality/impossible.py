"""Values that no field and no weather can give, alone or together."""

import math
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from yieldledger.problems import Problem
from yieldledger.quality.finding import Finding
from yieldledger.quality.series import number_columns
from yieldledger.records.table import IS_DAY, RECORD, ROW, Table, when
from yieldledger.records.vocabulary import HARVEST, crops_in, parse_unit, quantity

_MOST_T_HA = 200  # Above the best sugar cane.
_MOST_MM = 30_000  # Above the wettest year on record; a day or a dekad gets a fifth of it.
_CELSIUS = (-90, 70)
_TOLERANCE = 0.1
"""Yields may be published at another moisture, or from another survey, than production."""
_ENOUGH_RATIOS = 5
_PLANTING, _HARVESTING = r"(planting|sowing|semis)", r"(harvest|recolte)"
_MOST_PERIODS = 1 + 12 + 366
_FEW_RECORDS, _MANY_RECORDS = 50, 1_000
"""One finding speaks for many records, or for more than a few that are a quarter of the cells."""


def impossible_values(table: Table) -> Iterator[Finding]:
    names = number_columns(table)
    for name in filter(quantity, names):
        values, measured = table.frame[name], quantity(name)
        low, high = _bounds(measured, table.description.attributes[name].unit)
        yield from _found(table, name, values < low, "impossible", "below", bound=low)
        yield from _found(table, name, values > high, "impossible", "above", bound=high)
        if measured == "rain" and (over := values.is_between(high / 5, high, "right")).any():
            dated = table.frame.select(IS_DAY).to_series()
            yield from _found(table, name, dated & over, "impossible", "above", bound=high / 5)
        if measured == "tmin" and (most := name.replace("min", "max")) in names:
            above = values > table.frame[most]
            yield from _found(table, name, above, "impossible", "above-maximum", bound=most)
        if measured == "yield":
            yield from _found(table, name, values == 0, "zero-yield", "zero")


def _bounds(measured: str | None, unit: str | None) -> tuple[float, float]:
    size = _size(unit)
    match measured:
        case "yield":
            return 0, round(_MOST_T_HA / size) if size else math.inf
        case "rain":
            return 0, round(_MOST_MM / size) if size else math.inf
        case "area" | "production":
            return 0, math.inf
        case "tmax" | "tmin" | "temperature" if unit == "°C":
            return _CELSIUS
        case "ndvi":
            return -1, 1
    return -math.inf, math.inf


def _size(unit: str | None) -> float | None:
    parsed = parse_unit(unit or "")
    return parsed.size if parsed else None


def contradictions(table: Table) -> Iterator[Finding]:
    yield from _yields_unlike_ratio(table)
    yield from _harvests_before_planting(table)


def _yields_unlike_ratio(table: Table) -> Iterator[Finding]:
    """Find yields that are not production over area: neither the sown nor the harvested one."""
    yields, productions, areas = (
        [name for name in number_columns(table) if quantity(name) == kind] for kind in HARVEST
    )
    if len(yields) != 1 or len(productions) != 1 or not areas:
        return
    if len({crop for name in (*yields, *productions, *areas) for crop in crops_in(name)}) > 1:
        return
    stated, production = table.frame[yields[0]], table.frame[productions[0]]
    differs, ratio = [], None
    for area in map(table.frame.get_column, areas):
        whole = ((area > 0) & (production > 0) & (stated > 0)).fill_null(False)
        own = (production / area).set(~whole, None)
        if (scale := _scale(table, own / stated, yields[0], productions[0], area.name)) is None:
            return
        # Each figure was rounded, which counts for much in a small district.
        allowed = _TOLERANCE + sum(_half_step(one) / one for one in (stated, production, area))
        differs.append((own * scale / stated - 1).abs() > allowed)
        ratio = own * scale if ratio is None else ratio.fill_null(own * scale)
    every = pl.select(pl.all_horizontal(one.fill_null(True) for one in differs)).to_series()
    assert ratio is not None
    code = "yield-unlike-ratio"
    yield from _found(table, yields[0], every & ratio.is_not_null(), code, code, ratio=ratio)


def _scale(table: Table, excess: pl.Series, *names: str) -> float | None:
    """Give what turns production over area into the yield's unit: by the units, or as is usual."""
    of_yield, of_mass, of_area = (_size(table.description.attributes[name].unit) for name in names)
    if of_yield and of_mass and of_area:
        return of_mass / of_area / of_yield
    usual: Any = excess.median()
    return 1 / usual if excess.count() >= _ENOUGH_RATIOS else None


def _half_step(values: pl.Series) -> float:
    """Give half of the last decimal place that a column uses."""
    digits = next((n for n in range(6) if (values.round(n) == values).all()), 6)
    return 0.5 / 10.0**digits


def _harvests_before_planting(table: Table) -> Iterator[Finding]:
    planting, harvest = (_moment(table, word) for word in (_PLANTING, _HARVESTING))
    if "year" not in planting:
        return
    harvest.setdefault("year", table.frame["year"])
    parts = [part for part in ("year", "month", "day") if part in planting and part in harvest]
    sown, reaped = (
        pl.select(
            pl.concat_str((one[part].cast(pl.String).str.zfill(2) for part in parts), separator="-")
        ).to_series()
        for one in (planting, harvest)
    )
    code, name = "harvest-before-planting", planting["year"].name
    yield from _found(table, name, reaped < sown, code, code, planting=sown, harvest=reaped)


def _moment(table: Table, word: str) -> dict[str, pl.Series]:
    """Give the year, the month and the day of an event, as far as the table's attributes do."""
    parts: dict[str, pl.Series] = {}
    for column in table.frame.drop(ROW):
        if not re.search(word, column.name):
            continue
        text = column.cast(pl.String)
        if "date" in column.name:
            found = text.str.extract_groups(r"^(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)")
            parts |= {part.name: part.alias(column.name) for part in found.struct.unnest()}
        elif unit := re.search(r"(year|annee)|month|mois", column.name):
            parts["year" if unit[1] else "month"] = text.str.extract(r"^(\d+)")
    return {part: one.cast(pl.Int32, strict=False) for part, one in parts.items() if one.count()}


def _found(
    table: Table, name: str, wrong: pl.Series, code: str, fault: str, **values: Any
) -> Iterator[Finding]:
    """Give a finding for each record, which shows its first wrong cell, or one for them all.

    A series among `values` gives each finding its own row's.
    """
    if not (count := wrong.sum()):
        return
    total = table.frame[name].count()
    own = {key: value for key, value in values.items() if isinstance(value, pl.Series)}
    shared = {key: value for key, value in values.items() if key not in own} | {"name": name}
    most = _FEW_RECORDS if count * 4 > total else _MANY_RECORDS
    # So many cells are in too many records, and the rest need not be looked at.
    cells = table.frame.select(*ROW, value=pl.col(name), **own)
    cells = cells[wrong.arg_true().head(most * _MOST_PERIODS + 1)]
    if cells.select(RECORD).n_unique() > most:
        problem = Problem.of(f"found-many-{fault}", **shared, count=count, total=total)
        yield Finding.of(code, problem, attribute=name)
        return
    for row in cells.sort(ROW).unique(RECORD, keep="first").iter_rows(named=True):
        zone, year, period = map(row.pop, ROW)
        record = f"{table.names[zone]} {when(year, period)}".strip()
        problem = Problem.of(f"found-{fault}", **shared, **row, record=record)
        yield Finding.of(code, problem, zone, year, name, period)
