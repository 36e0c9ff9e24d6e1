"""CSV and TSV."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import polars as pl

from yieldledger.errors import InputError
from yieldledger.reading import limits
from yieldledger.reading.grid import HEAD, Grid, filled, find_header
from yieldledger.reading.options import Context

_SEPARATORS = "\t;|,"
_FOOTNOTE = re.compile(r"(?i)\s*([#*`]|(sources?|notes?|nb)\b.*:)")
_BATCH = 50_000

Record = tuple[int, list[str]]
"""A row's last line and its cells."""


def read_delimited(content: bytes, source: str, context: Context) -> Grid:
    content = _as_utf8(content, source, context)
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    line_count = content.count(b"\n")
    limits.ROWS.check(line_count, source)
    separator = _separator(content, source)
    head = list(islice(_records(content, separator, source), HEAD))
    if not any(filled(row) for _, row in head):
        raise InputError(f"{source} is empty.")
    at = find_header([row for _, row in head])
    line, header = head[at]
    width = _width(header, [row for _, row in head[at + 1 :]])
    limits.check_shape(line_count, width, source)
    body = b"".join(content.split(b"\n", line)[line:]).rstrip(b"\n")
    schema = pl.Schema({str(index): pl.String for index in range(width)})
    cells = _regular(body, separator, schema)
    if cells is None:
        records = islice(_records(content, separator, source), at + 1, None)
        cells = _irregular(records, separator, schema, source)
    else:
        cells = cells.with_row_index("line", line + 1)
    if not content.endswith(b"\n"):
        context.note(f"{source} has no final line end: check that its last value is whole.")
    header = (header + [""] * width)[:width]
    above = [row for _, row in head[:at]]
    return Grid(source, header, cells.drop("line"), cells["line"], separator, above)


def _as_utf8(content: bytes, source: str, context: Context) -> bytes:
    encoding = context.given.encoding or "utf-8"
    try:
        utf8 = content.decode(encoding).encode()
    except LookupError as error:
        raise InputError(f"{encoding!r} is not the name of a text encoding.") from error
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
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


def _records(content: bytes, separator: str, source: str) -> Iterator[Record]:
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    line = 0
    try:
        for row in reader:
            line = reader.line_num
            yield line, row
    except csv.Error as error:
        place = f"{source}, line {line + 1}"
        if "field limit" in str(error) and reader.line_num == line + 1:
            limits.CELL_LENGTH.check(csv.field_size_limit(), place)
        raise _unbalanced(place) from error


def _regular(body: bytes, separator: str, schema: pl.Schema) -> pl.DataFrame | None:
    """Read at speed, if each line is one whole row.

    Polars pads a short row and says little of a stray quote, so every separator, line end and
    quote has to be accounted for.
    """
    try:
        cells = pl.read_csv(body, has_header=False, separator=separator, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    between = body.count(separator.encode())
    if b'"' in body:
        inside = cells.select(pl.all().str.count_matches(separator, literal=True).sum())
        between -= sum(inside.row(0))
        if any(cells.select(pl.all().str.contains('["\n]').any()).row(0)):
            return None
    return cells if between == cells.height * (cells.width - 1) else None


def _irregular(
    records: Iterator[Record], separator: str, schema: pl.Schema, source: str
) -> pl.DataFrame:
    rows = _whole_rows(records, separator, len(schema), source)
    columns = {"line": pl.UInt32(), **schema}
    frames = [pl.DataFrame(schema=columns)]
    while batch := list(islice(rows, _BATCH)):
        frames.append(pl.DataFrame(batch, columns, orient="row"))
    return pl.concat(frames, rechunk=True)


def _whole_rows(
    records: Iterator[Record], separator: str, width: int, source: str
) -> Iterator[tuple[int | str, ...]]:
    after_gap = False
    for line, row in records:
        joined = "".join(row)
        if "\n" in joined and joined.count(separator) >= width - 1:
            raise _unbalanced(f"{source}, line {line - joined.count(chr(10))}")
        if not joined.strip():
            after_gap = True
        elif len(row) == width:
            after_gap = False
            yield line, *row
        elif len(row) > 1 or not (after_gap or _FOOTNOTE.match(joined)):
            raise InputError(
                f"{source}, line {line} has {len(row)} cells where the table has {width} columns.",
                f"A cell that holds {separator!r} needs quotes around it."
                if len(row) > width
                else "The row is incomplete, or the file was cut off.",
            )


def _unbalanced(place: str) -> InputError:
    return InputError(f"{place}: a quote opens and doesn't close at the end of its cell.")
