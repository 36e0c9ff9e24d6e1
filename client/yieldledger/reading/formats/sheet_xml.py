"""What the Excel reader doesn't check or doesn't show, seen to in a copy of the workbook.

It gives a failed formula and the rest of a merged cell as empty cells, and it fills a sheet's whole
rectangle in memory, however few cells that holds.
"""

import io
import re
import zipfile
from collections.abc import Callable
from functools import reduce

from yieldledger.errors import InputError
from yieldledger.reading import limits
from yieldledger.reading.formats.opendocument import Extent, Walk
from yieldledger.reading.grid import MERGED, UNCALCULATED, in_file

_PREFIX = re.compile(rb"<(/?)\w+:(?=(?:c|f|v|mergeCell)[\s>/])")
_LATE_ADDRESS = re.compile(rb"""<c(\s[^<>]*?)?\sr=["'](\w+)["']""")
_FILLED = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^<>/]*>(?!</c>)')
_ERROR = re.compile(rb"""( t=["'])e(?=["'][^<>]*>)""")
_FORMULA = (
    rb'<c( r="\w+"|)(?:%s[^<>/])*>\s*<f[^<>]*(?:/>|>[^<]*</f>)\s*(?:<v ?/>|<v>%s</v>)?\s*</c>'
)
_NO_RESULT = re.compile(_FORMULA % (b'(?!t="str")', b""))
_NO_RESULT_OR_ZERO = re.compile(_FORMULA % (b'(?!t="str")', rb"(?:0(?:\.0)?)?"))
_MERGED = re.compile(rb'<mergeCell ref="([A-Z]+)(\d{1,9}):[A-Z]+(\d{1,9})"')
_CELL = re.compile(rb'<c r="([A-Z]+)(\d{1,9})"([^<>/]*(?:/>|>.{0,1000}?</c>))', re.DOTALL)
_TEXT, _NUMBER = re.compile(rb' t="(s|str|inlineStr)"'), re.compile(rb"<v>(\d+)</v>")
_AS_TEXT = b' t="str"><v>%s</v></c>'

_SMALL_SHEET = 2_000_000
_SPARSEST = 50
"""A larger sheet with more than this many empty cells for each filled one has a stray cell."""


def prepared(content: bytes, source: str) -> tuple[bytes, bool]:
    """Give the copy, and whether the workbook counts its dates from 1904."""
    with zipfile.ZipFile(io.BytesIO(content)) as packed:
        size = sum(part.file_size for part in packed.infolist())
        limits.UNPACKED_BYTES.check(size, in_file(source))
        if "xl/workbook.xml" in packed.namelist():
            book = packed.read("xl/workbook.xml")
            copy = _copy(packed, lambda name, part: _excel_part(part, book, source))
            return copy, _is_set(b"date1904", book)
        if "content.xml" not in packed.namelist():
            raise zipfile.BadZipFile
        sheets = _open_sheets(packed.read("content.xml"), source)
        copy = _copy(packed, lambda name, part: sheets if name == "content.xml" else part)
        return copy, bool(re.search(rb'null-date [^<>]*"1904-', sheets))


def _copy(packed: zipfile.ZipFile, mended: Callable[[str, bytes], bytes]) -> bytes:
    unpacked = io.BytesIO()
    with zipfile.ZipFile(unpacked, "w") as copy:
        for name in dict.fromkeys(packed.namelist()):
            copy.writestr(name, mended(name, packed.read(name)))
    return unpacked.getvalue()


def _excel_part(part: bytes, book: bytes, source: str) -> bytes:
    if b"sheetData" not in part:
        return part
    part = _as_excel_writes(part)
    _check_extent(_extent(part), source)
    if b"<f" in part:
        # A program that can't calculate stores zeros, and asks Excel to calculate on opening.
        no_result = _NO_RESULT_OR_ZERO if _is_set(b"fullCalcOnLoad", book) else _NO_RESULT
        part = no_result.sub(rb"<c\1" + _AS_TEXT % UNCALCULATED.encode(), part)
    return _with_merged_labels(_ERROR.sub(rb"\1str", part))


def _open_sheets(content: bytes, source: str) -> bytes:
    walk = Walk()
    content = walk.mended(content)
    for extent in walk.extents:
        _check_extent(extent, source)
    return content


def _is_set(setting: bytes, book: bytes) -> bool:
    return bool(re.search(setting + rb"""=["'](1|true)""", book))


def _as_excel_writes(sheet: bytes) -> bytes:
    """Drop the cells' namespace prefix, and put each one's address first."""
    if b":sheetData" in sheet:
        sheet = _PREFIX.sub(rb"<\1", sheet)
    if sheet.count(b"<c ") != sheet.count(b'<c r="'):
        sheet = _LATE_ADDRESS.sub(rb'<c r="\2"\1', sheet)
    return sheet


def _extent(sheet: bytes) -> Extent:
    last_rows: dict[bytes, int] = {}
    count = 0
    for count, cell in enumerate(_FILLED.finditer(sheet), start=1):  # noqa: B007
        last_rows[cell[1]] = int(cell[2])
    ends = [
        (row, reduce(lambda before, letter: before * 26 + letter - ord("A") + 1, letters, 0))
        for letters, row in last_rows.items()
    ]
    return Extent(count, max(ends), max(ends, key=lambda cell: cell[1])) if ends else Extent()


def _check_extent(extent: Extent, source: str) -> None:
    height, width = extent.lowest[0], extent.rightmost[1]
    if width * height > max(_SMALL_SHEET, _SPARSEST * extent.count):
        row, column = extent.lowest if height > extent.count else extent.rightmost
        raise InputError("stray-cell", file=source, cell=f"{_letters(column)}{row}")
    limits.check_shape(height, width, in_file(source))


def _letters(column: int) -> str:
    return _letters((column - 1) // 26) + chr(ord("A") + (column - 1) % 26) if column else ""


def _with_merged_labels(sheet: bytes) -> bytes:
    """Repeat a name, or a whole number as `MERGED`, down the rows that it is merged across."""
    last_rows = {(column, top): int(last) for column, top, last in _MERGED.findall(sheet)}
    above: dict[bytes, tuple[int, bytes]] = {}

    def fill(cell: re.Match[bytes]) -> bytes:
        column, row, rest = cell.groups()
        last, label = above.get(column, (0, b""))
        if (column, row) in last_rows and (own := _label(rest)):
            above[column] = last_rows[column, row], own
        elif int(row) <= last:
            return b'<c r="%s%s"%s' % (column, row, label)
        return cell[0]

    return _CELL.sub(fill, sheet) if last_rows else sheet


def _label(rest: bytes) -> bytes | None:
    """From what follows a cell's address, give the same for the cells that it covers."""
    if _TEXT.search(rest):
        return rest
    number = _NUMBER.search(rest)
    return number and _AS_TEXT % (MERGED.encode() + number[1])
