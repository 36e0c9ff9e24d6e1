"""Which columns say where, when and what, and which hold the values."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace

import polars as pl

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading import limits, times
from yieldledger.reading.context import ReadContext
from yieldledger.reading.grid import TextGrid
from yieldledger.reading.options import Choice, as_role
from yieldledger.records.vocabulary import (
    CROPS,
    LEVEL_HEADERS,
    LEVELS,
    MONTHS,
    SPARE_ROLE_WORDS,
    TOTAL,
    is_code,
    level_of,
    quantity,
    rank,
    role_of,
    slug,
)

SHEET = "sheet"
TIME = (
    *("date", "yyddd", "composite", "year", "period", "month"),
    *("day", "doy", "dekad", "pentad", "week", "hour"),
)
_DAYS = {"date", "yyddd", "composite", "day", "doy"}
_OUTDONE_BY = {
    "year": {"date", "yyddd"},
    "date": {"year", *_DAYS},
    "month": {"period", "doy", "date", "yyddd"},
    "hour": set(),
} | dict.fromkeys(("day", "dekad", "pentad", "week"), _DAYS | {"dekad", "pentad"})
"""The roles beside which a column with a spare header is an attribute."""
_HINTS = {
    "month": "mon|mois|mes|mm",
    "dekad": "dek|deca",
    "pentad": "pent",
    "week": "week|wk|sem",
    "day": "day|jour|dia|dd|tag",
    "doy": "doy|jul|day|jour",
    "hour": "hour|heure|hr|hh|time",
}
"""What the header of a column of small numbers holds, if they may tell the time."""
_DATE_HINT = "dat|time|when|day|jour|fecha|serial"

YEAR = r"^(1[6-9]|20)\d\d( ?[-/–] ?\d\d(\d\d)?)?$"
_SHORT_SEASON = r"^\d\d/\d\d$"
_CLOCK = rf"({times.WORKBOOK_EPOCH}|^)\d\d?[:h]"
_QUALIFIED_TIME = re.compile(
    r"(?:(?:obs|observation|reading|ref|mess)_)?(?P<word>[a-z]+)"
    r"(?:_(?:no|num|number|obs|observation|(?:of|in|du|de_l)_(?:month|mois|year|annee)))?"
)
_NO_HEADER = r"|unnamed_\d+(_\d+)?"  # As pandas and R write it.
_ROW_NUMBER = rf"{_NO_HEADER}|(s[lr]?_?)?no?"
_YEAR_WORD = r"^(?!.*(plant|sow|semis))(.*_)?(year|yr|annee|campagne)(_|$)"
_OUTLINE = r'^(\{\s*"(type|geodesic)"|(MULTI)?(POLYGON|POINT|LINESTRING) ?\()'

Claims = dict[str, list[int]]
"""The columns that each role has so far."""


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


def split_keys(context: ReadContext) -> list[str]:
    """Give what the file is split by: `crop`, `season` or other columns' slugs."""
    headers = filter(None, map(slug, (context.options.split_by or "").split(",")))
    return [role if (role := role_of(name)) in ("crop", "season") else name for name in headers]


def split_choice(header: str, context: ReadContext) -> Choice:
    """Offer to split the file by one more column."""
    headers = ",".join([*split_keys(context), header.replace(",", " ")])
    return Choice("split_by", headers, gives=Problem("gives-datasets"))


def check_named_columns(grids: list[TextGrid], context: ReadContext) -> None:
    """Refuse a header in an option that no table has: it is probably misspelt."""
    given = context.given
    roles = (header for headers in given.columns.values() for header in headers.split("+"))
    for header in (*roles, *given.ignore, *given.only):
        if all(grid.find(header) is None for grid in grids) and not (
            slug(header) == SHEET and grids[0].sheet
        ):
            headers = grids[0].header[:30]
            raise InputError("no-such-header", **grids[0].place(), header=header, headers=headers)


def with_year_column(grid: TextGrid, context: ReadContext) -> TextGrid:
    """Make a column of the year in the file's name, unless the table has its own."""
    if "year" not in grid.named or _has_years(grid):
        return grid
    context.use("file_names")
    cells = grid.cells.with_columns(year=pl.lit(grid.named["year"]))
    return replace(grid, header=[*grid.header, "year"], cells=cells)


def _has_years(grid: TextGrid) -> bool:
    return any(role_of(n) in ("year", "date") or re.search(r"\d{4}", n) for n in grid.header)


def with_sheet_column(grid: TextGrid, context: ReadContext) -> TextGrid:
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
    elif re.match(YEAR, grid.sheet) and not _has_years(grid):
        headers.append("year")
    if slug(grid.sheet) in CROPS and "crop" not in present and "crop" not in roles:
        headers.append("crop")
    cells = grid.cells.with_columns(pl.lit(grid.sheet).alias(header) for header in headers)
    return replace(grid, header=grid.header + headers, cells=cells)


