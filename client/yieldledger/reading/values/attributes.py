"""Each attribute's name, type, unit and aggregate, held to what its dataset has certified."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Literal

import polars as pl

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading import limits
from yieldledger.reading.context import ReadContext
from yieldledger.reading.grid import FIGURE, TextGrid, filled
from yieldledger.reading.layouts.headings import attribute_name
from yieldledger.reading.layouts.labels import SAID_UNIT
from yieldledger.reading.layouts.slices import Slice
from yieldledger.reading.options import Choice, only_rows
from yieldledger.reading.values.aggregates import usual_aggregate
from yieldledger.reading.values.cells import Cells, is_for, setting, year_choices
from yieldledger.records.description import Attribute
from yieldledger.records.vocabulary import (
    MEASURES,
    are_other_crops,
    crops_in,
    full_symbol,
    is_code,
    is_derived,
    is_remark,
    is_scaled,
    is_unit,
    is_unit_or_scale,
    meaning,
    multiplier,
    parse_unit,
    quantity,
    role_of,
    slug,
    split_unit,
)

Certified = Mapping[str, Attribute]

_UNIT_PHRASE = re.compile(r"(?i)(?:[(\[]|\b(?:in|en|unit[eés]*\s*:)\s)([^()\[\],;\n]+)")
_SHORT_UNIT = re.compile(r" \((°|m|km|s|h)\)$")
_INNER_BRACKETS = re.compile(r"[(\[]([^()\[\]]+)[)\]](?=.)")


def gather(
    slices: list[Slice], known: Certified, crop: str | None, context: ReadContext
) -> list[Cells]:
    """Gather the slices of each attribute, under the name that the dataset already has for it."""
    written = defaultdict(list)
    for one in slices:
        written[one.attribute].append(one)
    absent = {name: attribute for name, attribute in known.items() if name not in written}
    gathered: dict[str, list[Slice]] = defaultdict(list)
    for name, own in written.items():
        limits.NAME_LENGTH.check(len(name), own[0].grid.place())
        unit = unit_of(Cells(name, own), context)
        as_written = name in known or are_other_crops(name, crop or "")
        gathered[name if as_written else _certified_name(name, unit, absent)] += own
    _check_one_unit(slices)
    return [Cells(name, own) for name, own in sorted(gathered.items())]


def check_named_attributes(slices: list[Slice], context: ReadContext) -> None:
    """Refuse an attribute in an option that the file doesn't have: it is probably misspelt."""
    given, names = context.given, sorted({one.attribute for one in slices})
    for key in (*given.missing, *given.units, *given.aggregates, *given.text, *given.decimals):
        if not any(is_for(key, name) for name in names):
            place = slices[0].grid.place()
            raise InputError("no-such-attribute", **place, name=key, names=names[:30])
    if given.attribute and attribute_name(given.attribute) in names:
        context.use("attribute")


def expected_type(
    cells: Cells, unit: str | None, known: Certified, context: ReadContext
) -> Literal["number", "text"] | None:
    if keys := [key for key in context.given.text if is_for(key, cells.name)]:
        context.used.update(("text", key) for key in keys)
        return "text"
    if cells.name in known:
        return known[cells.name].type
    of_units = _is_unit_column(cells) or any(
        key.startswith(SAID_UNIT) and key.endswith(f" {cells.name}")
        for key in cells.slices[0].labels
    )
    if of_units or is_code(cells.name) or is_remark(cells.name):
        return "text"
    return "number" if unit or quantity(cells.name) == meaning(cells.name) else None


def _is_unit_column(cells: Cells) -> bool:
    """Tell a column such as `KG`, `90 KG` from one of counts that is also headed `units`."""
    first = cells.slices[0]
    return role_of(first.header) == "unit" and not first.cells.str.contains(FIGURE).any()


