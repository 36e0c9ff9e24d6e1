"""The sizes past which a file is refused. Each is well above what institutions bring."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from yieldledger.errors import InputError
from yieldledger.problems import Problem


class Limit(NamedTuple):
    most: int
    counts: str
    """The catalogue's code for what is counted."""

    def check(self, count: int, place: Mapping[str, Any]) -> None:
        if count > self.most:
            what = Problem(self.counts)
            raise InputError("over-reading-limit", **place, most=self.most, what=what)


FILE_BYTES = Limit(1_000_000_000, "limit-file-bytes")
UNPACKED_BYTES = Limit(500_000_000, "limit-unpacked-bytes")
ROWS = Limit(10_000_000, "limit-rows")
COLUMNS = Limit(5_000, "limit-columns")
CELLS = Limit(100_000_000, "limit-cells")
CELL_LENGTH = Limit(10_000, "limit-cell-length")
NAME_LENGTH = Limit(200, "limit-name-length")
LABELS = Limit(5_000, "limit-labels")
PARTS = Limit(500, "limit-parts")


def check_shape(rows: int, columns: int, place: Mapping[str, Any]) -> None:
    ROWS.check(rows, place)
    COLUMNS.check(columns, place)
    CELLS.check(rows * columns, place)
