"""Several figures for one cell: hours of a day, parts of a zone, or rows to tell apart."""

import re
from collections.abc import Iterator

import polars as pl

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading.context import ReadContext
from yieldledger.reading.grid import TextGrid
from yieldledger.reading.layouts.roles import SHEET, role_choice, split_choice, time_choices
from yieldledger.reading.layouts.slices import Layout, Slice
from yieldledger.reading.options import Choice, only_rows, shown
from yieldledger.reading.values.aggregates import OfDay, of_day
from yieldledger.reading.values.cells import Cells
from yieldledger.records.description import Attribute
from yieldledger.records.table import ROW, when
from yieldledger.records.vocabulary import place_rank, quantity, slug
from yieldledger.records.zones import zone_key

_VALUE = pl.col("value")
_DIGITS = 9
"""Sums and means are rounded, so that their last digits are the same on every machine."""
_FEW_LABELS = 12


def row_ids(rows: pl.DataFrame) -> pl.Series:
    """Give one integer for each zone, year and period."""
    zone, year, period = (pl.col(name).to_physical().cast(pl.Int64) for name in ROW)
    ids = (zone * 2**16 + year.fill_null(0)) * 2**16 + period.fill_null(2**16 - 1)
    return rows.lazy().select(ids).collect(engine="streaming").to_series()


def once_each(
    cells: Cells, frame: pl.DataFrame, attribute: Attribute, context: ReadContext
) -> pl.DataFrame:
    """Leave one `value` for each row of a table, under the attribute's name."""
    frame = frame.with_row_index("position").drop_nulls("value")
    if cells.is_aside:
        frame = frame.unique([*ROW, "value"])
        if row_ids(frame).is_duplicated().any():
            context.note(Problem.of("left-out-aside", name=cells.name))
            frame = frame.clear()
    elif row_ids(frame).is_duplicated().any():
        if "weight" in frame and _are_parts(cells, frame):
            frame = _weighted(cells, frame, context)
        else:
            keys = [*ROW, *({"clock"} & set(frame.columns))]
            frame = _without_repeats(cells, frame, keys, context)
            frame = _by_day(cells, frame, attribute, context) if "clock" in frame else frame
    return frame.select(*ROW, _VALUE.alias(cells.name))


def _are_parts(cells: Cells, frame: pl.DataFrame) -> bool:
    """Say whether repeated rows are parts of one zone, not two files' versions of it."""
    return len({id(one.grid) for one in cells.slices}) == 1 and not frame["weight"].has_nulls()


def _weighted(cells: Cells, frame: pl.DataFrame, context: ReadContext) -> pl.DataFrame:
    header, weight = cells.grid.export.weight, pl.col("weight")
    context.note(Problem.of("parts-averaged", column=header))
    if frame["value"].dtype == pl.String:
        value = _VALUE.unique().sort().str.join("|")
    elif cells.name == header:
        value = _VALUE.sum()
    else:
        mean = ((_VALUE * weight).sum() / weight.sum()).round(_DIGITS)
        value = pl.when(pl.len() > 1).then(mean).otherwise(_VALUE.first())
    return frame.group_by(ROW, maintain_order=True).agg(value=value)


def _by_day(
    cells: Cells, frame: pl.DataFrame, attribute: Attribute, context: ReadContext
) -> pl.DataFrame:
    how, in_order = of_day(cells.name, attribute), frame.sort("clock")
    days = in_order.group_by(ROW, maintain_order=True).agg(value=_combined(how), readings=pl.len())
    context.guess(Problem.of("guess-hours", name=cells.name, how=Problem(f"aggregate-{how}")))
    usual = days["readings"].mode().max()
    if how != "last" and (short := (days["readings"] < usual).sum()):
        context.guess(Problem.of("guess-short-days", name=cells.name, count=short, usual=usual))
    return days


def _combined(how: OfDay) -> pl.Expr:
    if how == "direction":  # 350° and 10° make north, and opposite winds no direction at all.
        east, north = _VALUE.radians().sin().mean(), _VALUE.radians().cos().mean()
        degrees = (pl.arctan2(east, north).degrees() + 360).round(1) % 360
        return pl.when(east.abs() + north.abs() > 10**-_DIGITS).then(degrees.round(1))
    value: pl.Expr = getattr(_VALUE, how)()
    return value.round(_DIGITS) if how in ("sum", "mean") else value


