"""Which rows count: not forecasts, totals or stray sentences, nor those that an option drops."""

import re
from dataclasses import replace

import polars as pl

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading.context import ReadContext
from yieldledger.reading.grid import TextGrid
from yieldledger.reading.layouts.roles import (
    SHEET,
    TIME,
    Roles,
    split_keys,
)
from yieldledger.reading.options import NOT, Choice, shown
from yieldledger.records.vocabulary import (
    CROPS,
    HARVEST,
    MONTHS,
    TOTAL,
    label_key,
    meaning,
    slug,
)

_STATUS = re.compile(
    r"(^|_)(status|statut|estado|situacao|type|tipo|kind|nature|flag|version|source|scenario"
    r"|category|categorie|notes?|remarks?|remarques?|comments?|commentaires?)(_|$)"
)
_BESIDE_FORECAST = "|".join([*MONTHS, r"\d+", "official|model|seasonal|values?|data|donnees?"])
_FORECAST = re.compile(
    rf"(({_BESIDE_FORECAST})_)*"
    r"(forecast(s|ed)?|fcst|project(ed|ions?)|predict(ed|ions?)|outlook|prevision(s|nel|nelle)?"
    r"|prevue?s?|projetee?s?|pronostico|proyeccion|proyectado|previsao|projecao|prognose)"
    rf"(_({_BESIDE_FORECAST}))*"
)
"""A whole label, since `below forecast` is said of a measurement."""
_LAST_ROWS = 3
_MOSTLY = 0.75


def chosen_rows(grid: TextGrid, context: ReadContext) -> TextGrid:
    """Keep the rows that the option `only` asks for, less any that are marked as forecasts."""
    options = context.options
    for header in options.fill_down:
        if (at := grid.find(header)) is not None and grid.column(at).has_nulls():
            grid = _filled_down(grid, at, header, context)
    for header, label in options.only.items():
        if (at := grid.find(header)) is not None:
            grid = _only(grid, at, header, label, context)
    chosen_by = {*map(slug, (*options.chosen_by, *options.columns.values())), *split_keys(context)}
    for at, name in enumerate(map(slug, grid.header)):
        if _STATUS.search(name) and name not in chosen_by:
            grid = _without_forecasts(grid, at, context)
    return grid


def _filled_down(grid: TextGrid, at: int, header: str, context: ReadContext) -> TextGrid:
    context.use("fill_down", header)
    context.note(Problem.of("filled-down", column=grid.header[at]))
    return replace(grid, cells=grid.cells.with_columns(pl.nth(at).forward_fill()))


def fill_choices(grid: TextGrid, at: int, row: int) -> list[Choice]:
    """Offer the label above for an empty cell, since a pivot table writes each label once."""
    column = grid.column(at)
    above = column.head(row).drop_nulls()
    # Where labels are written out on row after row, an empty cell is a label that nobody knew.
    written_out = (column == column.shift()).any() or column.count() > _MOSTLY * len(column)
    if above.is_empty() or written_out or not grid.header[at]:
        return []
    return [Choice("fill_down", grid.header[at], gives=shown(above[-1][:60]))]


def _only(grid: TextGrid, at: int, header: str, label: str, context: ReadContext) -> TextGrid:
    labels = [label, *label.split(",")] if header.endswith(NOT) else [label]
    column, keys = grid.column(at), set(map(label_key, labels))
    spellings = [cell for cell in column.drop_nulls().unique() if label_key(cell) in keys]
    labelled = column.is_in(spellings).fill_null(False)
    if header.endswith(NOT):
        if spellings:
            context.use("only", header)
        return without_rows(grid, at, labelled, context)
    context.use("only", header)
    context.note(Problem.of("only-some-rows", column=grid.header[at], label=label))
    return grid.rows_where(labelled)


def without_rows(grid: TextGrid, at: int, marked: pl.Series, context: ReadContext) -> TextGrid:
    """Leave out the rows that a column marks, and say so."""
    if count := marked.sum():
        labels = grid.column(at).filter(marked).unique().sort().to_list()[:5]
        context.note(
            Problem.of("left-out-rows", count=count, column=grid.header[at], labels=labels)
        )
    return grid.rows_where(~marked)


