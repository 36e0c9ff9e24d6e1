"""Text: CSV, TSV, and columns that are aligned with spaces."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import BinaryIO

import polars as pl

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading import limits
from yieldledger.reading.context import ReadContext
from yieldledger.reading.grid import (
    FIGURE,
    FOOTNOTE,
    HEAD,
    TextGrid,
    at_line,
    filled,
    find_header,
    in_file,
)
from yieldledger.reading.options import Choice, shown

_SEPARATORS = "\t;|,"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_OTHER_ENCODINGS = ("cp1252", "cp850", "mac-roman", "cp1250", "cp1251", "cp1256")
_GARBLED = re.compile(r"[ÂÃ][\x80-\xbf€‚ƒ„†‡ˆ‰Š‹Œ]|[À-ÿ]{4}|[A-Za-z][ŽŠ‚ƒ‡ˆ][a-z]")
"""What text in another encoding looks like when it is read as cp1252."""
_ALIGNED = re.compile(r" *(\S+ +)?-?\d[\d.]*( +-?\d[\d.]*){2}\s")
"""The start of a row of three or more figures with spaces between them."""
_LONGEST_FIELD = 2**27
"""A column that is left out, such as a map's outlines, may hold far more than a cell's limit."""
_BLOCK = 2**18
"""A file is parsed in blocks of this many bytes for each column."""

Record = tuple[int, list[str]]
"""A row's last line and its cells."""


def read_text(content: bytes, source: str, context: ReadContext) -> TextGrid:
    content = _as_utf8(content, source, context)
    line_count = content.count(b"\n")
    limits.ROWS.check(line_count, in_file(source))
    if not content or content.isspace():
        raise InputError("empty-file", file=source)
    if not content.endswith(b"\n"):
        context.note(Problem.of("no-final-line-end", file=source))
    if (separator := _separator(content, source)) is None:
        return _aligned(content.decode(), source)
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_FIELD))
    head = list(islice(_records(io.BytesIO(content), 0, separator, source), HEAD))
    if not any(filled(row) for _, row in head):
        raise InputError("empty-file", file=source)
    at = find_header([row for _, row in head])
    line, header = head[at]
    width = _width(header, [row for _, row in head[at + 1 :]])
    limits.check_shape(line_count, width, in_file(source))
    below: list[str] = []
    cells = pl.concat(_blocks(content, line, separator, width, source, below))
    header = (header + [""] * width)[:width]
    above = [row for _, row in head[:at]]
    return TextGrid(source, header, cells.drop("line"), cells["line"], separator, above, below)


def _as_utf8(content: bytes, source: str, context: ReadContext) -> bytes:
    """Give the text in UTF-8, with `\\n` for each line end."""
    context.use("encoding")
    if encoding := context.given.encoding:
        content = _decoded(content, encoding, source).encode()
    elif not content.isascii():
        content = _from_usual_encoding(content, source, context)
    if (at := content.find(b"\0")) >= 0:
        wide = content.count(b"\0") * 4 > len(content)  # As UTF-16 is, without its byte-order mark.
        choices = [Choice("encoding", name) for name in ("utf-16-le", "utf-16-be") if wide]
        place = at_line(source, content.count(b"\n", 0, at) + 1)
        raise InputError("not-text", **place, choices=choices)
    content = content.removeprefix(codecs.BOM_UTF8)
    if b"\r" in content:  # Taking out one byte is ten times as fast as replacing a pair.
        content = re.sub(rb"\r(?!\n)", b"\n", content).replace(b"\r", b"")
    return content


