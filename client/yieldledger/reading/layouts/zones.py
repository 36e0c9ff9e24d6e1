"""Each row's zone, from its columns, the file's name or an option."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import polars as pl

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading import limits
from yieldledger.reading.context import ReadContext
from yieldledger.reading.grid import CONTROL, TextGrid, distinct_rows, located, placed
from yieldledger.reading.layouts.headings import is_time
from yieldledger.reading.layouts.roles import SHEET, Roles, role_choice
from yieldledger.reading.layouts.rows import fill_choices
from yieldledger.reading.options import Choice, as_role
from yieldledger.records.csv import unguard
from yieldledger.records.vocabulary import (
    CROPS,
    LEVELS,
    QUANTITY_WORDS,
    TOTAL,
    UNITS,
    crops_in,
    is_code,
    is_remark,
    level_of,
    place_rank,
    quantity,
    slug,
    split_unit,
)
from yieldledger.records.zones import zone_key

ZONE = pl.Schema({"zone": pl.Categorical(), "name": pl.Categorical()})
"""A zone's key, and its name as this row spells it."""

YEAR_IN_NAME = r"(?<!\d)(?<!\d[-_])(?:19|20)\d\d(?:[-_]\d\d(?:\d\d)?)?(?![-_]?\d)"

_NO_ZONE = ("", "-", "?", "n/a", "nan", "null")  # `NA` is Namibia.
_MEASURED = "|".join((*QUANTITY_WORDS, "lst", "evi", "fpar", "lai", "vhi", "srad", "eto", "et0"))
_ATTRIBUTE = rf"(?:{_MEASURED})(?:_(?:{'|'.join(UNITS)}))?"
_WORD = re.compile(r"[^\W\d]{2}")
_USUAL_NAMES = ("{zone}_{attribute}", "{attribute}_{zone}")
_NOT_A_PLACE = re.compile(
    rf"\d|(^|_)({_MEASURED}|{'|'.join(CROPS)}|daily|monthly|annual|yearly|journali\w+|mensuel\w*"
    r"|data|donnees|export|final|new|old|raw|all|total|mean|max|min|modis|nasa|power|test)(_|$)"
)


def with_file_names(grids: list[TextGrid], context: ReadContext) -> list[TextGrid]:
    """Read zones and attributes from the files' names: as told, or if all are plainly alike."""
    stems = {grid.stem for grid in grids}
    pattern = context.options.file_names
    if not pattern and len(stems) > 1:
        pattern = next((one for one in _USUAL_NAMES if _names_places(one, stems)), None)
    named = {stem: _from_name(pattern, stem) if pattern else {} for stem in stems}
    return [replace(grid, named=named[grid.stem], in_folder=len(stems) > 1) for grid in grids]


def _names_places(pattern: str, stems: set[str]) -> bool:
    found = [_from_name(pattern, stem) for stem in stems]
    return all(
        named
        and re.fullmatch(_ATTRIBUTE, slug(named["attribute"]))
        and not _NOT_A_PLACE.search(slug(named["zone"]))
        for named in found
    )


def _from_name(pattern: str, stem: str) -> dict[str, str]:
    for attribute in (_ATTRIBUTE, r"[^_]+"):
        parts = {"{zone}": "(?P<zone>.+?)", "{attribute}": f"(?P<attribute>{attribute})"}
        parts["{year}"] = f"(?P<year>{YEAR_IN_NAME})"
        regex = "".join(
            parts.pop(part, {"*": ".*", "_": "[-_ ]"}.get(part, re.escape(part)))
            for part in re.split(r"(\{\w+\}|[*_])", pattern)
        )
        if found := re.fullmatch(regex, stem, re.IGNORECASE):
            return {role: text.replace("_", " ") for role, text in found.groupdict().items()}
    return {}


