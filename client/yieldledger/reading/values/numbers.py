"""Numbers as people write them: with either decimal mark, and with thousands set apart."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading.context import ReadContext
from yieldledger.reading.grid import Place, TextGrid
from yieldledger.reading.options import Choice, Mark
from yieldledger.records.vocabulary import HARVEST, is_scaled, quantity

MARKS = {"point": ".", "comma": ","}

_SPACE = r"[\s'’]"
_WHOLE_UNITS = ("t", "kg", "q", "lb", "bu", "ha", "acre", "kg/ha", "hg/ha")
"""Harvest figures in these are mostly whole numbers, unlike those in t/ha or 1000 t."""


def bounds(floats: pl.Series) -> tuple[float, float]:
    low: Any = floats.min()
    high: Any = floats.max()
    return low or 0.0, high or 0.0


def without(values: pl.Series, absent: pl.Series) -> pl.Series:
    return values.set(absent.fill_null(False), None) if absent.any() else values


def plain_spelling(cells: pl.Series) -> pl.Series:
    """Drop the spaces and apostrophes between thousands, and use ASCII's digits and minus."""
    cells = cells.str.replace_many([*"０１２３４５６７８９．−–"], [*"0123456789.--"])
    spaced = cells.str.contains(rf"^[+-]?\d{{1,3}}({_SPACE}\d{{3}})+([.,]\d+)?$")
    return cells.str.replace_all(_SPACE, "").zip_with(spaced.fill_null(False), cells)


def ambiguous(mark: str) -> str:
    """Match a number such as `1,234`, whose mark could be decimal or set thousands apart."""
    return rf"^[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$"


def _grouped(mark: str) -> str:
    """Match a number whose mark sets thousands apart, or lakhs as India does."""
    return rf"^[+-]?[1-9]\d{{0,2}}([{mark}]\d{{2,3}})*[{mark}]\d{{3}}([{other(mark)}]\d*)?$"


def other(mark: str) -> str:
    return "," if mark == "." else "."


def simple_floats(cells: pl.Series) -> pl.Series:
    """Read each number that has at most one mark, as if that were decimal. Others give null."""
    return cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def any_floats(cells: pl.Series) -> pl.Series:
    """Read the simple numbers, and those whose marks can only be setting thousands apart."""
    floats = simple_floats(cells)
    for mark in MARKS.values():
        bare = simple_floats(cells.str.replace_all(mark, "", literal=True))
        grouped = floats.is_null() & cells.str.contains(_grouped(mark))
        floats = bare.zip_with(grouped.fill_null(False), floats)
    return floats


def uses(mark: str, columns: list[pl.Series]) -> set[bool]:
    """Find how cells that leave no doubt use `mark`: True as decimal, False between thousands."""
    found = set()
    for cells in columns:
        marked = cells.filter(cells.str.contains(mark, literal=True))
        sure = marked.filter(~marked.str.contains(ambiguous(mark)))
        if sure.str.contains(rf"^[+-]?[\d{other(mark)}\s]*[{mark}]\d+([eE][+-]?\d+)?$").any():
            found.add(True)
        if sure.str.contains(_grouped(mark)).any():
            found.add(False)
    return found


