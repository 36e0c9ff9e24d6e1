"""Dates that a workbook shows as a month or a year, such as `Jun-20`.

A spreadsheet has only days, and the Excel reader gives no cell's format.
"""

import io
import re
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date, timedelta
from xml.etree import ElementTree

from yieldledger.reading.dates import SPREADSHEET_EPOCH
from yieldledger.reading.grid import Grid
from yieldledger.reading.options import Context
from yieldledger.reading.vocabulary import MONTH_NAMES, role_of, slug

_DATING = ("date", "period")
_BUILT_IN = {"17": "mmm-yy"}
_LITERAL = r'"[^"]*"|\[[^]]*]|[\\_*].|;.*'
_MAC_EPOCH = date(1904, 1, 1)


def shown_dates(content: bytes) -> dict[str, str]:
    """Give the month or the year that is shown for each such day, by the day as `2020-06-01`."""
    book = zipfile.ZipFile(io.BytesIO(content))
    styles = (
        _coarse_styles(book.read("xl/styles.xml")) if "xl/styles.xml" in book.namelist() else {}
    )
    if not styles:
        return {}
    from_1904 = re.search(rb"date1904=.(1|true)", book.read("xl/workbook.xml"))
    epoch = _MAC_EPOCH if from_1904 else SPREADSHEET_EPOCH
    cell = rb' s="(%s)"[^<>/]*>(?:<f[^<>]*(?:/>|>[^<]*</f>))?<v>(\d{1,5})[.<]' % b"|".join(styles)
    shown = {}
    for name in book.namelist():
        for style, serial in dict.fromkeys(re.findall(cell, book.read(name))):
            day = epoch + timedelta(int(serial))
            month = MONTH_NAMES[day.month - 1] if styles[style] else ""
            shown[day.isoformat()] = f"{month} {day.year}".strip()
    return shown


def as_shown(grid: Grid, shown: Mapping[str, str], context: Context) -> Grid:
    """Respell the dates of the header, and of each column that dates the rows."""
    roles = context.options.columns
    stated = {slug(roles[role]) for role in _DATING if role in roles}
    header, columns = _respellings(grid.header, shown), []
    for at, name in enumerate(grid.header):
        if role_of(name) in _DATING or slug(name) in stated:
            column = grid.cells.to_series(at)
            if respelt := _respellings(column.drop_nulls().unique(), shown):
                columns.append(column.replace(respelt))
    if not header and not columns:
        return grid
    context.note(
        "Dates that are shown without their day are read as whole months or years; "
        "--exact-dates reads the days."
    )
    return replace(
        grid,
        header=[header.get(name, name) for name in grid.header],
        cells=grid.cells.with_columns(columns),
        dates_as_shown=True,
    )


def _respellings(texts: Iterable[str], shown: Mapping[str, str]) -> dict[str, str]:
    """Respell all of the dates or none. Two days that are shown alike, as dekads are, stay days."""
    days = {text: shown.get(text[:10]) for text in texts if re.match(r"\d{4}-\d\d-\d\d ", text)}
    respelt = {text: label for text, label in days.items() if label}
    return respelt if len(set(respelt.values())) == len(days) else {}


def _coarse_styles(xml: bytes) -> dict[bytes, bool]:
    """Find the styles that show a date but no day, and say of each whether it shows the month."""
    root = ElementTree.fromstring(xml)
    codes = _BUILT_IN | {
        one.get("numFmtId", ""): one.get("formatCode", "")
        for one in root.iterfind("{*}numFmts/{*}numFmt")
    }
    styles = {}
    for index, style in enumerate(root.iterfind("{*}cellXfs/{*}xf")):
        code = re.sub(_LITERAL, "", codes.get(style.get("numFmtId", ""), ""))
        letters = set(re.findall("[a-z]", code.lower()))
        if letters and letters <= {"m", "y"}:
            styles[b"%d" % index] = "m" in letters
    return styles