def unit_of(cells: Cells, context: ReadContext) -> str | None:
    """Give the unit that the file or an option states. All that state one must agree."""
    name, grid = cells.name, cells.grid
    said: list[str] = []
    for attribute, units in dict.fromkeys((one.attribute, one.units) for one in cells.slices):
        stem = attribute.removesuffix(f"_{slug(units[0])}") if units else attribute
        in_name = split_unit(stem)[1]
        # Beside a unit in the name, only a real one in a column of units says anything.
        said += [in_name, *filter(is_unit_or_scale, units)] if in_name else units
    said = list(dict.fromkeys(map(full_symbol, said)))
    key, stated = setting(context.given.units, name)
    if stated:
        context.use("units", key)
        said = list(dict.fromkeys([*filter(parse_unit, said), full_symbol(stated)]))
    if len(said) > 1:
        raise InputError("two-units", **grid.place(), name=name, units=said, choices=[])
    if said:
        return said[0]
    export = grid.export
    legend = dict(re.findall(export.legend, grid.preamble)) if export.legend else {}
    unit = export.units.get(name) or setting(legend, name)[1] or _inner_unit(cells)
    return full_symbol(unit) if unit else None


def _inner_unit(cells: Cells) -> str | None:
    """Find a unit that the name doesn't tell: `(m)`, or `(t/ha)` with `Irrigated` after it."""
    first = cells.slices[0]
    text = first.header if first.aside else first.labels.get("attribute", first.header)
    if (short := _SHORT_UNIT.search(text)) and not quantity(cells.name):
        return short[1]
    found = [one for one in _INNER_BRACKETS.finditer(text) if is_unit(one[1])]
    if len(found) != 1 or not first.cells.str.contains(FIGURE).any():
        return None
    unit, before, after = found[0][1], slug(text[: found[0].start()]), slug(text[found[0].end() :])
    # What follows may make it another thing, as `% change`, `thousands` and `per farm` do.
    if is_scaled(before) or is_scaled(after) or is_derived(after) or re.match("p[ae]r_", after):
        return None
    parsed, measures = parse_unit(unit), MEASURES.get(quantity(cells.name) or "")
    if parsed and measures:
        return unit if parsed.measures == measures else None
    return None if len(unit) == 1 and unit.isalpha() else unit  # `(K)` may be potassium.


def describe(
    cells: Cells, rows: pl.DataFrame, values: pl.Series, known: Certified, context: ReadContext
) -> Attribute:
    """Describe an attribute, and refuse any change to what its cells mean."""
    static = rows["year"].has_nulls() and not rows["year"].filter(values.is_not_null()).count()
    certified = known.get(cells.name)
    aggregate = certified.aggregate if certified else None
    if values.dtype == pl.String:
        if _is_unit_column(cells):
            _check_like_units(cells, values, context)
        found = Attribute("text", None, aggregate or "last", static)
    else:
        unit = _with_title(cells, unit_of(cells, context), context)
        key, stated = setting(context.given.aggregates, cells.name)
        context.use("aggregates", key)
        aggregate = stated or aggregate or usual_aggregate(cells, unit, rows, values, context)
        found = Attribute("number", unit, aggregate, static)
    return _as_certified(cells, found, certified) if certified else found


def _check_like_units(cells: Cells, values: pl.Series, context: ReadContext) -> None:
    """Refuse units kept as text that differ, as prices by the kilo and by the sack do."""
    labels, header = values.drop_nulls().unique(maintain_order=True), cells.slices[0].header
    symbols = {full_symbol(label): label for label in labels}
    if len(symbols) < 2 or not any(parse_unit(one.lstrip("0123456789. ")) for one in symbols):
        return
    if any(is_for(key, cells.name) for key in context.given.text):
        context.learn("unlike units", "text", cells.name)
    elif context.recall("unlike units", "text") != cells.name:
        shown = list(symbols.values())[:6]
        anyway = Choice("text", cells.name, gives=Problem("gives-one-series"))
        place, choices = cells.grid.place(header=header), [*only_rows(header, shown), anyway]
        raise InputError("several-units", **place, labels=shown, choices=choices)


def _as_certified(cells: Cells, found: Attribute, certified: Attribute) -> Attribute:
    name, place = cells.name, cells.grid.place()
    if certified.type != found.type:
        raise InputError(f"dataset-holds-{certified.type}", name=name)
    if found.static and not certified.static:
        raise InputError("year-lacking", **place, name=name, choices=year_choices(cells))
    if certified.static and not found.static:
        raise InputError("year-unlike-dataset", **place, name=name)
    unit = _certified_unit(cells, found.unit, certified.unit)
    return Attribute(found.type, unit, found.aggregate, found.static)


