"""Which columns say where, when and what, and which hold the values."""

import re
from dataclasses import dataclass, replace

import polars as pl

from yieldledger.errors import InputError
from yieldledger.reading.grid import Grid
from yieldledger.reading.options import Context
from yieldledger.records.vocabulary import (
    CROPS,
    LEVEL_HEADERS,
    LEVELS,
    level_of,
    rank,
    role_of,
    slug,
)

SHEET = "sheet"
TIME = ("year", "date", "period", "month", "dekad", "day", "doy", "composite")
_YEAR = r"^(19|20)\d\d([-/]\d\d(\d\d)?)?$"
_ROW_NUMBER = r"|unnamed_0|(s[lr]?_?)?no?"  # As pandas and R write it, or `N°` and `S.No`.
_YEAR_WORD = r"^(?!.*(plant|sow|semis))(.*_)?(year|yr|annee|campagne)(_|$)"


@dataclass(frozen=True)
class Roles:
    """Columns by their position in a grid."""

    zone: list[int]
    """The zone's name, then any columns that tell it from others of that name."""
    wider: list[int]
    """Columns of wider places, the finest first."""
    keys: dict[str, int]
    """The column for each other role, and for each header that the file is split by."""
    values: list[int]


def split_keys(context: Context) -> list[str]:
    """Give what the file is split by: `crop`, `season` or other columns' slugs."""
    headers = filter(None, map(slug, (context.options.split_by or "").split(",")))
    return [role if (role := role_of(name)) in ("crop", "season") else name for name in headers]


def check_named_columns(grids: list[Grid], context: Context) -> None:
    """Refuse a header in an option that no table has: it is probably misspelt."""
    given = context.given
    roles = (header for headers in given.columns.values() for header in headers.split("+"))
    for header in (*roles, *given.ignore, *given.only):
        if all(grid.find(header) is None for grid in grids) and not (
            slug(header) == SHEET and grids[0].sheet
        ):
            raise InputError(
                f"{grids[0].source} has no column {header!r}.",
                f"Its columns are {', '.join(grids[0].header[:30])}.",
            )


def with_sheet_column(grid: Grid, context: Context) -> Grid:
    """Make a column of the sheet's name, where an option asks or the name is a year or a crop."""
    if grid.sheet is None or grid.find(SHEET) is not None:
        return grid
    options, present = context.options, set(map(role_of, grid.header))
    headers = []
    # What the dataset remembers of sheets gives way to a column of the table's own.
    roles = options.columns.keys() - (present - context.given.columns.keys())
    asked = (*(options.columns[role] for role in roles), *options.only, *split_keys(context))
    if SHEET in map(slug, asked):
        headers.append(SHEET)
    elif re.match(_YEAR, grid.sheet) and not any(
        role_of(name) in ("year", "date") or re.search(r"\d{4}", name) for name in grid.header
    ):
        headers.append("year")
    if slug(grid.sheet) in CROPS and "crop" not in present and "crop" not in roles:
        headers.append("crop")
    cells = grid.cells.with_columns(pl.lit(grid.sheet).alias(header) for header in headers)
    return replace(grid, header=grid.header + headers, cells=cells)


def assign_roles(grid: Grid, context: Context) -> Roles:
    free = _columns_in_use(grid, context)
    claims = _stated_claims(grid, context)
    taken = {at for columns in claims.values() for at in columns}
    candidates = [at for at in free if at not in taken and role_of(grid.header[at])]
    candidates.sort(key=lambda at: rank(grid.header[at]))
    for at in candidates:
        claims.setdefault(role_of(grid.header[at]) or "", [at])
    remembered = context.options.columns.keys() - context.given.columns.keys()
    if "value" in remembered and "attribute" not in claims and len(free) > len(claims):
        claims.pop("value", None)  # That was a long table, and this one is wide.
    _settle_by_contents(grid, free, claims)
    for key in split_keys(context):
        if key not in claims and (found := grid.find(key)) is not None:
            claims[key] = [found]
    taken = {at for columns in claims.values() for at in columns}
    taken.update(at for at in map(grid.find, context.options.only) if at is not None)
    zone = claims.pop("zone", [])
    own_level = zone and level_of(grid.header[zone[0]])
    wider = [
        at for at in candidates if own_level and level_of(grid.header[at]) not in (None, own_level)
    ]
    values = _with_headers(grid, [at for at in free if at not in taken], context)
    return Roles(zone, wider, {role: columns[0] for role, columns in claims.items()}, values)


def _columns_in_use(grid: Grid, context: Context) -> list[int]:
    ignored = set(map(slug, context.options.ignore))
    pattern = grid.layout.ignore
    left_out = [
        name
        for name in grid.header
        if slug(name) in ignored
        or (pattern and re.fullmatch(pattern, slug(name).replace("_", " ")))
    ]
    if left_out:
        context.note(f"Left out the columns {', '.join(left_out)}.")
    return [at for at, name in enumerate(grid.header) if name not in left_out]


def _stated_claims(grid: Grid, context: Context) -> dict[str, list[int]]:
    """Give the roles that the export's layout and the options state, where the grid has them."""
    of_layout = [
        (role, headers)
        for role, choices in grid.layout.columns.items()
        for headers in reversed(choices.split())
    ]
    claims = {}
    for role, headers in (*of_layout, *context.options.columns.items()):
        columns = [at for at in map(grid.find, headers.split("+")) if at is not None]
        if len(columns) == len(headers.split("+")):
            claims[role] = columns
    return claims


def _settle_by_contents(grid: Grid, free: list[int], claims: dict[str, list[int]]) -> None:
    """Settle the roles that a header alone leaves open."""
    if "season" in claims and "year" not in claims and _all_match(grid, claims["season"][0], _YEAR):
        claims["year"] = claims.pop("season")
    years = [
        at
        for at in free
        if re.search(_YEAR_WORD, slug(grid.header[at])) and _all_match(grid, at, _YEAR)
    ]
    if len(years) == 1 and claims.keys().isdisjoint(("year", "date")):
        claims["year"] = years
    if "zone" not in claims and not slug(grid.header[0]) and _all_match(grid, 0, r"\pL"):
        claims["zone"] = [0]
    for at in free:
        if slug(grid.header[at]) in LEVEL_HEADERS:
            levels = {LEVELS.get(slug(level)) for level in grid.cells[:, at].drop_nulls().unique()}
            if levels and None not in levels:
                claims["level"] = [at]


def _all_match(grid: Grid, at: int, pattern: str) -> bool:
    cells = grid.cells[:, at].drop_nulls()
    return not cells.is_empty() and cells.str.contains(pattern).all()


def _with_headers(grid: Grid, values: list[int], context: Context) -> list[int]:
    """Leave out empty columns with no header, and a first column that numbers the rows."""
    named = []
    for at in values:
        column, header = grid.cells[:, at], slug(grid.header[at])
        if at == 0 and re.fullmatch(_ROW_NUMBER, header) and _all_match(grid, 0, r"^\d+$"):
            context.note("Left out the first column, which numbers the rows.")
        elif header not in ("", "unnamed_0"):
            named.append(at)
        elif not column.drop_nulls().is_empty():
            row = column.is_not_null().arg_max() or 0
            raise InputError(
                f"{grid.place(grid.lines[row])}: {column[row]!r} is in column {at + 1}, "
                "which has no header.",
                "Name the column or remove it. In a CSV file, a cell that holds the separator "
                "needs quotes around it.",
            )
    return named
