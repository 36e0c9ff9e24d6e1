"""A grid, wide or long, into pieces: runs of cells that belong to one attribute."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from yieldledger.errors import InputError
from yieldledger.reading import dates, limits
from yieldledger.reading.grid import Grid
from yieldledger.reading.headings import Heading, named, read_headings
from yieldledger.reading.moments import period, read_moments
from yieldledger.reading.options import Context
from yieldledger.reading.places import place_of, read_zones, zone_of
from yieldledger.reading.roles import TIME, Roles, assign_roles, split_keys
from yieldledger.reading.vocabulary import TOTAL, quantity, slug, unit_symbol
from yieldledger.writing import unguard

Labels = dict[str, str]


@dataclass(frozen=True)
class Piece:
    """Cells of one column, with all that is known of them."""

    grid: Grid
    header: str
    rows: pl.DataFrame
    """The `line`, `zone`, `name`, `year` and `period` of each cell, shared between pieces."""
    fixed: tuple[tuple[str, str | int], ...]
    """What the header says in place of those columns."""
    cells: pl.Series
    attribute: str
    unit: str | None
    labels: Labels
    """Its crop, its season, and whatever else the file is split by."""
    aside: bool = False
    """It stands beside the values of a long or crossed table, and so repeats itself."""


def cut_pieces(grid: Grid, context: Context) -> list[Piece]:
    roles = assign_roles(grid, context)
    across = context.options.zones_across and not roles.zone
    roles, headings = _headings(grid, roles, across, context)
    grid = _rows_with_values(grid, roles, list(headings), context)
    if grid.cells.is_empty():
        return []
    rows = read_moments(grid, roles, context).with_columns(line=grid.lines)
    if not across:
        rows = rows.hstack(read_zones(grid, roles, context))
    groups = list(_groups(grid, roles, rows, context))
    names = [labels.get("attribute", "") for labels, _, _ in groups]
    limits.COLUMNS.check(len(set(names)), f"The number of attributes in {grid.source}")
    pieces = []
    for group, label in zip(groups, read_headings(names, years=False), strict=True):
        pieces += _pieces_of(grid, *group, label, headings, across, context)
    return pieces


def _headings(
    grid: Grid, roles: Roles, across: bool, context: Context
) -> tuple[Roles, dict[int, Heading]]:
    """Read the header of each column of values."""
    if across:
        return roles, dict.fromkeys(roles.values, Heading(""))
    crops, headers = {}, []
    for at in roles.values:
        found = grid.layout.heading and re.fullmatch(grid.layout.heading, grid.header[at])
        crops[at] = found["crop"].lower() if found else None
        headers.append(found["name"] if found else grid.header[at])
    read = read_headings(headers, years=roles.keys.keys().isdisjoint(("year", "date")))
    headings = {at: h._replace(crop=crops[at]) for at, h in zip(roles.values, read, strict=True)}
    if any(not heading.name for heading in read):
        totals = [at for at in headings if re.match(TOTAL + "|ann", slug(grid.header[at]))]
        if totals:
            context.note(f"Left out the columns {', '.join(grid.header[at] for at in totals)}.")
        headings = {at: heading for at, heading in headings.items() if at not in totals}
    keys = dict(roles.keys)
    if "value" in keys:
        headings[keys.pop("value")] = Heading("")
    if all(heading.name for heading in headings.values()):
        headings |= _plain_labels(grid, keys, headings)
    return replace(roles, keys=keys), headings


def _plain_labels(
    grid: Grid, keys: dict[str, int], headings: dict[int, Heading]
) -> dict[int, Heading]:
    """Settle an attribute or unit column in a table whose values all have names of their own."""
    if "attribute" in keys:
        if len(headings) == 1:
            return dict.fromkeys(headings, Heading(""))
        raise InputError(
            f"{grid.source}: the column {grid.header[keys['attribute']]!r} names attributes, but "
            "no column is plainly their values.",
            "Give --column value=HEADER, or leave the column out with --ignore HEADER.",
        )
    measured = [heading for heading in headings.values() if quantity(heading.name)]
    if "unit" in keys and len(measured) != 1:
        at = keys.pop("unit")
        return {at: Heading(slug(grid.header[at]))}
    return {}


def _rows_with_values(grid: Grid, roles: Roles, values: list[int], context: Context) -> Grid:
    """Leave out footnotes and empty rows, and a row of totals that belongs to no year."""
    if not values:
        raise InputError(f"{grid.source} has no column of values: {', '.join(grid.header)}.")
    names = grid.cells.columns
    keys = [*roles.zone, *roles.keys.values()]
    present = pl.sum_horizontal(pl.all().is_not_null())
    footnote = (present == 1) & pl.col(names[0]).str.contains(r"\pL.* ").fill_null(False)
    wanted = pl.any_horizontal(pl.col(names[at] for at in values).is_not_null())
    grid = grid.rows_where(grid.cells.select(wanted & ~footnote if keys else wanted).to_series())
    times = [names[at] for role, at in roles.keys.items() if role in TIME]
    if not times:
        return grid
    undated = ~pl.any_horizontal(pl.col(times).str.contains(r"\d").fill_null(False))
    labels = pl.col(*dict.fromkeys([names[0], *times, *(names[at] for at in roles.zone)]))
    last = grid.cells.tail(3).select(
        undated & pl.any_horizontal(labels.str.contains(f"(?i){TOTAL}"))
    )
    totals = grid.lines.tail(3).filter(last.to_series())
    for line in totals:
        context.note(f"Left out the totals at {grid.place(line)}.")
    return grid.rows_where(~grid.lines.is_in(totals.to_list()))


def _groups(
    grid: Grid, roles: Roles, rows: pl.DataFrame, context: Context
) -> Iterator[tuple[Labels, pl.DataFrame, pl.DataFrame]]:
    """Part the rows by their crop, season, attribute and unit."""
    wanted = ("crop", "season", "attribute", "unit", *split_keys(context))
    labels = pl.DataFrame(
        {key: grid.cells[:, roles.keys[key]] for key in wanted if key in roles.keys}
    )
    if not labels.width:
        yield {}, rows, grid.cells
        return
    if grid.layout.crop and "crop" in labels:
        labels = labels.with_columns(pl.col("crop").str.extract(grid.layout.crop))
    groups = labels.with_row_index(" row").group_by(labels.columns, maintain_order=True).all()
    limits.COLUMNS.check(groups.height, f"The number of crops and attributes in {grid.source}")
    for values, positions in zip(
        groups.drop(" row").iter_rows(named=True), groups[" row"], strict=True
    ):
        found = {key: unguard(value) for key, value in values.items() if value}
        if "attribute" in labels and not slug(found.get("attribute", "")):
            place = grid.place(grid.lines[positions[0]], grid.header[roles.keys["attribute"]])
            raise InputError(f"{place}: the row has a value but names no attribute.")
        yield found, rows[positions], grid.cells[positions]


def _pieces_of(
    grid: Grid,
    labels: Labels,
    rows: pl.DataFrame,
    cells: pl.DataFrame,
    label: Heading,
    headings: dict[int, Heading],
    across: bool,
    context: Context,
) -> list[Piece]:
    """Cut one group's columns. Those beside a column of some year belong to that year too."""
    crossed = any(heading.year for heading in headings.values())
    unit = unit_symbol(labels["unit"]) if "unit" in labels else None
    values: list[Piece] = []
    asides: list[Piece] = []
    for at, heading in headings.items():
        aside = not heading.year if crossed else bool(label.name and heading.name)
        if not heading.name:
            source = label if label.name else _stated_attribute(grid, grid.header[at], context)
            heading = heading._replace(
                name=source.name,
                unit=heading.unit or source.unit or unit,
                month=heading.month or source.month,
            )
        elif not aside and quantity(heading.name):
            heading = heading._replace(unit=heading.unit or unit)
        piece = Piece(
            grid,
            grid.header[at],
            rows,
            _fixed(grid, grid.header[at], heading, across, context),
            cells[:, at],
            named(heading),
            heading.unit,
            labels | ({"crop": heading.crop} if heading.crop else {}),
            aside,
        )
        (asides if aside else values).append(piece)
    if crossed:
        asides = [_beside(value, aside) for aside in asides for value in values]
    return values + asides


