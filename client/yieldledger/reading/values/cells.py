"""An attribute's cells into numbers or text. Each can be traced back to its place in the file."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import groupby
from typing import Literal, TypeVar

import polars as pl

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading.context import ReadContext
from yieldledger.reading.grid import CONTROL, UNCALCULATED, Place, TextGrid
from yieldledger.reading.layouts.headings import attribute_name
from yieldledger.reading.layouts.roles import time_choices
from yieldledger.reading.layouts.slices import Slice
from yieldledger.reading.layouts.zones import YEAR_IN_NAME
from yieldledger.reading.options import EVERY, Choice, as_role, shown
from yieldledger.reading.values import codes, numbers
from yieldledger.reading.values.numbers import bounds, without
from yieldledger.records.csv import unguard_column
from yieldledger.records.vocabulary import meaning, quantity, split_unit

T = TypeVar("T")

_NO_TEXT = r"(?i)^(n/?a|n\.a\.|nan|<na>|null|[-–—.…:?]+)$"
_NO_NUMBER = r"(?i)^(none|n[./]?[cd]\.?|s/o|: ?[a-z@]{1,3})$"  # As text, `ND` is North Dakota.
_TRACE = r"(?i)^(t|tr\.?|traces?|ip|< ?0[.,](1|0[15]))$"
_FORMULA_ERROR = r"^(#(N/A|[A-Z/0]+[!?]|#+)|Err:\d+)$|^" + UNCALCULATED
_NUMBER_LIKE = r"^([<>~≈$€]|\pL+\.? )? ?[+-]?\d[\d.,\s]*(\(?\pL[\pL/ ]{0,8}\)?|[%*°]\pL?)?$"
_LABEL = r"^\pL+ \d+$|^0\d+$|^[\d.]+\.\d\d?\.\d+$"  # As `zone 4`, `007` and `1.19.6` are.
_EXACT = 2.0**53
_FEW_MARKS = 4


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
        return [Choice("file_names", "*{year}*", gives=as_role(year[0], "year"))]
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
        texts = without(self.cells.texts, self._is_mark(self.cells.texts))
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
            texts = without(texts, texts.is_in(absent.to_list()))
            texts = self._without_forecasts(texts)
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
        return without(floats.set(zero, 0.0) if zero.any() else floats, floats.is_nan())

    def _is_mark(self, texts: pl.Series) -> pl.Series:
        marks = [*map(str.lower, self.marks)]
        return texts.str.contains(_NO_TEXT) | texts.str.to_lowercase().is_in(marks)

    def _without_forecasts(self, texts: pl.Series) -> pl.Series:
        flagged = self.cells.grid.export.forecast
        if not flagged or not (forecasts := texts.str.contains(flagged)).any():
            return texts
        self.context.note(Problem.of("left-out-forecasts", name=self.name, count=forecasts.sum()))
        return without(texts, forecasts)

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
                raise self._not_a_number(wrong)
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

    def _not_a_number(self, wrong: pl.Series) -> InputError:
        """A cell with a digit in it holds a figure, which `missing` would lose."""
        place, choices = self.cells.first(wrong), []
        if not re.search(r"\d", place["cell"]):
            choices.append(self._no_figure(place["cell"]))
        words = self.cells.texts.filter(wrong)
        labelled = words.n_unique() > _FEW_MARKS and len(words) > self.cells.texts.count() / 4
        measured = self.unit or (quantity(self.name) and not labelled)
        if not (measured or self.name in self.context.attributes):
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
        if max(map(abs, bounds(floats))) < _EXACT:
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
            floats = without(floats, floats.is_in(stated))
        if "" in self.marks:
            if codes.has_any(floats, self.name):
                self.use_marks(pl.Series([""]))
            return floats
        floats, doubtful = codes.taken_out(floats, self.name, self.unit)
        if doubtful is None:
            return floats
        place = self.cells.first(doubtful)
        kept = Choice("missing", "", self.name, shown(place["cell"]))
        raise InputError("code-or-figure", **place, choices=[self._no_figure(place["cell"]), kept])


def _as_numbers(marks: list[str]) -> list[float]:
    return [
        float(mark.replace(",", ".")) for mark in marks if re.fullmatch(r"[+-]?\d+([.,]\d*)?", mark)
    ]


def _is_whole(floats: pl.Series, texts: pl.Series) -> bool:
    return floats.null_count() == texts.null_count()


def _is_text(texts: pl.Series, floats: pl.Series) -> bool:
    """Codes with leading zeros are text, and so is a column with more words than numbers."""
    if _is_whole(floats, texts):
        return bool((floats % 1 == 0).all() and texts.str.contains(r"^0\d+$").any())
    distinct = texts.drop_nulls().unique()
    like = distinct.str.contains(_NUMBER_LIKE) | numbers.simple_floats(distinct).is_not_null()
    return (like & ~distinct.str.contains(_LABEL)).sum() * 2 < len(distinct)
