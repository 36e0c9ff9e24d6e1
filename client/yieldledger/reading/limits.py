"""The sizes past which a file is refused. Each is well above what institutions bring."""

from typing import NamedTuple

from yieldledger.errors import InputError


class Limit(NamedTuple):
    most: int
    what: str

    def check(self, count: int, where: str) -> None:
        if count > self.most:
            raise InputError(f"{where} is over the limit of {self.most:,} {self.what}.")


FILE_BYTES = Limit(1_000_000_000, "bytes in a file")
UNPACKED_BYTES = Limit(500_000_000, "bytes in an unpacked workbook")
ROWS = Limit(10_000_000, "rows")
COLUMNS = Limit(5_000, "columns")
CELLS = Limit(100_000_000, "cells")
CELL_LENGTH = Limit(10_000, "characters in a cell")
NAME_LENGTH = Limit(200, "characters in the name of a zone or an attribute")
PARTS = Limit(500, "datasets from one file")


def check_shape(rows: int, columns: int, where: str) -> None:
    ROWS.check(rows, where)
    COLUMNS.check(columns, where)
    CELLS.check(rows * columns, where)
