"""Joining institutions' tables into one panel, and saying what didn't fit."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np
import polars as pl
from msgspec import Struct

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.records.boundaries import Boundaries, Places, is_zone_table
from yieldledger.records.table import Table
from yieldledger.records.zones import zone_key
from yieldledger_chaincode.messages import Target
from yieldledger_ml.arrays import Array, count
from yieldledger_ml.data.areas import (
    HarvestMeasure,
    crop_areas,
    measure_of,
    quantity_of,
    size_of,
    unit_as_name,
)
from yieldledger_ml.data.columns import Column, Predictors, columns_of, find_column, some
from yieldledger_ml.data.grid import Grid
from yieldledger_ml.data.panel import Panel
from yieldledger_ml.data.predictors import Readings
from yieldledger_ml.data.season import Season
from yieldledger_ml.data.slips import quantile, slips_when_reported
from yieldledger_ml.data.task import Task
from yieldledger_ml.data.totals import find_parts, find_totals

Cache = dict[tuple[str, str | None, Season], Readings]
"""Each dataset's readings, by its name, its zone table's and the season."""

_T_HA = (0.02, 200)
"""A typical yield is within these: cotton lint in a desert, and the best sugar cane."""
_FEW_SLIPS = 0.2
_SLIPS_NAMED = 20
_MOST_AMOUNTS = 4


class Joining(Struct, frozen=True):
    """What a user should know about how the tables came together."""

    target: Target
    columns: dict[str, Target]
    """Every column, under the label that predictors and options call it by."""
    area: str | None
    synthetic: bool
    left_out: dict[str, str]
    """Columns that are no predictors, each with the code of its reason."""
    without_predictors: dict[str, list[str]]
    """For each dataset, the zones that have yields and are absent from it."""
    without_yields: dict[str, list[str]]
    """For each dataset, its zones that have no yield in any year."""
    unlisted: list[str]
    """Zones that the zone table, if there is one, doesn't know."""
    totals: list[str] = []
    """Rows that sum up others, and so are no zones."""
    caveats: list[Problem] = []
    """Totals, slips and false readings that were passed over."""


def assemble(
    tables: Mapping[str, Table], task: Task, cache: Cache | None = None
) -> tuple[Panel, Joining]:
    """Put `tables`, by dataset name, on one grid. Their order and their rows' don't matter."""
    task = task.in_season_of(tables)
    tables, zone_table, boundaries = _without_zone_table(tables, task)
    unlisted = (
        {name for t in tables.values() for name in boundaries.unlisted(t)} if boundaries else ()
    )
    cache, readings = {} if cache is None else cache, {}
    for name, table in tables.items():
        if (key := (name, zone_table, task.season)) not in cache:
            aligned = boundaries.inherit(boundaries.align(table)) if boundaries else table
            cache[key] = Readings(aligned, task.season)
        readings[name] = cache[key]
    tables = {name: one.table for name, one in readings.items()}

    columns = columns_of(tables)
    find = partial(find_column, {label: column.name for label, column in columns.items()})
    target = columns[find(task.target)]
    areas = [find(task.area)] if task.area else _areas(columns, target, tables[target.dataset])
    area = areas[0] if len(areas) == 1 else None
    left_out = {label: "holds-text" for label, c in columns.items() if c.attribute.type == "text"}
    left_out |= {find(name): "left-out-on-request" for name in task.leave_out}
    left_out |= {area: "gives-the-area"} if area and not task.of_format_1 else {}

    places = Places.of([tables[target.dataset], *tables.values()], boundaries)
    grid, totals = _grid(readings, columns, target, places)
    panel, slips = _harvest(grid, readings, target, columns[area] if area else None, task)
    panel = _placed(panel, places)
    if boundaries:
        borrowed = boundaries.borrowed(tables[target.dataset], target.name)
        panel = _with_lineage(panel, boundaries, grid.mark(borrowed))
    _check_yields(panel, target)
    unmatched = _unmatched(tables, panel)

    usable = {label: c for label, c in columns.items() if c != target and label not in left_out}
    trusted = frozenset(map(find, task.trust))
    predictors = Predictors(grid, task.season, readings, usable, trusted)
    found, doubts = predictors.found, predictors.caveats
    if doubts and task.of_format_1:
        found = Predictors(grid, task.season, readings, usable, usable).found
        doubts = [Problem("false-readings-kept", one.place, one.values) for one in doubts]
    giving = {predictor.column for predictor in found}
    left_out |= {label: "not-in-season" for label in usable if label not in giving}
    values = np.stack([*found.values()], 2) if found else panel.values
    panel = replace(panel, predictors=tuple(found), values=values, trusted=trusted)

    caveats = [*_named_slips(panel, target, panel.slips, panel.reported), *slips]
    if len(areas) > 1 and not panel.adds_up:
        caveats.append(Problem.of("several-areas", columns=some(areas)))
    if totals:
        caveats.insert(0, Problem.of("totals-are-no-zones", count=len(totals), names=some(totals)))
    cited = {label: Target(c.dataset, c.name) for label, c in columns.items()}
    return panel, Joining(
        cited[find(task.target)],
        cited,
        area,
        any(table.description.synthetic for table in tables.values()),
        left_out,
        *unmatched,
        sorted(set(unlisted) - set(totals)),
        totals,
        caveats + doubts,
    )


