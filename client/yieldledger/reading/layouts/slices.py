"""A grid, wide or long, into slices: runs of one column's cells that belong to one attribute."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading import times
from yieldledger.reading.context import ReadContext
from yieldledger.reading.grid import FIGURE, TextGrid, located
from yieldledger.reading.layouts.headings import (
    NUMBER,
    LeftOpen,
    ValueHeading,
    named,
    read_headings,
    with_crops,
)
from yieldledger.reading.layouts.roles import SHEET, YEAR, Roles, assign_roles, role_choice
from yieldledger.reading.layouts.rows import (
    SAID_UNIT,
    SCALE,
    Labels,
    check_flags,
    check_labels,
    check_quarters,
    groups,
    measured_rows,
    qualified,
)
from yieldledger.reading.layouts.seasons import find_season
from yieldledger.reading.layouts.timeline import Dates, Timeline, read_times, spelling_of
from yieldledger.reading.layouts.zones import place_of, read_zones, wider_zones, zone_of
from yieldledger.reading.options import Choice
from yieldledger.reading.times import NO_TIME, When
from yieldledger.records.vocabulary import (
    TOTAL,
    crops_in,
    full_symbol,
    is_unit_or_scale,
    label_key,
    multiplier,
    quantity,
    slug,
    split_unit,
    unit_symbol,
)

Headings = dict[int, ValueHeading]

_DERIVED = re.compile(
    rf"(pct )?({TOTAL}|somme|moy|avg|var|variation|evolution|change|ecart)"
    r"( annuel(le)?| general| \d+| ans| years| en| pct)*|ann|annual|annuel"
)
_NAMELESS = re.compile(rf"{NUMBER.pattern}|(19|20)\d\d_?[qt][1-4]|[qt][1-4]_?(19|20)\d\d")
"""A bare number or a quarter, which is no attribute's name."""


class Layout(NamedTuple):
    """What was found of a whole grid."""

    grid: TextGrid
    roles: Roles
    timeline: Timeline
    months: str | None
    within: dict[str, str]
    """As in `Description`."""


@dataclass(frozen=True)
class Slice:
    """Cells of one column, with all that is known of them."""

    layout: Layout
    header: str
    cells: pl.Series
    rows: pl.DataFrame
    """Each cell's `line` and `time`, and any `zone`, `name`, `clock` and `weight`."""
    dates: Dates
    """The year and the period of each `time`."""
    zone: tuple[str, str] | None
    when: When
    """What the header says in place of those columns."""
    attribute: str
    units: tuple[str, ...]
    """Every unit that the file or an option gives it, which must all agree."""
    labels: Labels
    """Its crop, its season, and whatever else the file is split by."""
    aside: bool
    """It stands beside the values of a long table, or beside years, and so repeats itself."""

    @property
    def grid(self) -> TextGrid:
        return self.layout.grid


class _Column(NamedTuple):
    """A heading that a group's labels have completed."""

    at: int
    heading: ValueHeading
    units: tuple[str | None, ...]
    aside: bool = False