@dataclass
class NumberColumn:
    """One attribute's numbers in one file, and what says whether their `1,234` is a thousand."""

    name: str
    unit: str | None
    texts: pl.Series
    grid: TextGrid
    others: list[pl.Series]
    """The file's other columns."""
    context: ReadContext
    given: Mark | None
    remembered: Mark | None
    """The decimal mark of this attribute alone, by an option and by the dataset."""

    def doubtful(self, plain: bool) -> Iterator[tuple[str, pl.Series]]:
        """Give each mark that could be decimal or set thousands apart, and the cells where."""
        stated = self.context.given.decimal
        for mark in "." if plain else ",.":
            if stated and (MARKS[stated] == mark) in uses(mark, [self.texts]):
                self.context.use("decimal")  # It is true of the file, at least.
            if (plain and self._shows_points()) or (self._is_typed(mark) and not self.grid.sheet):
                return
            pattern = ambiguous(mark)
            if self._is_typed(mark):
                # A workbook's own numbers never end in a zero after the point, so `12.500` was
                # typed. `12.501` may have been too, but can't be told from a number.
                pattern = pattern.replace(r"\d{3}$", r"\d\d0$")
            if (cells := self.texts.str.contains(pattern).fill_null(False)).any():
                self.context.use("decimal")
                yield mark, cells

    def is_decimal(self, mark: str, doubtful: pl.Series) -> bool | None:
        """Say whether `mark` is decimal in the doubtful cells, or None if nothing settles it."""
        texts = self.texts
        if typed := self._is_typed(mark):
            texts = texts.filter(texts.str.contains(r"\.\d*0$"))
        own = uses(mark, [texts])
        mixed = bool(own) or texts.str.contains(other(mark), literal=True).any()
        if not mixed and self._may_be_thousands(mark):
            if said := self._said_of_thousands():
                return MARKS[said] == mark
            if self.name not in self.context.attributes:  # Else `fetch` may have written them.
                return None
        if self.given:
            decimal: bool | None = MARKS[self.given] == mark
        elif len(own) == 1:
            decimal = True in own
        else:
            decimal = self._by_the_file(mark, doubtful, mixed)
        return None if typed and not decimal else decimal

    def _said_of_thousands(self) -> str | None:
        """What was said of a file with semicolons, or of another column, says nothing of these."""
        key = f"decimal of {self.name}"
        if said := self.given or self.context.given.decimal or self.context.recall(",", key):
            self.context.learn(",", key, said)
        return said

    def _by_the_file(self, mark: str, doubtful: pl.Series, mixed: bool) -> bool | None:
        """Settle a column that can't settle itself. A `mixed` one also shows other styles."""
        if not mixed and self._is_as_fetched(mark):
            if self._is_large and not self._points:
                self._say_guess(mark, doubtful, True)
            return True
        stated = self.context.given.decimal or self.remembered or self.context.options.decimal
        if stated or self.grid.export.decimal_point:
            decimal = MARKS[stated or "point"] == mark
            return None if self._is_small and not decimal else decimal
        guessed = None if mixed else self._by_other_columns(mark)
        if guessed is not None:
            self._say_guess(mark, doubtful, guessed)
        return guessed

    def ambiguity(self, mark: str, doubtful: pl.Series, place: Place) -> InputError:
        typed = self._is_typed(mark)
        # Where the whole file's mark is stated and doesn't fit, this attribute needs its own.
        key = self.name if self.context.options.decimal and not typed else None
        text = self.texts.filter(doubtful)[0]
        choices = [
            Choice("decimals" if key else "decimal", name, key, _figure(text, mark, own == mark))
            for name, own in MARKS.items()
            if own == mark or not typed
        ]
        code = "typed-number" if typed else "ambiguous-number"
        return InputError(code, **place, mark=mark, name=self.name, choices=choices)

    def _shows_points(self) -> bool:
        """Tell at a glance that the points are decimal, as they nearly always are."""
        if self.given or not self.grid.separator:
            return False
        first = " ".join(filter(None, self.texts.head(100)))
        return bool(re.search(r"\.(\d\d?|\d{4,})\b|\b0\.", first))

    def _is_typed(self, mark: str) -> bool:
        """Say whether the mark is also that of the format's own numbers."""
        return mark == "." and not self.grid.separator

    def _may_be_thousands(self, mark: str) -> bool:
        """Tonnes and hectares are seldom all given to three decimals, even between commas."""
        if (mark, self.grid.separator) != (".", ",") or self.grid.export.name:
            return False
        unscaled = quantity(self.name) != "yield" and not is_scaled(self.name)
        whole = self.unit in _WHOLE_UNITS if self.unit else unscaled
        return whole and self._is_large and not self.texts.str.contains(r"\d{4}").any()

    def _is_as_fetched(self, mark: str) -> bool:
        """Say whether `fetch` could have written these, whatever the dataset remembers."""
        if (mark, self.grid.separator) != (".", ",") or self.context.given.decimal:
            return False
        thousands = self._is_large and self.texts.str.contains(r"\.\d\d0$").any()
        return self._is_english and (bool(self._points) or not thousands)

    def _by_other_columns(self, mark: str) -> bool | None:
        """Others may have typed the other columns, so they count only with a second sign."""
        return self._of_points() if mark == "." else self._of_commas()

    def _of_points(self) -> bool | None:
        if self._is_english and self.grid.separator not in (None, ";"):
            return True if self._points or self._is_small or self.grid.separator == " " else None
        return True if self._points == {True} and self._is_small else None

    def _of_commas(self) -> bool | None:
        if self.grid.separator == "," and self._is_english and (self._points or self._commas):
            return False
        earlier = self.context.recall(self.grid.separator, "decimal") == "comma"
        as_before = earlier and self.name in self.context.attributes and not self._is_large
        return True if as_before or (self._commas == {True} and self._is_small) else None

    def _say_guess(self, mark: str, doubtful: pl.Series, decimal: bool) -> None:
        cell = self.texts.filter(doubtful)[0]
        figure = _figure(cell, mark, decimal)
        self.context.guess(Problem.of("guess-number", name=self.name, cell=cell, figure=figure))

    @cached_property
    def _points(self) -> set[bool]:
        return uses(".", self.others)

    @cached_property
    def _commas(self) -> set[bool]:
        return uses(",", self.others)

    @property
    def _is_english(self) -> bool:
        """No column has a decimal comma, or points between thousands."""
        return True not in self._commas and False not in self._points

    @property
    def _is_small(self) -> bool:
        """A thousand is more than any field or weather could give this attribute."""
        measured = quantity(self.name)
        return self.unit in ("t/ha", "°C", "°F", "%") or measured in ("tmax", "tmin", "ndvi")

    @property
    def _is_large(self) -> bool:
        """This attribute's figures often run to thousands."""
        return quantity(self.name) in HARVEST and not self._is_small


def _figure(text: str, mark: str, decimal: bool) -> Problem:
    return Problem.of("gives-figure", figure=float(text.replace(mark, "." if decimal else "")))
