"""A table's cells a page at a time, with findings and replaced values marked where they are."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from math import ceil

import polars as pl

from yieldledger import Change, Finding
from yieldledger.records.table import RECORD, ROW, ROW_SCHEMA, Table

ROWS_SHOWN = 40
COLUMNS_SHOWN = 60

_Place = tuple[str, int | None, str | None]


@dataclass(frozen=True)
class Cell:
    value: float | str | None
    findings: list[Finding]
    change: Change | None = None


@dataclass(frozen=True)
class Row:
    zone: Cell
    year: int | None
    period: str
    cells: list[Cell]
    findings: list[Finding]


class Sheet:
    """Marked rows come first, and so do marked columns where not all columns fit."""

    def __init__(
        self, table: Table, findings: Sequence[Finding] = (), changes: Sequence[Change] = ()
    ) -> None:
        self.table = table
        keys = {name: key for key, name in table.names.items()}
        self._changes = {
            (keys.get(c.zone, c.zone), c.year, c.period, c.attribute): c for c in changes
        }
        self._findings: dict[_Place, list[Finding]] = defaultdict(list)
        kinds: dict[str, list[_Place]] = defaultdict(list)
        for finding in findings:
            if finding.zone:
                kinds[finding.code].append(place := (finding.zone, finding.year, finding.period))
                self._findings[place].append(finding)
        changed: list[_Place] = [cell[:3] for cell in self._changes]
        self.frame = _marked_first(table.frame, [*kinds.values(), changed])
        filled = [name for name in table.frame.columns if name not in ROW]
        filled = [name for name in filled if table.frame[name].count()]
        named = {mark.attribute for marks in (findings, changes) for mark in marks}
        shown = set(sorted(filled, key=lambda name: name not in named)[:COLUMNS_SHOWN])
        self.columns = [name for name in filled if name in shown]
        self.columns_left_out = len(filled) - len(shown)
        self.is_dated = (table.frame["period"] != "").any()
        self.pages = max(ceil(len(self.frame) / ROWS_SHOWN), 1)

    def rows(self, page: int) -> Iterator[Row]:
        for row in self.frame.slice((page - 1) * ROWS_SHOWN, ROWS_SHOWN).iter_rows(named=True):
            zone, year, period = (row[name] for name in ROW)
            places = dict.fromkeys([(zone, year, period), (zone, year, None), (zone, None, None)])
            found = [finding for place in places for finding in self._findings.get(place, ())]
            cells = [
                Cell(
                    row[name],
                    [finding for finding in found if finding.attribute == name],
                    self._changes.get((zone, year, period, name)),
                )
                for name in self.columns
            ]
            general = [finding for finding in found if finding.attribute is None]
            yield Row(Cell(self.table.names.get(zone, zone), general), year, period, cells, found)


def _marked_first(frame: pl.DataFrame, kinds: Iterable[list[_Place]]) -> pl.DataFrame:
    """Take a mark of each kind in turn, so that a common kind hides no other.

    A mark on several rows brings only the first of them forward.
    """
    frame = frame.sort(ROW)
    places = [place for turn in zip_longest(*kinds) for place in turn if place]
    if not places:
        return frame
    marks = pl.DataFrame(places, ROW_SCHEMA, orient="row").with_row_index("turn")
    rows, wide = frame.select(ROW).with_row_index(), marks.filter(pl.col("period").is_null())
    matches = [
        rows.join(marks, ROW, nulls_equal=True),
        rows.unique(RECORD, keep="first").join(wide, RECORD),
        rows.unique("zone", keep="first").join(wide.filter(pl.col("year").is_null()), "zone"),
    ]
    first = pl.concat(each.select("turn", "index") for each in matches).sort("turn")["index"]
    return frame[pl.concat([first, rows["index"]]).unique(maintain_order=True)]
