"""What each column of values holds, from its header, its rows' labels and the options."""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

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
from yieldledger.reading.layouts.labels import (
    SAID_UNIT,
    SCALE,
    Labels,
    qualified,
)
from yieldledger.reading.layouts.roles import SHEET, YEAR, Roles, role_choice
from yieldledger.reading.layouts.row_times import spelling_of
from yieldledger.reading.layouts.zones import place_of
from yieldledger.reading.options import Choice, as_role, leave_out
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


class Column(NamedTuple):
    """A heading that a group's labels have completed."""

    at: int
    heading: ValueHeading
    units: tuple[str | None, ...]
    aside: bool = False


def read_columns(
    grid: TextGrid, roles: Roles, open_: LeftOpen, context: ReadContext
) -> tuple[Roles, Headings]:
    """Give the heading of each column of values, and the roles that they leave standing."""
    keys = dict(roles.keys)
    headings = _without_totals(grid, _from_headers(grid, roles, open_, context), context)
    _check_named(grid, headings, context.attributes)
    _check_series(grid, headings, context.attributes)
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


def _check_named(grid: TextGrid, headings: Headings, known: Container[str]) -> None:
    """Refuse a header that is no name and no time."""
    nameless = [at for at, heading in headings.items() if _NAMELESS.fullmatch(heading.name)]
    for at, heading in headings.items():
        if at in nameless or (named(heading) not in known and _fills_gap(at, headings)):
            header = grid.header[at]
            choices = [leave_out(header)] if len(nameless) <= 1 else []
            raise InputError("header-names-nothing", **grid.place(), header=header, choices=choices)


def _check_series(grid: TextGrid, headings: Headings, known: Container[str]) -> None:
    """Refuse a header that adds words to a series of bare times.

    `2021 (revised)` beside `2020`, or `Oct (Y-1)` beside `Jan`, may or may not be the same thing.
    """
    bare = {heading.when for heading in headings.values() if not heading.name} - {NO_TIME}
    for at, heading in headings.items() if bare else ():
        plain = not heading.name or quantity(heading.name) or named(heading) in known
        if not plain and _continues(bare, heading, grid.header[at]):
            header, choices = grid.header[at], [leave_out(grid.header[at])]
            raise InputError("more-than-a-time", **grid.place(), header=header, choices=choices)


def _continues(series: set[When], heading: ValueHeading, header: str) -> bool:
    own = heading.when
    if own == NO_TIME and any(when.month for when in series):
        own, _ = times.find_month(heading.name) or (own, "")
    if own != NO_TIME and own not in series:
        return True
    return bool(re.match(r"(19|20)\d\d", header)) and any(when.year for when in series)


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
        choices.append(leave_out(header))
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


def read_labels(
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


def completed(
    grid: TextGrid,
    roles: Roles,
    headings: Headings,
    label: ValueHeading,
    labels: Labels,
    context: ReadContext,
) -> Iterator[Column]:
    """Complete each heading from its rows' label and unit."""
    years = dict.fromkeys(one.when.whole_year for one in headings.values() if one.when.year)
    one_measured = len({one.name for one in headings.values() if quantity(one.name)}) == 1
    for at, heading in headings.items():
        header = slug(grid.header[at])
        if not heading.name:
            stated = label if label.name else _stated_attribute(grid, roles, at, context)
            when = times.merged(heading.when, stated.when) or heading.when
            own = ValueHeading(stated.name, heading.unit or stated.unit, when, heading.crop)
            yield _with_units(at, own, labels, header, stated.unit)
        elif label.name or (years and not heading.when.year):
            yield from _asides(at, heading, list(years))
        elif its_units := _units(qualified(labels, SAID_UNIT, header), labels):
            yield Column(at, heading, (heading.unit, *its_units))
        elif one_measured and quantity(heading.name):
            yield _with_units(at, heading, labels, header)
        else:
            yield Column(at, heading, (heading.unit,))


def _asides(at: int, heading: ValueHeading, years: list[When]) -> Iterator[Column]:
    """A column such as `region` holds for each year across, as it would in a long table."""
    for year in years if years and not heading.when.year else [NO_TIME]:
        own = heading._replace(when=times.merged(heading.when, year) or year)
        yield Column(at, own, (heading.unit,), aside=True)


def _with_units(
    at: int, heading: ValueHeading, labels: Labels, header: str, stated: str | None = None
) -> Column:
    """Add what the columns of units say. Only the one with the role `unit` goes into the name."""
    beside = qualified(labels, SAID_UNIT, header) or qualified(labels, SAID_UNIT)
    in_role = [] if beside and "unit" not in labels else _units([labels.get("unit")], labels)
    unit = heading.unit or next(iter(in_role), None)
    said = filter(is_unit_or_scale, (*in_role, *_units(beside, labels)))
    return Column(at, heading._replace(unit=unit), (unit, stated, *said))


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


def _stated_attribute(grid: TextGrid, roles: Roles, at: int, context: ReadContext) -> ValueHeading:
    """Name values whose header doesn't: as told, by the file's name, or as the dataset's one."""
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
            for column in roles.values
            if any(quantity(slug(text)) for text in grid.examples(column))
        ]
        if grid.sheet and quantity(slug(grid.sheet)):
            choices.append(Choice("columns", SHEET, "attribute", as_role(grid.sheet, "attribute")))
        choices.append(Choice("attribute", gives=Problem("gives-one-attribute")))
        raise InputError(
            "values-without-name", **grid.place(), header=grid.header[at], choices=choices
        )
    return read_headings([name], LeftOpen())[0]
