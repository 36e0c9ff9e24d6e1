"""Numbers as people write them: with either decimal mark, and with thousands set apart."""

import polars as pl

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