def read_zones(grid: TextGrid, roles: Roles, context: ReadContext) -> pl.DataFrame:
    """Give each row's zone as `zone`, its key, and `name`."""
    if not roles.zone:
        one = pl.DataFrame([zone_of(_stated_zone(grid, roles, context))], ZONE, orient="row")
        return one[pl.zeros(grid.cells.height, pl.UInt32, eager=True)]
    header = grid.header[roles.zone[0]]
    if context.given.zone:
        raise InputError("zone-is-in-file", **grid.place(), header=header)
    if slug(header) != "zone":
        context.note(Problem.of("zones-from-column", column=header or "1"))
    level = [roles.keys["level"]] if "level" in roles.keys else []
    columns = list(dict.fromkeys(roles.zone + roles.wider + level))
    rows, positions = distinct_rows(grid.cells[:, columns])
    points, zones = _points(grid), []
    for row in rows:
        name = _name(dict(zip(columns, row, strict=True)), grid, roles, context)
        try:
            zones.append(zone_of(points.get(name, name)))
        except InputError as error:
            at = positions.index_of(len(zones)) or 0
            choices = {} if name else {"choices": _blank_choices(grid, roles, at)}
            raise placed(error, grid.place(grid.lines[at], header) | choices) from error
    return pl.DataFrame(zones, ZONE, orient="row")[positions]


def zones_across(grid: TextGrid, roles: Roles, context: ReadContext) -> dict[int, tuple[str, str]]:
    """Give each column's zone, where an option says that the headers name them."""
    if not context.options.zones_across or roles.zone or context.given.zone:
        return {}
    context.use("zones_across")
    with located(grid.place()):
        return {at: zone_of(grid.header[at]) for at in roles.values}


def wider_zones(grid: TextGrid, zones: pl.Series) -> dict[str, str]:
    """Give each zone the one whose code its own starts with, where the export's codes nest."""
    if not grid.export.codes or (at := grid.find(grid.export.codes)) is None:
        return {}
    coded = dict(pl.DataFrame([grid.column(at), zones]).drop_nulls().unique().iter_rows())
    return {
        zone: coded[code[:end]]
        for code, zone in sorted(coded.items())
        for end in range(1, len(code))  # The longest comes last, and stays.
        if coded.get(code[:end], zone) != zone
    }


def place_of(grid: TextGrid) -> str:
    """Give what tells a file that names no zone from others: its coordinates, or its name."""
    return _points(grid).get(None, grid.stem)


@lru_cache(maxsize=4096)
def zone_of(text: str) -> tuple[str, str]:
    """Give a zone's key and its name, with spaces tidied."""
    name = unicodedata.normalize("NFC", " ".join(unguard(text).split()))
    limits.NAME_LENGTH.check(len(name), {"where": f"{name[:20]}..."})
    if re.search(CONTROL, name):
        raise InputError("control-character", where=None, cell=name)
    if name.count('"') % 2:
        raise InputError("quote-in-zone", where=None, cell=name)
    if re.fullmatch(r"#[A-Z/0]+[!?]?", name):
        raise InputError("formula-error", where=None, cell=name, choices=[])
    if (key := zone_key(name)) in _NO_ZONE:
        raise InputError("row-without-zone", where=None, choices=[])
    return key, name


def _points(grid: TextGrid) -> dict[str | None, str]:
    """Name the points whose coordinates stand above the table, by the id that its rows use."""
    found = re.finditer(grid.export.place, grid.preamble) if grid.export.place else ()
    return {one.groupdict().get("id"): f"lat {one['lat']} lon {one['lon']}" for one in found}


def _name(row: dict[int, str | None], grid: TextGrid, roles: Roles, context: ReadContext) -> str:
    """Name a row's zone. A wider place carries its level, so it never meets its namesake."""
    name, *within = (row[at] or "" for at in roles.zone)
    if roles.wider and re.fullmatch(f"|none|{TOTAL}", zone_key(name)):
        for at in roles.wider:
            if row[at]:
                own, wider = grid.header[roles.zone[0]], grid.header[at]
                context.guess(Problem.of("guess-whole-region", column=own, wider=wider))
                return f"{row[at]} ({level_of(wider)})"
    level = LEVELS.get(slug(row.get(roles.keys.get("level", -1)) or ""))
    qualifier = ", ".join(filter(None, (*within, None if level == "department" else level)))
    return f"{name} ({qualifier})" if name and qualifier else name


def _stated_zone(grid: TextGrid, roles: Roles, context: ReadContext) -> str:
    place = place_of(grid)
    if zone := context.stated("zone", place):
        context.note(Problem.of("zone-is", zone=zone))
    elif zone := grid.named.get("zone"):
        context.use("file_names")
        context.guess(Problem.of("guess-zone-from-name", zone=zone))
    elif place != grid.stem:
        context.note(Problem.of("zone-is-point", zone=(zone := place)))
    else:
        choices = list(_zone_choices(grid, roles))
        raise InputError(
            "no-zone-column", **grid.place(), headers=grid.header[:12], choices=choices
        )
    return zone