def cut_slices(grid: TextGrid, context: ReadContext) -> list[Slice]:
    roles = assign_roles(grid, context)
    grid = measured_rows(grid, roles, context)
    if grid.cells.is_empty():
        return []
    check_labels(grid, roles, context)
    check_flags(grid, roles, context)
    row_times = read_times(grid, roles, context)
    if not any(when.divides_year for when in row_times.whens):
        check_quarters(grid, roles, context)
    rows = pl.DataFrame({"line": grid.lines, "time": row_times.positions})
    if row_times.clocks is not None:
        rows = rows.with_columns(clock=row_times.clocks)
    if grid.export.weight and (at := grid.find(grid.export.weight)) is not None:
        rows = rows.with_columns(weight=grid.column(at).cast(pl.Float64, strict=False))

    zones: dict[int, tuple[str, str]] = {}
    if context.options.zones_across and not roles.zone and not context.given.zone:
        context.use("zones_across")
        headings = dict.fromkeys(roles.values, ValueHeading(""))
        with located(grid.place()):
            zones = {at: zone_of(grid.header[at]) for at in headings}
    else:
        rows = rows.hstack(read_zones(grid, roles, context))
        roles, headings = _read_columns(grid, roles, row_times.left_open, context)

    table = rows.hstack([grid.column(at).alias(str(at)) for at in headings])
    found = list(groups(table, grid, roles, context))
    labels = _read_labels([own for own, _ in found], grid, row_times.left_open, context)
    all_headings = [*headings.values(), *labels]
    year_header = grid.header[roles.keys["year"]] if "year" in roles.keys else ""
    placing = rows.select(name for name in ("time", "zone") if name in rows)
    season = find_season(grid, year_header, all_headings, row_times.whens, placing, context)
    timeline = Timeline(grid, roles, row_times, [one.when for one in all_headings], season, context)
    within = wider_zones(grid, rows["zone"]) if "zone" in rows else {}
    layout = Layout(grid, roles, timeline, season and season.months, within)

    slices = []
    for (own_labels, share), label in zip(found, labels, strict=True):
        own_rows = pl.DataFrame([share[column] for column in rows.columns])
        for at, heading, units, aside in _completed(layout, headings, label, own_labels, context):
            aside = aside or (timeline.needs_headers and not heading.when.month)
            slices.append(
                Slice(
                    layout=layout,
                    header=grid.header[at],
                    cells=share.get_column(str(at)),
                    rows=own_rows,
                    dates=timeline.dates(
                        heading.when, grid.header[at], aside and timeline.needs_headers
                    ),
                    zone=zones.get(at),
                    when=heading.when,
                    attribute=named(heading),
                    units=tuple(dict.fromkeys(filter(None, units))),
                    labels=own_labels | ({"crop": heading.crop} if heading.crop else {}),
                    aside=aside,
                )
            )
    return slices


def _read_columns(
    grid: TextGrid, roles: Roles, open_: LeftOpen, context: ReadContext
) -> tuple[Roles, Headings]:
    """Give the heading of each column of values, and the roles that they leave standing."""
    keys = dict(roles.keys)
    headings = _without_totals(grid, _from_headers(grid, roles, open_, context), context)
    _check_accounted_for(grid, headings, context)
    if "value" in keys:
        headings[keys.pop("value")] = ValueHeading("")
    if all(heading.name for heading in headings.values()):
        headings |= _attribute_column(grid, keys, headings) or _unit_column(grid, keys, headings)
    return replace(roles, keys=keys), headings


def _from_headers(grid: TextGrid, roles: Roles, open_: LeftOpen, context: ReadContext) -> Headings:
    crops, headers = [], []
    for at in roles.values:
        found = grid.export.heading and re.fullmatch(grid.export.heading, grid.header[at])
        crops.append(found["crop"].lower() if found else None)
        headers.append(found["name"] if found else grid.header[at])
    spelling = spelling_of(headers if open_.year else [], grid, roles, context)
    with located(grid.place()):
        headings = read_headings(headers, open_, context.attributes, spelling)
    if any(crops):
        headings = [one._replace(crop=crop) for one, crop in zip(headings, crops, strict=True)]
    else:
        headings = with_crops(headings, context.attributes)
    if context.given.attribute or context.recall(place_of(grid), "attribute"):
        headings = list(map(_as_crop, headings))
    return dict(zip(roles.values, headings, strict=True))


def _as_crop(heading: ValueHeading) -> ValueHeading:
    """Where the user names the values, `2019 Maize (grain)` only adds their crop."""
    if heading.when != NO_TIME and len(crops_in(heading.name)) == 1 and not quantity(heading.name):
        return heading._replace(name="", crop=label_key(heading.name))
    return heading


def _without_totals(grid: TextGrid, headings: Headings, context: ReadContext) -> Headings:
    """Leave out a total, a mean or a change beside columns of years or months."""
    if all(heading.name for heading in headings.values()):
        return headings
    totals = [at for at, h in headings.items() if _DERIVED.fullmatch(h.name.replace("_", " "))]
    if names := [grid.header[at] for at in totals]:
        context.note(Problem.of("left-out-columns", headers=names[:12], count=len(names)))
    return {at: heading for at, heading in headings.items() if at not in totals}


