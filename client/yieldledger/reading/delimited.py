"""CSV and TSV."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO

import polars as pl

from yieldledger.errors import InputError
from yieldledger.reading import limits
from yieldledger.reading.grid import HEAD, Grid, filled, find_header
from yieldledger.reading.options import Context

_SEPARATORS = "\t;|,"
_FOOTNOTE = re.compile(r"(?i)\s*([#*`]|(sources?|notes?|nb)\b.*:)")
_BLOCK = 2**18
"""A file is parsed in blocks of this many bytes for each column."""

Record = tuple[int, list[str]]
"""A row's last line and its cells."""


def read_delimited(file: BinaryIO, source: str, context: Context) -> Grid:
    content = _as_utf8(file, source, context)
    line_count = content.count(b"\n")
    limits.ROWS.check(line_count, source)
    separator = _separator(content, source)
    head = list(islice(_records(io.BytesIO(content), 0, separator, source), HEAD))
    if not any(filled(row) for _, row in head):
        raise InputError(f"{source} is empty.")
    at = find_header([row for _, row in head])
    line, header = head[at]
    width = _width(header, [row for _, row in head[at + 1 :]])
    limits.check_shape(line_count, width, source)
    cells = pl.concat(_blocks(content, line, separator, width, source))
    if not content.endswith(b"\n"):
        context.note(f"{source} has no final line end: check that its last value is whole.")
    header = (header + [""] * width)[:width]
    above = [row for _, row in head[:at]]
    return Grid(source, header, cells.drop("line"), cells["line"], separator, above)


def _as_utf8(file: BinaryIO, source: str, context: Context) -> bytes:
    """Give the text in UTF-8, with `\\n` for each line end."""
    encoding = context.given.encoding or "utf-8"
    try:
        utf8 = file.read().decode(encoding).encode()
    except LookupError as error:
        raise InputError(f"{encoding!r} is not the name of a text encoding.") from error
    except UnicodeError as error:
        read = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
        line = read.count(b"\n") + 1
        raise InputError(
            f"{source}, line {line}: the file's encoding is not {encoding}.",
            "Name it: --encoding cp1252 for Excel's CSV in French or English, "
            "--encoding utf-16 for its Unicode text. Or save the file as CSV UTF-8.",
        ) from error
    if (at := utf8.find(b"\0")) >= 0:
        line = utf8.count(b"\n", 0, at) + 1
        raise InputError(
            f"{source}, line {line}: a NUL character, so this is not plain text in {encoding}.",
            "If its encoding is UTF-16, give --encoding utf-16-le.",
        )
    if b"\r" in utf8:
        utf8 = utf8.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return utf8.removeprefix(codecs.BOM_UTF8)


def _separator(content: bytes, source: str) -> str:
    """Choose the separator that gives the most of the first lines one width."""
    lines = [re.sub(rb'"[^"]*"', b"", line) for line in islice(io.BytesIO(content), HEAD)]

    def agreement(separator: str) -> int:
        counts = Counter(line.count(separator.encode()) for line in lines)
        return max((alike for count, alike in counts.items() if count), default=0)

    separator = max(_SEPARATORS, key=agreement)
    limits.COLUMNS.check(max((line.count(separator.encode()) for line in lines), default=0), source)
    return separator


def _width(header: list[str], rows: list[list[str]]) -> int:
    """Count the columns. The header and the rows may differ by empty cells at their ends."""
    named = max(index for index, name in enumerate(header, start=1) if name.strip())
    widths = {len(row) for row in rows if len(filled(row)) > 1}
    return max(named, widths.pop()) if len(widths) == 1 else len(header)


def _records(stream: BinaryIO, before: int, separator: str, source: str) -> Iterator[Record]:
    """Parse on from where the stream stands, which is after the line `before`."""
    lines = map(bytes.decode, stream)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = before
    try:
        for row in reader:
            line = before + reader.line_num
            yield line, row
    except csv.Error as error:
        place = f"{source}, line {line + 1}"
        if "field limit" in str(error) and before + reader.line_num == line + 1:
            limits.CELL_LENGTH.check(csv.field_size_limit(), place)
        raise _unbalanced(place) from error


def _blocks(
    content: bytes, line: int, separator: str, width: int, source: str
) -> Iterator[pl.DataFrame]:
    """Give the rows below a line, each after its own `line`. An odd row slows only its block."""
    schema = pl.Schema({str(index): pl.String for index in range(width)})
    numbered = pl.Schema({"line": pl.UInt32(), **schema})
    yield pl.DataFrame(schema=numbered)
    stream = io.BytesIO(content)
    for _ in range(line):
        stream.readline()
    while block := stream.read(_BLOCK * width) + stream.readline():
        if (cells := _regular(block, separator, schema)) is not None:
            # Columns whose chunks don't line up would later be copied, all at once.
            cells = cells.rechunk().with_row_index("line", line + 1)
        else:
            stream.seek(-len(block), io.SEEK_CUR)
            records = _records(stream, line, separator, source)
            rows = _whole_rows(records, line + block.count(b"\n"), separator, width, source)
            cells = pl.DataFrame(list(rows), numbered, orient="row")
        yield cells
        line = cells["line"][-1] if len(cells) else line


def _regular(block: bytes, separator: str, schema: pl.Schema) -> pl.DataFrame | None:
    """Read at speed, if each line is one whole row.

    Polars pads a short row and says little of a stray quote, so every separator, line end and
    quote has to be accounted for.
    """
    try:
        cells = pl.read_csv(block, has_header=False, separator=separator, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    between = block.count(separator.encode())
    if b'"' in block:
        inside = cells.select(pl.all().str.count_matches(separator, literal=True).sum())
        between -= sum(inside.row(0))
        if any(cells.select(pl.all().str.contains('["\n]').any()).row(0)):
            return None
    whole = len(cells) and between == cells.height * (cells.width - 1)
    # After an empty last row, the next block could start with a footnote.
    return cells if whole and filled(cells.row(-1)) else None


def _whole_rows(
    records: Iterator[Record], last: int, separator: str, width: int, source: str
) -> Iterator[tuple[int | str, ...]]:
    """Pass over empty lines and footnotes, and stop at the first row after the line `last`."""
    after_gap = False
    for line, row in records:
        joined = "".join(row)
        # A cell may hold a line end, but not a whole row that an open quote has swallowed.
        if (breaks := joined.count("\n")) and joined.count(separator) >= width - 1:
            raise _unbalanced(f"{source}, line {line - breaks}")
        if not joined.strip():
            after_gap = True
        elif len(row) == width:
            after_gap = False
            yield line, *row
            if line > last:
                return
        elif len(row) > 1 or not (after_gap or _FOOTNOTE.match(joined)):
            raise InputError(
                f"{source}, line {line} has {len(row)} cells where the table has {width} columns.",
                f"A cell that holds {separator!r} needs quotes around it."
                if len(row) > width
                else "The row is incomplete, or the file was cut off.",
            )


def _unbalanced(place: str) -> InputError:
    return InputError(f"{place}: a quote opens and doesn't close at the end of its cell.")