def _without_zone_table(
    tables: Mapping[str, Table], task: Task
) -> tuple[dict[str, Table], str | None, Boundaries | None]:
    found = [name for name, table in tables.items() if is_zone_table(table)]
    if task.zone_table and task.zone_table not in found:
        raise InputError("no-zone-table", dataset=task.zone_table)
    if len(found) > 1:
        raise InputError("several-zone-tables", datasets=found)
    rest = {name: tables[name] for name in sorted(tables) if name not in found}
    return (rest, found[0], Boundaries(tables[found[0]])) if found else (rest, None, None)


def _beside(columns: Mapping[str, Column], target: Column) -> dict[str, Column]:
    """The other columns of numbers in the target's dataset."""
    return {
        label: c
        for label, c in columns.items()
        if c != target and c.dataset == target.dataset and c.attribute.type == "number"
    }


def _areas(columns: Mapping[str, Column], target: Column, table: Table) -> list[str]:
    """The label of the area beside the yields, or of a production that implies it, or of rivals."""
    beside = _beside(columns, target)
    labels = {c.name: label for label, c in beside.items()}
    areas = [labels[name] for name in crop_areas(labels, target.name)]
    productions = [
        label
        for label, c in beside.items()
        if quantity_of(c.name) == "production" == _measure(c) and _size(c)
    ]
    is_yield = _measure(target) == "yield"
    convertible = is_yield and size_of(target.attribute.unit, table.description.crop)
    return productions if len(areas) != 1 and convertible and len(productions) == 1 else areas


def _measure(column: Column) -> HarvestMeasure | None:
    return measure_of(column.name, column.attribute.unit)


def _size(amount: Column) -> float | None:
    return size_of(amount.attribute.unit or unit_as_name(amount.name))


def _yearly(grid: Grid, readings: Mapping[str, Readings], column: Column) -> Array:
    if column.attribute.type == "text":
        raise InputError("column-holds-text", dataset=column.dataset, column=column.name)
    return grid.place(readings[column.dataset].yearly(column.name))


def _grid(
    readings: Mapping[str, Readings], columns: Mapping[str, Column], target: Column, places: Places
) -> tuple[Grid, list[str]]:
    """Every year and zone that any table holds, spelt as the yields spell it, and the totals."""
    ordered = [*readings.values(), readings[target.dataset]]
    names = {zone: name for one in ordered for zone, name in one.table.names.items()}
    frames = [frame for one in readings.values() for frame in (one.table.frame, one.dated)]
    grid = Grid(names, (year for frame in frames for year in frame["year"].drop_nulls().unique()))
    amounts = [
        _yearly(grid, readings, column)
        for column in (target, *_beside(columns, target).values())
        if quantity_of(column.name) in ("area", "production")
    ]
    yields = _yearly(grid, readings, target)
    reports = count(yields, 1) > 0
    is_total = find_totals(grid.zones, places, yields, amounts[:_MOST_AMOUNTS])
    is_part = find_parts(grid.zones, places, reports & ~is_total)
    kept = {zone: names[zone] for zone in compress(grid.zones, ~is_total & ~is_part)}
    return Grid(kept, grid.years), list(compress(grid.names, is_total & reports))


