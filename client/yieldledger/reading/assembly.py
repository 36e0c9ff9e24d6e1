"""Attributes side by side in one frame, with one cell for each zone, year and period."""

import calendar
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import polars as pl

from yieldledger.errors import InputError
from yieldledger.reading import limits
from yieldledger.reading.cells import Cells
from yieldledger.reading.keys import MOMENT, PLACE, row_ids, when
from yieldledger.reading.options import Context
from yieldledger.reading.pieces import Piece
from yieldledger.records.table import RECORD, ROW
from yieldledger.records.vocabulary import meaning
from yieldledger.records.zones import zone_key


@dataclass(frozen=True)
class Block:
    """Attributes whose cells are in the same rows, as all of a plain wide table's are."""

    attributes: list[Cells]

    @cached_property
    def rows(self) -> pl.DataFrame:
        """The `name`, `zone`, `year` and `period` of each cell."""
        pieces = self.attributes[0].pieces
        rows = pl.concat((piece.rows for piece in pieces), how="diagonal")
        if any(piece.fixed for piece in pieces):
            rows = _from_headers(pieces, rows)
        return rows.select("name", *ROW)


def _from_headers(pieces: list[Piece], rows: pl.DataFrame) -> pl.DataFrame:
    """Lay what each piece's header says over what its rows say."""
    sizes = pl.Series([len(piece.rows) for piece in pieces])
    owners = pl.int_range(len(pieces), dtype=pl.UInt32, eager=True).repeat_by(sizes).explode()
    fixed = pl.DataFrame([piece.fixed for piece in pieces], PLACE | MOMENT)[owners]
    return fixed.with_columns(key.fill_null(rows[key.name]) for key in fixed if key.name in rows)


def blocks(attributes: Iterable[Cells]) -> list[Block]:
    alike = defaultdict(list)
    for cells in attributes:
        alike[tuple((id(piece.rows), *piece.fixed.items()) for piece in cells.pieces)].append(cells)
    return list(map(Block, alike.values()))


def is_static(cells: Cells, rows: pl.DataFrame, values: pl.Series) -> bool:
    """Say whether an attribute has no years. It has them for all of its cells or for none."""
    if not rows["year"].has_nulls():
        return False
    present = values.is_not_null()
    undated = present & rows["year"].is_null()
    static = undated.sum() == present.sum() and meaning(cells.name) not in ("yield", "production")
    cells.check(
        undated & (rows["period"] != "") if static else undated,
        "belongs to no year",
        "Fill the year in, name its column with --column year=HEADER, or give --year YEAR.",
    )
    return static


def check_leap_days(cells: Cells, rows: pl.DataFrame, values: pl.Series) -> None:
    """Refuse 29 February of a common year, which years across the columns can bring about."""
    if (leap_day := rows["period"] == "02-29").any():
        common = [year for year in rows["year"].unique().drop_nulls() if not calendar.isleap(year)]
        wrong = leap_day & rows["year"].is_in(common)
        cells.check(wrong & values.is_not_null(), "is on 29 February of a year that has none")


def unique_cells(
    block: Block, values: dict[str, pl.Series], context: Context
) -> list[pl.DataFrame]:
    """Give frames in which no row comes twice."""
    if row_ids(block.rows).n_unique() == len(block.rows):
        return [block.rows.select(ROW).with_columns(**values)]
    return [
        _once_each(cells, block.rows.with_columns(value=values[cells.name]), context)
        for cells in block.attributes
        if cells.name in values
    ]


def side_by_side(frames: list[pl.DataFrame], asides: set[str], source: str) -> pl.DataFrame:
    """Join frames on their rows. A record that has nothing but asides is no record."""
    frame = frames[0] if len(frames) == 1 else _joined(frames, source)
    names = sorted(frame.drop(ROW).columns)
    wanted = _holds(names)
    if asides:
        wanted &= _holds([name for name in names if name not in asides]).any().over(RECORD)
    return frame.select(*ROW, *names).filter(wanted)


