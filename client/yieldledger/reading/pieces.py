"""A grid, wide or long, into pieces: runs of cells that belong to one attribute."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from yieldledger.errors import InputError
from yieldledger.reading import dates
from yieldledger.reading.columns import Headings, read_columns
from yieldledger.reading.grid import Grid
from yieldledger.reading.headings import Heading, named, read_headings
from yieldledger.reading.keys import period
from yieldledger.reading.moments import check_seasons, read_moments
from yieldledger.reading.options import Context
from yieldledger.reading.places import place_of, read_zones, zone_of
from yieldledger.reading.roles import Roles, assign_roles
from yieldledger.reading.rows import (
    Labels,
    check_one_table,
    groups,
    rows_with_values,
    without_closing_totals,
)
from yieldledger.records.vocabulary import quantity, slug, unit_symbol

Fixed = dict[str, str | int | None]


@dataclass(frozen=True)
class Piece:
    """Cells of one column, with all that is known of them."""

    grid: Grid
    header: str
    rows: pl.DataFrame
    """The `line`, `zone`, `name`, `year` and `period` of each cell, shared between pieces."""
    fixed: Fixed
    """What the header says in place of those columns."""
    cells: pl.Series
    attribute: str
    unit: str | None
    labels: Labels
    """Its crop, its season, and whatever else the file is split by."""
    aside: bool
    """It stands beside the values of a long table, or beside years, and so repeats itself."""


def cut_pieces(grid: Grid, context: Context) -> list[Piece]:
    roles = assign_roles(grid, context)
    across = context.options.zones_across and not roles.zone and not context.given.zone
    if across:
        headings = dict.fromkeys(roles.values, Heading(""))
    else:
        roles, headings = read_columns(grid, roles, context)
    if not headings:
        raise InputError(f"{grid.source} has no column of values: {', '.join(grid.header)}.")
    check_one_table(grid, roles)
    grid = without_closing_totals(rows_with_values(grid, roles, list(headings)), roles, context)
    if grid.cells.is_empty():
        return []
    rows = read_moments(grid, roles, context).hstack([grid.lines.alias("line")])
    if not across:
        rows = rows.hstack(read_zones(grid, roles, context))
    fixed = _fixed(grid, headings, across, context)
    pieces = list(_pieces(grid, roles, headings, rows, fixed, context))
    if context.options.harvest_year:
        years = [heading.year for heading in headings.values()]
        if "year" in roles.keys:
            years.extend(grid.cells[:, roles.keys["year"]].unique())
        periods = [*rows["period"].unique(), *(str(p.fixed.get("period", "")) for p in pieces)]
        check_seasons(years, periods, grid, context)
    return pieces


def _pieces(
    grid: Grid,
    roles: Roles,
    headings: Headings,
    rows: pl.DataFrame,
    fixed: dict[int, Fixed],
    context: Context,
) -> Iterator[Piece]:
    """Give a piece for each column of values and each group of rows with the same labels."""
    table = rows.hstack([grid.cells.to_series(at).alias(str(at)) for at in headings])
    found = list(groups(table, grid, roles, context))
    names = read_headings(
        [labels.get("attribute", "") for labels, _ in found], years=False, known=context.attributes
    )
    for (labels, share), name in zip(found, names, strict=True):
        own = pl.DataFrame([share[column] for column in rows.columns])
        group = [
            Piece(
                grid=grid,
                header=grid.header[at],
                rows=own,
                fixed=fixed[at] | ({"period": period(heading.month)} if heading.month else {}),
                cells=share.get_column(str(at)),
                attribute=named(heading),
                unit=heading.unit,
                labels=labels | ({"crop": heading.crop} if heading.crop else {}),
                aside=aside,
            )
            for at, heading, aside in _completed(grid, headings, name, labels.get("unit"), context)
        ]
        yield from _asides_in_every_year(group)


def _fixed(grid: Grid, headings: Headings, across: bool, context: Context) -> dict[int, Fixed]:
    """Read the zone, the year or the date that each header stands for."""
    order = dates.date_order((heading.date or "" for heading in headings.values()), grid, context)
    fixed: dict[int, Fixed] = {}
    try:
        for at, heading in headings.items():
            own = fixed[at] = {}
            if across:
                own["zone"], own["name"] = zone_of(grid.header[at])
            elif heading.year:
                own["year"] = dates.read_year(heading.year, context)
            elif heading.date:
                year, month, day = dates.read_date(heading.date, order)
                own |= {"year": year, "period": period(month, day)}
    except InputError as error:
        raise InputError(f"{grid.source}, header: {error.message}", error.advice) from error
    return fixed


def _completed(
    grid: Grid, headings: Headings, label: Heading, unit: str | None, context: Context
) -> Iterator[tuple[int, Heading, bool]]:
    """Complete each heading from the rows' label and unit, and say whether it is an aside."""
    crossed = any(heading.year or heading.date for heading in headings.values())
    unit = unit and unit_symbol(unit)
    for at, heading in headings.items():
        if not heading.name:
            stated = label if label.name else _stated_attribute(grid, grid.header[at], context)
            own_unit, month = heading.unit or stated.unit or unit, heading.month or stated.month
            yield at, heading._replace(name=stated.name, unit=own_unit, month=month), False
        elif label.name or (crossed and not heading.year):
            yield at, heading, True
        else:
            own_unit = heading.unit or (unit if quantity(heading.name) else None)
            yield at, heading._replace(unit=own_unit), False


def _asides_in_every_year(pieces: list[Piece]) -> list[Piece]:
    """Repeat a column such as `region` for each year across the table, as a long table would."""
    years = dict.fromkeys(piece.fixed["year"] for piece in pieces if "year" in piece.fixed)
    return [
        replace(piece, fixed=piece.fixed | when)
        for piece in pieces
        for when in ([{"year": year} for year in years] if piece.aside and years else [{}])
    ]


def _stated_attribute(grid: Grid, header: str, context: Context) -> Heading:
    """Name values whose header doesn't: by the option, or as the dataset's one measurement."""
    numbers = [name for name, attribute in context.attributes.items() if attribute.type == "number"]
    name = context.stated("attribute", place_of(grid)) or (numbers[0] if len(numbers) == 1 else "")
    if not slug(name):
        by_sheet = " If each sheet names its own, give --column attribute=sheet."
        raise InputError(
            f"{grid.source} doesn't say what the values under {header!r} measure.",
            f'Name them and their unit: --attribute "yield (kg/ha)".{by_sheet * bool(grid.sheet)}',
        )
    context.note(f"The values are {name}.")
    return read_headings([name], years=False)[0]
