"""Each attribute's name, type, unit and aggregate, held to what its dataset has certified."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Literal, TypeVar

from yieldledger.errors import InputError
from yieldledger.reading import limits
from yieldledger.reading.cells import Cells
from yieldledger.reading.headings import attribute_name
from yieldledger.reading.options import EVERY, Context
from yieldledger.reading.pieces import Piece
from yieldledger.records.description import Aggregate, Attribute
from yieldledger.records.vocabulary import (
    UNITS,
    are_other_crops,
    is_code,
    is_remark,
    meaning,
    quantity,
    slug,
    split_unit,
    unit_symbol,
)

T = TypeVar("T")
Certified = Mapping[str, Attribute]

_AVERAGED = {"avg", "mean", "average", "moyenne", "moy", "max", "min"}


def gather(
    pieces: list[Piece], known: Certified, crop: str | None, context: Context
) -> list[Cells]:
    """Gather the pieces of each attribute, under the name that the dataset already has for it."""
    written = defaultdict(list)
    for piece in pieces:
        limits.NAME_LENGTH.check(len(piece.attribute), f"A header of {piece.grid.source}")
        written[piece.attribute].append(piece)
    absent = {name: attribute for name, attribute in known.items() if name not in written}
    gathered: dict[str, list[Piece]] = defaultdict(list)
    for name, own in written.items():
        unit = _unit_of(Cells(name, own), context)
        as_written = name in known or are_other_crops(name, crop or "")
        gathered[name if as_written else _certified_name(name, unit, absent)] += own
    _check_one_unit(pieces)
    return [Cells(name, own) for name, own in sorted(gathered.items())]


def _setting(settings: Mapping[str, T], name: str) -> T | None:
    """Find what is set for an attribute: by its name, its name less the unit, or for all."""
    if not settings:
        return None
    by_name = {attribute_name(key): value for key, value in settings.items()}
    keys = (name, split_unit(name)[0], meaning(name))
    return next((by_name[key] for key in keys if key in by_name), settings.get(EVERY))


def _is_for(key: str, name: str) -> bool:
    return bool(_setting({key: True}, name))


def check_named_attributes(pieces: list[Piece], context: Context) -> None:
    """Refuse an attribute in an option that the file doesn't have: it is probably misspelt."""
    given, names = context.given, sorted({piece.attribute for piece in pieces})
    for key in (*given.missing, *given.units, *given.aggregates, *given.text):
        if not any(_is_for(key, name) for name in names):
            raise InputError(
                f"{pieces[0].grid.source} has no attribute {key!r}.",
                f"Its attributes are {', '.join(names[:30])}.",
            )


def missing_marks(cells: Cells, context: Context) -> list[str]:
    sources = (cells.pieces[0].grid.layout.missing, context.options.missing)
    return [
        mark
        for source in sources
        for key, marks in source.items()
        if _is_for(key, cells.name)
        for mark in marks
    ]


def expected_type(
    cells: Cells, known: Certified, context: Context
) -> Literal["number", "text"] | None:
    if any(_is_for(key, cells.name) for key in context.given.text):
        return "text"
    if cells.name in known:
        return known[cells.name].type
    if is_code(cells.name) or is_remark(cells.name):
        return "text"
    return (
        "number"
        if _unit_of(cells, context) or quantity(cells.name) == meaning(cells.name)
        else None
    )


def _unit_of(cells: Cells, context: Context) -> str | None:
    """Give the unit that the file or an option states."""
    piece = cells.pieces[0]
    layout = piece.grid.layout
    legend = dict(re.findall(layout.legend, piece.grid.preamble)) if layout.legend else {}
    stated = _setting(context.given.units, cells.name)
    headings = dict.fromkeys((one.attribute, one.unit) for one in cells.pieces)
    said = [unit for name, own in headings for unit in (split_unit(name)[1], own) if unit]
    said += [unit_symbol(stated)] if stated else []
    if len(sure := sorted({unit for unit in said if slug(unit) in UNITS})) > 1:
        raise _two_units(piece, cells.name, sure)
    unit = next(iter(said), None) or layout.units.get(cells.name) or _setting(legend, cells.name)
    return unit_symbol(unit) if unit else None


def describe(
    cells: Cells, is_number: bool, static: bool, daily: bool, known: Certified, context: Context
) -> Attribute:
    """Describe an attribute, and refuse any change to what its cells mean."""
    name, source = cells.name, cells.pieces[0].grid.source
    kind: Literal["number", "text"] = "number" if is_number else "text"
    unit = _unit_of(cells, context) if is_number else None
    stated = _setting(context.given.aggregates, name)
    if (certified := known.get(name)) is None:
        usual = cells.pieces[0].grid.layout.aggregates.get(name) or _aggregate(name, unit, daily)
        return Attribute(kind, unit, (stated or usual) if is_number else "last", static)
    if certified.type != kind:
        raise InputError(f"The dataset holds {name} as a {certified.type}, so it can't be {kind}.")
    if unit and certified.unit and unit != certified.unit:
        raise InputError(
            f"{source} gives {name} in {unit}, but the dataset holds it in {certified.unit}.",
            f"Convert the values to {certified.unit}, or certify them as another dataset.",
        )
    if static != certified.static:
        raise InputError(
            f"{source} gives {name} {'no' if static else 'a'} year, unlike the dataset.",
            "Give --year YEAR or --column year=HEADER." if static else None,
        )
    return Attribute(kind, certified.unit or unit, stated or certified.aggregate, static)


def _check_one_unit(pieces: list[Piece]) -> None:
    """Refuse a column of units that changes its mind about one attribute."""
    units: dict[str, str] = {}
    for piece in pieces:
        if "unit" in piece.labels and piece.unit:
            name = meaning(piece.attribute, piece.unit)
            if units.setdefault(name, piece.unit) != piece.unit:
                raise _two_units(piece, name, [units[name], piece.unit])


def _two_units(piece: Piece, name: str, units: list[str]) -> InputError:
    return InputError(
        f"{piece.grid.source}: {name} is said to be in {' and in '.join(units)}.",
        "An attribute has one unit: convert the values, or correct the unit.",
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
    return len({UNITS[slug(unit)].measures for unit in units if unit and slug(unit) in UNITS}) < 2


def _aggregate(name: str, unit: str | None, daily: bool) -> Aggregate:
    words = set(name.split("_"))
    if words & {"cumulative", "cum", "rolling"}:
        return "last"
    amount = quantity(name) in ("rain", "production") and words.isdisjoint(_AVERAGED)
    # A day's mm/day is that day's amount; a month's is a rate.
    return "sum" if amount and (daily or unit != "mm/day") else "mean"
