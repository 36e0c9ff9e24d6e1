"""Columns of labels: those that group the rows, and those that must not pass for mere text."""

import re
from collections.abc import Iterator

import polars as pl

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading import limits
from yieldledger.reading.context import ReadContext
from yieldledger.reading.grid import FIGURE, HEAD, TextGrid
from yieldledger.reading.layouts.headings import ValueHeading, named
from yieldledger.reading.layouts.roles import (
    Roles,
    role_choice,
    split_choice,
    split_keys,
)
from yieldledger.reading.layouts.row_times import has_harvests
from yieldledger.reading.layouts.rows import fill_choices
from yieldledger.reading.layouts.seasons import year_is_said_by
from yieldledger.reading.options import NOT, Choice, only_rows
from yieldledger.reading.times import is_season
from yieldledger.records.csv import unguard
from yieldledger.records.vocabulary import (
    CROPS,
    HARVEST,
    is_remark,
    is_unit,
    multiplier,
    quantity,
    slug,
    split_unit,
)

Labels = dict[str, str]

SYSTEM, SCALE, SAID_UNIT = " system", " scale", " unit"  # No slug has a space.
_UNIT_WORD = "(unite|units?|unidade?|uom)"
_QUALIFIERS = {
    SYSTEM: r"(crop_)?production_system|systeme_de_(production|culture)|irrigation|water_regime",
    SCALE: r"(unit_)?(scale|mult|multiplier)|multiplicateur|powercode|scalar_factor|magnitude",
    SAID_UNIT: rf"(\w+_)?{_UNIT_WORD}(_\w+)?",
}
"""Headers of columns that change what the values mean, and that are signed beside them too."""
_DESCRIBES_ZONE = re.compile("prev|preced|last|next|rotation|main|dominant|principal|major|inter")
"""The headers of crops other than the one that a row measures."""
_SYSTEMS = re.compile(r"(non_|un)?irrig[a-z]+|rain_?fed|pluviale?|secano|riego|dryland|all|total")
_QUARTER = re.compile(
    r"(quarter|qtr|trimestre?|trimester|quartal|semestre|semester|half_year)(_(no|num|number))?"
)
_QUARTER_LABEL = re.compile(r"(\d{4}_?)?[qtsh]?_?0?([1-4](_0)?|i{1,3}|iv)[a-z]{0,3}(_\w+)?")
_FLAG = re.compile(r"(?!q[ac]_|quality_)(\w+_)?(status|statut|flag|symbole?)")
_POSITION = " position"


def groups(
    table: pl.DataFrame, grid: TextGrid, roles: Roles, context: ReadContext
) -> Iterator[tuple[Labels, pl.DataFrame]]:
    """Give each set of labels with its share of `table`, whose rows are the grid's."""
    wanted = ("crop", "season", "attribute", "unit", *split_keys(context))
    columns = {key: roles.keys[key] for key in wanted if key in roles.keys}
    # A blank label is harmless only where there is nothing for it to be mistaken for.
    needed = [key for key in columns if key != "unit"]
    columns |= qualifiers(grid, roles)
    if not columns:
        yield {}, table
        return
    labels = pl.DataFrame({key: grid.column(at) for key, at in columns.items()})
    if grid.export.crop and "crop" in labels and labels["crop"].n_unique() == 1:
        labels = labels.with_columns(pl.col("crop").str.extract(grid.export.crop))
    numbered = labels.cast(pl.Categorical).with_row_index(_POSITION)
    grouped = numbered.group_by(labels.columns, maintain_order=True).all()
    limits.LABELS.check(grouped.height, grid.place())
    needed = [k for k in needed if k == "attribute" or grouped[k].drop_nulls().n_unique() > 1]
    table = table.rechunk()  # Or each group would do so.
    for row, positions in zip(grouped.drop(_POSITION).to_dicts(), grouped[_POSITION], strict=True):
        for key in needed:
            if not slug(row[key] or ""):
                place = grid.place(grid.lines[positions[0]], grid.header[columns[key]])
                choices = fill_choices(grid, columns[key], positions[0])
                raise InputError("row-without-label", **place, choices=choices)
        yield {key: unguard(label) for key, label in row.items() if label}, table[positions]


def qualifiers(grid: TextGrid, roles: Roles) -> dict[str, int]:
    """Find the columns that give the rows' production system, multiplier or unit.

    Each one's key is its kind, the column that it alone is about, if any, and its own name.
    """
    fits = {
        SYSTEM: lambda text: re.search(r"[^\W\d]", text),
        SCALE: lambda text: multiplier(text) or re.fullmatch(r"(?i)\d(\.0)?|unit[eés]*", text),
        SAID_UNIT: is_unit,
    }
    found = {}
    for kind, pattern in _QUALIFIERS.items():
        for at in roles.values:
            name = slug(grid.header[at])
            if re.fullmatch(pattern, name) and any(map(fits[kind], grid.examples(at))):
                found[f"{kind} {_subject(name, grid)} {name}"] = at
    return found


def _subject(name: str, grid: TextGrid) -> str:
    """`Area Units` is only about `Area`, and `unit_raw` about `value_raw`."""
    stem = re.sub(f"_?{_UNIT_WORD}_?", "", name)
    subjects = [f"value_{stem}", f"{stem}_value", *filter(quantity, [stem])]
    found = (one for one in subjects if stem not in ("", name) and grid.find(one) is not None)
    return next(found, "")


def qualified(labels: Labels, kind: str, subject: str = "") -> list[str]:
    """Give what the qualifiers of one kind say of some rows: of one column, or of them all."""
    return [text for key, text in labels.items() if key.startswith(f"{kind} {subject} ")]


