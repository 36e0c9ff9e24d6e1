"""An attribute's cells into numbers or text. Each can be traced back to its place in the file."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, reduce
from itertools import groupby
from operator import or_
from typing import Any, Literal, TypeVar

import polars as pl

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading.context import ReadContext
from yieldledger.reading.grid import CONTROL, UNCALCULATED, Place, TextGrid
from yieldledger.reading.layouts.headings import attribute_name
from yieldledger.reading.layouts.roles import time_choices
from yieldledger.reading.layouts.slices import Slice
from yieldledger.reading.layouts.zones import YEAR_IN_NAME
from yieldledger.reading.options import EVERY, Choice, shown
from yieldledger.reading.values import numbers
from yieldledger.records.csv import unguard_column
from yieldledger.records.vocabulary import HARVEST, meaning, quantity, split_unit

T = TypeVar("T")

_NO_TEXT = r"(?i)^(n/?a|n\.a\.|nan|<na>|null|[-–—.…:?]+)$"
_NO_NUMBER = r"(?i)^(none|n[./]?[cd]\.?|s/o|: ?[a-z@]{1,3})$"  # As text, `ND` is North Dakota.
_TRACE = r"(?i)^(t|tr\.?|traces?|ip|< ?0[.,](1|0[15]))$"
_FORMULA_ERROR = r"^(#(N/A|[A-Z/0]+[!?]|#+)|Err:\d+)$|^" + UNCALCULATED
_NUMBER_LIKE = r"^([<>~≈$€]|\pL+\.? )? ?[+-]?\d[\d.,\s]*(\(?\pL[\pL/ ]{0,8}\)?|[%*°]\pL?)?$"
_EXACT = 2.0**53

_SURE_CODES = (-999.0, -9999.0, -99999.0)
_LOW_CODES = (
    *(-99.0, -99.9, -99.99, -999.9, -999.99, -9999.9),
    *(-6999.0, -7777.0, -8888.0, -32767.0, -32768.0),
)
_SMALL_CODES = (-9.0, -9.9, -9.99, -88.0, -88.8, -888.0)
"""These are codes only among figures that can't be negative."""
_HIGH_CODES = (99.9, 99.99, 999.0, 999.9, 8888.0, 9999.0, 9999.9, 99999.0, 999999.0)
_FILL_VALUES = (1e20, 1e30, 9.96921e36, 3.40282e38)
"""What rasters and NetCDF files hold where there is no figure, with either sign.

The round ones could be figures of an unknown attribute.
"""
_SIGNED = re.compile(
    r"(^|_)(anom\w*|bal\w*|bilan|cwb|change|diff\w*|deficit|departure|deviation|gap|lon|long\w*|x|ecart)(_|$)"
)
_NEVER_NEGATIVE = ("yield", "production", "area", "rain")


@dataclass(frozen=True)
class Cells:
    """All of an attribute's cells in a file, in the order of its slices."""

    name: str
    slices: list[Slice]

    @cached_property
    def texts(self) -> pl.Series:
        return pl.concat([one.cells.alias("cell") for one in self.slices])

    @property
    def grid(self) -> TextGrid:
        return self.slices[0].grid

    @property
    def is_aside(self) -> bool:
        return all(one.aside for one in self.slices)

    def locate(self, position: int) -> tuple[Slice, int]:
        """Give the slice that holds a cell, and the cell's line."""
        for one in self.slices:
            if position < len(one.cells):
                break
            position -= len(one.cells)
        return one, one.rows["line"][position]

    def first(self, wrong: pl.Series) -> Place:
        """Give the place of the first wrong cell, with its text as `cell`."""
        position = wrong.arg_true()[0]
        one, line = self.locate(position)
        return one.grid.place(line, one.header) | {"cell": self.texts[position][:60]}


def year_choices(cells: Cells) -> list[Choice]:
    """Offer a column of years or dates, the year in a file's name, or one for the whole file."""
    grid, roles, *_ = cells.slices[0].layout
    found = [choice for choice in time_choices(grid, roles) if choice.key in ("year", "date")]
    if not found and grid.in_folder and (year := re.search(YEAR_IN_NAME, grid.stem)):
        gives = Problem.of("gives-role", cell=year[0], role=Problem("role-year"))
        return [Choice("file_names", "*{year}*", gives=gives)]
    return found or [Choice("year")]


def is_for(key: str, name: str) -> bool:
    """Say whether an option's key means an attribute: by its name, or its name less the unit."""
    return key == EVERY or attribute_name(key) in (name, split_unit(name)[0], meaning(name))