def _check_accounted_for(grid: TextGrid, headings: Headings, context: ReadContext) -> None:
    """Refuse a header that is no name and no time, and one that adds words to a bare series.

    `2021 (revised)` beside `2020`, or `Oct (Y-1)` beside `Jan`, may or may not be the same thing.
    """
    bare = {heading.when for heading in headings.values() if not heading.name} - {NO_TIME}
    bare_years = any(when.year for when in bare)
    for at, heading in headings.items():
        header = grid.header[at]
        choices = [Choice("ignore", header, gives=Problem("gives-no-column"))]
        known = named(heading) in context.attributes
        if _NAMELESS.fullmatch(heading.name) or (not known and _fills_gap(at, headings)):
            alone = sum(bool(_NAMELESS.fullmatch(one.name)) for one in headings.values()) <= 1
            raise InputError(
                "header-names-nothing", **grid.place(), header=header, choices=choices * alone
            )
        plain = not heading.name or quantity(heading.name) or known
        month = times.find_month(heading.name) if any(when.month for when in bare) else None
        own = month[0] if month and heading.when == NO_TIME else heading.when
        continues = bare and own != NO_TIME and own not in bare
        if not plain and (continues or (bare_years and re.match(r"(19|20)\d\d", header))):
            raise InputError("more-than-a-time", **grid.place(), header=header, choices=choices)


def _fills_gap(at: int, headings: Headings) -> bool:
    """Say whether a header stands where a month is missing, as `Mag` or `rain_febuary` may."""
    if not headings[at].name or headings[at].when != NO_TIME:
        return False
    name = headings[at].name
    months = {p: h.when.month for p, h in headings.items() if h.when.month and h.name in name}
    before = max((place for place in months if place < at), default=None)
    after = min((place for place in months if place > at), default=None)
    if before is None or after is None:
        return False
    return (months[after] - months[before]) % 12 == after - before


def _attribute_column(grid: TextGrid, keys: dict[str, int], headings: Headings) -> Headings:
    """Find the values of a long table whose header doesn't call them that."""
    if "attribute" not in keys:
        return {}
    header = grid.header[keys["attribute"]]
    if header == SHEET:  # It is remembered from a workbook whose columns had no names.
        del keys["attribute"]
        return {}
    if len(headings) != 1:
        figures = [at for at in headings if any(map(_is_figure, grid.examples(at)))]
        choices = [role_choice("value", grid, at) for at in figures[:4]]
        choices.append(Choice("ignore", header, gives=Problem("gives-no-column")))
        raise InputError("no-plain-values", **grid.place(), header=header, choices=choices)
    return dict.fromkeys(headings, ValueHeading(""))


def _is_figure(text: str) -> bool:
    return bool(re.fullmatch(FIGURE, text) and not re.match(YEAR, text))


def _unit_column(grid: TextGrid, keys: dict[str, int], headings: Headings) -> Headings:
    """Keep a column of units as text, unless it is plain which attribute it is about."""
    measured = {heading.name for heading in headings.values() if quantity(heading.name)}
    if "unit" not in keys or len(measured) == 1:
        return {}
    at = keys.pop("unit")
    return {at: ValueHeading(slug(grid.header[at]))}


def _read_labels(
    labels: list[Labels], grid: TextGrid, open_: LeftOpen, context: ReadContext
) -> list[ValueHeading]:
    """Read the attribute that each group of rows names. An option may rename the only one."""
    texts = [own.get("attribute", "") for own in labels]
    texts = [grid.export.labels.get(text.partition(":")[0], text) for text in texts]
    found = read_headings(texts, open_._replace(year=False), context.attributes)
    if len(set(texts)) != 1 or not texts[0]:
        return found
    if name := context.given.attribute or context.recall(texts[0], "attribute"):
        new, old = read_headings([name], LeftOpen())[0], found[0]
        units = {full_symbol(u) for h in (new, old) if (u := h.unit or split_unit(h.name)[1])}
        if len(units) < 2 and len({quantity(new.name), quantity(old.name)} - {None}) < 2:
            context.stated("attribute", texts[0])
            context.note(Problem.of("values-renamed", label=texts[0], name=name))
            return [new._replace(unit=new.unit or old.unit, when=old.when)] * len(found)
    return found


