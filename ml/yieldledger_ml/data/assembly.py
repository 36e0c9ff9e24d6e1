"""Joining institutions' tables into one panel, and saying what didn't fit."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
from msgspec import Struct

from yieldledger.errors import InputError
from yieldledger.reading import attribute_name
from yieldledger.records.boundaries import Boundaries, is_zone_table
from yieldledger.records.table import Table
from yieldledger.records.zones import zone_key
from yieldledger_chaincode.messages import Target
from yieldledger_ml.arrays import Array, count
from yieldledger_ml.data.areas import weighting_area
from yieldledger_ml.data.grid import Column, Grid
from yieldledger_ml.data.panel import Panel, Predictor
from yieldledger_ml.data.task import Task

MAX_PREDICTORS = 600


class Joining(Struct, frozen=True):
    """What a user should know about how the tables came together."""

    target: Target
    columns: dict[str, Target]
    """Every column, under the label that predictors and options call it by."""
    area: str | None
    synthetic: bool
    left_out: dict[str, str]
    """Columns that are no predictors, each with its reason."""
    without_predictors: dict[str, list[str]]
    """For each dataset, the zones that have yields and are absent from it."""
    without_yields: dict[str, list[str]]
    """For each dataset, its zones that have no yield in any year."""
    unlisted: list[str]
    """Zones that the zone table, if there is one, doesn't know."""


def assemble(tables: Mapping[str, Table], task: Task) -> tuple[Panel, Joining]:
    """Put `tables`, by dataset name, on one grid. Their order and their rows' don't matter."""
    tables, boundaries = _without_zone_table(tables, task)
    unlisted = []
    if boundaries:
        unlisted = sorted(
            {name for table in tables.values() for name in boundaries.unlisted(table)}
        )
        tables = {name: boundaries.inherit(boundaries.align(t)) for name, t in tables.items()}

    columns = _columns(tables)
    find = partial(find_column, {label: column.name for label, column in columns.items()})
    target = columns[find(task.target)]
    area = find(task.area) if task.area else _area(columns, target)
    left_out = {label: "text" for label, c in columns.items() if c.attribute.type == "text"}
    left_out |= {find(name): "on request" for name in task.leave_out}
    left_out |= {area: "an area, which weights the national figure"} if area else {}

    grid = Grid(tables, task.season, target.dataset)
    usable = {label: c for label, c in columns.items() if c != target and label not in left_out}
    found, empty = _predictors(grid, usable)
    left_out |= dict.fromkeys(empty, "no whole month of it falls in the season")
    reported = grid.yearly(target)
    excluded = [(zone_key(zone), year) for zone, year, _ in task.exclusions]
    panel = Panel(
        zones=grid.zones,
        names=grid.names,
        first_year=grid.years[0],
        unit=target.attribute.unit,
        reported=reported,
        excluded=grid.mark(pl.DataFrame(excluded, {"zone": str, "year": int}, orient="row"))
        & ~np.isnan(reported),
        inherited=np.zeros(reported.shape, bool),
        area=grid.yearly(columns[area]) if area else np.full_like(reported, np.nan),
        predictors=tuple(found),
        values=np.stack([*found.values()], 2) if found else np.empty((*reported.shape, 0)),
        season=task.season,
        trusted=frozenset(find(name) for name in task.trust),
    )
    if boundaries:
        borrowed = boundaries.borrowed(tables[target.dataset], target.name)
        panel = _with_lineage(panel, boundaries, grid.mark(borrowed))
    _check_yields(panel, target)
    synthetic = any(table.description.synthetic for table in tables.values())
    cited = {label: Target(c.dataset, c.name) for label, c in columns.items()}
    unmatched = _unmatched(tables, panel)
    return panel, Joining(
        cited[find(task.target)], cited, area, synthetic, left_out, *unmatched, unlisted
    )


def find_column(names: Mapping[str, str], wanted: str) -> str:
    """The label of the column that a user means, from the attribute's name under each label."""
    if wanted in names:
        return wanted
    alike = [label for label, name in names.items() if name == attribute_name(wanted)]
    if len(alike) == 1:
        return alike[0]
    problem = "More than one column is" if alike else "No column is"
    raise InputError(f"{problem} called {wanted}.", f"Choose from: {', '.join(alike or names)}.")


