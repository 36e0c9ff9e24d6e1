"""Joining institutions' tables into one panel, and saying what didn't fit."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import polars as pl
from msgspec import Struct

from yieldledger.description import Attribute
from yieldledger.errors import InputError
from yieldledger.reading import attribute_name
from yieldledger.table import Table
from yieldledger.zones import zone_key
from yieldledger_chaincode.messages import Target
from yieldledger_ml import monthly
from yieldledger_ml.arrays import Array
from yieldledger_ml.panel import Panel, Predictor
from yieldledger_ml.season import Season
from yieldledger_ml.task import Exclusion, Task

MAX_PREDICTORS = 600

_AREA = re.compile(r"(^|[\W_])(area|superficies?|acres|hectares)($|[\W_])", re.IGNORECASE)


class Joining(Struct, frozen=True):
    """What a user should know about how the tables came together."""

    target: Target
    area: str | None
    synthetic: bool
    left_out: dict[str, str]
    """Columns that are no predictors, each with its reason."""
    without_predictors: dict[str, list[str]]
    """For each dataset, the zones that have yields and are absent from it."""
    without_yields: dict[str, list[str]]
    """For each dataset, its zones that have no yield in any year."""


class _Column(Struct, frozen=True):
    dataset: str
    name: str
    attribute: Attribute


def assemble(tables: Mapping[str, Table], task: Task) -> tuple[Panel, Joining]:
    """Put `tables`, by dataset name, on one grid. Their order and their rows' don't matter."""
    tables = dict(sorted(tables.items()))
    columns = _columns(tables)
    find = partial(find_column, {label: column.name for label, column in columns.items()})
    target = find(task.target)
    area = find(task.area) if task.area else _area(columns, target)
    left_out = {label: "text" for label, c in columns.items() if c.attribute.type == "text"}
    left_out |= {find(name): "left out on request" for name in task.leave_out}
    if area:
        left_out[area] = "an area, which weights the national figure"

    grid = _Grid(tables, task.season)
    reported = grid.yearly(columns[target])
    usable = {label: c for label, c in columns.items() if label not in {target, *left_out}}
    found: dict[Predictor, Array] = {}
    for label, column in usable.items():
        cells = dict(grid.predictors(label, column))
        found |= cells
        if not cells:
            left_out[label] = "no whole month of it falls in the season"
        if len(found) > MAX_PREDICTORS:
            raise InputError(
                f"The datasets hold more than {MAX_PREDICTORS} predictors, counting each month.",
                "Shorten the season with --months, or drop columns with --leave-out.",
            )

    panel = Panel(
        zones=grid.zones,
        names=grid.names,
        first_year=grid.first_year,
        unit=columns[target].attribute.unit,
        reported=reported,
        excluded=_excluded(task.exclusions, grid) & ~np.isnan(reported),
        inherited=np.zeros(reported.shape, bool),
        area=grid.yearly(columns[area]) if area else np.full_like(reported, np.nan),
        predictors=tuple(found),
        values=np.stack([*found.values()], 2) if found else np.empty((*reported.shape, 0)),
        season=task.season,
        trusted=frozenset(find(name) for name in task.trust),
    )
    _check_yields(panel, columns[target])
    synthetic = any(table.description.synthetic for table in tables.values())
    cited = Target(columns[target].dataset, columns[target].name)
    return panel, Joining(cited, area, synthetic, left_out, *_unmatched(tables, panel))


class _Grid:
    """Places the tables' cells in arrays of shape (zones, years)."""

    def __init__(self, tables: Mapping[str, Table], season: Season) -> None:
        self.tables, self.season = tables, season
        self.dated = {name: monthly.dated(table.frame, season) for name, table in tables.items()}
        names = {key: name for t in reversed([*tables.values()]) for key, name in t.names.items()}
        self.zones = tuple(sorted({z for t in tables.values() for z in t.frame["zone"].unique()}))
        self.names = tuple(names[zone] for zone in self.zones)
        frames = [*(table.frame for table in tables.values()), *self.dated.values()]
        years = {year for frame in frames for year in frame["year"].drop_nulls().unique()} or {0}
        self.first_year: int = min(years)
        self.shape = (len(self.zones), max(years) - min(years) + 1)

    def place(self, cells: pl.DataFrame) -> Array:
        """Lay out `zone, year, value`. A value with no year holds in every year without one."""
        array = np.full(self.shape, np.nan)
        cells = cells.with_columns(pl.col("zone").cast(pl.Enum(self.zones)).to_physical())
        static, yearly = cells.filter(pl.col("year").is_null()), cells.drop_nulls("year")
        array[static["zone"].to_numpy()] = static["value"].to_numpy()[:, None]
        array[yearly["zone"].to_numpy(), yearly["year"].to_numpy() - self.first_year] = yearly[
            "value"
        ]
        return array

    def yearly(self, column: _Column) -> Array:
        if column.attribute.type == "text":
            raise InputError(f"{column.name} in {column.dataset} holds text, not numbers.")
        rows = self.tables[column.dataset].frame.filter(period="")
        return self.place(rows.select("zone", "year", value=column.name).drop_nulls("value"))

    def predictors(self, label: str, column: _Column) -> Iterator[tuple[Predictor, Array]]:
        yearly = self.yearly(column)
        if not np.isnan(yearly).all():
            yield Predictor(label, None, column.attribute.aggregate, column.attribute.unit), yearly
        rows = self.dated[column.dataset]
        for name, kind, cells in monthly.by_month(rows, column.name, column.attribute, self.season):
            variable = label + name.removeprefix(column.name)
            for month in self.season.months:
                if len(some := cells.filter(month=month)):
                    yield Predictor(variable, month, kind.aggregate, kind.unit), self.place(some)


