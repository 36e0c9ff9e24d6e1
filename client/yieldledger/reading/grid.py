"""A rectangle of text under a header: what every format is read into."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from textwrap import shorten

import polars as pl

from yieldledger.errors import InputError
from yieldledger.reading import limits
from yieldledger.reading.layouts import PLAIN, Layout, recognise
from yieldledger.reading.options import Context
from yieldledger.records.csv import unguard
from yieldledger.records.vocabulary import is_unit, role_of, slug

HEAD = 100
"""The header is among this many first rows."""

FIGURE = r"^-?\d[\d.,\s]*$"
CONTROL = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]"
UNCALCULATED = "#UNCALCULATED"
"""Stands in a grid for a formula that has no result."""
FILL_IN = "Fill it in on every row."

Rows = Sequence[Sequence[str | None]]


@dataclass(frozen=True)
class Grid:
    """One table of a file. The columns of `cells` are String, in the order of `header`."""

    source: str
    """The file, and the sheet, as messages name them."""
    header: list[str]
    cells: pl.DataFrame
    lines: pl.Series
    """Where each row is in the source."""
    separator: str | None = None
    """None where the format has numbers of its own, which are spelt here with a point."""
    above: Rows = ()
    sheet: str | None = None
    stem: str = ""
    layout: Layout = PLAIN

    @property
    def preamble(self) -> str:
        return "\n".join(" ".join(filter(None, row)) for row in self.above)

    def place(self, line: int, header: str | None = None) -> str:
        row = "column" if self.layout.transposed else "line" if self.separator else "row"
        across = "row" if self.layout.transposed else "column"
        return f"{self.source}, {row} {line}" + (f", {across} {header!r}" if header else "")

    def find(self, header: str) -> int | None:
        slugs = list(map(slug, self.header))
        return slugs.index(slug(header)) if slug(header) in slugs else None

    def rows_where(self, wanted: pl.Series) -> "Grid":
        if wanted.all(ignore_nulls=False):
            return self
        return replace(self, cells=self.cells.filter(wanted), lines=self.lines.filter(wanted))


def filled(row: Sequence[str | None]) -> list[str]:
    return [text for cell in row if cell and (text := cell.strip())]


def find_header(head: Rows) -> int:
    """Find the header among the first rows: the fullest that names a zone, a year or the like."""
    rows = list(map(filled, head))
    sizes = sorted(map(len, rows))
    # One row that is wider than all the others is the header of a sparse table, or a fault.
    widest = sizes[-2] if len(sizes) > 2 and sizes[-2] > 1 else sizes[-1]
    named = []
    for index, row in enumerate(rows):
        if len(row) > 1 and any(role_of(cell) for cell in row if not cell.startswith("#")):
            named.append(index)
        if len(row) >= widest and any(re.fullmatch(FIGURE, cell) for cell in row):
            break  # The figures have begun.
    best = max(named, key=lambda index: len(rows[index]), default=None)
    if best is not None and len(rows[best]) * 2 > widest:
        return best
    # The corner above the zones may be empty.
    return next(i for i, row in enumerate(rows) if len(row) >= min(widest, max(widest - 1, 2)))


def tidy(grid: Grid, context: Context) -> Grid:
    """Recognise the export, and leave one clean header over the rows that hold something."""
    _check_cell_lengths(grid)
    cells = _stripped(grid.cells)
    header = [" ".join(unguard(name).split()) for name in grid.header]
    grid = replace(grid, header=header, cells=cells)
    grid = grid.rows_where(cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series())
    if grid.cells.is_empty():
        raise InputError(f"{grid.source} has a header but no rows.")
    layout = recognise([header[0], *filled(grid.cells[:HEAD, 0].to_list())], transposed=True)
    grid = _transposed(grid) if layout.transposed else grid
    layout = layout if layout.transposed else recognise(header, grid.preamble)
    grid = replace(grid, layout=layout)
    if layout is not PLAIN:
        context.note(f"Read as {layout.name}.")
    elif grid.preamble.strip():
        context.note(f"Left out above the header: {shorten(grid.preamble, 80)!r}.")
    return _with_groups(_without_subheader(grid, context))


def _check_cell_lengths(grid: Grid) -> None:
    limits.CELL_LENGTH.check(max(map(len, grid.header)), f"The header of {grid.source}")
    longest = grid.cells.select(pl.all().str.len_bytes().max()).row(0)
    for header, column, size in zip(grid.header, grid.cells, longest, strict=True):
        if (size or 0) > limits.CELL_LENGTH.most:
            row = column.str.len_chars().arg_max() or 0
            limits.CELL_LENGTH.check(len(column[row]), grid.place(grid.lines[row], header))


def _stripped(cells: pl.DataFrame) -> pl.DataFrame:
    """Strip cells and make empty ones null. Only the columns that need it are copied."""
    size, stripped = pl.all().str.len_bytes(), pl.all().str.strip_chars().str.len_bytes()
    loose = cells.select(((stripped < size) | (size == 0)).any()).row(0)
    names = list(compress(cells.columns, loose))
    return cells.with_columns(pl.selectors.by_name(names).str.strip_chars().replace("", None))


def _transposed(grid: Grid) -> Grid:
    limits.COLUMNS.check(grid.cells.height, grid.source)
    first, *rows = zip(grid.header, *grid.cells.rows(), strict=True)
    schema = {str(index): pl.String for index in range(len(first))}
    return replace(
        grid,
        header=[name or "" for name in first],
        cells=pl.DataFrame(rows, schema, orient="row"),
        lines=pl.int_range(2, len(rows) + 2, eager=True),
    )


def _without_subheader(grid: Grid, context: Context) -> Grid:
    """Drop a row of HXL tags under the header, or join a row of units or years to the header."""
    row = grid.cells.row(0)
    texts = filled(row)
    keys = [cell for name, cell in zip(grid.header, row, strict=True) if role_of(name)]
    units = [(cell or "").strip("()[]") for cell in row]
    if len(texts) > 1 and all(re.match("#[a-z]", text) for text in texts):
        context.note("Left out the row of HXL tags.")
    elif not keys or any(keys):
        return grid
    elif _is_spanned(grid.header, row):
        context.note(f"Read {grid.place(grid.lines[0])} as the header's second row.")
        groups = pl.Series(grid.header).replace("", None).forward_fill().fill_null("")
        header = [
            f"{group} {cell}".strip() if cell else name
            for name, group, cell in zip(grid.header, groups, row, strict=True)
        ]
        grid = replace(grid, header=header)
    elif not any(re.fullmatch(FIGURE, text) for text in texts):
        context.note(f"Read {grid.place(grid.lines[0])} as a row of units.")
        header = [
            f"{name} ({unit})" if is_unit(unit) else name
            for name, unit in zip(grid.header, units, strict=True)
        ]
        grid = replace(grid, header=header)
    else:
        return grid
    return replace(grid, cells=grid.cells[1:], lines=grid.lines[1:])


def _is_spanned(header: list[str], row: Sequence[str | None]) -> bool:
    """Say whether headers span columns that the row tells apart: `Yield` over 2019 and 2020."""
    figures = [text for text in filled(row) if re.fullmatch(FIGURE, text)]
    gaps = any(cell and not name for name, cell in zip(header, row, strict=True))
    return gaps and all(re.fullmatch(r"(19|20)\d\d", figure) for figure in figures)


def _with_groups(grid: Grid) -> Grid:
    """Tell repeated headers apart by the row above, which names each group once."""
    repeated = _repeated(grid.header)
    if repeated and grid.above and len(filled(grid.above[-1])) > 1:
        group, header = "", []
        for name, above in zip(
            grid.header, [*grid.above[-1], *[""] * len(grid.header)], strict=False
        ):
            group = above or group
            header.append(name if role_of(name) else f"{group} {name}".strip())
        grid = replace(grid, header=header)
        repeated = _repeated(header)
    if repeated:
        raise InputError(
            f"{grid.source} has two columns with the header {repeated!r}.",
            "Rename or remove one of them.",
        )
    return grid


def _repeated(header: list[str]) -> str | None:
    first: dict[str, int] = {}
    for index, name in enumerate(header):
        if slug(name) and first.setdefault(slug(name), index) != index:
            return name
    return None
