"""Numbers as people write them: with either decimal mark, and with thousands set apart."""

from collections.abc import Callable

import polars as pl

from yieldledger.reading.options import Context

MARKS = {"point": ".", "comma": ","}

_SPACE = r"[\s'’]"


def plain_spelling(cells: pl.Series) -> pl.Series:
    """Drop the spaces and apostrophes between thousands, and use ASCII's digits and minus."""
    cells = cells.str.normalize("NFKC").str.replace("^[−–]", "-")
    spaced = cells.str.contains(rf"^[+-]?\d{{1,3}}({_SPACE}\d{{3}})+([.,]\d+)?$")
    if not spaced.any():
        return cells
    # A mark after spaced thousands is the decimal one, and a further zero keeps that plain.
    joined = cells.str.replace_all(_SPACE, "").str.replace(r"[.,](\d+)$", ".${1}0")
    return joined.zip_with(spaced.fill_null(False), cells)


def ambiguous(mark: str) -> str:
    """Match a number such as `1,234`, whose mark could be decimal or set thousands apart."""
    return rf"^[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$"


def _grouped(mark: str) -> str:
    """Match a number whose mark sets thousands apart, or lakhs as India does."""
    return rf"^[+-]?[1-9]\d{{0,2}}([{mark}]\d{{2,3}})*[{mark}]\d{{3}}([{_other(mark)}]\d*)?$"


def _other(mark: str) -> str:
    return "," if mark == "." else "."


def to_floats(cells: pl.Series, is_decimal: Callable[[str], bool]) -> pl.Series:
    """Read each cell that is a number. `is_decimal` is asked only about a mark that is in doubt."""
    text = pl.col(cells.name)
    spelling = text.str.replace(",", ".", literal=True)
    for mark in MARKS.values():
        if not cells.str.contains(mark, literal=True).any():
            continue
        grouped = text.str.contains(_grouped(mark))
        if cells.str.contains(ambiguous(mark)).any() and is_decimal(mark):
            grouped &= ~text.str.contains(ambiguous(mark))
        if cells.to_frame().select(grouped.any()).item():
            bare = text.str.replace_all(mark, "", literal=True).str.replace(",", ".", literal=True)
            spelling = pl.when(grouped).then(bare).otherwise(spelling)
    return cells.to_frame().select(spelling.cast(pl.Float64, strict=False)).to_series()


def decimal_or_not(
    mark: str, own: pl.Series, others: list[pl.Series], separator: str | None, context: Context
) -> bool | None:
    """Say whether `mark` is decimal in numbers like `1,234`, or None if nothing shows it.

    `own` is the attribute's cells and `others` is the rest of the file's.
    """
    if mark == "." and separator is None:
        return True
    if context.given.decimal:
        return MARKS[context.given.decimal] == mark
    for cells in ([own], others):
        if len(uses := _uses(mark, cells)) == 1:
            return uses.pop()
    other = _other(mark)
    # A separator tells the file's language: `;` goes with decimal commas, and `,` with points.
    likely_decimal = separator == ("," if mark == "." else ";")
    unmixed = not own.str.contains(other, literal=True).any()
    if separator and not likely_decimal and unmixed and _uses(other, others) == {True}:
        return False
    if mark == "." and likely_decimal:
        return True
    if earlier := context.recall(separator, "decimal") or context.options.decimal:
        return MARKS[earlier] == mark
    return True if mark == "." and separator != ";" else None


def _uses(mark: str, columns: list[pl.Series]) -> set[bool]:
    """Find how cells that leave no doubt use `mark`: True as decimal, False between thousands."""
    uses = set()
    for cells in columns:
        sure = cells.filter(~cells.str.contains(ambiguous(mark)))
        if sure.str.contains(rf"^[+-]?[\d{_other(mark)}]*[{mark}]\d+([eE][+-]?\d+)?$").any():
            uses.add(True)
        if sure.str.contains(_grouped(mark)).any():
            uses.add(False)
    return uses