def _certified_unit(cells: Cells, unit: str | None, held: str | None) -> str | None:
    if not unit or not held or unit == full_symbol(held):
        return held or unit
    if {one.attribute for one in cells.slices} == {cells.name}:
        if unit == split_unit(cells.name)[1] and unit.endswith(f" {held}"):
            return unit  # The name has a multiplier that the description lost. That needs a reason.
        if not any(one.units for one in cells.slices) and unit == split_unit(cells.name)[1]:
            return held  # A name can't always spell its unit.
    raise InputError(
        "unit-unlike-dataset", **cells.grid.place(), name=cells.name, unit=unit, held=held
    )


def _with_title(cells: Cells, unit: str | None, context: ReadContext) -> str | None:
    """Take a unit from a title or a footnote, as `('000 tonnes)`. Never lose its multiplier."""
    name, grid, measures = cells.name, cells.grid, MEASURES.get(quantity(cells.name) or "")
    if not measures or grid.export.name or setting(context.given.units, name)[1]:
        return unit
    titled = _units_around(grid, measures, unit)
    if len(titled) != 1 or unit in titled:
        return unit
    title = titled.pop()
    if unit is None:
        context.guess(Problem.of("guess-unit-from-title", name=name, unit=title))
        return title
    # A title may be about other columns, so a header overrules it unless it only adds a multiplier.
    if not title.endswith(f" {unit}") and (not context.given.attribute or unit.startswith(title)):
        context.guess(Problem.of("guess-title-is-wrong", name=name, unit=unit, title=title))
        return unit
    choices = [Choice("units", unit, name, Problem.of("gives-unit", unit=unit))]
    if context.given.attribute:
        renamed = f"{split_unit(name)[0]} ({title})"
        choices.insert(0, Choice("attribute", renamed, gives=Problem.of("gives-unit", unit=title)))
    place = grid.place()
    raise InputError(
        "unit-unlike-title", **place, name=name, unit=unit, title=title, choices=choices
    )


def _units_around(grid: TextGrid, measures: str, unit: str | None) -> set[str]:
    """Find the units of one kind above and below a table, or else a multiplier for `unit`."""
    # A cell may hold only the start of a phrase, or the whole of one.
    texts = [grid.preamble, *(text for row in grid.above for text in filled(row)), *grid.below]
    phrases = [phrase.strip(" .") for phrase in _UNIT_PHRASE.findall("\n".join(texts))]
    found = {one.symbol for one in map(parse_unit, phrases) if one and one.measures == measures}
    scales = [text for text in phrases if (multiplier(text) or 0) >= 1000 and not crops_in(text)]
    if found or not scales or measures not in ("mass", "area"):
        return found
    if unit is None:
        return {re.sub("(?i)^[ie]n ", "", scales[0])}
    scaled = parse_unit(f"{scales[0]} {unit}")  # None if the unit has a multiplier of its own.
    return {scaled.symbol} if scaled else set()


def _check_one_unit(slices: list[Slice]) -> None:
    """Refuse a column of units that changes its mind about one attribute."""
    seen: dict[tuple[str, str | None], Slice] = {}
    for one in slices:
        if "unit" in one.labels and one.units:
            unit = parse_unit(one.units[0])
            name = meaning(one.attribute, one.units[0])
            # An export may give production both in tonnes and in dollars. A user names one thing.
            kind = unit.measures if unit and "attribute" in one.labels else None
            first = seen.setdefault((name, kind), one)
            units = [full_symbol(each.units[0]) for each in (first, one)]
            if units[0] != units[1]:
                header = one.grid.header[one.layout.roles.keys["unit"]]
                choices = [Choice("only", each.labels["unit"], header) for each in (first, one)]
                raise InputError(
                    "two-units", **one.grid.place(), name=name, units=units, choices=choices
                )


def _certified_name(name: str, unit: str | None, absent: Certified) -> str:
    """Find the attribute that this one stands for, so that a new header can't hide a new unit."""
    alike = [
        other for other, its in absent.items() if meaning(other, its.unit) == meaning(name, unit)
    ]
    same = [other for other in alike if absent[other].unit == unit]
    comparable = [other for other in alike if _comparable(unit, absent[other].unit)]
    return (same or comparable)[0] if same or len(comparable) == 1 else name


def _comparable(*units: str | None) -> bool:
    return len({found.measures for unit in units if (found := parse_unit(unit or ""))}) < 2
