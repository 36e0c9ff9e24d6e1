"""Tidying a grid, so that one row of headers stands over the rows that hold something."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from textwrap import shorten

import polars as pl

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading import limits
from yieldledger.reading.context import ReadContext
from yieldledger.reading.exports import PLAIN, recognise
from yieldledger.reading.grid import FIGURE, FOOTNOTE, HEAD, TextGrid, filled
from yieldledger.reading.layouts.headings import is_time
from yieldledger.reading.layouts.rows import without_rows
from yieldledger.records.csv import unguard
from yieldledger.records.vocabulary import (
    SPARE_ROLE_WORDS,
    is_unit_or_scale,
    multiplier,
    role_of,
    slug,
)

_MOST_HEADER_ROWS = 4
_PERIOD_NUMBER = re.compile(r"\d{1,3}|(18|19|20)\d\d")
_MONTH_RUNS = (
    "J F M A M J J A S O N D",
    "E F M A M J J A S O N D",
    "I II III IV V VI VII VIII IX X XI XII",
)

Row = Sequence[str | None]


def tidy(grid: TextGrid, context: ReadContext) -> TextGrid:
    limits.CELL_LENGTH.check(max(map(len, grid.header)), grid.place())
    header = _with_month_names([_one_line(unguard(name)) for name in grid.header])
    grid = replace(grid, header=header, cells=_stripped(grid.cells))
    has_cells = grid.cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    grid = _without_footnotes(grid.rows_where(has_cells), context)
    if grid.cells.is_empty():
        raise InputError("header-without-rows", **grid.place())
    grid = _as_export(_with_corner(grid, context), context)
    for _ in range(_MOST_HEADER_ROWS - 1):
        grid = _with_row_below(_without_column_numbers(grid, context), context)
    grid = _with_rows_above(grid)
    if grid.export is PLAIN and grid.preamble.strip():
        context.note(Problem.of("left-out-title", title=shorten(grid.preamble, 80)))
    if repeated := _repeated(grid.header):
        raise InputError(
            "repeated-header", **grid.place(), header=repeated, choices=grid.sheet_choices
        )
    return grid


def _one_line(text: str | None) -> str:
    return " ".join((text or "").split())


def _with_month_names(header: list[str]) -> list[str]:
    """Name the months that only a whole run of twelve shows: `J F M A`, or `I II III IV`."""
    letters = [name.upper() for name in header]
    for at in range(len(header) - 11):
        if " ".join(letters[at : at + 12]) in _MONTH_RUNS:
            return [*header[:at], *(f"m{month:02}" for month in range(1, 13)), *header[at + 12 :]]
    return header


def _without_column_numbers(grid: TextGrid, context: ReadContext) -> TextGrid:
    """Leave out a yearbook's row `(1) (2) (3)`, where the rows below it hold names."""
    if grid.cells.width < 3 or grid.cells.height < 2:
        return grid
    first, second = grid.cells[:2].rows()
    counts = all((text or "").strip("()-") == str(n) for n, text in enumerate(first, start=1))
    if not (counts and any(re.search(r"[^\W\d]{3}", text or "") for text in second[:2])):
        return grid
    context.note(Problem.of("left-out-column-numbers"))
    return replace(grid, cells=grid.cells[1:], lines=grid.lines[1:])


def _stripped(cells: pl.DataFrame) -> pl.DataFrame:
    """Strip cells and make empty ones null. Only the columns that need it are copied."""
    size, stripped = pl.all().str.len_bytes(), pl.all().str.strip_chars().str.len_bytes()
    loose = cells.select(((stripped < size) | (size == 0)).any()).row(0)
    names = list(compress(cells.columns, loose))
    return cells.with_columns(pl.selectors.by_name(names).str.strip_chars().replace("", None))


def _without_footnotes(grid: TextGrid, context: ReadContext) -> TextGrid:
    """Leave out the lone sentences that end a table."""
    end = grid.cells.height
    while grid.cells.width > 1 and end and len(texts := filled(grid.cells.row(end - 1))) == 1:
        if not (re.match(FOOTNOTE, texts[0]) or len(re.findall(r"[^\W\d]+ ", texts[0])) > 1):
            break
        end -= 1
    below = [*(filled(row)[0] for row in grid.cells[end:].rows()), *grid.below]
    if below:
        context.note(Problem.of("left-out-footnote", footnote=shorten(below[0], 60)))
    return replace(grid, cells=grid.cells[:end], lines=grid.lines[:end], below=below)