def _columns(tables: Mapping[str, Table]) -> dict[str, _Column]:
    """Every attribute under its name, or under `dataset:name` where two datasets share one."""
    columns = [
        _Column(dataset, name, attribute)
        for dataset, table in tables.items()
        for name, attribute in sorted(table.description.attributes.items())
    ]
    uses = Counter(column.name for column in columns)
    return {c.name if uses[c.name] == 1 else f"{c.dataset}:{c.name}": c for c in columns}


def find_column(names: Mapping[str, str], wanted: str) -> str:
    """The label of the column that a user means, from the attribute's name under each label."""
    alike = [label for label, name in names.items() if name == attribute_name(wanted)]
    if wanted in names or len(alike) == 1:
        return wanted if wanted in names else alike[0]
    problem = "More than one column is" if alike else "No column is"
    raise InputError(f"{problem} called {wanted}.", f"Choose from: {', '.join(alike or names)}.")


def _area(columns: Mapping[str, _Column], target: str) -> str | None:
    """The area that is reported beside the yields; the harvested one where there are several."""
    areas = [
        label
        for label, c in columns.items()
        if c.dataset == columns[target].dataset and c.attribute.type == "number"
        if label != target and _AREA.search(c.name) and not re.search("leaf|index", c.name.lower())
    ]
    harvested = [label for label in areas if re.search("harvest|recolt", zone_key(label))]
    candidates = harvested or areas
    return candidates[0] if len(candidates) == 1 else None


def _check_yields(panel: Panel, target: _Column) -> None:
    if not panel.harvests:
        raise InputError(f"{target.name} in {target.dataset} has no yearly figure to learn from.")
    for zone, step in np.argwhere(panel.yields < 0)[:1]:
        raise InputError(
            f"{target.name} is negative for {panel.names[zone]} in {panel.years[step]}.",
            "A yield can't be: have it corrected or withdrawn, or leave it out with --exclude.",
        )


def _excluded(exclusions: tuple[Exclusion, ...], grid: _Grid) -> Array:
    rows = [(zone_key(one.zone), one.year, 1.0) for one in exclusions]
    cells = pl.DataFrame(rows, {"zone": str, "year": int, "value": float}, orient="row")
    last_year = grid.first_year + grid.shape[1] - 1
    inside = pl.col("zone").is_in(grid.zones), pl.col("year").is_between(grid.first_year, last_year)
    return ~np.isnan(grid.place(cells.filter(*inside)))


def _unmatched(
    tables: Mapping[str, Table], panel: Panel
) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    names = dict(zip(panel.zones, panel.names, strict=True))
    harvested = {
        z for z, row in zip(panel.zones, panel.reported, strict=True) if not np.isnan(row).all()
    }
    absent, extra = {}, {}
    for dataset, table in tables.items():
        zones = set(table.frame["zone"].unique())
        if not zones & harvested:
            raise InputError(
                f"No zone of {dataset} has a yield: it has {names[min(zones)]}, "
                f"and the yields have {names[min(harvested)]}.",
                "Certify a zone table that maps one set of names to the other, and give --zone-table.",
            )
        if harvested - zones:
            absent[dataset] = [names[zone] for zone in sorted(harvested - zones)]
        if zones - harvested:
            extra[dataset] = [names[zone] for zone in sorted(zones - harvested)]
    return absent, extra
