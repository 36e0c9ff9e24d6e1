"""Workbooks: Excel's, new and old, and OpenDocument's."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import fastexcel
import polars as pl

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading import limits
from yieldledger.reading.context import ReadContext
from yieldledger.reading.exports import recognise
from yieldledger.reading.formats.frames import spell_floats
from yieldledger.reading.formats.sheet_xml import prepared
from yieldledger.reading.grid import FIGURE, HEAD, MERGED, TextGrid, filled, find_header, in_file
from yieldledger.records.vocabulary import role_of, slug

_SURELY_A_TABLE = 5
"""This many rows with figures are more than a sheet of notes has."""


class _Sheet(NamedTuple):
    name: str
    hidden: bool
    cells: pl.DataFrame
    days_from_1904: bool


def read_workbook(content: bytes, source: str, context: ReadContext) -> list[TextGrid]:
    reader = _zipped_sheets if content.startswith(b"PK") else _xls_sheets
    sheets = list(reader(content, source, context))
    grids = []
    for sheet in sheets:
        if sheet.hidden and len(sheets) > 1:
            context.note(Problem.of("left-out-hidden-sheet", sheet=sheet.name))
        elif grid := _grid(sheet, source):
            grids.append(grid)
    if not grids:
        raise InputError("empty-file", file=source)
    tables = _tables(grids, context)
    return [replace(grid, other_sheets=_others(grid, tables)) for grid in tables]


def _others(grid: TextGrid, tables: list[TextGrid]) -> dict[str, bool]:
    return {str(one.sheet): one.header == grid.header for one in tables if one is not grid}


def _zipped_sheets(content: bytes, source: str, context: ReadContext) -> Iterator[_Sheet]:
    try:
        content, days_from_1904 = prepared(content, source)
        book = fastexcel.read_excel(content)
        for name in _chosen(book.sheet_names, source, context):
            texts, numbers = (
                book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)
                for dtype in ("string", "float")
            )
            columns = zip(texts.to_polars(), numbers.to_polars(), strict=True)
            cells = pl.DataFrame([_exact(*pair) for pair in columns])
            yield _Sheet(name, texts.visible != "visible", cells, days_from_1904)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise InputError("damaged-workbook", file=source) from error


def _xls_sheets(content: bytes, source: str, context: ReadContext) -> Iterator[_Sheet]:
    import xlrd

    try:
        book = xlrd.open_workbook(
            file_contents=content, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
        )
    except Exception as error:  # It fails on damaged files in many ways.
        raise InputError("damaged-workbook", file=source) from error
    for sheet in map(book.sheet_by_name, _chosen(book.sheet_names(), source, context)):
        limits.check_shape(sheet.nrows, sheet.ncols, in_file(source))
        schema = {str(at): pl.String for at in range(sheet.ncols)}
        cells = pl.DataFrame(_xls_rows(sheet, book.datemode), schema, orient="row")
        yield _Sheet(sheet.name, bool(sheet.visibility), cells, bool(book.datemode))


def _xls_rows(sheet: Any, datemode: int) -> list[list[str | None]]:
    """Spell each cell, and repeat a merged one down its rows: a number as `MERGED`."""
    import xlrd

    def spell(cell: Any) -> str | None:
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return str(xlrd.error_text_from_code[cell.value])
        if cell.ctype == xlrd.XL_CELL_DATE and 0 <= cell.value < 1e6:
            return str(xlrd.xldate_as_datetime(cell.value, datemode))
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return "true" if cell.value else "false"
        return str(cell.value).removesuffix(".0" if isinstance(cell.value, float) else "") or None

    rows = [[*map(spell, row), *[None] * (sheet.ncols - len(row))] for row in sheet.get_rows()]
    for top, bottom, left, _ in sheet.merged_cells:
        label = rows[top][left] if top < sheet.nrows and left < sheet.ncols else None
        if label:
            mark = MERGED if sheet.cell_type(top, left) == xlrd.XL_CELL_NUMBER else ""
            for row in rows[top + 1 : bottom]:
                row[left] = mark + label
    return rows


def _with_merged_years(column: pl.Series) -> pl.Series:
    """Repeat merged numbers only in a column whose numbers are all years."""
    if not (merged := column.str.starts_with(MERGED).fill_null(False)).any():
        return column
    figures = column.str.contains(FIGURE) & ~column.str.contains(r"^(19|20)\d\d$")
    return column.set(merged, None) if figures.any() else column.str.strip_prefix(MERGED)


def _chosen(names: list[str], source: str, context: ReadContext) -> list[str]:
    context.use("sheet")
    wanted = context.options.sheet
    chosen = [name for name in names if wanted and slug(name) == slug(wanted)]
    if context.given.sheet and not chosen:
        raise InputError("no-such-sheet", file=source, sheet=wanted, sheets=names)
    if chosen and len(names) > 1:
        context.note(Problem.of("only-one-sheet", sheet=chosen[0]))
    return chosen or names


def _grid(sheet: _Sheet, source: str) -> TextGrid | None:
    cells = pl.DataFrame(list(map(_with_merged_years, sheet.cells)))
    head = cells.head(HEAD).rows()
    if not any(map(filled, head)):
        return None
    at = find_header(head)
    return TextGrid(
        source,
        [name or "" for name in head[at]],
        cells[at + 1 :],
        pl.int_range(at + 2, cells.height + 1, eager=True),
        above=head[:at],
        sheet=sheet.name,
        days_from_1904=sheet.days_from_1904,
    )


def _exact(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """Restore the digits that the Excel reader rounds away when it gives a number as text."""
    rounded = (texts.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return spell_floats(numbers).zip_with(rounded, texts) if rounded.any() else texts


def _tables(grids: list[TextGrid], context: ReadContext) -> list[TextGrid]:
    """Leave out sheets of notes. One that has a table's header is a table, however empty."""
    notes = {name for grid in grids for name in recognise(grid.header, grid.preamble).notes_sheets}
    sure = [grid for grid in grids if (grid.sheet not in notes if notes else _is_table(grid))]
    headers = [grid.header for grid in sure or grids[:1]]
    tables = []
    for grid in grids:
        if grid.header in headers and (grid.cells.height or len(grids) == 1):
            tables.append(grid)
        else:
            context.note(Problem.of("left-out-notes-sheet", sheet=grid.sheet))
    return tables or grids


def _is_table(grid: TextGrid) -> bool:
    """Notes have few rows with figures, and they label those in the first column: `Year, 2020`."""
    rows = grid.cells.select(pl.any_horizontal(pl.all().str.contains(FIGURE))).to_series().sum()
    labelled = any(map(role_of, filled(grid.cells[:_SURELY_A_TABLE, 0].to_list())))
    enough = rows >= _SURELY_A_TABLE or (rows * 2 > grid.cells.height and not labelled)
    return enough and len(filled(grid.header)) > 1