def setting(settings: Mapping[str, T], name: str) -> tuple[str, T] | tuple[None, None]:
    """Find the key and the value that are set for an attribute, the most exact first."""
    keys = [key for key in settings if is_for(key, name)]
    keys.sort(key=lambda key: (key == EVERY, attribute_name(key) != name))
    return (keys[0], settings[keys[0]]) if keys else (None, None)


def read_values(
    cells: Cells,
    expected: Literal["number", "text"] | None,
    unit: str | None,
    others: list[pl.Series],
    context: ReadContext,
) -> pl.Series:
    """Give a Float64 or a String series. Where no type is expected, the cells decide."""
    reader = _Reader(cells, unit, others, context)
    values = None if expected == "text" else reader.numbers(expected == "number")
    if values is None:
        values = reader.words()
    if count := values.null_count() - cells.texts.null_count():
        found = cells.texts.filter(values.is_null()).drop_nulls().unique().sort()
        reader.use_marks(found)
        marks = found[:5].to_list()
        context.note(Problem.of("marked-missing", name=cells.name, count=count, marks=marks))
    return values


@dataclass
class _Reader:
    cells: Cells
    unit: str | None
    others: list[pl.Series]
    """The file's other columns."""
    context: ReadContext

    def __post_init__(self) -> None:
        self.name = self.cells.name
        self.marks = [
            mark
            for source in (self.cells.grid.export.missing, self.context.options.missing)
            for key, marks in source.items()
            if is_for(key, self.name)
            for mark in marks
        ]

    def use_marks(self, found: pl.Series) -> None:
        """Record which of the marks that were given stand among these cells."""
        if not self.context.given.missing:
            return
        present = {*found.str.to_lowercase(), *numbers.simple_floats(found).drop_nulls()}
        for key, marks in self.context.given.missing.items():
            for mark in marks if is_for(key, self.name) else ():
                if not present.isdisjoint([mark.lower(), *_as_numbers([mark])]):
                    self.context.use("missing", f"{key}={mark}")

    def words(self) -> pl.Series:
        texts = _without(self.cells.texts, self._is_mark(self.cells.texts))
        self._check_formulas(texts)
        if (wrong := texts.str.contains(CONTROL)).any():
            raise InputError("control-character", **self.cells.first(wrong))
        return unguard_column(texts).str.normalize("NFC").str.replace_all("\r\n?", "\n")

    def numbers(self, expected: bool) -> pl.Series | None:
        """Read the cells as numbers, or give None if they are text and no number is expected."""
        texts = self.cells.texts
        floats = texts.cast(pl.Float64, strict=False)
        if not _is_whole(floats, texts):
            odd = texts.filter(floats.is_null()).unique()
            absent = odd.filter(self._is_mark(odd) | odd.str.contains(_NO_NUMBER))
            texts = _without(texts, texts.is_in(absent.to_list()))
            if quantity(self.name) == "rain":
                texts = self._with_traces(texts)
                floats = texts.cast(pl.Float64, strict=False)
        if not expected and _is_text(texts, floats):
            return None
        if not (plain := _is_whole(floats, texts)):
            texts, floats = self._any_spelling(texts)
        floats = self._with_thousands(texts, floats, plain)
        self._check_size(texts, floats)
        floats = self._without_codes(floats)
        zero = (floats == 0).fill_null(False)  # Minus zero too.
        return _without(floats.set(zero, 0.0) if zero.any() else floats, floats.is_nan())

    def _is_mark(self, texts: pl.Series) -> pl.Series:
        marks = [*map(str.lower, self.marks)]
        return texts.str.contains(_NO_TEXT) | texts.str.to_lowercase().is_in(marks)

    def _with_traces(self, texts: pl.Series) -> pl.Series:
        traces = texts.str.contains(_TRACE).fill_null(False)
        if count := traces.sum():
            self.context.guess(Problem.of("guess-traces", name=self.name, count=count))
        return texts.set(traces, "0") if count else texts

    def _any_spelling(self, texts: pl.Series) -> tuple[pl.Series, pl.Series]:
        """Read each number as if a lone mark in it were decimal."""
        floats = numbers.simple_floats(texts)
        if not _is_whole(floats, texts):
            self._check_formulas(texts)
            texts = numbers.plain_spelling(self._without_flags(texts))
            floats = numbers.any_floats(texts)
            if (wrong := floats.is_null() & texts.is_not_null()).any():
                raise self._not_a_number(self.cells.first(wrong))
        if self.cells.grid.separator == ";" and texts.str.contains(r"^-?\d+,\d\d?$").any():
            self.context.learn(";", "decimal", "comma")
        return texts, floats

    def _without_flags(self, texts: pl.Series) -> pl.Series:
        """Take off a statistician's flag, as in `6.04 e` for an estimate."""
        letters = f"[{self.cells.grid.export.flags}]{{1,3}}"
        flagged = rf"(\d)(?: +{letters}|[per]| *\({letters}\)| *\*+)$"
        if count := texts.str.contains(flagged).sum():
            flags = texts.str.extract(flagged, 0).drop_nulls().str.slice(1).str.strip_chars()
            found = flags.unique().sort().to_list()
            self.context.note(
                Problem.of("flags-taken-off", name=self.name, count=count, flags=found)
            )
        return texts.str.replace(flagged, "$1") if count else texts

    def _not_a_number(self, place: Place) -> InputError:
        """A cell with a digit in it holds a figure, which `missing` would lose."""
        choices = []
        if not re.search(r"\d", place["cell"]):
            choices.append(self._no_figure(place["cell"]))
        if not (self.unit or quantity(self.name) or self.name in self.context.attributes):
            choices.append(Choice("text", self.name, gives=Problem("gives-text")))
        return InputError("not-a-number", **place, name=self.name, choices=choices)

    def _no_figure(self, mark: str) -> Choice:
        return Choice("missing", mark, self.name, Problem("gives-no-figure"))

    def _check_formulas(self, texts: pl.Series) -> None:
        if (wrong := texts.str.contains(_FORMULA_ERROR)).any():
            place = self.cells.first(wrong)
            if place["cell"] == UNCALCULATED:
                raise InputError("formula-uncalculated", **place)
            raise InputError("formula-error", **place, choices=[self._no_figure(place["cell"])])

    def _with_thousands(self, texts: pl.Series, floats: pl.Series, plain: bool) -> pl.Series:
        """Settle numbers such as `1,234`, in each file by itself. `plain` ones have only points."""
        given, own = setting(self.context.given.decimals, self.name)
        remembered = setting(self.context.options.decimals, self.name)[1]
        parts, start = [], 0
        for _, group in groupby(self.cells.slices, lambda one: one.grid.file):
            slices = list(group)
            size = sum(len(one.cells) for one in slices)
            column = numbers.NumberColumn(
                self.name,
                self.unit,
                texts.slice(start, size),
                slices[0].grid,
                self.others,
                self.context,
                own,
                remembered,
            )
            values = floats.slice(start, size)
            for mark, doubtful in column.doubtful(plain):
                self.context.use("decimals", given)
                decimal = column.is_decimal(mark, doubtful)
                if decimal is None:
                    before = pl.repeat(False, start, eager=True).alias(doubtful.name)
                    place = self.cells.first(pl.concat([before, doubtful]))
                    raise column.ambiguity(mark, doubtful, place)
                values = values if decimal else (values * 1000).round().zip_with(doubtful, values)
            parts.append(values)
            start += size
        return parts[0] if len(parts) == 1 else pl.concat(parts)

    def _check_size(self, texts: pl.Series, floats: pl.Series) -> None:
        if max(map(abs, _bounds(floats))) < _EXACT:
            return
        large = (floats >= _EXACT) | (floats <= -_EXACT)
        if floats.is_infinite().any():
            raise InputError("infinite-number", **self.cells.first(floats.is_infinite()))
        digits = texts.str.extract(r"^([+-]?[\d\s,']+)(?:\.0*)?$").str.replace_all(r"[\s,']", "")
        whole = digits.filter(large).drop_nulls().unique()
        inexact = [text for text in whole if Decimal(text) != Decimal(float(text))]
        if (wrong := large & digits.is_in(inexact)).any():
            choices = [Choice("text", self.name, gives=Problem("gives-text"))]
            raise InputError("too-many-digits", **self.cells.first(wrong), choices=choices)

    def _without_codes(self, floats: pl.Series) -> pl.Series:
        """Take out the numbers that mean "no figure". An empty mark keeps the usual ones in."""
        if stated := _as_numbers(self.marks):
            floats = _without(floats, floats.is_in(stated))
        low, high = _bounds(floats)
        if "" in self.marks:
            usual = floats.is_in([*_SURE_CODES, *_LOW_CODES, *_SMALL_CODES, *_HIGH_CODES])
            if usual.any() or self._only_impossible(floats) is not None:
                self.use_marks(pl.Series([""]))
            return floats
        measured = quantity(self.name)
        if max(-low, high) >= min(_FILL_VALUES):
            fills = [fill for fill in _FILL_VALUES if measured or fill > 1e30]
            near = (floats.abs().is_close(fill, rel_tol=1e-5) for fill in fills)
            floats = _without(floats, reduce(or_, near))
            low, high = _bounds(floats)
        if low <= max(_SMALL_CODES):
            sure = [*_SURE_CODES, *(_LOW_CODES if measured else ())]
            if measured in _NEVER_NEGATIVE:
                sure += _SMALL_CODES
                # Other negative figures show a departure or a change, in which -9 is one more.
                if _SIGNED.search(self.name) or _bounds(floats.filter(~floats.is_in(sure)))[0] < -1:
                    sure = [*_SURE_CODES]
            floats = _without(floats, floats.is_in(sure))
            if (codes := floats.is_in(_LOW_CODES)).any():
                floats = self._without_low_codes(floats, codes)
        if high in _HIGH_CODES and self._stands_out(high, floats):
            raise self._code_or_figure(floats == high)
        return self._without_impossible_code(floats)

    def _without_impossible_code(self, floats: pl.Series) -> pl.Series:
        """An impossible figure that recurs is a code. Once, it may be a slip, for a finding."""
        if (figure := self._only_impossible(floats)) is None:
            return floats
        codes = floats == figure
        repeated = codes.sum() > 1
        plain = meaning(self.name, self.unit) == quantity(self.name)
        if figure in _SMALL_CODES or (figure == -1 and repeated and plain):
            return _without(floats, codes)
        if repeated and (plain or _bounds(floats)[1] > 1 or figure != -1):  # -1, 0, 1 are classes.
            raise self._code_or_figure(codes)
        return floats

    def _only_impossible(self, floats: pl.Series) -> float | None:
        """Give a figure far outside its quantity's range, if all the others are inside it."""
        measured = quantity(self.name)
        if measured not in (*_NEVER_NEGATIVE, "ndvi") or _SIGNED.search(self.name):
            return None
        wrong = (floats.abs() > 1 if measured == "ndvi" else floats < 0) & floats.is_not_nan()
        outside = floats.filter(wrong)
        if outside.is_empty() or outside.min() != outside.max():
            return None
        figure: float = outside[0]
        if measured != "ndvi":
            return figure if figure <= -1 else None  # Models leave rain a hair below zero.
        scaled = figure > 0 and not (floats.filter(~wrong) % 1 > 0).any()
        return None if scaled or abs(figure) < 2 else figure

    def _stands_out(self, high: float, floats: pl.Series) -> bool:
        """Say whether a highest figure such as 9999 is too high to be taken on trust."""
        measured, next_highest = quantity(self.name), _bounds(floats.filter(floats != high))[1]
        if measured in (None, *HARVEST):
            sizes_vary = measured in ("area", "production")
            return not sizes_vary and high > 900 and high > 10 * next_highest > 0
        if high < 900 and (self.unit == "°F" or (measured == "rain" and self.unit != "inch")):
            return False
        return high > 9000 or high > 2 * next_highest > 0

    def _without_low_codes(self, floats: pl.Series, codes: pl.Series) -> pl.Series:
        """-99 is a figure among others nearly as low, and a code where none is below zero."""
        code = _bounds(floats.filter(codes))[1]
        lowest = _bounds(floats.filter(~codes))[0]
        if lowest <= code / 2:
            return floats
        if lowest < 0 or _SIGNED.search(self.name):
            raise self._code_or_figure(codes)
        return _without(floats, codes)

    def _code_or_figure(self, codes: pl.Series) -> InputError:
        place = self.cells.first(codes)
        choices = [
            self._no_figure(place["cell"]),
            Choice("missing", "", self.name, shown(place["cell"])),
        ]
        return InputError("code-or-figure", **place, choices=choices)


def _bounds(floats: pl.Series) -> tuple[float, float]:
    low: Any = floats.min()
    high: Any = floats.max()
    return low or 0.0, high or 0.0


def _as_numbers(marks: list[str]) -> list[float]:
    return [
        float(mark.replace(",", ".")) for mark in marks if re.fullmatch(r"[+-]?\d+([.,]\d*)?", mark)
    ]


def _is_whole(floats: pl.Series, texts: pl.Series) -> bool:
    return floats.null_count() == texts.null_count()


def _without(values: pl.Series, absent: pl.Series) -> pl.Series:
    return values.set(absent.fill_null(False), None) if absent.any() else values


def _is_text(texts: pl.Series, floats: pl.Series) -> bool:
    """Codes with leading zeros are text, and so is a column with more words than numbers."""
    if _is_whole(floats, texts):
        return bool((floats % 1 == 0).all() and texts.str.contains(r"^0\d+$").any())
    distinct = texts.drop_nulls().unique()
    like = distinct.str.contains(_NUMBER_LIKE) | numbers.simple_floats(distinct).is_not_null()
    labels = distinct.str.contains(r"^\pL+ \d+$|^0\d+$")  # As in `zone 4` and `007`.
    return (like & ~labels).sum() * 2 < len(distinct)