def _without_forecasts(grid: TextGrid, at: int, context: ReadContext) -> TextGrid:
    column, header = grid.column(at), grid.header[at]
    worded = column.filter(column.str.contains(r"\pL{4}")).unique().sort()
    if not (labels := [text for text in worded if _FORECAST.fullmatch(slug(text))]):
        return grid
    marked = column.is_in(labels).fill_null(False)
    if marked.all():
        choices = [Choice("only", text, header, Problem("gives-forecasts")) for text in labels]
        place = grid.place(header=header)
        raise InputError("only-forecasts", **place, labels=labels[:5], choices=choices)
    return without_rows(grid, at, marked, context)


def measured_rows(grid: TextGrid, roles: Roles, context: ReadContext) -> TextGrid:
    """Leave out rows with no value, lone sentences and closing totals."""
    _check_one_table(grid, roles)
    values = [*roles.values, *([roles.keys["value"]] if "value" in roles.keys else [])]
    if not values:
        raise InputError("no-column-of-values", **grid.place(), headers=grid.header[:30])
    wanted = pl.any_horizontal(pl.nth(values).is_not_null())
    if 0 in values and (roles.zone or roles.keys):
        wanted &= ~(_alone(grid, 0) & pl.first().str.contains(r"\pL.* ").fill_null(False))
    grid = grid.rows_where(grid.cells.select(wanted).to_series())
    return _without_closing_totals(grid, roles, context) if roles.keys else grid


def _check_one_table(grid: TextGrid, roles: Roles) -> None:
    """Refuse a second header, or a section's title, among the zones: what follows is other data."""
    if not roles.zone:
        return
    at = roles.zone[0]
    zones = grid.column(at)
    titles = [
        text
        for text in zones.filter(grid.cells.select(_alone(grid, at)).to_series()).unique()
        if slug(text) in CROPS or meaning(slug(text)) in HARVEST
    ]
    is_title = pl.nth(at).is_in(titles) & _alone(grid, at) if titles else False
    starts = grid.cells.select((pl.nth(at) == grid.header[at]) | is_title).to_series()
    if starts.any():
        row = starts.arg_true()[0]
        place = grid.place(grid.lines[row])
        raise InputError("second-table", **place, cell=zones[row], choices=grid.sheet_choices)


def _alone(grid: TextGrid, at: int) -> pl.Expr:
    """Say of each row whether its only cell is in one column. The sheet's name is no cell."""
    added = (SHEET, "year", "crop", grid.cells.columns[at])
    others = [name for name in grid.cells.columns if name not in added]
    return pl.nth(at).is_not_null() & pl.all_horizontal(True, pl.col(others).is_null())


def _without_closing_totals(grid: TextGrid, roles: Roles, context: ReadContext) -> TextGrid:
    """Leave out totals at the foot of the table that belong to no year, or to no attribute."""
    times = [at for role, at in roles.keys.items() if role in TIME]
    placed = (
        pl.nth(list(set(times))).str.contains(r"\d").fill_null(False)
        if times
        else pl.nth(list(set(roles.keys.values()))).is_not_null()
    )
    total = pl.any_horizontal(pl.nth(list({0, *times, *roles.zone})).str.contains(f"(?i){TOTAL}"))
    last = grid.cells.tail(_LAST_ROWS).select(total & ~pl.any_horizontal(placed)).to_series()
    lines = grid.lines.tail(_LAST_ROWS).filter(last).to_list()
    # A sheet of days or months may close each year with its total.
    for role in roles.keys.keys() & {"month", "day", "dekad"}:
        column = grid.column(roles.keys[role])
        if totals := [
            text for text in grid.examples(roles.keys[role]) if re.match(TOTAL, slug(text))
        ]:
            lines += grid.lines.filter(column.is_in(totals)).to_list()
    if lines:
        count = len(set(lines))
        context.note(Problem.of("left-out-totals", **grid.place(min(lines)), count=count))
    return grid.rows_where(~grid.lines.is_in(lines)) if lines else grid
