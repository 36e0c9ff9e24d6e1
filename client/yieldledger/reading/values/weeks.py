"""ISO weeks, told from weeks that count from 1 January by the years that have a week 53.

The whole file is the evidence, since one of its sheets or zones may show too few years.
"""

from collections.abc import Iterable
from datetime import date

import polars as pl

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading.context import ReadContext
from yieldledger.reading.layouts.slices import Slice
from yieldledger.reading.options import Choice
from yieldledger.records.table import Table

Lengths = dict[int, int]
"""The last week of each year that reaches its 52nd."""


def rows_are_iso(slices: list[Slice], context: ReadContext) -> bool:
    """Go by the weeks that have a row."""
    if Problem("guess-weeks") not in context.guesses:
        return False
    timelines = {id(one.layout): one.layout.timeline for one in slices}.values()
    weeks = ((w.year, w.week) for one in timelines for w in one.rows.whens if w.year and w.week)
    return _are_iso(_lengths(weeks), slices, context)


def figures_are_iso(tables: list[Table], slices: list[Slice], context: ReadContext) -> bool:
    """Go by the weeks that have a figure, in tables that were dated from 1 January."""
    if Problem("guess-weeks") not in context.guesses:
        return False
    figures = pl.col(pl.Float64)
    filled = _weeks_with(figures.is_not_null(), tables)
    if _are_iso(_lengths(filled), slices, context):
        return True
    # Zeros may pad a week 53 that doesn't exist, or be the rain of a year's last day.
    nonzero = _weeks_with(figures != 0, tables)
    if _fit_iso(_lengths(week for week in filled if week[1] == 52 or week in nonzero)):
        raise _question("iso-weeks-or-zeros", slices)
    return False


def _weeks_with(holds: pl.Expr, tables: list[Table]) -> set[tuple[int, int]]:
    weeks = set()
    for table in tables:
        rows = table.frame.filter(pl.any_horizontal(False, holds)).select("year", "period")
        for year, period in rows.unique().drop_nulls().rows():
            if period.startswith("12-"):
                days = (date.fromisoformat(f"{year}-{period}") - date(year, 1, 1)).days
                if days % 7 == 0:
                    weeks.add((year, days // 7 + 1))
    return weeks


def _lengths(weeks: Iterable[tuple[int, int]]) -> Lengths:
    return dict(sorted(week for week in weeks if week[1] >= 52))


def _fit_iso(lengths: Lengths) -> bool:
    """Tell whether some years have 52 weeks and others 53, each as in the ISO calendar."""
    return len(set(lengths.values())) == 2 and all(
        date(year, 12, 28).isocalendar().week == length for year, length in lengths.items()
    )


def _are_iso(lengths: Lengths, slices: list[Slice], context: ReadContext) -> bool:
    """Ask where the dataset may hold the same weeks already, under other dates."""
    if (iso := _fit_iso(lengths)) and context.dataset:
        raise _question("iso-weeks-unlike-dataset", slices)
    return iso


def _question(code: str, slices: list[Slice]) -> InputError:
    choices = [
        Choice("weeks", weeks, gives=Problem(f"gives-{weeks}-weeks"))
        for weeks in ("iso", "january")
    ]
    return InputError(code, **slices[0].grid.place(), choices=choices)