def _completed(
    layout: Layout, headings: Headings, label: ValueHeading, labels: Labels, context: ReadContext
) -> Iterator[_Column]:
    """Complete each heading from its rows' label and unit."""
    years = dict.fromkeys(one.when.whole_year for one in headings.values() if one.when.year)
    one_measured = len({one.name for one in headings.values() if quantity(one.name)}) == 1
    for at, heading in headings.items():
        header = slug(layout.grid.header[at])
        if not heading.name:
            stated = label if label.name else _stated_attribute(layout, at, context)
            when = times.merged(heading.when, stated.when) or heading.when
            own = ValueHeading(stated.name, heading.unit or stated.unit, when, heading.crop)
            yield _with_units(at, own, labels, header, stated.unit)
        elif label.name or (years and not heading.when.year):
            yield from _asides(at, heading, list(years))
        elif its_units := _units(qualified(labels, SAID_UNIT, header), labels):
            yield _Column(at, heading, (heading.unit, *its_units))
        elif one_measured and quantity(heading.name):
            yield _with_units(at, heading, labels, header)
        else:
            yield _Column(at, heading, (heading.unit,))


def _asides(at: int, heading: ValueHeading, years: list[When]) -> Iterator[_Column]:
    """A column such as `region` holds for each year across, as it would in a long table."""
    for year in years if years and not heading.when.year else [NO_TIME]:
        own = heading._replace(when=times.merged(heading.when, year) or year)
        yield _Column(at, own, (heading.unit,), aside=True)


def _with_units(
    at: int, heading: ValueHeading, labels: Labels, header: str, stated: str | None = None
) -> _Column:
    """Add what the columns of units say. Only the one with the role `unit` goes into the name."""
    beside = qualified(labels, SAID_UNIT, header) or qualified(labels, SAID_UNIT)
    in_role = [] if beside and "unit" not in labels else _units([labels.get("unit")], labels)
    unit = heading.unit or next(iter(in_role), None)
    said = filter(is_unit_or_scale, (*in_role, *_units(beside, labels)))
    return _Column(at, heading._replace(unit=unit), (unit, stated, *said))


def _units(texts: Sequence[str | None], labels: Labels) -> list[str]:
    scales = qualified(labels, SCALE) or [""]
    return [unit for text in texts for scale in scales if (unit := _scaled(text, scale))]


def _scaled(unit: str | None, scale: str) -> str | None:
    """Put a column's multiplier before the unit. A single digit is a power of ten."""
    scale = scale.removesuffix(".0")
    if re.fullmatch(r"[2-9]", scale):
        scale = str(10 ** int(scale))
    if (multiplier(scale) or scale.isdecimal()) and scale not in ("0", "1"):
        return f"{scale} {unit_symbol(unit or '')}".strip()
    return unit and unit_symbol(unit)


def _stated_attribute(layout: Layout, at: int, context: ReadContext) -> ValueHeading:
    """Name values whose header doesn't: as told, by the file's name, or as the dataset's one."""
    grid = layout.grid
    numbers = [name for name, attribute in context.attributes.items() if attribute.type == "number"]
    if name := context.stated("attribute", place_of(grid)):
        context.note(Problem.of("values-are", name=name))
    elif name := grid.named.get("attribute"):
        context.use("file_names")
        context.guess(Problem.of("guess-attribute-from-name", name=name))
    elif len(numbers) == 1:
        context.guess(Problem.of("guess-only-attribute", name=(name := numbers[0])))
    if not name or not slug(name):
        choices = [
            role_choice("attribute", grid, column)
            for column in layout.roles.values
            if any(quantity(slug(text)) for text in grid.examples(column))
        ]
        if grid.sheet and quantity(slug(grid.sheet)):
            gives = Problem.of("gives-role", cell=grid.sheet, role=Problem("role-attribute"))
            choices.append(Choice("columns", SHEET, "attribute", gives))
        choices.append(Choice("attribute", gives=Problem("gives-one-attribute")))
        raise InputError(
            "values-without-name", **grid.place(), header=grid.header[at], choices=choices
        )
    return read_headings([name], LeftOpen())[0]
