"""The columns of a run's datasets, and the screened predictors that they give."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from yieldledger import InputError, Problem, attribute_name
from yieldledger.records.description import Attribute
from yieldledger.records.table import Table
from yieldledger_ml.arrays import Array, filled
from yieldledger_ml.data.grid import Grid
from yieldledger_ml.data.guards import is_no_reading
from yieldledger_ml.data.kinds import measured_kind
from yieldledger_ml.data.panel import Predictor
from yieldledger_ml.data.predictors import Readings, Variable
from yieldledger_ml.data.screening import implausible, implausible_in_hindsight
from yieldledger_ml.data.season import Season

MAX_PREDICTORS = 600
_NAMES_SHOWN = 20
_FEW = 0.2
"""The share of a month's zones, or of a zone's years, that may be false and count as missing."""


class Column(NamedTuple):
    dataset: str
    name: str
    attribute: Attribute


def columns_of(tables: Mapping[str, Table]) -> dict[str, Column]:
    """Every attribute under its name, or under `dataset:name` where two datasets share one."""
    columns = [
        Column(dataset, name, attribute)
        for dataset, table in tables.items()
        for name, attribute in sorted(table.description.attributes.items())
    ]
    uses = Counter(column.name for column in columns)
    return {c.name if uses[c.name] == 1 else f"{c.dataset}:{c.name}": c for c in columns}


def find_column(names: Mapping[str, str], wanted: str) -> str:
    """The label of the column that a user means, from the attribute's name under each label."""
    if wanted in names:
        return wanted
    alike = [label for label, name in names.items() if name == attribute_name(wanted)]
    if len(alike) > 1:
        raise InputError("several-such-columns", wanted=wanted, choices=alike)
    if not alike:
        raise InputError("no-column-of-that-name", wanted=wanted, choices=list(names))
    return alike[0]


def some(names: list[str]) -> list[str]:
    """As many names as a sentence has room for."""
    return names if len(names) <= _NAMES_SHOWN else [*names[:_NAMES_SHOWN], "…"]


class Predictors:
    """The figures that some columns give on a grid, less those that can't be weather."""

    def __init__(
        self,
        grid: Grid,
        season: Season,
        readings: Mapping[str, Readings],
        columns: Mapping[str, Column],
        trusted: Collection[str],
    ) -> None:
        self._grid, self._season, self._trusted = grid, season, trusted
        self._false: dict[tuple[str, str], Array] = {}
        self.found: dict[Predictor, Array] = {}
        self.caveats: list[Problem] = []
        for label, column in columns.items():
            figures = readings[column.dataset].figures(column.name, trusted=label in trusted)
            for variable in figures.variables:
                self._add(label, column.dataset, variable, figures.false)
            if len(self.found) > MAX_PREDICTORS:
                raise InputError("too-many-predictors", most=MAX_PREDICTORS)
        for dataset, own in readings.items():
            labels = {c.name: label for label, c in columns.items() if c.dataset == dataset}
            vouched = [name for name, label in labels.items() if label in trusted]
            for variable in own.derived(labels, vouched):
                self._add(labels[variable.column], dataset, variable, None)

    def _add(
        self, label: str, dataset: str, variable: Variable, dropped: pl.DataFrame | None
    ) -> None:
        months: list[int | None] = [None]
        if variable.dated:
            months = [*self._season.months]
        values = self._grid.place_months(variable.cells, months)
        if variable.inputs:
            for name in variable.inputs:
                values[self._false.get((dataset, name), False)] = np.nan
        elif dropped is not None and label not in self._trusted and not is_no_reading(label):
            dropped = dropped.filter(pl.col("month").is_not_null() == variable.dated)
            false = self._screen(
                values, dropped, months, Column(dataset, label, variable.attribute)
            )
            values[false] = np.nan
            if variable.dated:
                self._false[dataset, variable.column] = false
        kind = variable.attribute
        for month, figures in zip(months, np.moveaxis(values, 2, 0), strict=True):
            if not np.isnan(figures).all():
                name = label + variable.ending
                self.found[Predictor(name, month, kind.aggregate, kind.unit, label)] = figures

    def _screen(
        self, values: Array, dropped: pl.DataFrame, months: list[int | None], column: Column
    ) -> Array:
        """Mark and name the false among `values`, or stop where they are many."""
        kind = measured_kind(column.name.rpartition(":")[2])
        false = implausible(values, kind, column.attribute.unit)
        sound = np.where(false, np.nan, values)
        doubted = implausible_in_hindsight(sound, kind, column.attribute.unit)
        if dropped.is_empty() and not (false | doubted).any():
            return false
        shown = self._grid.place_months(dropped.sort("value"), months)
        # A false day that leaves its month whole is named, and costs nothing.
        named, lost = false | ~np.isnan(shown), false | (~np.isnan(shown) & np.isnan(values))
        there, shown = lost | ~np.isnan(values), filled(shown, values)
        crowd = (lost | doubted).sum(0) > np.maximum(_FEW * there.sum(0), 1)
        lasting = (false & (values != 0)).sum(1) > np.maximum(_FEW * there.sum(1), 2)
        many = (lost | doubted) & (crowd | lasting[:, None])
        place = {"dataset": column.dataset, "column": column.name}
        if many.any():
            raise InputError("false-readings", **place, **self._where(shown, many, months))
        if named.any():
            where = self._where(shown, named, months)
            self.caveats.append(Problem.of("few-false-readings", **place, **where))
        return false

    def _where(self, values: Array, false: Array, months: list[int | None]) -> dict[str, Any]:
        """Say where the false figures are, with the latest as an example."""
        zones, years, _ = np.nonzero(false)
        zone, year, step = np.argwhere(false)[years.argmax()]
        return {
            "count": len(zones),
            "zones": some([self._grid.names[one] for one in np.unique(zones)]),
            "years": [self._grid.years[one] for one in np.unique(years)],
            "zone": self._grid.names[zone],
            "year": self._grid.years[year],
            "month": f"-{months[step]:02}" if months[step] else "",
            "value": float(values[zone, year, step]),
        }