def _with_corner(grid: TextGrid, context: ReadContext) -> TextGrid:
    """Take the first columns' headers from the next row, where a pivot table writes them.

    Above them it writes `Year`, which is about the years to its right.
    """
    row = list(map(_one_line, grid.cells.row(0)))
    count = len(filled(row))
    corner, across = grid.header[:count], filled(grid.header[count:])
    if not (
        all(row[:count])
        and any(role_of(text.partition("(")[0]) == "zone" for text in row[:count])
        and all(not name or role_of(name) in ("year", "date") for name in corner)
        and across
        and all(map(is_time, across))
        and grid.cells.height > 1
    ):
        return grid
    context.note(Problem.of("joined-header-row", **grid.place(grid.lines[0])))
    header = row[:count] + grid.header[count:]
    return replace(grid, header=header, cells=grid.cells[1:], lines=grid.lines[1:])


def _as_export(grid: TextGrid, context: ReadContext) -> TextGrid:
    """Recognise the export, and give it the columns and rows of a plain table."""
    down = [grid.header[0], *filled(grid.cells[:HEAD, 0].to_list())]
    if (export := recognise(down, transposed=True)).transposed:
        grid = _transposed(grid)
    elif (export := recognise(grid.header, grid.preamble)) is PLAIN:
        return grid
    context.note(Problem.of("read-as-export", export=export.name))
    grid = _unpacked(_with_flags(_without_footer(replace(grid, export=export), context)))
    for name, pattern in export.skip.items():
        if (at := grid.find(name)) is not None:
            skipped = grid.column(at).str.contains(f"^(?:{pattern})$").fill_null(False)
            grid = without_rows(grid, at, skipped, context)
    return grid


def _without_footer(grid: TextGrid, context: ReadContext) -> TextGrid:
    if not grid.export.footer:
        return grid
    starts = grid.column(0).str.contains(f"^(?:{grid.export.footer})").arg_true()
    if starts.is_empty():
        return grid
    end = starts[0]
    context.note(Problem.of("left-out-footnote", footnote=grid.column(0)[end][:60]))
    return replace(grid, cells=grid.cells[:end], lines=grid.lines[:end])


def _with_flags(grid: TextGrid) -> TextGrid:
    """Put each flag after its figure, as the export's text files do."""
    if not grid.export.flags_beside:
        return grid
    header, columns = grid.header[:1], [grid.column(0)]
    for name, column in zip(grid.header[1:], grid.cells.get_columns()[1:], strict=True):
        if name or not column.str.contains(r"^[A-Za-z@]{1,4}$").all():
            header.append(name)
            columns.append(column)
        else:
            columns[-1] = (columns[-1] + " " + column).fill_null(columns[-1])
    return replace(grid, header=header, cells=pl.DataFrame(columns))


def _unpacked(grid: TextGrid) -> TextGrid:
    """Part the export's columns that hold several things, and add those stated above it."""
    header, columns = list(grid.header), grid.cells.get_columns()
    if grid.export.packed:
        names = header[0].partition("\\")[0].split(",")
        header[:1] = names
        columns[:1] = columns[0].str.splitn(",", len(names)).struct.unnest().get_columns()
    for name, pattern in grid.export.split.items():
        if (at := grid.find(name)) is not None:
            parts = grid.column(at).str.extract_groups(pattern).struct.unnest()
            new = [part for part in parts if part.count() and grid.find(part.name) is None]
            header, columns = header + [part.name for part in new], columns + new
    for pattern in grid.export.stated_above:
        if found := re.search(pattern, grid.preamble):
            header += found.groupdict()
            columns += [pl.repeat(text, grid.cells.height, eager=True) for text in found.groups()]
    cells = pl.DataFrame({str(at): column for at, column in enumerate(columns)})
    return replace(grid, header=header, cells=cells)


def _transposed(grid: TextGrid) -> TextGrid:
    limits.COLUMNS.check(grid.cells.height, grid.place())
    first, *rows = zip(grid.header, *grid.cells.rows(), strict=True)
    schema = {str(index): pl.String for index in range(len(first))}
    return replace(
        grid,
        header=[name or "" for name in first],
        cells=pl.DataFrame(rows, schema, orient="row"),
        lines=pl.int_range(2, len(rows) + 2, eager=True),
    )


def _with_row_below(grid: TextGrid, context: ReadContext) -> TextGrid:
    """Join the first row to the header, if it belongs there."""
    if grid.cells.is_empty():
        return grid
    row = list(map(_one_line, grid.cells.row(0)))
    if len(filled(row)) > 1 and all(re.match("#[a-z]", text) for text in filled(row)):
        header: list[str] | None = grid.header
        context.note(Problem.of("left-out-hxl"))
    elif header := _joined(*_header_and_keys(grid, row, context), row, context):
        context.note(Problem.of("joined-header-row", **grid.place(grid.lines[0])))
    if not header:
        return grid
    return replace(grid, header=header, cells=grid.cells[1:], lines=grid.lines[1:])