def assign_roles(grid: TextGrid, context: ReadContext) -> Roles:
    """Give out the roles: as stated, then by headers, then by contents. The rest are values."""
    claims = _stated_claims(grid, context)
    stated = _claimed(claims)
    in_use = _columns_in_use(grid, stated, context)
    free = [at for at in in_use if at not in stated]
    candidates = [at for at in free if role_of(grid.header[at])]
    candidates.sort(key=lambda at: rank(grid.header[at]))
    for at in candidates:
        claims.setdefault(role_of(grid.header[at]) or "", [at])
    remembered = context.options.columns.keys() - context.given.columns.keys()
    if "value" in remembered and "attribute" not in claims and len(in_use) > len(claims):
        claims.pop("value", None)  # That was a long table, and this one is wide.
    _settle_by_contents(grid, free, claims, context.attributes)
    for key in split_keys(context):
        if (found := grid.find(key)) is not None:
            claims.setdefault(key, [found])
    taken = _claimed(claims)
    taken.update(at for at in map(grid.find, context.options.chosen_by) if at is not None)
    _check_lengths(grid, {*in_use, *taken})
    values = _with_headers(grid, [at for at in in_use if at not in taken], context)
    zone = claims.pop("zone", [])
    keys = {role: columns[0] for role, columns in claims.items()}
    return Roles(zone, _wider(grid, zone, candidates), keys, values)


def _claimed(claims: Claims) -> set[int]:
    return {at for columns in claims.values() for at in columns}


def _wider(grid: TextGrid, zone: list[int], candidates: list[int]) -> list[int]:
    if not zone or not (own := level_of(grid.header[zone[0]])):
        return []
    return [at for at in candidates if level_of(grid.header[at]) not in (None, own)]


def role_choice(role: str, grid: TextGrid, at: int) -> Choice:
    """Offer a column for a role, with the first cell that it would give that role."""
    return Choice("columns", grid.header[at], role, as_role(grid.examples(at)[0][:60], role))


def time_choices(grid: TextGrid, roles: Roles) -> Iterator[Choice]:
    """Offer each column that could tell the time, though its header didn't say so."""
    for at in roles.values:
        header, examples = slug(grid.header[at]), grid.examples(at)
        if not examples or quantity(header) or is_code(header):
            continue
        if all(re.match(YEAR, text.lstrip("FMCY ")) for text in examples):
            found = ["year"]
        elif all(slug(text) in MONTHS for text in examples):
            found = ["month"]
        elif all(re.fullmatch(r"\d{1,4}", text) for text in examples):
            found = [role for role, hint in _HINTS.items() if re.search(hint, header)]
        elif all(re.fullmatch(r"\d{5}", text) for text in examples):
            # Any count could pass for a serial date, so the header has to hint at one.
            found = ["date"] if re.search(_DATE_HINT, header) else []
        else:
            found = ["date"] * all(re.search(r"\d{8}|\w[-/ ]\w+[-/ ]\d|\d{4}", t) for t in examples)
        yield from (role_choice(role, grid, at) for role in found if _can_play(role, examples))


def _can_play(role: str, examples: list[str]) -> bool:
    if role == "hour":
        return len(examples) > 1 and all(
            re.match(rf"\d{{1,4}}( UTC)?$|{_CLOCK}", t) for t in examples
        )
    spelling = times.Spelling(times.shown_order(examples)[1] or "dmy", seasons=role == "year")
    try:
        return all(times.read_cell(role, re.sub(times.CLOCK, "", t), spelling) for t in examples)
    except InputError:
        return False


def _columns_in_use(grid: TextGrid, claimed: set[int], context: ReadContext) -> list[int]:
    ignored = {*map(slug, context.options.ignore), *grid.export.split}
    pattern = grid.export.ignore
    first = grid.cells.row(0) if grid.cells.height else [None] * grid.cells.width
    left_out = [
        at
        for at, name in enumerate(grid.header)
        if slug(name) in ignored
        or (pattern and at not in claimed and re.fullmatch(pattern, slug(name).replace("_", " ")))
        or name == ".geo"
        or re.match(_OUTLINE, first[at] or "")
    ]
    if names := [
        grid.header[at] for at in left_out if slug(grid.header[at]) not in grid.export.split
    ]:
        context.note(Problem.of("left-out-columns", headers=names[:12], count=len(names)))
    return sorted(set(range(len(grid.header))).difference(left_out))


def _stated_claims(grid: TextGrid, context: ReadContext) -> Claims:
    """Give the roles that the export and the options state, where the grid has their columns."""
    # A column that the dataset holds as text stays so, or its zones would come again, renamed.
    held = (name for name, attribute in context.attributes.items() if attribute.type == "text")
    spoken_for = set(map(grid.find, (*context.options.ignore, *held)))
    claims: Claims = {}
    for role, choices in grid.export.columns.items():
        for headers in choices.split():
            if (columns := _find_all(grid, headers)) and spoken_for.isdisjoint(columns):
                claims.setdefault(role, columns)
    for role, headers in context.options.columns.items():
        if columns := _find_all(grid, headers):
            context.use("columns", role)
            claims = {other: own for other, own in claims.items() if own != columns}
            claims[role] = columns
    return claims