def _from_usual_encoding(content: bytes, source: str, context: ReadContext) -> bytes:
    """Take the first of the usual encodings that can hold these bytes, and give them in UTF-8."""
    from charset_normalizer import from_bytes  # It is slow to import.

    # With no threshold, an encoding is ruled out only by its bytes, never by how its text looks.
    fits = from_bytes(content, threshold=100, cp_isolation=_ENCODINGS, preemptive_behaviour=False)
    encoding = min((one.encoding for one in fits), key=_ENCODINGS.index, default="cp1252")
    if encoding == "utf_8":
        return content
    if encoding == "cp1252":
        _refuse_damaged_utf8(content, source)
    text = _decoded(content, encoding, source)
    if encoding == "cp1252":
        if garbled := _GARBLED.search(text):
            raise _other_encoding(content, garbled.start() + 1, source)
        accent = next(re.finditer(rb"[\x80-\xff]", content)).start()
        context.guess(Problem.of("guess-cp1252", cell=_word_at(content, accent).decode(encoding)))
    return text.encode()


def _refuse_damaged_utf8(content: bytes, source: str) -> None:
    """Text in cp1252 seldom spells a character of UTF-8, and never as often as it fails to."""
    text = content.decode(errors="replace")
    if 0 < text.count("\ufffd") * 2 <= len(text) - len(text.encode("ascii", "ignore")):
        at = text.index("\ufffd")
        raise InputError("damaged-utf8", **at_line(source, text.count("\n", 0, at) + 1))


def _decoded(content: bytes, encoding: str, source: str) -> str:
    try:
        return content.decode(encoding)
    except LookupError as error:
        raise InputError("unknown-encoding", encoding=encoding) from error
    except UnicodeError as error:
        raise _other_encoding(content, getattr(error, "start", 0), source) from error


def _word_at(content: bytes, at: int) -> bytes:
    ends = rb'[\x00-\x1f,;|"]'
    before, after = content[max(at - 20, 0) : at], content[at : at + 20]
    return re.split(ends, before)[-1] + re.split(ends, after)[0]


def _other_encoding(content: bytes, at: int, source: str) -> InputError:
    word = _word_at(content, at)
    spelt = {word.decode(name, "replace"): name for name in reversed(_OTHER_ENCODINGS)}
    choices = [Choice("encoding", name, gives=shown(text)) for text, name in spelt.items()]
    place = at_line(source, content.count(b"\n", 0, at) + 1)
    return InputError("other-encoding", **place, choices=choices[::-1])


def _separator(content: bytes, source: str) -> str | None:
    """Choose the separator that gives the most of the first lines one width. None for spaces."""
    lines = [re.sub(rb'"[^"]*"', b"", line) for line in islice(io.BytesIO(content), HEAD)]
    if any(re.match(rb"@ *DATE +\w", line) for line in lines):
        return None

    def agreement(separator: str) -> int:
        counts = Counter(line.count(separator.encode()) for line in lines)
        return max((alike for count, alike in counts.items() if count), default=0)

    separator = max(_SEPARATORS, key=agreement)
    most = max(line.count(separator.encode()) for line in lines)
    limits.COLUMNS.check(most, in_file(source))
    # The title of an aligned table may have commas, but its rows of figures outnumber it.
    whole = [line.decode() for line in lines if separator.encode() not in line]
    if len(list(filter(_ALIGNED.match, whole))) > len(lines) - len(whole):
        return None
    return separator if most or not any(map(bytes.strip, lines)) else None


def _width(header: list[str], rows: list[list[str]]) -> int:
    """Count the columns. The header and the rows may differ by empty cells at their ends."""
    named = max(index for index, name in enumerate(header, start=1) if name.strip())
    widths = {len(row) for row in rows if len(row) - row.count("") > 1}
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
        raise InputError("unclosed-quote", **at_line(source, line + 1)) from error


