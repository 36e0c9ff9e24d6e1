"""A grid, wide or long, into slices: runs of one column's cells that belong to one attribute."""

from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from yieldledger.reading.context import ReadContext
from yieldledger.reading.grid import TextGrid
from yieldledger.reading.layouts.columns import (
    Column,
    completed,
    read_columns,
    read_labels,
)
from yieldledger.reading.layouts.headings import (
    ValueHeading,
    named,
)
from yieldledger.reading.layouts.labels import (
    Labels,
    check_flags,
    check_labels,
    check_quarters,
    check_sowing_years,
    groups,
)
from yieldledger.reading.layouts.roles import Roles, assign_roles
from yieldledger.reading.layouts.row_times import RowTimes, read_times
from yieldledger.reading.layouts.rows import measured_rows
from yieldledger.reading.layouts.seasons import find_season
from yieldledger.reading.layouts.timeline import Dates, Timeline
from yieldledger.reading.layouts.zones import read_zones, wider_zones, zones_across
from yieldledger.reading.times import When


class Layout(NamedTuple):
    """What was found of a whole grid."""

    grid: TextGrid
    roles: Roles
    timeline: Timeline
    months: str | None
    within: dict[str, str]
    """As in `Description`."""


@dataclass(frozen=True)
class Slice:
    """Cells of one column, with all that is known of them."""

    layout: Layout
    header: str
    cells: pl.Series
    rows: pl.DataFrame
    """Each cell's `line` and `time`, and any `zone`, `name`, `clock` and `weight`."""
    dates: Dates
    """The year and the period of each `time`."""
    zone: tuple[str, str] | None
    when: When
    """What the header says in place of those columns."""
    attribute: str
    units: tuple[str, ...]
    """Every unit that the file or an option gives it, which must all agree."""
    labels: Labels
    """Its crop, its season, and whatever else the file is split by."""
    aside: bool
    """It stands beside the values of a long table, or beside years, and so repeats itself."""

    @property
    def grid(self) -> TextGrid:
        return self.layout.grid


def distinct_dates(slices: list[Slice]) -> dict[int, Dates]:
    """Give each list of dates once, by its `id`, since many slices share one."""
    return {id(one.dates): one.dates for one in slices}


def cut_all(grids: list[TextGrid], context: ReadContext) -> list[Slice]:
    """Cut each grid. One that shows no season is cut again, if another has shown one."""
    cuts = [_cut(grid, context) for grid in grids]
    seasons = [cut[0].layout.months if cut else None for cut in cuts]
    context.months = next(filter(None, seasons), None)
    for at, grid in enumerate(grids):
        if context.months and not seasons[at]:
            cuts[at] = _cut(grid, context)
    return [one for cut in cuts for one in cut]


def _cut(grid: TextGrid, context: ReadContext) -> list[Slice]:
    """Find the columns' roles, then each row's time and zone, then what each column holds."""
    roles = assign_roles(grid, context)
    grid = measured_rows(grid, roles, context)
    if grid.cells.is_empty():
        return []
    check_labels(grid, roles, context)
    check_flags(grid, roles, context)
    row_times = read_times(grid, roles, context)
    if not any(when.divides_year for when in row_times.whens):
        check_quarters(grid, roles, context)
        check_sowing_years(grid, roles, context)
    rows = _rows(grid, row_times)
    if zones := zones_across(grid, roles, context):
        headings = dict.fromkeys(zones, ValueHeading(""))
    else:
        rows = rows.hstack(read_zones(grid, roles, context))
        roles, headings = read_columns(grid, roles, row_times.left_open, context)

    table = rows.hstack([grid.column(at).alias(str(at)) for at in headings])
    found = list(groups(table, grid, roles, context))
    named_by = read_labels([labels for labels, _ in found], grid, row_times.left_open, context)
    layout = _layout(grid, roles, row_times, rows, [*headings.values(), *named_by], context)
    slices = []
    for (labels, share), label in zip(found, named_by, strict=True):
        own = pl.DataFrame([share[name] for name in rows.columns])
        for column in completed(grid, roles, headings, label, labels, context):
            cells = share.get_column(str(column.at))
            slices.append(_slice(layout, column, cells, own, zones.get(column.at), labels))
    return slices


def _rows(grid: TextGrid, row_times: RowTimes) -> pl.DataFrame:
    rows = pl.DataFrame({"line": grid.lines, "time": row_times.positions})
    if row_times.clocks is not None:
        rows = rows.with_columns(clock=row_times.clocks)
    if grid.export.weight and (at := grid.find(grid.export.weight)) is not None:
        rows = rows.with_columns(weight=grid.column(at).cast(pl.Float64, strict=False))
    return rows


def _layout(
    grid: TextGrid,
    roles: Roles,
    row_times: RowTimes,
    rows: pl.DataFrame,
    headings: list[ValueHeading],
    context: ReadContext,
) -> Layout:
    year_header = grid.header[roles.keys["year"]] if "year" in roles.keys else ""
    placing = rows.select(name for name in ("time", "zone") if name in rows)
    season = find_season(grid, year_header, headings, row_times.whens, placing, context)
    timeline = Timeline(grid, roles, row_times, [one.when for one in headings], season, context)
    within = wider_zones(grid, rows["zone"]) if "zone" in rows else {}
    return Layout(grid, roles, timeline, season and season.months, within)


def _slice(
    layout: Layout,
    column: Column,
    cells: pl.Series,
    rows: pl.DataFrame,
    zone: tuple[str, str] | None,
    labels: Labels,
) -> Slice:
    heading, header = column.heading, layout.grid.header[column.at]
    # With days down and months across, a column without a month can only be the year's.
    yearly = layout.timeline.needs_headers and (column.aside or not heading.when.month)
    return Slice(
        layout=layout,
        header=header,
        cells=cells,
        rows=rows,
        dates=layout.timeline.dates(heading.when, header, yearly),
        zone=zone,
        when=heading.when,
        attribute=named(heading),
        units=tuple(dict.fromkeys(filter(None, column.units))),
        labels=labels | ({"crop": heading.crop} if heading.crop else {}),
        aside=column.aside or yearly,
    )