def _without_repeats(
    cells: Cells, frame: pl.DataFrame, keys: list[str], context: ReadContext
) -> pl.DataFrame:
    if keep := context.given.keep:
        kept = frame.unique(keys, keep=keep, maintain_order=True)
        if count := len(frame) - len(kept):
            context.use("keep")
            lost = frame.select(*keys, "value").n_unique() - len(kept)
            counts = {"count": count, "lost": lost, "total": len(frame)}
            context.note(Problem.of(f"kept-{keep}", name=cells.name, **counts))
        return kept
    twice = frame.filter(frame.select(keys).is_duplicated())
    if twice.is_empty():
        return frame
    same = twice.join(twice.head(1), keys, "semi", nulls_equal=True).sort("position")
    raise _given_twice(cells, same, context)


def _given_twice(cells: Cells, same: pl.DataFrame, context: ReadContext) -> InputError:
    (first, line), (second, other_line) = pair = list(map(cells.locate, same["position"][:2]))
    if first.grid is second.grid:
        choices = list(_telling_apart(first.layout, [line, other_line], context))
    else:
        choices = list(_other_sheets(pair, context))
    if not choices:
        figures = [cells.texts[position][:60] for position in same["position"]]
        choices = [
            Choice("keep", "first", gives=shown(figures[0])),
            Choice("keep", "last", gives=shown(figures[-1])),
        ]
    row = same.row(0, named=True)
    return InputError(
        "given-twice",
        **second.grid.place(other_line, second.header),
        cell=cells.texts[same["position"][1]][:60],
        name=cells.name,
        record=f"{row['name']} {when(row['year'], row['period'])}".strip(),
        other=first.grid.place(line)["where"],
        choices=choices,
    )


def _other_sheets(pair: list[tuple[Slice, int]], context: ReadContext) -> Iterator[Choice]:
    """Offer to keep two sheets of one workbook apart, or to read just one."""
    (first, _), (second, _) = pair
    if first.grid.sheet and first.grid.file == second.grid.file:
        yield split_choice(SHEET, context)
        for one, line in pair:
            cell = one.cells.filter(one.rows["line"] == line)[0]
            yield Choice("sheet", one.grid.sheet, gives=shown(cell))


def _telling_apart(layout: Layout, lines: list[int], context: ReadContext) -> Iterator[Choice]:
    """Offer the columns in which two rows differ: those that date them, or else any of labels."""
    grid, roles, *_ = layout
    pair = grid.cells.filter(grid.lines.is_in(lines))
    differing = {
        at: texts
        for at in roles.values
        if len(set(map(zone_key, texts := pair.to_series(at).drop_nulls().to_list()))) > 1
    }
    if dating := [c for c in time_choices(grid, roles) if grid.find(str(c.value)) in differing]:
        yield from dating
        return
    for at, texts in list(differing.items())[:_FEW_LABELS]:
        if _holds_labels(grid, at, texts):
            yield from _uses_of_labels(layout, at, texts, lines[0], context)


def _holds_labels(grid: TextGrid, at: int, texts: list[str]) -> bool:
    header, labels = grid.header[at], grid.examples(at)
    worded = all(re.search(r"[^\W\d]", text) for text in texts)
    few = len(labels) <= min(_FEW_LABELS, len(grid.cells) / 2) and all(map(str.isdecimal, labels))
    return (worded or few or place_rank(header) is not None) and not quantity(slug(header))


def _uses_of_labels(
    layout: Layout, at: int, texts: list[str], line: int, context: ReadContext
) -> list[Choice]:
    grid, roles, *_ = layout
    header = grid.header[at]
    if roles.zone and place_rank(header) is not None:
        zone = "+".join(grid.header[own] for own in (*roles.zone, at))
        name = grid.cells.filter(grid.lines == line)[0, roles.zone[0]]
        return [Choice("columns", zone, "zone", shown(f"{name} ({texts[0]})"))]
    if "attribute" not in roles.keys and any(quantity(slug(text)) for text in grid.examples(at)):
        return [role_choice("attribute", grid, at)]
    return [*only_rows(header, texts), split_choice(header, context)]