def _find_all(grid: TextGrid, headers: str) -> list[int]:
    """Find the columns of `county+state`, or none if one is absent."""
    found = [at for at in map(grid.find, headers.split("+")) if at is not None]
    return found if len(found) > headers.count("+") else []


def _settle_by_contents(
    grid: TextGrid, free: list[int], claims: Claims, known: Container[str]
) -> None:
    """Settle the roles that a header alone leaves open."""
    names = {at: slug(grid.header[at]) for at in free}
    _settle_years(grid, names, claims)
    if "zone" not in claims and names.get(0) == "" and _all_match(grid, 0, r"\pL"):
        claims["zone"] = [0]
    _settle_hours(grid, names, claims)
    _settle_spares(grid, _spare_roles(names, known), claims)
    for at, name in names.items():
        levels = grid.examples(at) if name in LEVEL_HEADERS else []
        if levels and all(slug(level) in LEVELS for level in levels):
            claims["level"] = [at]


def _settle_years(grid: TextGrid, names: dict[int, str], claims: Claims) -> None:
    """Find years under `season`, under a header that mentions them, or in a bare first column."""
    season = None if "year" in claims else claims.get("season")
    if season and _all_match(grid, season[0], f"{YEAR}|{_SHORT_SEASON}"):
        claims["year"] = claims.pop("season")
    years = [
        at
        for at, name in names.items()
        if (re.search(_YEAR_WORD, name) or (at, name) == (0, "")) and _all_match(grid, at, YEAR)
    ]
    if len(years) == 1 and claims.keys().isdisjoint(("year", "date")):
        claims["year"] = years


def _settle_spares(grid: TextGrid, spares: dict[int, str | None], claims: Claims) -> None:
    for role, others in _OUTDONE_BY.items():
        for at, spare in spares.items():
            if spare == role and claims.keys().isdisjoint({role, *others}):
                examples = [text for text in grid.examples(at) if not re.match(TOTAL, slug(text))]
                if examples and _can_play(role, examples):
                    claims[role] = [at]


def _spare_roles(names: dict[int, str], known: Container[str]) -> dict[int, str | None]:
    """Give the part of a time that each header could stand for, unless it is an attribute's."""
    # `mm` is a month only beside the rest of a date.
    words = SPARE_ROLE_WORDS | ({} if "dd" in names.values() else {"mm": None})
    spares = {at: words.get(name) for at, name in names.items()}
    if any(map(quantity, names.values())):  # Beside soil, `obs_date` only dates the survey.
        for at, name in names.items():
            found = name not in known and not role_of(name) and _QUALIFIED_TIME.fullmatch(name)
            if found and not spares[at]:
                word = "date" if name == "data" else found["word"]
                spares[at] = role_of(word) or words.get(word)
    return spares


def _settle_hours(grid: TextGrid, names: dict[int, str], claims: Claims) -> None:
    """Tell a column `time` that holds times of day from one that holds dates."""
    for at, name in names.items():
        if name == "time" and "hour" not in claims and _all_match(grid, at, _CLOCK):
            if claims.get("date") == [at]:
                del claims["date"]
            if len(grid.examples(at)) > 1:
                claims["hour"] = [at]


def _all_match(grid: TextGrid, at: int, pattern: str) -> bool:
    cells = grid.column(at).drop_nulls()
    return not cells.is_empty() and cells.str.contains(pattern).all()


def _check_lengths(grid: TextGrid, columns: set[int]) -> None:
    longest = grid.cells.select(pl.all().str.len_bytes().max()).row(0)
    for at in sorted(columns):
        if (longest[at] or 0) > limits.CELL_LENGTH.most:
            row = grid.column(at).str.len_chars().arg_max() or 0
            place = grid.place(grid.lines[row], grid.header[at])
            limits.CELL_LENGTH.check(len(grid.column(at)[row]), place)


def _with_headers(grid: TextGrid, values: list[int], context: ReadContext) -> list[int]:
    """Leave out empty columns with no header, and first columns that number the rows."""
    named, leading = [], 0
    for at in values:
        column, header = grid.column(at), slug(grid.header[at])
        numbers = re.fullmatch(_ROW_NUMBER, header) and (at == leading or "unnamed_0" in header)
        if numbers and _all_match(grid, at, r"^\d+$"):
            context.note(Problem.of("left-out-row-numbers"))
            leading += 1
        elif not re.fullmatch(_NO_HEADER, header):
            named.append(at)
        elif column.count():
            row = column.is_not_null().arg_max() or 0
            choices = [Choice("ignore", grid.header[at])] if header else grid.sheet_choices
            place, cell = grid.place(grid.lines[row]), column[row][:60]
            raise InputError(
                "cell-without-header", **place, cell=cell, number=at + 1, choices=choices
            )
    return named