def _joined(frames: list[pl.DataFrame], source: str) -> pl.DataFrame:
    """Join by scattering, which is several times as fast as a join on ROW for each frame."""
    keys = pl.concat(frame.select(ROW) for frame in frames)
    positions = row_ids(keys).rank("dense") - 1
    height = cast(int, positions.max()) + 1
    limits.CELLS.check(height * sum(frame.width - len(ROW) for frame in frames), source)
    columns, start = _spread(keys, positions, height), 0
    for frame in frames:
        columns += _spread(frame.drop(ROW), positions.slice(start, len(frame)), height)
        start += len(frame)
    return pl.DataFrame(columns)


def _spread(frame: pl.DataFrame, positions: pl.Series, height: int) -> list[pl.Series]:
    """Move each row to its position in columns of a new height, with nulls between."""
    sources = pl.repeat(None, height, dtype=pl.UInt32, eager=True)
    sources.scatter(positions, pl.int_range(len(frame), dtype=pl.UInt32, eager=True))
    return frame[sources].get_columns()


def _holds(names: list[str]) -> pl.Expr:
    return pl.any_horizontal(False, pl.col(names).is_not_null())


def zone_names(frame: pl.DataFrame, blocks: list[Block]) -> dict[str, str]:
    """Choose among a zone's spellings whatever their order: in mixed case, and with accents."""
    spellings = pl.concat(block.rows["name"].unique() for block in blocks).unique()
    ranked = sorted(spellings, key=lambda n: (n not in (n.upper(), n.lower()), not n.isascii(), n))
    names = {zone_key(name): name for name in ranked}
    return {zone: names[zone] for zone in sorted(frame["zone"].unique())}


def _once_each(cells: Cells, frame: pl.DataFrame, context: Context) -> pl.DataFrame:
    frame = frame.with_row_index("position").drop_nulls("value")
    if cells.is_aside:
        frame = frame.unique([*ROW, "value"])
        if row_ids(frame).is_duplicated().any():
            context.note(f"Left out {cells.name}, which differs between the rows of one record.")
            frame = frame.clear()
    elif not (twice := frame.filter(row_ids(frame).is_duplicated())).is_empty():
        if (keep := context.given.keep) is None:
            raise _duplicate(cells, twice)
        context.note(f"Kept the {keep} of the rows that repeat a zone and a time.")
        frame = frame.unique(ROW, keep=keep)
    return frame.select(*ROW, pl.col("value").alias(cells.name))


def _duplicate(cells: Cells, twice: pl.DataFrame) -> InputError:
    pair = twice.join(twice.head(1), ROW, "semi", nulls_equal=True).sort("position")
    (first, line), (second, other_line) = map(cells.locate, pair["position"][:2])
    _, name, _, year, period, _ = pair.row(0)
    return InputError(
        f"{cells.name} for {name} {when(year, period) or 'with no year'} is given twice: "
        f"at {first.grid.place(line)} and at {second.grid.place(other_line)}.",
        f"{_what_parts(first, line, second, other_line)} If one row replaces the other, give "
        "--keep first or --keep last.".strip(),
    )


def _what_parts(first: Piece, line: int, second: Piece, other_line: int) -> str:
    """Advise on what tells two rows apart."""
    grid = first.grid
    if grid is not second.grid:
        return "Give --split-by sheet, or choose one with --sheet NAME." if grid.sheet else ""
    rows = grid.cells.filter(grid.lines.is_in([line, other_line]))
    differing = [
        header
        for header, column in zip(grid.header, rows, strict=True)
        if column.drop_nulls().map_elements(zone_key, pl.String).n_unique() > 1
        and column.str.contains(r"\pL").any()
    ]
    if not differing:
        return "If a column dates them, name it: --column date=HEADER, or month, dekad or doy."
    return (
        f"The rows differ in {', '.join(map(repr, differing))}: choose with --only HEADER=VALUE, "
        "make a dataset of each with --split-by HEADER, or tell two places of one name apart "
        "with --column zone=NAME_HEADER+HEADER."
    )
