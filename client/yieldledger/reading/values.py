"""An attribute's cells into numbers or text, with missing-value marks made absent."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Literal

import polars as pl

from yieldledger.reading import numbers
from yieldledger.reading.cells import Cells
from yieldledger.reading.grid import CONTROL, UNCALCULATED
from yieldledger.reading.options import Context
from yieldledger.records.csv import unguard_column

_NO_TEXT = r"(?i)^(n/?a|n\.a\.|nan|<na>|null|[-–—.…:?]+)$"
_NO_NUMBER = r"(?i)^(none|n[./]?[cd]\.?|s/o)$"  # As text, `ND` is North Dakota.
_SENTINELS = (-999.0, -9999.0, -99999.0)
_FORMULA_ERROR = r"^(#(N/A|[A-Z/0]+[!?]|#+)|Err:\d+)$|^" + UNCALCULATED
_NUMBER_LIKE = r"^([<>~≈$€]|\pL+\.? )? ?[+-]?\d[\d.,\s]*(\pL[\pL/ ]{0,8}|[%*°]\pL?)?$"
_EXACT = 2.0**53


def read_values(
    cells: Cells,
    expected: Literal["number", "text"] | None,
    marks: Sequence[str],
    others: list[pl.Series],
    context: Context,
) -> pl.Series:
    """Give a Float64 or a String series. Where no type is expected, the cells decide."""
    values = None if expected == "text" else _numbers(cells, expected, marks, others, context)
    if values is None:
        values = _texts(cells, marks)
    if count := values.null_count() - cells.texts.null_count():
        found = cells.texts.filter(values.is_null()).drop_nulls().unique().sort()
        context.note(f"{cells.name}: {count:,} marked as missing ({', '.join(found[:5])}).")
    return values


def _texts(cells: Cells, marks: Sequence[str]) -> pl.Series:
    texts = _without(cells.texts, _is_mark(cells.texts, marks))
    _check_formulas(cells, texts)
    cells.check(texts.str.contains(CONTROL), "holds a control character")
    return unguard_column(texts).str.normalize("NFC").str.replace_all("\r\n?", "\n")


def _numbers(
    cells: Cells,
    expected: str | None,
    marks: Sequence[str],
    others: list[pl.Series],
    context: Context,
) -> pl.Series | None:
    """Read the cells as numbers, or give None if they are text and no number is expected."""
    texts = cells.texts
    floats = texts.cast(pl.Float64, strict=False)
    if not _is_whole(floats, texts):
        odd = texts.filter(floats.is_null()).unique()
        absent = odd.filter(_is_mark(odd, marks) | odd.str.contains(_NO_NUMBER))
        texts = _without(texts, texts.is_in(absent.to_list()))
    if expected is None and _is_text(texts, floats):
        return None
    if cells.pieces[0].grid.sheet:
        _check_typed_points(cells, texts, context)
    # Between commas, as in a typed file, plain numbers leave no doubt about their points.
    points = not cells.separator or (cells.separator == "," and context.given.decimal != "comma")
    if not (points and _is_whole(floats, texts)):
        floats = _from_any_spelling(cells, texts, others, context)
    _check_size(cells, texts, floats)
    for mark in _sentinels(marks):
        floats = _without(floats, floats == mark)
    zero = (floats == 0).fill_null(False)  # Minus zero too.
    return _without(floats.set(zero, 0.0) if zero.any() else floats, floats.is_nan())


def _check_typed_points(cells: Cells, texts: pl.Series, context: Context) -> None:
    """A workbook's own numbers never end in a zero after the point, so `12.500` was typed.

    `12.501` may have been too, but can't be told from a number. So no point sets thousands apart.
    """
    typed = texts.str.contains(r"\.\d*0$").fill_null(False)
    doubtful = typed & texts.str.contains(numbers.ambiguous("."))
    if doubtful.any() and not numbers.is_decimal(".", texts.filter(typed), [], None, context):
        cells.refuse(
            doubtful,
            "is text, and ambiguous: '.' could be its decimal mark or set thousands apart",
            "Make such cells numbers in the workbook or, if it is decimal, give --decimal point.",
        )


def _from_any_spelling(
    cells: Cells, texts: pl.Series, others: list[pl.Series], context: Context
) -> pl.Series:
    floats = numbers.simple_floats(texts)
    if not _is_whole(floats, texts):
        _check_formulas(cells, texts)
        texts = numbers.plain_spelling(texts)
        floats = numbers.any_floats(texts)
        cells.check(
            floats.is_null() & texts.is_not_null(),
            f"is not a number, and {cells.name} holds numbers",
            f"Correct it; a unit belongs in the header. If it means 'no figure', give --missing "
            f"{cells.name}=MARK. If a new column holds text, give --text {cells.name}.",
        )
    for mark in ",." if cells.separator else ",":
        doubtful = texts.str.contains(numbers.ambiguous(mark)).fill_null(False)
        decimal = not doubtful.any() or numbers.is_decimal(
            mark, texts, others, cells.separator, context
        )
        if decimal is None:
            cells.refuse(
                doubtful,
                f"is ambiguous: {mark!r} could be its decimal mark or set thousands apart",
                "Say which mark is the decimal one: --decimal comma or --decimal point.",
            )
        if not decimal:
            floats = (floats * 1000).round().zip_with(doubtful, floats)
    if cells.separator == ";" and texts.str.contains(r"^-?\d+,\d\d?$").any():
        context.learn(cells.separator, "decimal", "comma")
    return floats


def _is_whole(floats: pl.Series, texts: pl.Series) -> bool:
    return floats.null_count() == texts.null_count()


def _is_mark(texts: pl.Series, marks: Sequence[str]) -> pl.Series:
    return texts.str.contains(_NO_TEXT) | texts.str.to_lowercase().is_in([*map(str.lower, marks)])


def _check_formulas(cells: Cells, texts: pl.Series) -> None:
    cells.check(
        texts.str.contains(_FORMULA_ERROR),
        "is a formula error, or a formula that was never calculated",
        "Mend it and save the file again, or read it as absent with --missing MARK.",
    )


def _without(values: pl.Series, absent: pl.Series) -> pl.Series:
    return values.set(absent.fill_null(False), None) if absent.any() else values


def _sentinels(marks: Sequence[str]) -> list[float]:
    """Give the numbers that mean "no figure". An empty mark turns the usual ones off."""
    own = numbers.simple_floats(pl.Series(marks, dtype=pl.String)).drop_nulls() if marks else ()
    return [*own, *(() if "" in marks else _SENTINELS)]


def _is_text(texts: pl.Series, floats: pl.Series) -> bool:
    """Codes with leading zeros are text, and so is a column with more words than numbers."""
    if _is_whole(floats, texts):
        return bool((floats % 1 == 0).all() and texts.str.contains(r"^0\d+$").any())
    distinct = texts.drop_nulls().unique()
    like = distinct.str.contains(_NUMBER_LIKE) | numbers.simple_floats(distinct).is_not_null()
    labels = distinct.str.contains(r"^\pL+ \d+$|^0\d+$")  # As in `zone 4` and `007`.
    return (like & ~labels).sum() * 2 < len(distinct)


def _check_size(cells: Cells, texts: pl.Series, floats: pl.Series) -> None:
    large = (floats >= _EXACT) | (floats <= -_EXACT)
    if not large.any():
        return
    cells.check(floats.is_infinite(), "is infinite, or too large for a number")
    digits = texts.str.extract(r"^([+-]?[\d\s,']+)(?:\.0*)?$").str.replace_all(r"[\s,']", "")
    whole = digits.filter(large).drop_nulls().unique()
    cells.check(
        large & digits.is_in([text for text in whole if Decimal(text) != Decimal(float(text))]),
        "has more digits than a number can hold exactly",
        f"If it is a code, give --text {cells.name}.",
    )
