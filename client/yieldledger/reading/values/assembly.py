"""Attributes side by side in one frame, with one cell for each zone, year and period.

The keys are kept as small integers while a file is read. As text, they would take more memory than
the values, and most of the time to compare.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain
from typing import cast

import polars as pl

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading import limits, times
from yieldledger.reading.context import ReadContext
from yieldledger.reading.grid import Place
from yieldledger.reading.layouts.slices import distinct_dates
from yieldledger.reading.layouts.zones import ZONE
from yieldledger.reading.options import leave_out, weeks_choice
from yieldledger.reading.values.cells import Cells, year_choices
from yieldledger.reading.values.repeats import once_each, row_ids
from yieldledger.records.description import Attribute
from yieldledger.records.table import RECORD, ROW
from yieldledger.records.vocabulary import HARVEST, is_code, meaning, quantity
from yieldledger.records.zones import zone_key

_PERIODS = [times.period(month) for month in range(13)]
_PERIODS += [times.period(month, day) for month in range(1, 13) for day in range(1, 32)]
_DATE = pl.Schema({"year": pl.Int16(), "period": pl.Enum(_PERIODS)})
_ALL_YEAR = 12
"""A value that this many periods share, with none that differs, holds for the whole year."""


@dataclass(frozen=True)
class AttributeGroup:
    """Attributes whose cells are in the same rows, as all of a plain wide table's are."""

    attributes: list[Cells]

    @cached_property
    def rows(self) -> pl.DataFrame:
        """The `name`, `zone`, `year` and `period` of each cell, and any `clock` and `weight`."""
        slices = self.attributes[0].slices
        rows = pl.concat((one.rows for one in slices), how="diagonal")
        lists = distinct_dates(slices)
        dates = pl.DataFrame([date for own in lists.values() for date in own], _DATE, orient="row")
        positions = rows["time"]
        if len(lists) > 1 or any(one.zone or one.when.clock for one in slices):
            sizes = pl.Series([len(one.rows) for one in slices])
            owners = pl.int_range(len(slices), eager=True).repeat_by(sizes).explode()
            starts = dict(zip(lists, accumulate(map(len, lists.values()), initial=0), strict=False))
            positions = positions + pl.Series([starts[id(one.dates)] for one in slices])[owners]
            fixed = [(*(one.zone or (None, None)), one.when.clock) for one in slices]
            of_headers = pl.DataFrame(fixed, {**ZONE, "clock": pl.String}, orient="row")
            for column in filter(pl.Series.count, of_headers):
                own = column[owners]
                rows = rows.with_columns(own.fill_null(rows[own.name]) if own.name in rows else own)
        return rows.drop("line", "time").hstack(dates[positions])

    def unique_cells(
        self, values: dict[str, pl.Series], described: dict[str, Attribute], context: ReadContext
    ) -> Iterator[pl.DataFrame]:
        """Give frames in which no row comes twice."""
        if not (filled := [cells for cells in self.attributes if cells.name in values]):
            return
        if row_ids(self.rows).n_unique() == len(self.rows):
            yield self.rows.select(ROW).with_columns(**{c.name: values[c.name] for c in filled})
            return
        # A repeated figure tells the user more than a repeated label does.
        for cells in sorted(filled, key=lambda cells: described[cells.name].type):
            frame = self.rows.with_columns(value=values[cells.name])
            yield once_each(cells, frame, described[cells.name], context)


def groups(attributes: Iterable[Cells]) -> list[AttributeGroup]:
    alike = defaultdict(list)
    for cells in attributes:
        key = tuple((id(one.rows), id(one.dates), one.zone, one.when.clock) for one in cells.slices)
        alike[key].append(cells)
    return list(map(AttributeGroup, alike.values()))