def _blocks(
    content: bytes, line: int, separator: str, width: int, source: str, below: list[str]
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
            rows = _whole_rows(records, line + block.count(b"\n"), separator, width, source, below)
            cells = pl.DataFrame(list(rows), numbered, orient="row")
        yield cells
        line = cells["line"][-1] if len(cells) else line


def _regular(block: bytes, separator: str, schema: pl.Schema) -> pl.DataFrame | None:
    """Read at speed, if each line is one whole row.

    Polars pads a short row and says little of a stray quote, so every byte has to be accounted
    for: it is in a cell, is a quote at a cell's edge, or is the one that ends a cell.
    """
    try:
        cells = pl.read_csv(block, has_header=False, separator=separator, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    ends = len(block) - sum(cells.select(pl.all().str.len_bytes().sum()).row(0))
    if b'"' in block:
        ends -= (quotes := block.count(b'"'))
        inside = f"[^{separator}\n]"
        stray = quotes % 2 or re.search(f'"(?<={inside}"){inside}'.encode(), block)
        if stray or any(cells.select(pl.all().str.contains('["\n]').any()).row(0)):
            return None
    whole = len(cells) and ends + (not block.endswith(b"\n")) == cells.height * cells.width
    # After an empty last row, the next block could start with a footnote.
    return cells if whole and filled(cells.row(-1)) else None


def _whole_rows(
    records: Iterator[Record], last: int, separator: str, width: int, source: str, below: list[str]
) -> Iterator[tuple[int | str, ...]]:
    """Set footnotes aside in `below`, and stop at the first row after the line `last`."""
    after_gap = False
    for line, row in records:
        joined = "".join(row)
        # A cell may hold a line end, but not a whole row that an open quote has swallowed.
        if (breaks := joined.count("\n")) and joined.count(separator) >= width - 1:
            raise InputError("unclosed-quote", **at_line(source, line - breaks))
        if not joined.strip():
            after_gap = True
        elif len(row) == width:
            after_gap = False
            yield line, *row
            if line > last:
                return
        elif len(row) > 1 or not (after_gap or re.match(FOOTNOTE, joined)):
            raise _ragged(source, line, len(row), width)
        else:
            below.append(joined)


def _ragged(source: str, line: int, count: int, width: int) -> InputError:
    code = "row-too-long" if count > width else "row-too-short"
    return InputError(code, **at_line(source, line), count=count, width=width)


def _aligned(text: str, source: str) -> TextGrid:
    """Read columns that spaces set apart. DSSAT starts its headers with `@`, comments with `!`."""
    lines = text.split("\n")
    marked = [at for at, line in enumerate(lines[:HEAD]) if line.startswith("@")]
    at = marked[-1] if marked else _aligned_header(lines[:HEAD])
    names = list(re.finditer(r"[^\s@]+", lines[at]))
    limits.check_shape(len(lines), len(names), in_file(source))
    ends = [0, *(name.end() for name in names)]
    rows = []
    for number, line in enumerate(lines[at + 1 :], start=at + 2):
        row = line.partition("!")[0].strip("\x1a").split()
        ragged = row and len(row) != len(names)
        if ragged and (marked or (number == at + 2 and _may_be_units(line, row))):
            row = _flush_right(line, ends, row, "" if marked else " ")
        if len(row) == len(names):
            rows.append((number, *row))
        elif row and not re.match(FOOTNOTE, line):
            raise _ragged(source, number, len(row), len(names))
    schema = pl.Schema({"line": pl.UInt32(), **{str(n): pl.String() for n in range(len(names))}})
    cells = pl.DataFrame(rows, schema, orient="row")
    above = [[line] for line in lines[:at]]
    return TextGrid(
        source, [name[0] for name in names], cells.drop("line"), cells["line"], " ", above
    )


def _aligned_header(lines: list[str]) -> int:
    """A sentence has many words too, so look just above the figures if it doesn't fit them."""
    head = [line.split() for line in lines]
    at = find_header(head)
    first = next((n for n in range(at + 1, len(head)) if _ALIGNED.match(f"{lines[n]} ")), at)
    near = range(max(at, first - 2), first) if len(head[at]) != len(head[first]) else ()
    return next((n for n in near if len(head[n]) == len(head[first])), at)


def _may_be_units(line: str, words: list[str]) -> bool:
    return not (re.match(FOOTNOTE, line) or any(re.match(FIGURE, word) for word in words))


def _flush_right(line: str, ends: list[int], words: list[str], gap: str) -> list[str]:
    """Cut a line with blank fields where its headers end. Without a `gap`, fields may touch."""
    fields = [line[start:end].strip() for start, end in pairwise(ends)]
    return fields if gap.join(filter(None, fields)) == gap.join(words) else words
