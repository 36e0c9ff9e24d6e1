"""Which rows count, and how they group by crop, season, attribute and unit."""

import re
from collections.abc import Iterator

import polars as pl

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading import limits
from yieldledger.reading.context import ReadContext
from yieldledger.reading.grid import FIGURE, HEAD, TextGrid
from yieldledger.reading.layouts.roles import (
    SHEET,
    TIME,
    Roles,
    role_choice,
    split_choice,
    split_keys,
)
from yieldledger.reading.options import NOT, Choice
from yieldledger.records.csv import unguard
from yieldledger.records.vocabulary import (
    CROPS,
    HARVEST,
    MONTHS,
    TOTAL,
    is_remark,
    is_unit,
    label_key,
    meaning,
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
_STATUS = re.compile(
    r"(^|_)(status|statut|estado|situacao|type|tipo|kind|nature|flag|version|source|scenario"
    r"|category|categorie|notes?|remarks?|remarques?|comments?|commentaires?)(_|$)"
)
_FLAG = re.compile(r"(?!q[ac]_|quality_)(\w+_)?(status|statut|flag|symbole?)")
_BESIDE_FORECAST = "|".join([*MONTHS, r"\d+", "official|model|seasonal|values?|data|donnees?"])
_FORECAST = re.compile(
    rf"(({_BESIDE_FORECAST})_)*"
    r"(forecast(s|ed)?|fcst|project(ed|ions?)|predict(ed|ions?)|outlook|prevision(s|nel|nelle)?"
    r"|prevue?s?|projetee?s?|pronostico|proyeccion|proyectado|previsao|projecao|prognose)"
    rf"(_({_BESIDE_FORECAST}))*"
)
"""A whole label, since `below forecast` is said of a measurement."""
_POSITION = " position"
_LAST_ROWS = 3


def chosen_rows(grid: TextGrid, context: ReadContext) -> TextGrid:
    """Keep the rows that the option `only` asks for, less any that are marked as forecasts."""
    options = context.options
    for header, label in options.only.items():
        if (at := grid.find(header)) is not None:
            grid = _only(grid, at, header, label, context)
    chosen_by = {*map(slug, (*options.chosen_by, *options.columns.values())), *split_keys(context)}
    for at, name in enumerate(map(slug, grid.header)):
        if _STATUS.search(name) and name not in chosen_by:
            grid = _without_forecasts(grid, at, context)
    return grid


def _only(grid: TextGrid, at: int, header: str, label: str, context: ReadContext) -> TextGrid:
    column, key = grid.column(at), label_key(label)
    spellings = [cell for cell in column.drop_nulls().unique() if label_key(cell) == key]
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
            choices = [
                Choice("only", "F", header + NOT, Problem("gives-other-rows")),
                Choice("text", name, gives=Problem("gives-flagged-rows")),
            ]
            place = grid.place(grid.lines[flagged.arg_true()[0]], header)
            raise InputError("forecast-or-final", **place, cell="F", choices=choices)
        context.learn("flagged F", name, "data")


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
        raise InputError("second-table", **grid.place(grid.lines[row]), cell=zones[row])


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


def check_labels(grid: TextGrid, roles: Roles, context: ReadContext) -> None:
    """Refuse a column of several crops, attributes or systems that would be signed as mere text.

    The figures beside it would then make one series of unlike things.
    """
    names = {at: slug(grid.header[at]) for at in roles.values}
    unnamed = "value" in roles.keys or any(re.match(r"\d{4}", name) for name in names.values())
    harvest = unnamed or any(quantity(name) in HARVEST for name in names.values())
    settled = {*context.attributes, *map(slug, context.given.text)}
    for at, name in names.items() if harvest else ():
        if name in settled or _DESCRIBES_ZONE.search(name) or is_remark(name):
            continue
        if grid.column(at).head(HEAD).str.contains(FIGURE).any():
            continue
        labels, place = grid.examples(at), grid.place(header=grid.header[at])
        as_text = Choice("text", name, gives=Problem("gives-one-series"))
        if not context.given.keep and _mixes_systems(grid, roles, at, labels):
            some = Problem("gives-some-rows")
            choices = [Choice("only", label, grid.header[at], some) for label in labels]
            choices += [split_choice(grid.header[at], context), as_text]
            raise InputError("several-systems", **place, labels=labels, choices=choices)
        if "crop" not in roles.keys and len({CROPS.get(slug(t)) for t in labels} - {None}) > 1:
            role = "crop"
        elif unnamed and "attribute" not in roles.keys and _differ(labels, context.given.attribute):
            role = "attribute"
        else:
            continue
        choices = [role_choice(role, grid, at), as_text]
        raise InputError(f"column-of-{role}s", **place, labels=labels[:4], choices=choices)


def check_quarters(grid: TextGrid, roles: Roles, context: ReadContext) -> None:
    """Refuse a column of quarters or half-years, whose figures would pass for whole years'."""
    settled = {*context.attributes, *map(slug, context.given.text)}
    for at in roles.values:
        header, name = grid.header[at], slug(grid.header[at])
        labels = grid.examples(at) if _QUARTER.fullmatch(name) and name not in settled else []
        if any(_QUARTER_LABEL.fullmatch(slug(text)) for text in labels):
            some = Problem("gives-some-rows")
            choices = [split_choice(header, context)]
            choices += [Choice("only", text, header, some) for text in labels[:4]]
            choices.append(Choice("text", name, gives=Problem("gives-one-series")))
            place = grid.place(header=header)
            raise InputError("column-of-quarters", **place, labels=labels[:4], choices=choices)


def _mixes_systems(grid: TextGrid, roles: Roles, at: int, labels: list[str]) -> bool:
    """Say whether one zone has irrigated and other figures, under a header that doesn't tell."""
    if at in qualifiers(grid, roles).values() or not all(
        map(_SYSTEMS.fullmatch, map(slug, labels))
    ):
        return False
    pairs = grid.cells[:, [*roles.zone, at]].drop_nulls().unique()
    return len(pairs) > (grid.cells[:, roles.zone].n_unique() if roles.zone else 1)


def _differ(labels: list[str], stated: str | None) -> bool:
    """Say whether labels, with the name given to the values, tell of several things or units."""
    names = [slug(text) for text in (*labels, stated or "") if quantity(slug(text))]
    units = {split_unit(name)[1] for name in names} - {None}
    return len(set(map(quantity, names))) > 1 or len(units) > 1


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
                raise InputError("row-without-label", **place)
        yield {key: unguard(label) for key, label in row.items() if label}, table[positions]
