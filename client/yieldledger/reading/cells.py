"""One attribute's cells, each of which can be traced back to its place in the file."""

from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

import polars as pl

from yieldledger.errors import InputError
from yieldledger.reading.pieces import Piece


@dataclass(frozen=True)
class Cells:
    """All of an attribute's cells in a file, in the order of its pieces."""

    name: str
    pieces: list[Piece]

    @cached_property
    def texts(self) -> pl.Series:
        return pl.concat([piece.cells.alias("cell") for piece in self.pieces])

    @property
    def separator(self) -> str | None:
        return self.pieces[0].grid.separator

    @property
    def is_aside(self) -> bool:
        return all(piece.aside for piece in self.pieces)

    def locate(self, position: int) -> tuple[Piece, int]:
        """Give the piece that holds a cell, and the cell's line."""
        for piece in self.pieces:
            if position < len(piece.cells):
                break
            position -= len(piece.cells)
        return piece, piece.rows["line"][position]

    def refuse(self, wrong: pl.Series, problem: str, advice: str | None = None) -> NoReturn:
        position = wrong.arg_true()[0]
        piece, line = self.locate(position)
        place = piece.grid.place(line, piece.header)
        raise InputError(f"{place}: {self.texts[position][:60]!r} {problem}.", advice)

    def check(self, wrong: pl.Series, problem: str, advice: str | None = None) -> None:
        if wrong.any():
            self.refuse(wrong, problem, advice)
