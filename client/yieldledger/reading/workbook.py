"""Excel workbooks."""

import zipfile
import zlib

import fastexcel
import polars as pl

from yieldledger.errors import InputError
from yieldledger.reading.frames import spell_floats
from yieldledger.reading.grid import FIGURE, HEAD, Grid, filled, find_header
from yieldledger.reading.options import Context
from yieldledger.reading.sheet_xml import prepared
from yieldledger.records.vocabulary import role_of, slug

_SURELY_A_TABLE = 5
"""This many rows with figures are more than a sheet of notes has."""


def read_workbook(content: bytes, source: str, context: Context) -> list[Grid]:
    try:
        book = fastexcel.read_excel(prepared(content, source))
        chosen = _chosen(book.sheet_names, source, context)
        grids = []
        for name in chosen:
            texts, numbers = (
                book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)
                for dtype in ("string", "float")
            )
            if texts.visible != "visible" and len(chosen) > 1:
                context.note(f"Left out the hidden sheet {name!r}.")
            elif grid := _grid(texts.to_polars(), numbers.to_polars(), source, name):
                grids.append(grid)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise InputError(f"{source} is damaged, or is not an .xlsx workbook.") from error
    if not grids:
        raise InputError(f"{source} is empty.")
    return _tables(grids, context)


def _chosen(names: list[str], source: str, context: Context) -> list[str]:
    wanted = context.options.sheet
    chosen = [name for name in names if wanted and slug(name) == slug(wanted)]
    if context.given.sheet and not chosen:
        raise InputError(f"{source} has no sheet {wanted!r}.", f"It has {', '.join(names)}.")
    if chosen and len(names) > 1:
        context.note(f"Read only the sheet {chosen[0]!r}.")
    return chosen or names


def _grid(texts: pl.DataFrame, numbers: pl.DataFrame, source: str, sheet: str) -> Grid | None:
    cells = pl.DataFrame([_exact(*columns) for columns in zip(texts, numbers, strict=True)])
    head = cells.head(HEAD).rows()
    if not any(map(filled, head)):
        return None
    at = find_header(head)
    return Grid(
        f"{source}, sheet {sheet!r}",
        [name or "" for name in head[at]],
        cells[at + 1 :],
        pl.int_range(at + 2, cells.height + 1, eager=True),
        above=head[:at],
        sheet=sheet,
    )


def _exact(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """Restore the digits that the Excel reader rounds away when it gives a number as text."""
    rounded = (texts.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return spell_floats(numbers).zip_with(rounded, texts) if rounded.any() else texts


def _tables(grids: list[Grid], context: Context) -> list[Grid]:
    """Leave out sheets of notes. One that has a table's header is a table, however empty."""
    headers = [grid.header for grid in grids if _is_table(grid)] or [grids[0].header]
    tables = []
    for grid in grids:
        if grid.header in headers and (grid.cells.height or len(grids) == 1):
            tables.append(grid)
        else:
            context.note(f"Left out the sheet {grid.sheet!r}, which holds no table.")
    return tables or grids


def _is_table(grid: Grid) -> bool:
    """Notes have few rows with figures, and they label those in the first column: `Year, 2020`."""
    rows = grid.cells.select(pl.any_horizontal(pl.all().str.contains(FIGURE))).to_series().sum()
    labelled = any(map(role_of, filled(grid.cells[:_SURELY_A_TABLE, 0].to_list())))
    enough = rows >= _SURELY_A_TABLE or (rows * 2 > grid.cells.height and not labelled)
    return enough and len(filled(grid.header)) > 1