def check_flags(grid: TextGrid, roles: Roles, context: ReadContext) -> None:
    """Ask about figures flagged `F`, which is a forecast to some offices and final to others."""
    for at in roles.values:
        header, name = grid.header[at], slug(grid.header[at])
        if not _FLAG.fullmatch(name) or context.recall("flagged F", name):
            continue
        values = [roles.keys["value"]] if "value" in roles.keys else roles.values
        figures = pl.any_horizontal(pl.nth(values).str.contains(FIGURE))
        flagged = grid.cells.select(pl.nth(at).is_in(["F", "f"]) & figures).to_series()
        if not flagged.any():
            continue
        if name not in map(slug, context.given.text):
            before = {key: v for key, v in context.options.only.items() if key.endswith(NOT)}
            key = next((key for key in before if slug(key) == name), header + NOT)
            labels = f"{before[key]},F" if key in before else "F"
            choices = [
                Choice("only", labels, key, Problem("gives-other-rows")),
                Choice("text", name, gives=Problem("gives-flagged-rows")),
            ]
            place = grid.place(grid.lines[flagged.arg_true()[0]], header)
            raise InputError("forecast-or-final", **place, cell="F", choices=choices)
        context.learn("flagged F", name, "data")


def check_labels(grid: TextGrid, roles: Roles, context: ReadContext) -> None:
    """Refuse a column of several crops, attributes or systems that would be signed as mere text.

    The figures beside it would then make one series of unlike things.
    """
    names = [slug(grid.header[at]) for at in roles.values]
    unnamed = "value" in roles.keys or any(re.match(r"\d{4}", name) for name in names)
    if not unnamed and not any(quantity(name) in HARVEST for name in names):
        return
    for at, name in _unsettled(grid, roles, context):
        worded = not grid.column(at).head(HEAD).str.contains(FIGURE).any()
        if worded and not _DESCRIBES_ZONE.search(name) and not is_remark(name):
            _check_one_series(grid, roles, at, unnamed, context)


def _check_one_series(
    grid: TextGrid, roles: Roles, at: int, unnamed: bool, context: ReadContext
) -> None:
    header, labels = grid.header[at], grid.examples(at)
    place = grid.place(header=header)
    if not context.given.keep and _mixes_systems(grid, roles, at, labels):
        choices = [*only_rows(header, labels), split_choice(header, context), _as_text(header)]
        raise InputError("several-systems", **place, labels=labels, choices=choices)
    if "crop" not in roles.keys and len({CROPS.get(slug(text)) for text in labels} - {None}) > 1:
        role = "crop"
    elif unnamed and "attribute" not in roles.keys and _differ(labels, context.given.attribute):
        role = "attribute"
    else:
        return
    choices = [role_choice(role, grid, at), _as_text(header)]
    raise InputError(f"column-of-{role}s", **place, labels=labels[:4], choices=choices)


def check_quarters(grid: TextGrid, roles: Roles, context: ReadContext) -> None:
    """Refuse a column of quarters or half-years, whose figures would pass for whole years'."""
    for at, name in _unsettled(grid, roles, context):
        header, labels = grid.header[at], grid.examples(at) if _QUARTER.fullmatch(name) else []
        if any(_QUARTER_LABEL.fullmatch(slug(text)) for text in labels):
            choices = [
                split_choice(header, context),
                *only_rows(header, labels[:4]),
                _as_text(header),
            ]
            place = grid.place(header=header)
            raise InputError("column-of-quarters", **place, labels=labels[:4], choices=choices)


def check_sowing_years(grid: TextGrid, roles: Roles, context: ReadContext) -> None:
    """Ask about harvests whose year is always the first of the two that another column gives."""
    year = roles.keys.get("year")
    if year is None or year_is_said_by(grid.header[year]) == "harvest":
        return
    for at, _ in _unsettled(grid, roles, context):
        season = str(grid.column(at).first(ignore_nulls=True))
        firsts = is_season(season) and (grid.column(at).str.head(4) == grid.column(year)).all()
        if firsts and has_harvests(grid, roles, context):
            choices = [role_choice("year", grid, at), _as_text(grid.header[at])]
            place = grid.place(header=grid.header[year])
            raise InputError(
                "year-of-sowing", **place, cell=season[:4], season=season, choices=choices
            )


def _unsettled(grid: TextGrid, roles: Roles, context: ReadContext) -> list[tuple[int, str]]:
    """Give the columns that neither the dataset nor an option has yet taken as attributes."""
    settled = {*context.attributes, *map(slug, context.given.text)}
    names = {at: slug(grid.header[at]) for at in roles.values}
    return [(at, n) for at, n in names.items() if settled.isdisjoint((n, named(ValueHeading(n))))]


def _as_text(header: str) -> Choice:
    return Choice("text", slug(header), gives=Problem("gives-one-series"))


def _mixes_systems(grid: TextGrid, roles: Roles, at: int, labels: list[str]) -> bool:
    """Say whether one zone has irrigated and other figures, under a header that doesn't tell."""
    if not labels or not all(_SYSTEMS.fullmatch(slug(label)) for label in labels):
        return False
    if re.fullmatch(_QUALIFIERS[SYSTEM], slug(grid.header[at])):
        return False
    pairs = grid.cells[:, [*roles.zone, at]].drop_nulls().unique()
    return len(pairs) > (grid.cells[:, roles.zone].n_unique() if roles.zone else 1)


def _differ(labels: list[str], stated: str | None) -> bool:
    """Say whether labels, with the name given to the values, tell of several things or units."""
    names = [slug(text) for text in (*labels, stated or "") if quantity(slug(text))]
    units = {split_unit(name)[1] for name in names} - {None}
    return len(set(map(quantity, names))) > 1 or len(units) > 1