def _beside(value: Piece, aside: Piece) -> Piece:
    cells = aside.cells.set(value.cells.is_null(), None)
    year = tuple(item for item in value.fixed if item[0] == "year")
    return replace(aside, cells=cells, fixed=aside.fixed + year)


def _fixed(
    grid: Grid, header: str, heading: Heading, across: bool, context: Context
) -> tuple[tuple[str, str | int], ...]:
    fixed: dict[str, str | int] = {}
    try:
        if across:
            fixed["zone"], fixed["name"] = zone_of(header)
        if heading.year:
            fixed["year"] = dates.read_year(heading.year, context)
    except InputError as error:
        raise InputError(f"{grid.source}, header: {error.message}", error.advice) from error
    if heading.month:
        fixed["period"] = period(heading.month)
    return tuple(fixed.items())


def _stated_attribute(grid: Grid, header: str, context: Context) -> Heading:
    """Name values whose header doesn't: by the option, or as the dataset's one measurement."""
    known = context.dataset.attributes if context.dataset else {}
    numbers = [name for name, attribute in known.items() if attribute.type == "number"]
    name = context.stated("attribute", place_of(grid)) or (numbers[0] if len(numbers) == 1 else "")
    if not slug(name):
        raise InputError(
            f"{grid.source} doesn't say what the values under {header!r} measure.",
            'Name them, with their unit: --attribute "yield (kg/ha)".'
            + (
                " If each sheet names its own, give --column attribute=sheet." if grid.sheet else ""
            ),
        )
    context.note(f"The values are {name}.")
    return read_headings([name], years=False)[0]
