"""For an OpenDocument sheet, what `sheet_xml` sees to in an Excel one.

The library gives some failed formulas as 0, and uncalculated and merged cells as empty.
"""

import re
from dataclasses import dataclass, field

from yieldledger.reading.grid import MERGED, UNCALCULATED

_ATTRIBUTES = rb"""((?:[^<>"/]++|"[^"<]*+")*+)"""
_PART = re.compile(
    rb"<table:(table|table-row|table-cell|covered-table-cell)(?![\w-])"
    + _ATTRIBUTES
    + rb"(?:/>|>(?:((?:[^<]++|<(?!/?table:))*+)</table:\1>)?)"
)
_FAILED = re.compile(rb"<text:p>((?:#|Err:)[^<]*)</text:p>")
_NUMBER = re.compile(rb'office:value="(\d+)"')


@dataclass
class Extent:
    """How far one sheet's filled cells reach, and how many of them are written out."""

    count: int = 0
    lowest: tuple[int, int] = (0, 0)
    rightmost: tuple[int, int] = (0, 0)
    """Each is a row and a column, from 1."""


@dataclass
class Walk:
    """Goes through the sheets' cells in their order. A row or a cell may stand for many."""

    extents: list[Extent] = field(default_factory=list)
    row: int = 0
    column: int = 0
    merged: dict[int, tuple[int, bytes]] = field(default_factory=dict)
    """For a column, the last row that a label is merged down to, and that label's cell."""

    def mended(self, content: bytes) -> bytes:
        return _PART.sub(self._part, content)

    def _part(self, part: re.Match[bytes]) -> bytes:
        tag, attributes, body = part.groups(b"")
        if tag == b"table":
            self.extents.append(Extent())
            self.row, self.merged = 0, {}
        elif tag == b"table-row":
            self.row, self.column = self.row + _count(b"rows-repeated", attributes), 0
        elif self.extents:
            first, repeats = self.column, _count(b"columns-repeated", attributes)
            self.column += repeats
            if tag == b"covered-table-cell" and (labels := self._labels(first)):
                return labels
            return self._own_cell(first, attributes, body, repeats) or part[0]
        return part[0]

    def _labels(self, first: int) -> bytes:
        """Give the cells from `first` to here, if labels are merged down to any of them."""
        cells, at = [], first
        for column in sorted(one for one in self.merged if first <= one < self.column):
            last, label = self.merged[column]
            if self.row <= last:
                cells += [_cell(b"", b"", column - at), label]
                at = column + 1
        return b"".join([*cells, _cell(b"", b"", self.column - at)]) if cells else b""

    def _own_cell(self, column: int, attributes: bytes, body: bytes, repeats: int) -> bytes | None:
        """Take note of a cell, and give another in its place if its formula has no figure."""
        *_, body = body.rpartition(b"</office:annotation>")  # A comment comes before the text.
        has_value, has_formula = b"value-type=" in attributes, b":formula=" in attributes
        if has_value or has_formula:
            extent, here = self.extents[-1], (self.row, self.column)
            extent.count, extent.lowest = extent.count + 1, here
            extent.rightmost = max(extent.rightmost, here, key=lambda cell: cell[1])
        if (rows := _count(b"rows-spanned", attributes)) > 1 and (own := _label(attributes, body)):
            self.merged[column] = self.row + rows - 1, own
        if has_formula and (failed := _FAILED.search(body)):
            return _text(failed[1], repeats)
        if has_formula and not (has_value or body):
            return _text(UNCALCULATED.encode(), repeats)
        return None


def _label(attributes: bytes, body: bytes) -> bytes | None:
    """Give what stands for a merged cell in the rows that it covers."""
    if b'value-type="string"' in attributes:
        return _element(attributes, body)
    number = _NUMBER.search(attributes)
    return number and _text(MERGED.encode() + number[1], 1)


def _count(what: bytes, attributes: bytes) -> int:
    found = re.search(rb'number-%s="(\d{1,12})' % what, attributes)
    return int(found[1]) if found else 1


def _text(text: bytes, repeats: int) -> bytes:
    return _cell(b' office:value-type="string"', b"<text:p>%s</text:p>" % text, repeats)


def _cell(attributes: bytes, body: bytes, repeats: int) -> bytes:
    repeated = b' table:number-columns-repeated="%d"' % repeats
    return _element(attributes + repeated, body) if repeats > 0 else b""


def _element(attributes: bytes, body: bytes) -> bytes:
    return b"<table:table-cell%s>%s</table:table-cell>" % (attributes, body)
