"""What the Excel reader doesn't check or doesn't show, seen to in a copy of the workbook.

It gives a failed formula and the rest of a merged cell as empty cells, and it fills a sheet's whole
rectangle in memory, however few cells that holds.
"""

import io
import re
import zipfile

from yieldledger.reading import limits
from yieldledger.reading.grid import UNCALCULATED

_FILLED = re.compile(rb"""c r=["']([A-Z]{1,3})(\d{1,9})["'][^<>/]*>""")
_ERROR = re.compile(rb"""( t=["'])e(?=["'][^<>]*>)""")
_NO_RESULT = re.compile(
    rb'<c (r="\w+")(?:(?!t="str")[^<>/])*><f[^<>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)
_MERGED = re.compile(rb'<mergeCell ref="([A-Z]+)(\d{1,9}):[A-Z]+(\d{1,9})"')
_CELL = re.compile(rb'<c r="([A-Z]+)(\d{1,9})"([^<>/]*(?:/>|>.{0,1000}?</c>))', re.DOTALL)
_LABEL = re.compile(rb' t="(s|str|inlineStr)"|<v>(19|20)\d\d</v>')


def prepared(content: bytes, source: str) -> bytes:
    unpacked = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as packed, zipfile.ZipFile(unpacked, "w") as copy:
        limits.UNPACKED_BYTES.check(sum(part.file_size for part in packed.infolist()), source)
        if "xl/workbook.xml" not in packed.namelist():
            raise zipfile.BadZipFile
        for name in dict.fromkeys(packed.namelist()):
            part = packed.read(name)
            if b"sheetData" in part:
                _check_extent(part, source)
                part = _with_merged_labels(_with_errors_as_text(part))
            copy.writestr(name, part)
    return unpacked.getvalue()


def _check_extent(sheet: bytes, source: str) -> None:
    columns, height = set(), 0
    for cell in _FILLED.finditer(sheet):
        columns.add(cell[1])
        height = max(height, int(cell[2]))
    width = 0
    for letter in max(columns, key=lambda letters: (len(letters), letters), default=b""):
        width = width * 26 + letter - ord("A") + 1
    limits.check_shape(height, width, source)


def _with_errors_as_text(sheet: bytes) -> bytes:
    if b"<f" in sheet:
        sheet = _NO_RESULT.sub(rb'<c \1 t="str"><v>%s</v></c>' % UNCALCULATED.encode(), sheet)
    return _ERROR.sub(rb"\1str", sheet)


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
