"""Numbers as people write them: with either decimal mark, and with thousands set apart."""

import polars as pl

from yieldledger.reading.options import Context

MARKS = {"point": ".", "comma": ","}

_SPACE = r"[\s'’]"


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
    return rf"^[+-]?[1-9]\d{{0,2}}([{mark}]\d{{2,3}})*[{mark}]\d{{3}}([{_other(mark)}]\d*)?$"


def _other(mark: str) -> str:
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


def is_decimal(
    mark: str, own: pl.Series, others: list[pl.Series], separator: str | None, context: Context
) -> bool | None:
    """Say whether `mark` is decimal in numbers like `1,234`, or None if nothing shows it.

    `own` is the attribute's cells and `others` is the rest of the file's.
    """
    if context.given.decimal:
        return MARKS[context.given.decimal] == mark
    for cells in ([own], others):
        if len(uses := _uses(mark, cells)) == 1:
            return uses.pop()
    other = _other(mark)
    # A separator tells the file's language: `;` goes with decimal commas, and `,` with points.
    likely_decimal = separator == "," if mark == "." else separator in (None, ";")
    unmixed = not own.str.contains(other, literal=True).any()
    if not likely_decimal and unmixed and _uses(other, others) == {True}:
        return False
    if mark == "." and likely_decimal:
        return True
    if earlier := context.recall(separator, "decimal") or context.options.decimal:
        return MARKS[earlier] == mark
    return True if mark == "." and separator not in (None, ";") else None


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
