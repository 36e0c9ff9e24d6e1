"""The steps from a file to its Tables."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import polars as pl
from msgspec import structs

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading import assembly, attributes, keys, parts, roles
from yieldledger.reading.grid import tidy
from yieldledger.reading.options import Context, ReadOptions
from yieldledger.reading.pieces import Piece, cut_pieces
from yieldledger.reading.rows import chosen_rows
from yieldledger.reading.sources import Source, open_source
from yieldledger.reading.values import read_values
from yieldledger.records.description import Attribute, Description
from yieldledger.records.table import Table

Known = Callable[[str], Description | None]


@dataclass(frozen=True)
class Reading:
    """What a file holds for one dataset."""

    part: str
    """The crop, season or sheet that names its dataset, or "" where the file isn't split."""
    table: Table
    """This file's cells, under the dataset's whole description as this file leaves it."""
    notes: tuple[str, ...]
    """How the file was read, and what was left out."""
    mentioned_crop: str | None
    """A guess from the file's name, title or headers, where no column or option states the crop."""
    guesses: tuple[Problem, ...] = ()
    """What the reader took to be so where the file doesn't say."""

    @property
    def sample(self) -> list[dict[str, str | float | None]]:
        """The first, the middle and the last row as they will be signed, with zones by name."""
        frame = self.table.frame
        rows = frame[sorted({0, len(frame) // 2, len(frame) - 1})].to_dicts()
        return [row | {"zone": self.table.names[row["zone"]]} for row in rows]


def read(
    source: Source,
    options: ReadOptions | None = None,
    known: Known = lambda part: None,
    certified_parts: Iterable[str] = (),
) -> list[Reading]:
    """Read a file, a folder or a frame.

    `known` gives a part's certified description, if it has one. `certified_parts` are the parts
    that an earlier file may have been split into: they remember the layout for this one.
    """
    readings = _readings(source, options or ReadOptions(), known, certified_parts)
    # The file's text has been let go by now, which makes room for this.
    return [replace(reading, table=keys.spelt_out(reading.table)) for reading in readings]


def _readings(
    source: Source, options: ReadOptions, known: Known, certified_parts: Iterable[str]
) -> list[Reading]:
    siblings = {} if known("") else _siblings(known, certified_parts)
    dataset = _unsplit(known("")) or next(iter(siblings.values()), None)
    context = Context(options, dataset)
    pieces = _pieces(source, context)
    attributes.check_named_attributes(pieces, context)
    columns = [piece.cells for piece in pieces]
    readings = []
    for part, own in parts.split(pieces, siblings, context).items():
        certified = known(part)
        own_context = replace(context, dataset=certified or context.dataset, notes=[*context.notes])
        if table := _table(part, own, columns, certified, own_context):
            crop = parts.mentioned_crop(own, own_context)
            readings.append(Reading(part, table, tuple(own_context.notes), crop))
    if not readings:
        raise InputError(f"{pieces[0].grid.source} holds no values.")
    return readings


def _pieces(source: Source, context: Context) -> list[Piece]:
    """Open the source as grids of text, then find what each cell is a value of."""
    grids = [tidy(grid, context) for grid in open_source(source, context)]
    roles.check_named_columns(grids, context)
    chosen = (chosen_rows(roles.with_sheet_column(grid, context), context) for grid in grids)
    pieces = [piece for grid in chosen for piece in cut_pieces(grid, context)]
    if not pieces:
        only = " and ".join(f"{name} is {value}" for name, value in context.options.only.items())
        raise InputError(f"{grids[0].source} holds no values{only and ' where '}{only}.")
    return pieces


def _unsplit(own: Description | None) -> Description | None:
    """A file sent straight to one part of a split file is not split again."""
    layout = own.layout if own else {}
    return own and structs.replace(own, layout={k: v for k, v in layout.items() if k != "split_by"})


def _siblings(known: Known, certified_parts: Iterable[str]) -> dict[str, Description]:
    """Tell the parts of an earlier split file from datasets whose names only start alike."""
    found = {part: known(part) for part in certified_parts}
    return {part: one for part, one in found.items() if one and one.layout.get("part") == part}


def _table(
    part: str,
    pieces: list[Piece],
    columns: list[pl.Series],
    known: Description | None,
    context: Context,
) -> Table | None:
    """Type one part's cells and set them side by side. A part with no values gives None."""
    crop, season = (parts.the_one(kind, pieces, known, context) for kind in parts.KINDS)
    before = known or Description({})
    blocks = assembly.blocks(attributes.gather(pieces, before.attributes, crop, context))
    described: dict[str, Attribute] = {}
    frames: list[pl.DataFrame] = []
    for block in blocks:
        values = {}
        for name, attribute, column in _typed(block, columns, before.attributes, context):
            described[name], values[name] = attribute, column
        frames += filter(len, assembly.unique_cells(block, values, context) if values else ())
    if not frames:
        return None
    grid = pieces[0].grid
    asides = {cells.name for block in blocks for cells in block.attributes if cells.is_aside}
    frame = assembly.side_by_side(frames, asides, grid.source)
    if frame.is_empty():
        return None
    described = {name: attribute for name, attribute in described.items() if name in frame}
    description = Description(
        dict(sorted((before.attributes | described).items())),
        crop,
        season,
        context.given.producer or before.producer or (None if known else grid.layout.producer),
        context.given.synthetic or before.synthetic,
        context.layout(known, part),
        before.months,
        before.within,
        context.given.origins or before.origins,
    )
    return Table(frame, assembly.zone_names(frame, blocks), description)


def _typed(
    block: assembly.Block, columns: list[pl.Series], known: attributes.Certified, context: Context
) -> Iterator[tuple[str, Attribute, pl.Series]]:
    """Give the name, the description and the values of each attribute that has any."""
    daily = keys.has_days(block.rows)
    for cells in block.attributes:
        expected = attributes.expected_type(cells, known, context)
        marks = attributes.missing_marks(cells, context)
        values = read_values(cells, expected, marks, columns, context)
        if values.null_count() == len(values):
            continue
        static = assembly.is_static(cells, block.rows, values)
        assembly.check_leap_days(cells, block.rows, values)
        is_number = values.dtype == pl.Float64
        attribute = attributes.describe(cells, is_number, static, daily, known, context)
        yield cells.name, attribute, values
