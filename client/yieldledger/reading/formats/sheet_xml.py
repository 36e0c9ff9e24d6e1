"""What the Excel reader doesn't check or doesn't show, seen to in a copy of the workbook.

It gives a failed formula and the rest of a merged cell as empty cells, and it fills a sheet's whole
rectangle in memory, however few cells that holds.
"""

import io
import re
import zipfile

from yieldledger.errors import InputError
from yieldledger.reading import limits
from yieldledger.reading.grid import UNCALCULATED, in_file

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
_LABEL = re.compile(rb' t="(s|str|inlineStr)"|<v>(19|20)\d\d</v>')

_SMALL_SHEET = 2_000_000
_SPARSEST = 50
"""A larger sheet with more than this many empty cells for each filled one has a stray cell."""


def prepared(content: bytes, source: str) -> tuple[bytes, bool]:
    """Give the copy, and whether the workbook counts its dates from 1904."""
    unpacked = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as packed, zipfile.ZipFile(unpacked, "w") as copy:
        size = sum(part.file_size for part in packed.infolist())
        limits.UNPACKED_BYTES.check(size, in_file(source))
        if "xl/workbook.xml" not in packed.namelist():
            raise zipfile.BadZipFile
        book = packed.read("xl/workbook.xml")
        # A program that can't calculate stores zeros, and asks Excel to calculate on opening.
        no_result = _NO_RESULT_OR_ZERO if _is_set(b"fullCalcOnLoad", book) else _NO_RESULT
        for name in dict.fromkeys(packed.namelist()):
            part = packed.read(name)
            if b"sheetData" in part:
                part = _as_excel_writes(part)
                _check_extent(part, source)
                if b"<f" in part:
                    part = no_result.sub(
                        rb'<c\1 t="str"><v>%s</v></c>' % UNCALCULATED.encode(), part
                    )
                part = _with_merged_labels(_ERROR.sub(rb"\1str", part))
            copy.writestr(name, part)
    return unpacked.getvalue(), _is_set(b"date1904", book)


def _is_set(setting: bytes, book: bytes) -> bool:
    return bool(re.search(setting + rb"""=["'](1|true)""", book))


def _as_excel_writes(sheet: bytes) -> bytes:
    """Drop the cells' namespace prefix, and put each one's address first."""
    if b":sheetData" in sheet:
        sheet = _PREFIX.sub(rb"<\1", sheet)
    if sheet.count(b"<c ") != sheet.count(b'<c r="'):
        sheet = _LATE_ADDRESS.sub(rb'<c r="\2"\1', sheet)
    return sheet


def _check_extent(sheet: bytes, source: str) -> None:
    last_rows: dict[bytes, int] = {}
    count = 0
    for count, cell in enumerate(_FILLED.finditer(sheet), start=1):  # noqa: B007
        last_rows[cell[1]] = int(cell[2])
    if not last_rows:
        return
    rightmost = max(last_rows, key=lambda letters: (len(letters), letters))
    lowest = max(last_rows, key=last_rows.__getitem__)
    width, height = 0, last_rows[lowest]
    for letter in rightmost:
        width = width * 26 + letter - ord("A") + 1
    if width * height > max(_SMALL_SHEET, _SPARSEST * count):
        column = lowest if height > count else rightmost
        raise InputError("stray-cell", file=source, cell=f"{column.decode()}{last_rows[column]}")
    limits.check_shape(height, width, in_file(source))


def _with_merged_labels(sheet: bytes) -> bytes:
    """Repeat a name or a year down the rows that it is merged across. A figure is not repeated."""
    last_rows = {(column, top): int(last) for column, top, last in _MERGED.findall(sheet)}
    above: dict[bytes, tuple[int, bytes]] = {}

    def fill(cell: re.Match[bytes]) -> bytes:
        column, row, rest = cell.groups()
        last, label = above.get(column, (0, b""))
        if (column, row) in last_rows and _LABEL.search(rest):
            above[column] = last_rows[column, row], rest
        elif int(row) <= last:
            return b'<c r="%s%s"%s' % (column, row, label)
        return cell[0]

    return _CELL.sub(fill, sheet) if last_rows else sheet