def dated_values(
    cells: Cells, rows: pl.DataFrame, values: pl.Series, context: ReadContext
) -> pl.Series:
    """Refuse a cell on a day that doesn't exist, or with no year where it needs one."""
    if rows["period"].has_nulls():
        values = _without_padding(cells, rows, values, context)
    if rows["year"].has_nulls():
        present = values.is_not_null()
        undated = present & rows["year"].is_null()
        none_dated = undated.sum() == present.sum()
        static = none_dated and meaning(cells.name) not in ("yield", "production")
        if (wrong := undated & (rows["period"] != "") if static else undated).any():
            choices = year_choices(cells) if none_dated else []
            raise InputError("cell-without-year", **cells.first(wrong), choices=choices)
    return values


def _without_padding(
    cells: Cells, rows: pl.DataFrame, values: pl.Series, context: ReadContext
) -> pl.Series:
    """A sheet may fill 30 February or a week 53 with zeros, or with what holds all year."""
    nowhere = rows["period"].is_null() & values.is_not_null()
    if values.dtype == pl.Float64 and (zeros := nowhere & (values == 0)).any():
        context.note(Problem.of("left-out-zeros", name=cells.name, count=zeros.sum()))
        values, nowhere = values.set(zeros, None), nowhere & ~zeros
    if not nowhere.any():
        return values
    own = pl.col("value").filter((pl.col("period") < times.NEXT_YEARS_WEEK).fill_null(True))
    constant = (own.n_unique() == 1) & (pl.col("period").count() >= _ALL_YEAR)
    repeats = rows.select(*ROW, value=values).select(constant.over(RECORD)).to_series()
    if (wrong := nowhere & ~repeats).any():
        place = cells.first(wrong)
        choices = [leave_out(cells.slices[0].header)] if values.dtype == pl.String else []
        if any(one.layout.timeline.iso_weeks for one in cells.slices):
            choices.append(weeks_choice("january"))
        raise InputError("no-such-day", **place, choices=choices)
    context.note(Problem.of("left-out-repeats", name=cells.name, count=nowhere.sum()))
    return values.set(nowhere, None)


def side_by_side(
    groups: list[AttributeGroup],
    values: dict[str, pl.Series],
    described: dict[str, Attribute],
    context: ReadContext,
) -> pl.DataFrame:
    """Join the groups' values on their rows. A record that has nothing but labels is no record."""
    found = (group.unique_cells(values, described, context) for group in groups)
    if not (frames := list(filter(len, chain.from_iterable(found)))):
        return pl.DataFrame()
    place = groups[0].attributes[0].grid.place()
    frame = frames[0] if len(frames) == 1 else _joined(frames, place)
    asides = {cells.name for group in groups for cells in group.attributes if cells.is_aside}
    asides = {name for name in asides if name in frame and not _is_measured(frame, name)}
    names = sorted(frame.drop(ROW).columns)
    wanted = _holds(names)
    if asides:
        wanted &= _holds([name for name in names if name not in asides]).any().over(RECORD)
    return frame.select(*ROW, *names).filter(wanted)


def _is_measured(frame: pl.DataFrame, name: str) -> bool:
    """Tell the weather beside a missing harvest from what only describes the zone or the row."""
    if frame[name].dtype != pl.Float64 or is_code(name):
        return False
    if frame["year"].n_unique() == 1:
        return quantity(name) not in (None, *HARVEST)
    varies = pl.col(name).drop_nulls().n_unique().over("zone") > 1
    return bool(frame.select(varies.any()).item())


def _joined(frames: list[pl.DataFrame], place: Place) -> pl.DataFrame:
    """Join by scattering, which is several times as fast as a join on ROW for each frame."""
    keys = pl.concat(frame.select(ROW) for frame in frames)
    positions = row_ids(keys).rank("dense") - 1
    height = cast(int, positions.max()) + 1
    limits.CELLS.check(height * sum(frame.width - len(ROW) for frame in frames), place)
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


def zone_names(frame: pl.DataFrame, groups: list[AttributeGroup]) -> dict[str, str]:
    """Choose among a zone's spellings whatever their order: in mixed case, and with accents."""
    spellings = pl.concat(group.rows["name"].unique() for group in groups).unique()
    ranked = sorted(spellings, key=lambda n: (n not in (n.upper(), n.lower()), not n.isascii(), n))
    names = {zone_key(name): name for name in ranked}
    return {zone: names[zone] for zone in sorted(frame["zone"].unique())}
