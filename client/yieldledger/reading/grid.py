"""A rectangle of text under a header: what every format is read into."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading.exports import PLAIN, Export
from yieldledger.reading.options import Choice
from yieldledger.records.vocabulary import role_of, slug

HEAD = 100
"""The header is among this many first rows."""

FIGURE = r"^-?\d[\d.,\s]*$"
CONTROL = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]"
FOOTNOTE = r"(?i)^\s*([#*`]|(sources?|notes?|nb|fuente|fonte|notas?)\b.*:)"
UNCALCULATED = "#UNCALCULATED"
"""Stands in a grid for a formula that has no result."""
MERGED = "#MERGED"
"""Before a number that is merged down from the cell above. Only a year holds for both rows."""

Rows = Sequence[Sequence[str | None]]
Place = dict[str, Any]
"""A problem's `file`, `sheet`, `line` and `column`, and `where`, which words them."""


def in_file(file: str) -> Place:
    return {"file": file, "where": file}


def at_line(file: str, line: int) -> Place:
    return {"file": file, "line": line, "where": Problem.of("at-line", within=file, line=line)}


@contextmanager
def located(place: Place) -> Iterator[None]:
    """Give a place to the errors of code that sees only a cell's text."""
    try:
        yield
    except InputError as error:
        raise placed(error, place) from error


def placed(error: InputError, place: Place) -> InputError:
    return InputError(error.problem.code, **(error.problem.values | place))


@dataclass(frozen=True, eq=False)
class TextGrid:
    """One table of a file. The columns of `cells` are String, in the order of `header`."""

    file: str
    header: list[str]
    cells: pl.DataFrame
    lines: pl.Series
    """Where each row is in the source."""
    separator: str | None = None
    """None where the format has numbers of its own, which are spelt here with a point."""
    above: Rows = ()
    below: Sequence[str] = ()
    """The footnotes."""
    sheet: str | None = None
    other_sheets: Mapping[str, bool] = field(default_factory=dict)
    """The workbook's other tables, and whether each has this one's header."""
    days_from_1904: bool = False
    """The workbook counts its dates from 1904, not 1900."""
    stem: str = ""
    in_folder: bool = False
    named: Mapping[str, str] = field(default_factory=dict)
    """The `zone`, the `attribute` and the `year` that the file's name gives."""
    export: Export = PLAIN

    @property
    def preamble(self) -> str:
        return "\n".join(" ".join(filter(None, row)) for row in self.above)

    def place(self, line: int | None = None, header: str | None = None) -> Place:
        place = in_file(self.file)
        if self.sheet:
            where = Problem.of("at-sheet", file=self.file, sheet=self.sheet)
            place |= {"sheet": self.sheet, "where": where}
        turned = self.export.transposed
        if line is not None:
            code = "at-turned-line" if turned else "at-line" if self.separator else "at-row"
            place |= {"line": line, "where": Problem.of(code, within=place["where"], line=line)}
        if header:
            code = "at-turned-column" if turned else "at-column"
            where = Problem.of(code, within=place["where"], column=header)
            place |= {"column": header, "where": where}
        return place

    @property
    def sheet_choices(self) -> list[Choice]:
        """Offer the sheets of other tables, since one that can't be read may be a working copy."""
        unlike = [name for name, alike in self.other_sheets.items() if not alike]
        return [Choice("sheet", name, gives=Problem("gives-one-sheet")) for name in unlike]

    def find(self, header: str) -> int | None:
        slugs = list(map(slug, self.header))
        return slugs.index(slug(header)) if slug(header) in slugs else None

    def column(self, at: int) -> pl.Series:
        return self.cells.to_series(at)

    def examples(self, at: int) -> list[str]:
        """Give the first distinct cells of a column, which are enough to tell its kind."""
        return self.column(at).drop_nulls().unique(maintain_order=True).head(HEAD).to_list()

    def rows_where(self, wanted: pl.Series) -> "TextGrid":
        if wanted.all(ignore_nulls=False):
            return self
        return replace(self, cells=self.cells.filter(wanted), lines=self.lines.filter(wanted))


def distinct_rows(cells: pl.DataFrame) -> tuple[list[tuple[Any, ...]], pl.Series]:
    """Give the distinct rows, which are far fewer, and each row's position among them."""
    rows = cells.lazy()
    distinct = rows.unique(maintain_order=True).collect(engine="streaming")
    lookup = distinct.lazy().with_row_index("position")
    matched = rows.join(lookup, cells.columns, "left", nulls_equal=True, maintain_order="left")
    return distinct.rows(), matched.select("position").collect(engine="streaming").to_series()


def filled(row: Sequence[str | None]) -> list[str]:
    return list(filter(None, map(str.strip, filter(None, row))))


def find_header(head: Rows) -> int:
    """Find the header among the first rows: the fullest that names a zone, a year or the like."""
    start = _after_coordinates(head)
    rows = list(map(filled, head[start:]))
    sizes = sorted(map(len, rows))
    # One row that is wider than all the others is the header of a sparse table, or a fault.
    widest = sizes[-2] if len(sizes) > 2 and sizes[-2] > 1 else sizes[-1]
    named = []
    for index, row in enumerate(rows):
        if len(row) > 1 and any(role_of(cell) for cell in row if not cell.startswith("#")):
            named.append(index)
        if len(row) >= widest and any(re.fullmatch(FIGURE, cell) for cell in row):
            break  # The figures have begun.
    if named:
        best = max(named, key=lambda index: len(rows[index]))
        # A header that spans columns has few cells, and the rest in the rows below it.
        below = [row for row in head[start + best + 1 :][:2] if not filled(row[:1])]
        if max(len(rows[best]), *map(len, map(filled, below)), 0) * 2 > widest:
            return start + best
    # The corner above the zones may be empty.
    enough = min(widest, max(widest - 1, 2))
    return start + next(index for index, row in enumerate(rows) if len(row) >= enough)


def _after_coordinates(head: Rows) -> int:
    """Pass over a block that only places the table below it, as weather services write."""
    first = set(map(slug, filled(head[0])))
    if first.isdisjoint(("lat", "latitude")) or any(
        role_of(n) not in (None, "zone") for n in first
    ):
        return 0
    for index in range(2, len(head)):
        if not filled(head[index - 1]) and any(map(role_of, filled(head[index]))):
            return index
    return 0
