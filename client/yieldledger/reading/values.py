"""An attribute's cells into numbers or text, with missing-value marks made absent."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Literal, NoReturn

import polars as pl

from yieldledger.errors import InputError
from yieldledger.reading import numbers
from yieldledger.reading.options import Context
from yieldledger.reading.pieces import Piece
from yieldledger.reading.places import CONTROL
from yieldledger.reading.workbook import UNCALCULATED
from yieldledger.writing import unguard_column

_NO_TEXT = r"(?i)^(n/?a|n\.a\.|nan|<na>|null|[-–—.…:?]+)$"
_NO_NUMBER = r"(?i)^(none|n[./]?[cd]\.?|s/o)$"  # As text, `ND` is North Dakota.
_SENTINELS = (-999.0, -9999.0, -99999.0)
_FORMULA_ERROR = r"^(#(N/A|[A-Z/0]+[!?]|#+)|Err:\d+)$|^" + UNCALCULATED
_NUMBER_LIKE = r"^([<>~≈$€]|\pL+\.? )? ?[+-]?\d[\d.,\s]*(\pL[\pL/ ]{0,8}|[%*°]\pL?)?$"
_EXACT = 2**53


@dataclass(frozen=True)
class Cells:
    """All of an attribute's cells in a file, in the order of its pieces."""

    name: str
    pieces: list[Piece]

    @cached_property
    def texts(self) -> pl.Series:
        return pl.concat([piece.cells.alias("cell") for piece in self.pieces])

    @property
    def separator(self) -> str | None:
        return self.pieces[0].grid.separator

    @property
    def is_aside(self) -> bool:
        return all(piece.aside for piece in self.pieces)

    def locate(self, position: int) -> tuple[Piece, int]:
        """Give the piece that holds a cell, and the cell's line."""
        for piece in self.pieces:
            if position < len(piece.cells):
                break
            position -= len(piece.cells)
        return piece, piece.rows["line"][position]

    def refuse(self, wrong: pl.Series, problem: str, advice: str | None = None) -> NoReturn:
        position = wrong.arg_true()[0]
        piece, line = self.locate(position)
        place = piece.grid.place(line, piece.header)
        raise InputError(f"{place}: {self.texts[position][:60]!r} {problem}.", advice)

    def check(self, wrong: pl.Series, problem: str, advice: str | None = None) -> None:
        if wrong.any():
            self.refuse(wrong, problem, advice)


def read_values(
    cells: Cells,
    expected: Literal["number", "text"] | None,
    marks: Sequence[str],
    others: list[pl.Series],
    context: Context,
) -> pl.Series:
    """Give a Float64 or a String series. Where no type is expected, the cells decide."""
    texts = cells.texts
    floats = texts.cast(pl.Float64, strict=False)
    plain = floats.null_count() == texts.null_count()
    if not plain or expected == "text":
        texts = _without_marks(cells, marks)
    if expected == "text" or (expected is None and _is_text(texts, floats, plain)):
        cells.check(texts.str.contains(CONTROL), "holds a control character")
        values = unguard_column(texts).str.normalize("NFC").str.replace_all("\r\n?", "\n")
    else:
        points = cells.separator in (",", None) and context.given.decimal != "comma"
        if not (plain and points):
            texts = numbers.plain_spelling(_without(texts, texts.str.contains(_NO_NUMBER)))
            floats = _from_any_spelling(texts, cells, others, context)
        _check_numbers(cells, texts, floats)
        values = _without(floats, floats.is_in(_sentinels(marks)) | floats.is_nan())
        values = values.set(values == 0, 0.0)  # Minus zero is zero.
    _note_absent(cells, values, context)
    return values


def _without_marks(cells: Cells, marks: Sequence[str]) -> pl.Series:
    texts = _without(cells.texts, cells.texts.str.contains(_NO_TEXT))
    if marks:
        texts = _without(texts, texts.str.to_lowercase().is_in([mark.lower() for mark in marks]))
    cells.check(
        texts.str.contains(_FORMULA_ERROR),
        "is a formula error, or a formula that was never calculated",
        "Mend it and save the file again, or read it as absent with --missing MARK.",
    )
    return texts


def _without(values: pl.Series, absent: pl.Series) -> pl.Series:
    return values.set(absent.fill_null(False), None) if absent.any() else values


def _sentinels(marks: Sequence[str]) -> list[float]:
    """Give the numbers that mean "no figure". An empty mark turns the usual ones off."""
    spelt = pl.Series(marks, dtype=pl.String).str.replace(",", ".")
    return [*_SENTINELS * ("" not in marks), *spelt.cast(pl.Float64, strict=False).drop_nulls()]


def _is_text(texts: pl.Series, floats: pl.Series, plain: bool) -> bool:
    """Codes with leading zeros are text, and so is a column with more words than numbers."""
    if (floats == floats.floor()).all() and texts.str.contains(r"^0\d+$").any():
        return True
    if plain:
        return False
    distinct = texts.drop_nulls().unique()
    distinct = distinct.filter(~distinct.str.contains(_NO_NUMBER))
    like = (
        distinct.str.contains(_NUMBER_LIKE) | distinct.cast(pl.Float64, strict=False).is_not_null()
    )
    labels = distinct.str.contains(r"^\pL+ \d+$")  # As in `zone 4`.
    return (like & ~labels).sum() * 2 < len(distinct)


def _from_any_spelling(
    texts: pl.Series, cells: Cells, others: list[pl.Series], context: Context
) -> pl.Series:
    def is_decimal(mark: str) -> bool:
        answer = numbers.decimal_or_not(mark, texts, others, cells.separator, context)
        if answer is None:
            cells.refuse(
                texts.str.contains(numbers.ambiguous(mark)),
                f"is ambiguous: {mark!r} could be its decimal mark or set thousands apart",
                "Say which mark is the decimal one: --decimal comma or --decimal point.",
            )
        return answer

    if cells.separator == ";" and texts.str.contains(r"^-?\d+,\d\d?$").any():
        context.learn(cells.separator, "decimal", "comma")
    return numbers.to_floats(texts, is_decimal)


def _check_numbers(cells: Cells, texts: pl.Series, floats: pl.Series) -> None:
    cells.check(
        floats.is_null() & texts.is_not_null(),
        f"is not a number, and {cells.name} holds numbers",
        f"Correct it; a unit belongs in the header. If it means 'no figure', give --missing "
        f"{cells.name}=MARK. If a new column holds text, give --text {cells.name}.",
    )
    cells.check(floats.is_infinite(), "is infinite, or too large for a number")
    large = (floats.abs() >= _EXACT).fill_null(False)
    if large.any():
        digits = texts.filter(large).str.extract(r"^([+-]?\d+)(?:[.,]0*)?$").drop_nulls()
        inexact = [text for text in digits.unique() if Decimal(text) != Decimal(float(text))]
        cells.check(
            texts.str.extract(r"^([+-]?\d+)").is_in(inexact),
            "has more digits than a number can hold exactly",
            f"If it is a code, give --text {cells.name}.",
        )


def _note_absent(cells: Cells, values: pl.Series, context: Context) -> None:
    if count := values.null_count() - cells.texts.null_count():
        marks = cells.texts.filter(values.is_null()).drop_nulls().unique().sort()
        context.note(f"{cells.name}: {count:,} marked as missing ({', '.join(marks[:5])}).")
