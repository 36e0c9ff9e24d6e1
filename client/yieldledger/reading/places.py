"""Each row's zone."""

import re
import unicodedata

import polars as pl

from yieldledger.errors import InputError
from yieldledger.reading import limits
from yieldledger.reading.distinct import map_distinct
from yieldledger.reading.grid import CONTROL, FILL_IN, Grid
from yieldledger.reading.keys import PLACE
from yieldledger.reading.options import Context
from yieldledger.reading.roles import Roles
from yieldledger.records.csv import unguard
from yieldledger.records.vocabulary import LEVELS, TOTAL, level_of, slug
from yieldledger.records.zones import zone_key

_NO_ZONE = ("", "-", "?", "n/a", "nan", "null")  # `NA` is Namibia.


def read_zones(grid: Grid, roles: Roles, context: Context) -> pl.DataFrame:
    """Give each row's zone as `zone`, its key, and `name`."""
    if not roles.zone:
        row = pl.DataFrame([zone_of(_stated_zone(grid, context))], PLACE, orient="row")
        return row[pl.zeros(grid.cells.height, pl.UInt32, eager=True)]
    if context.given.zone:
        raise InputError(
            f"--zone is for a file that names no place, but {grid.source} has the column "
            f"{grid.header[roles.zone[0]]!r}.",
            "Leave --zone out, choose rows with --only, or leave the column out with --ignore.",
        )
    level = [roles.keys["level"]] if "level" in roles.keys else []
    columns = list(dict.fromkeys(roles.zone + roles.wider + level))

    def convert(*cells: str | None) -> tuple[str, str]:
        return zone_of(_name(dict(zip(columns, cells, strict=True)), grid, roles, context))

    header = grid.header[roles.zone[0]]
    if slug(header) != "zone":
        context.note(f"Zones are from the column {header or 1!r}.")
    return map_distinct(
        grid.cells[:, columns], convert, PLACE, lambda row: grid.place(grid.lines[row], header)
    )


def place_of(grid: Grid) -> str:
    """Give what tells a file that names no zone from others: its coordinates, or its name."""
    found = grid.layout.place and re.search(grid.layout.place, grid.preamble)
    return f"lat {found[1]} lon {found[2]}" if found else grid.stem


def zone_of(text: str) -> tuple[str, str]:
    """Give a zone's key and its name, with spaces tidied."""
    name = unicodedata.normalize("NFC", " ".join(unguard(text).split()))
    limits.NAME_LENGTH.check(len(name), f"{name[:20]!r}...")
    if re.search(CONTROL, name):
        raise InputError(f"the zone {name!r} holds a control character.")
    if name.count('"') % 2:
        raise InputError(f"the zone {name!r} holds an unbalanced quote.")
    if re.fullmatch(r"#[A-Z/0]+[!?]?", name):
        raise InputError(f"the zone is the formula error {name}.")
    if (key := zone_key(name)) in _NO_ZONE:
        raise InputError("the row has values but no zone.", FILL_IN)
    return key, name


def _name(row: dict[int, str | None], grid: Grid, roles: Roles, context: Context) -> str:
    """Name a row's zone. A wider place carries its level, so it never meets its namesake."""
    name, *within = (row[at] or "" for at in roles.zone)
    if roles.wider and re.fullmatch(f"|none|{TOTAL}", zone_key(name)):
        for at in roles.wider:
            if row[at]:
                whole = level_of(grid.header[at])
                context.note(f"A row with no {grid.header[roles.zone[0]]} is its whole {whole}'s.")
                return f"{row[at]} ({whole})"
    level = LEVELS.get(slug(row.get(roles.keys.get("level", -1)) or ""))
    qualifier = ", ".join(filter(None, (*within, None if level == "department" else level)))
    return f"{name} ({qualifier})" if name and qualifier else name


def _stated_zone(grid: Grid, context: Context) -> str:
    place = place_of(grid)
    if zone := context.stated("zone", place):
        context.note(f"The zone is {zone}.")
        return zone
    if place != grid.stem:
        context.note(f"The zone is the point {place}; --zone gives it a name.")
        return place
    raise InputError(
        f"{grid.source} has no column that names the zone. Its header is "
        f"{', '.join(grid.header[:12])}.",
        "Name the file's one place with --zone NAME, or the column with --column zone=HEADER. "
        "If each column is a zone, give --zones-across."
        + (" If each sheet is one, give --column zone=sheet." if grid.sheet else ""),
    )