def _blank_choices(grid: TextGrid, roles: Roles, row: int) -> list[Choice]:
    """Offer a column that names a place on every row, and the zone above the empty cell."""
    full = {at: grid.examples(at) for at in roles.values if not grid.column(at).has_nulls()}
    others = [role_choice("zone", grid, at) for at in _places(grid, full)[:1]]
    return others + fill_choices(grid, roles.zone[0], row)


def _places(grid: TextGrid, examples: dict[int, list[str]]) -> list[int]:
    """Give the columns whose headers mention a place, the finest first."""
    ranked = sorted(
        (len(cells) == 1, rank, at)
        for at, cells in examples.items()
        if (rank := _rank_as_place(grid.header[at], cells)) is not None
    )
    return [at for *_, at in ranked]


def _zone_choices(grid: TextGrid, roles: Roles) -> Iterator[Choice]:
    """Offer the finest column whose header mentions a place, or else every other way."""
    examples = {at: cells for at in roles.values if (cells := grid.examples(at))}
    places = _places(grid, examples)
    # Where every header is a place's, as `Region A` is, the zones run across.
    if places and (len(places) < len(roles.values) or "value" in roles.keys):
        yield role_choice("zone", grid, places[0])
        return
    yield from _choices_in_table(grid, roles, examples)
    yield from _choices_in_names(grid)
    yield Choice("zone", gives=Problem("gives-one-place"))


def _rank_as_place(header: str, cells: list[str]) -> int | None:
    """`Area` is a place over names, and `station pressure` is none over figures."""
    name, worded = slug(header), all(map(_WORD.search, cells))
    if name == "area" and worded:
        return place_rank("region")
    numbered = is_code(name) or re.fullmatch(r"[a-z]+(_(no|num|number))?", name)
    named = any(re.search(r"[^\W\d]", cell) for cell in cells)
    return place_rank(header) if (named or numbered) and not quantity(name) else None


def _choices_in_table(
    grid: TextGrid, roles: Roles, examples: dict[int, list[str]]
) -> Iterator[Choice]:
    """Offer columns of words or of recurring codes or, where there is none, the headers."""
    labels = [
        at
        for at, cells in examples.items()
        if all(map(_WORD.search, cells))
        or (is_code(grid.header[at]) and grid.column(at).drop_nulls().is_duplicated().any())
    ]
    for at in sorted(labels[:3], key=lambda at: len(examples[at]) == 1):
        name = slug(grid.header[at])
        of_crops = any(quantity(slug(cell)) or crops_in(cell) for cell in examples[at])
        if not (of_crops or is_remark(name) or name.startswith("file")):
            yield role_choice("zone", grid, at)
    names = [grid.header[at] for at in roles.values]
    if len(names) > 1 and not (labels or "value" in roles.keys or any(map(_is_measure, names))):
        yield Choice("zones_across", True, gives=as_role(names[0], "zone"))


def _is_measure(header: str) -> bool:
    name = slug(header)
    return bool(quantity(name) or split_unit(name)[1] or is_code(name) or is_time(header))


def _choices_in_names(grid: TextGrid) -> Iterator[Choice]:
    """Offer the name of the sheet or of the file."""
    # Among several sheets, even `Station 12` may be a place.
    a_place = grid.other_sheets or grid.in_folder or not _NOT_A_PLACE.search(slug(grid.sheet or ""))
    if grid.sheet and a_place and not re.match(r"(?i)(sheet|feuil|hoja)", grid.sheet):
        yield Choice("columns", SHEET, "zone", as_role(grid.sheet, "zone"))
    patterns = [pattern for pattern in _USUAL_NAMES if _names_places(pattern, {grid.stem})]
    if grid.in_folder:
        patterns.append("{zone}_{year}" if re.search(YEAR_IN_NAME, grid.stem) else "{zone}")
    for pattern in patterns:
        zone = _from_name(pattern, grid.stem).get("zone")
        if zone and not _NOT_A_PLACE.search(slug(zone)):
            yield Choice("file_names", pattern, gives=as_role(zone, "zone"))