def _harvest(
    grid: Grid, readings: Mapping[str, Readings], target: Column, area: Column | None, task: Task
) -> tuple[Panel, list[Problem]]:
    """A panel of yields and areas alone, and the slips that were found among the areas."""
    reported = _yearly(grid, readings, target)
    excluded = [(zone_key(zone), year) for zone, year, _ in task.exclusions]
    crop, measures = readings[target.dataset].table.description.crop, _measure(target)
    tonnes = size_of(target.attribute.unit, crop) if measures in ("yield", "production") else None
    panel = Panel(
        zones=grid.zones,
        names=grid.names,
        first_year=grid.years[0],
        unit=target.attribute.unit,
        reported=reported,
        excluded=grid.mark(pl.DataFrame(excluded, {"zone": str, "year": int}, orient="row"))
        & ~np.isnan(reported),
        inherited=np.zeros(reported.shape, bool),
        area=np.full_like(reported, np.nan),
        predictors=(),
        values=np.empty((*reported.shape, 0)),
        season=task.season,
        measures=measures,
        in_tonnes=tonnes,
    )
    if area is None:
        return panel, []
    given = _yearly(grid, readings, area)
    size = _size(area)
    factor: Array | float | None = size if _measure(area) == "area" else None
    if _measure(area) == "production" and measures == "yield" and tonnes and size:
        factor = size / tonnes / np.where(reported > 0, reported, np.nan)
    areas = given if factor is None else given * factor
    slips = slips_when_reported(areas) | (areas < 0)
    unit = None if factor is None else "ha"
    panel = replace(panel, area=np.where(slips, np.nan, areas), area_unit=unit)
    return panel, list(_named_slips(panel, area, slips & ~panel.slips, given))


def _placed(panel: Panel, places: Places) -> Panel:
    regions = tuple(map(places.regions.get, panel.zones))
    if len(set(regions)) == 1:  # One that holds every zone is the nation.
        regions = (None,) * len(regions)
    codes = tuple(map(places.codes.get, panel.zones))
    return replace(panel, regions=regions, codes=codes, region_codes=places.region_codes)


def _with_lineage(panel: Panel, boundaries: Boundaries, inherited: Array) -> Panel:
    """An excluded yield stays excluded in the zones that inherit it."""
    excluded = panel.excluded.copy()
    for zone, year in np.argwhere(panel.excluded):
        excluded[:, year] |= (
            inherited[:, year] & (panel.reported == panel.reported[zone, year])[:, year]
        )
    return replace(panel, inherited=inherited, excluded=excluded, lifetimes=boundaries.zones)


def _check_yields(panel: Panel, target: Column) -> None:
    place = {"dataset": target.dataset, "column": target.name}
    if not panel.harvests or target.attribute.static:
        raise InputError("no-yearly-figure", **place)
    for zone, step in np.argwhere(panel.yields < 0)[:1]:
        year = int(panel.years[step])
        raise InputError("negative-yield", **place, zone=panel.names[zone], year=year)
    if panel.slips.sum() > max(_FEW_SLIPS * count(panel.reported), 2):
        years = panel.years[panel.slips.any(0)].tolist()
        raise InputError("mixed-units", **place, count=int(panel.slips.sum()), years=years)
    if panel.measures == "yield" and panel.in_tonnes:
        typical = float(quantile(panel.yields[panel.yields > 0], 0.5))
        if typical * panel.in_tonnes < _T_HA[0] or typical * panel.in_tonnes > _T_HA[1]:
            raise InputError("not-in-its-unit", **place, value=typical, unit=panel.unit)


def _named_slips(panel: Panel, column: Column, slips: Array, given: Array) -> Iterator[Problem]:
    """Name the latest slips one by one, and count the rest."""
    place = {"dataset": column.dataset, "column": column.name}
    found = np.argwhere(slips.T)[::-1]
    for step, zone in found[:_SLIPS_NAMED]:
        year, value = int(panel.years[step]), float(given[zone, step])
        yield Problem.of("gross-slip", **place, zone=panel.names[zone], year=year, value=value)
    if len(rest := found[_SLIPS_NAMED:]):
        years = np.unique(panel.years[rest[:, 0]]).tolist()
        yield Problem.of("more-gross-slips", **place, count=len(rest), years=years)


def _unmatched(
    tables: Mapping[str, Table], panel: Panel
) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    names = dict(zip(panel.zones, panel.names, strict=True))
    harvested = {panel.zones[zone] for zone in np.flatnonzero(count(panel.reported, 1))}
    absent, extra = {}, {}
    for dataset, table in tables.items():
        if not table.names:
            raise InputError("no-record-in-these-years", dataset=dataset)
        zones = table.names.keys() & names.keys()
        if not zones & harvested:
            theirs, ours = table.names[min(table.names)], names[min(harvested)]
            raise InputError("no-zone-in-common", dataset=dataset, theirs=theirs, ours=ours)
        if harvested - zones:
            absent[dataset] = [names[zone] for zone in sorted(harvested - zones)]
        if zones - harvested:
            extra[dataset] = [names[zone] for zone in sorted(zones - harvested)]
    return absent, extra
