"""What each column of values holds, by its header."""

import re
from collections.abc import Container
from dataclasses import replace

from yieldledger.errors import InputError
from yieldledger.reading.grid import Grid
from yieldledger.reading.headings import NUMBER, Heading, named, read_headings
from yieldledger.reading.options import Context
from yieldledger.reading.roles import SHEET, Roles
from yieldledger.records.vocabulary import HARVEST, TOTAL, crops_in, quantity, slug, without_crop

Headings = dict[int, Heading]

_NUMBERED_MONTHS = list(range(1, 13))
_DERIVED = re.compile(
    rf"({TOTAL}|somme|variation|evolution|change)( annuel(le)?| general| \d+| ans| years)*"
    "|ann|annual|annuel"
)


def read_columns(grid: Grid, roles: Roles, context: Context) -> tuple[Roles, Headings]:
    """Give the heading of each column of values, and the roles that they leave standing."""
    keys = dict(roles.keys)
    headings = _without_totals(grid, _from_headers(grid, roles, context.attributes), context)
    _check_years(grid, headings, context.attributes)
    if "value" in keys:
        headings[keys.pop("value")] = Heading("")
    if all(heading.name for heading in headings.values()):
        headings |= _attribute_column(grid, keys, headings) or _unit_column(grid, keys, headings)
    for at, heading in headings.items():
        if NUMBER.fullmatch(heading.name):
            raise InputError(
                f"{grid.source}: the header {grid.header[at]!r} names no attribute, and is not a "
                "year, a month or a date that the other columns leave open.",
                "Rename the column. If each column is a zone, give --zones-across.",
            )
    return replace(roles, keys=keys), headings


def _from_headers(grid: Grid, roles: Roles, known: Container[str]) -> Headings:
    crops, headers = [], []
    for at in roles.values:
        found = grid.layout.heading and re.fullmatch(grid.layout.heading, grid.header[at])
        crops.append(found["crop"].lower() if found else None)
        headers.append(found["name"] if found else grid.header[at])
    numbers = sorted(int(header) for header in headers if re.fullmatch(r"\d\d?", header))
    if numbers == _NUMBERED_MONTHS and "month" not in roles.keys:
        headers = [f"m{header:0>2}" if header.isdecimal() else header for header in headers]
    headings = read_headings(headers, roles.keys.keys().isdisjoint(("year", "date")), known)
    if any(crops):
        headings = [one._replace(crop=crop) for one, crop in zip(headings, crops, strict=True)]
    else:
        headings = _with_crops(headings, known)
    return dict(zip(roles.values, headings, strict=True))


def _with_crops(headings: list[Heading], known: Container[str]) -> list[Heading]:
    """Part crops from their figures, where several run across: `Mil`, or `maize_yield`."""
    parted = []
    for heading in headings:
        crops, rest = crops_in(heading.name), without_crop(heading.name)
        of_a_crop = len(crops) == 1 and (not rest or quantity(rest) in HARVEST)
        parted.append(heading._replace(name=rest, crop=crops.pop()) if of_a_crop else heading)
    if all(named(one) in known for one, its in zip(headings, parted, strict=True) if its.crop):
        return headings
    return parted if len({heading.crop for heading in parted} - {None}) > 1 else headings


def _without_totals(grid: Grid, headings: Headings, context: Context) -> Headings:
    """Leave out a total, a mean or a change beside columns of years or months."""
    if all(heading.name for heading in headings.values()):
        return headings
    totals = [at for at, h in headings.items() if _DERIVED.fullmatch(h.name.replace("_", " "))]
    if totals:
        context.note(f"Left out the columns {', '.join(grid.header[at] for at in totals)}.")
    return {at: heading for at, heading in headings.items() if at not in totals}


def _check_years(grid: Grid, headings: Headings, known: Container[str]) -> None:
    """Beside bare years, `2021 (revised)` may be one more of them, or another attribute."""
    if not any(heading.year and not heading.name for heading in headings.values()):
        return
    for at, heading in headings.items():
        plain = not heading.name or quantity(heading.name) or named(heading) in known
        if not plain and re.match(r"(19|20)\d\d", grid.header[at]):
            raise InputError(
                f"{grid.source}: the header {grid.header[at]!r} is more than a year, beside years.",
                "Write the year alone, or the attribute before the year, or leave the column out "
                "with --ignore HEADER.",
            )


def _attribute_column(grid: Grid, keys: dict[str, int], headings: Headings) -> Headings:
    """Find the values of a long table whose header doesn't call them that."""
    if "attribute" not in keys:
        return {}
    header = grid.header[keys["attribute"]]
    if header == SHEET:  # It is remembered from a workbook whose columns had no names.
        del keys["attribute"]
        return {}
    if len(headings) != 1:
        raise InputError(
            f"{grid.source}: the column {header!r} names attributes, but no column is plainly "
            "their values.",
            "Give --column value=HEADER, or leave the column out with --ignore HEADER.",
        )
    return dict.fromkeys(headings, Heading(""))


def _unit_column(grid: Grid, keys: dict[str, int], headings: Headings) -> Headings:
    """Keep a column of units as text, unless it is plain which attribute it is about."""
    measured = {heading.name for heading in headings.values() if quantity(heading.name)}
    if "unit" not in keys or len(measured) == 1:
        return {}
    at = keys.pop("unit")
    return {at: Heading(slug(grid.header[at]))}