def _without_zone_table(
    tables: Mapping[str, Table], task: Task
) -> tuple[dict[str, Table], Boundaries | None]:
    found = [name for name, table in tables.items() if is_zone_table(table)]
    if task.zone_table and task.zone_table not in found:
        raise InputError(
            f"{task.zone_table} is no zone table.",
            "One has a row for each zone, with its code, aliases, parent or successors.",
        )
    if len(found) > 1:
        raise InputError(f"{' and '.join(found)} are zone tables, and a run takes one.")
    rest = {name: tables[name] for name in sorted(tables) if name not in found}
    return rest, Boundaries(tables[found[0]]) if found else None


def _with_lineage(panel: Panel, boundaries: Boundaries, inherited: Array) -> Panel:
    """An excluded yield stays excluded in the zones that inherit it."""
    excluded = panel.excluded.copy()
    for zone, year in np.argwhere(panel.excluded):
        excluded[:, year] |= (
            inherited[:, year] & (panel.reported == panel.reported[zone, year])[:, year]
        )
    return replace(panel, inherited=inherited, excluded=excluded, lifetimes=boundaries.zones)


def _columns(tables: Mapping[str, Table]) -> dict[str, Column]:
    """Every attribute under its name, or under `dataset:name` where two datasets share one."""
    columns = [
        Column(dataset, name, attribute)
        for dataset, table in tables.items()
        for name, attribute in sorted(table.description.attributes.items())
    ]
    uses = Counter(column.name for column in columns)
    return {c.name if uses[c.name] == 1 else f"{c.dataset}:{c.name}": c for c in columns}


def _area(columns: Mapping[str, Column], target: Column) -> str | None:
    labels = {
        c.name: label
        for label, c in columns.items()
        if c != target and c.dataset == target.dataset and c.attribute.type == "number"
    }
    name = weighting_area(labels)
    return name and labels[name]


def _predictors(
    grid: Grid, columns: Mapping[str, Column]
) -> tuple[dict[Predictor, Array], list[str]]:
    """The columns' predictors, and the labels of those that give none."""
    found: dict[Predictor, Array] = {}
    empty = []
    for label, column in columns.items():
        found |= (cells := dict(grid.predictors(label, column)))
        if not cells:
            empty.append(label)
        if len(found) > MAX_PREDICTORS:
            raise InputError(
                f"The datasets hold more than {MAX_PREDICTORS} predictors, counting each month.",
                "Shorten the season with --months, or drop columns with --leave-out.",
            )
    return found, empty


def _check_yields(panel: Panel, target: Column) -> None:
    if not panel.harvests or target.attribute.static:
        raise InputError(f"{target.name} in {target.dataset} has no yearly figure to learn from.")
    for zone, step in np.argwhere(panel.yields < 0)[:1]:
        raise InputError(
            f"{target.name} is negative for {panel.names[zone]} in {panel.years[step]}.",
            "A yield can't be: have it corrected or withdrawn, or leave it out with --exclude.",
        )


def _unmatched(
    tables: Mapping[str, Table], panel: Panel
) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    names = dict(zip(panel.zones, panel.names, strict=True))
    harvested = {panel.zones[zone] for zone in np.flatnonzero(count(panel.reported, 1))}
    absent, extra = {}, {}
    for dataset, table in tables.items():
        zones = set(table.names)
        if not zones:
            raise InputError(f"{dataset} has no record in the years that this run reads.")
        if not zones & harvested:
            raise InputError(
                f"No zone of {dataset} has a yield: it has {names[min(zones)]}, "
                f"and the yields have {names[min(harvested)]}.",
                "Certify a zone table that maps one set of names to the other: see --zone-table.",
            )
        if harvested - zones:
            absent[dataset] = [names[zone] for zone in sorted(harvested - zones)]
        if zones - harvested:
            extra[dataset] = [names[zone] for zone in sorted(zones - harvested)]
    return absent, extra