def _header_and_keys(
    grid: TextGrid, row: list[str], context: ReadContext
) -> tuple[list[str], list[int]]:
    """Find the columns with a role. A header such as `Year` over a row of years has none."""
    stated = {slug(name) for names in context.options.columns.values() for name in names.split("+")}
    header, keys = list(grid.header), []
    for at, name in enumerate(grid.header):
        if role_of(name) not in (None, "zone") and header[at + 1 : at + 2] == [""] and row[at + 1]:
            header[at] = ""
        elif role_of(name) or slug(name) in stated:
            keys.append(at)
    spare = (SPARE_ROLE_WORDS.get(slug(name)) for name in header)
    return header, keys or [at for at, role in enumerate(spare) if role in ("year", "date")]


def _joined(
    header: list[str], keys: list[int], row: list[str], context: ReadContext
) -> list[str] | None:
    """Join a row of subheadings or of units. None if it names a zone or a time, or has figures."""
    spans = _spans(header, row)
    if not keys and spans and len(header) > 2:
        keys = [0]
    if not keys or any(row[at] and slug(row[at]) != slug(header[at]) for at in keys):
        return None
    row = list(map(_added, header, row))
    figures = [text for text in row if re.fullmatch(FIGURE, text) and not multiplier(text)]
    if spans and all(map(_PERIOD_NUMBER.fullmatch, figures)):
        return _spread(header, row, keys)
    return None if figures else _with_units(header, row, context)


def _spans(header: list[str], row: list[str]) -> bool:
    """Say whether headers stand over groups of columns, once or repeated."""
    return bool(_repeated(header)) or any(c and not n for n, c in zip(header, row, strict=True))


def _added(name: str, text: str) -> str:
    """Give what a cell adds to the header above it."""
    return "" if slug(text) in ("", "na", slug(name)) and text != "%" else text


def _spread(upper: Row, lower: Row, keys: Sequence[int]) -> list[str]:
    """Join two rows, of which the upper names each group of columns once."""
    group, header = "", []
    for at, (above, below) in enumerate(zip(upper, lower, strict=True)):
        group = "" if at in keys else above or group
        header.append(f"{group} {below}".strip() if below else above or "")
    return header


def _with_units(header: list[str], row: list[str], context: ReadContext) -> list[str]:
    """Join a row of units. Beside true units, a word such as `days` or `index` is left out."""
    texts = [text.strip("()[]") for text in row]
    is_kept = [is_unit_or_scale(text) for text in texts]
    if not any(is_kept):
        return [f"{name} {text}".strip() for name, text in zip(header, row, strict=True)]
    is_kept = [
        kept or bool(re.search(r"\d", text)) for kept, text in zip(is_kept, texts, strict=True)
    ]
    if words := [text for text, kept in zip(texts, is_kept, strict=True) if text and not kept]:
        context.note(Problem.of("left-out-unit-words", words=words))
    return [
        f"{name} ({text})" if kept else name
        for name, text, kept in zip(header, texts, is_kept, strict=True)
    ]


def _with_rows_above(grid: TextGrid) -> TextGrid:
    """Take in the rows above that tell the columns apart, or that date or name them in groups."""
    keys = [at for at, name in enumerate(grid.header) if role_of(name)]
    while grid.above:
        row = [*map(_one_line, grid.above[-1]), *[""] * len(grid.header)][: len(grid.header)]
        over_keys = any(row[at] for at in (0, *keys))
        labels = filled(row)
        values = [name for at, name in enumerate(grid.header) if name and at not in (0, *keys)]
        dates = bool(labels) and not over_keys and all(map(is_time, labels))
        names = len(labels) > 1 and not over_keys and all(map(is_time, values))
        if not (dates or names or (len(labels) > 1 and _repeated(grid.header))):
            break
        if figure := next(filter(_is_figure, grid.header), None):
            raise InputError(
                "figure-in-header", **grid.place(), cell=figure, choices=grid.sheet_choices
            )
        grid = replace(grid, header=_spread(row, grid.header, keys), above=grid.above[:-1])
    return grid


def _is_figure(text: str) -> bool:
    numeric = re.fullmatch(FIGURE, text) and not _PERIOD_NUMBER.fullmatch(text)
    return bool(numeric) and not is_time(text) and not multiplier(text)


def _repeated(header: list[str]) -> str | None:
    first: dict[str, int] = {}
    for index, name in enumerate(header):
        if slug(name) and first.setdefault(slug(name), index) != index:
            return name
    return None
