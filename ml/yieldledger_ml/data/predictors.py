"""One dataset's columns as figures for each zone, year and month of a season."""

from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NamedTuple

import polars as pl

from yieldledger.records.description import Attribute
from yieldledger.records.table import Table
from yieldledger.records.vocabulary import quantity
from yieldledger_ml.data import agronomy, monthly
from yieldledger_ml.data.kinds import measured_kind
from yieldledger_ml.data.screening import impossible
from yieldledger_ml.data.season import Season

_CELL = ("zone", "year", "month", "value")


class Variable(NamedTuple):
    column: str
    ending: str
    """What tells it from its column's own figures, such as `_dry_spell`."""
    attribute: Attribute
    cells: pl.DataFrame
    """`zone, year, month, value`. The month is null for a figure with no date."""
    inputs: tuple[str, ...] = ()
    """The columns that it is worked out from."""
    dated: bool = True


class Figures(NamedTuple):
    variables: list[Variable]
    false: pl.DataFrame
    """The readings that were dropped as impossible, with the columns of `Variable.cells`."""
    days: pl.DataFrame | None


class Readings:
    """It keeps what it has worked out, so that several crops can share it."""

    def __init__(self, table: Table, season: Season) -> None:
        self.table, self._season = table, season
        self._figures: dict[tuple[str, bool], Figures] = {}
        self._derived: dict[tuple[tuple[str, bool], ...], list[Variable]] = {}

    @cached_property
    def dated(self) -> pl.DataFrame:
        return monthly.dated(self.table.frame, self._season)

    @cached_property
    def _undated(self) -> pl.DataFrame:
        return self.table.frame.filter(period="")

    def yearly(self, name: str) -> pl.DataFrame:
        cells = self._undated.select("zone", "year", month=pl.lit(None, pl.Int32), value=name)
        return cells.drop_nulls("value")

    def figures(self, name: str, *, trusted: bool) -> Figures:
        if (name, trusted) not in self._figures:
            self._figures[name, trusted] = self._work_out(name, trusted)
        return self._figures[name, trusted]

    def derived(self, names: Collection[str], trusted: Collection[str]) -> list[Variable]:
        """What the daily weather among the columns `names` gives when it is taken together."""
        key = tuple((name, name in trusted) for name in names if quantity(name))
        if key not in self._derived:
            self._derived[key] = list(self._derive(dict(key)))
        return self._derived[key]

    def _work_out(self, name: str, trusted: bool) -> Figures:
        attribute = self.table.description.attributes[name]
        is_false = impossible(measured_kind(name), attribute.unit) & (not trusted)
        yearly = self.yearly(name).with_columns(day=pl.lit(None, pl.Int32))
        variables, false, days = [], [yearly.select(_CELL).clear()], None
        if len(yearly):
            yearly = yearly.with_columns(false=is_false)
            cells = yearly.remove("false").select(_CELL)
            variables.append(Variable(name, "", attribute, cells, dated=False))
            false.append(yearly.filter("false").select(_CELL))
        dated = monthly.in_season(self.dated, name, self._season) if len(self.dated) else None
        if dated is not None:
            dated = dated.with_columns(false=is_false)
            false.append(dated.filter("false").select(_CELL))
            dated = dated.remove("false")
            days = monthly.daily(dated)
            for variable, kind, cells in monthly.by_month(dated, name, attribute):
                ending = variable.removeprefix(name)
                variables.append(Variable(name, ending, kind, cells, (name,) if ending else ()))
        return Figures(variables, pl.concat(false), days)

    def _derive(self, trusted: dict[str, bool]) -> Iterator[Variable]:
        days, columns = {}, {}
        for name, vouched in trusted.items():
            attribute, measures = self.table.description.attributes[name], quantity(name)
            if measures in ("tmax", "tmin") or (measures, attribute.aggregate) == ("rain", "sum"):
                own = self.figures(name, trusted=vouched).days
                if own is not None and len(own) and measures and measures not in days:
                    convert = monthly.millimetres if measures == "rain" else monthly.celsius
                    days[measures] = own.with_columns(value=convert(attribute.unit))
                    columns[measures] = name
        if days.keys() >= {"tmax", "tmin"}:
            for measures, ending, attribute, cells in agronomy.derived(days):
                inputs = tuple({columns[measures], columns["tmax"], columns["tmin"]})
                yield Variable(columns[measures], f"_{ending}", attribute, cells, inputs)
