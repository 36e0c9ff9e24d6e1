"""ISO weeks, told from weeks that count from 1 January by the years that have a week 53.

The whole file is the evidence, since one of its sheets or zones may show too few years.
"""

from collections.abc import Iterable, Iterator
from datetime import date

import polars as pl

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading.context import ReadContext
from yieldledger.reading.grid import Place
from yieldledger.reading.layouts.slices import Slice
from yieldledger.reading.options import weeks_choice
from yieldledger.records.table import DATE, RECORD, Table


def rows_are_iso(slices: list[Slice], context: ReadContext) -> bool:
    """Go by the weeks that have a row."""
    if Problem("guess-weeks") not in context.guesses:
        return False
    timelines = {id(one.layout): one.layout.timeline for one in slices}.values()
    return _fit_iso(
        (w.year, w.week) for one in timelines for w in one.rows.whens if w.year and w.week
    )


def figures_are_iso(tables: list[Table], place: Place, context: ReadContext) -> bool:
    """Go by the weeks that have a figure, in tables that were dated from 1 January."""
    if Problem("guess-weeks") not in context.guesses:
        return False
    weeks = {week for table in tables for week in _weeks_with_figures(table.frame)}
    if _fit_iso((year, week) for year, week, _ in weeks):
        return True
    # Zeros may pad a week 53 that doesn't exist, or be the rain of a year's last day.
    if _fit_iso((year, week) for year, week, is_zero in weeks if week == 52 or not is_zero):
        raise question("iso-weeks-or-zeros", place)
    return False


def question(code: str, place: Place) -> InputError:
    return InputError(code, **place, choices=[weeks_choice("iso"), weeks_choice("january")])


def _weeks_with_figures(frame: pl.DataFrame) -> Iterator[tuple[int, int, bool]]:
    """Give years and weeks, and whether the figure is zero. Only weekly figures that vary count."""
    dated = frame.select(*RECORD, days=DATE.dt.ordinal_day() - 1)
    days, figure = pl.col("days"), pl.col("figure")
    weekly, varies = (days % 7 == 0).all().over(RECORD), (figure.n_unique() > 1).over(RECORD).any()
    for column in frame.select(pl.col(pl.Float64)):
        rows = dated.with_columns(figure=column).drop_nulls().filter(weekly).filter(varies)
        yield from rows.select("year", days // 7 + 1, figure == 0).unique().rows()


def _fit_iso(weeks: Iterable[tuple[int, int]]) -> bool:
    """Tell whether some years have 52 weeks and others 53, each as in the ISO calendar."""
    lengths = dict(sorted(week for week in weeks if week[1] >= 52))
    return len(set(lengths.values())) == 2 and all(
        date(year, 12, 28).isocalendar().week == length for year, length in lengths.items()
    )
