"""Yearly figures that stand beside a month or a date.

That is often only when the crop was harvested or the figure published, or the day on which a
program dates each year. Or one yield is repeated beside each month's weather, and twelve copies of
a production would add up to twelve harvests.
"""

from dataclasses import replace

import polars as pl

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading.context import ReadContext
from yieldledger.reading.grid import FIGURE
from yieldledger.reading.layouts.slices import Slice, distinct_dates
from yieldledger.reading.options import Choice
from yieldledger.records.table import when
from yieldledger.records.vocabulary import HARVEST, quantity

_KIND_OF_FILE = "dated harvests"
_ENOUGH_YEARS = 3


def with_yearly_figures(slices: list[Slice], context: ReadContext) -> list[Slice]:
    """Give such figures to their whole year, if the user says so or the file shows it."""
    dated = [one for one in slices if not one.aside]
    match _said_of_one_date(dated, context):
        case "yearly":
            context.note(Problem("figures-are-yearly"))
            return [one if one.aside else _as_yearly(one) for one in slices]
        case "dated":
            return slices
    return _with_yearly_harvests(slices, context)


def _said_of_one_date(slices: list[Slice], context: ReadContext) -> str | None:
    """Ask about a file with the same date in every year, as `2019-01-01` or `2019-07`."""
    if not all(one.when.exact or one.layout.timeline.rows.whens[0].exact for one in slices):
        return None
    dates = {date for own in distinct_dates(slices).values() for date in own}
    if len(periods := {period for _, period in dates}) != 1:
        return None
    if said := context.stated("figures", f"each year dated {periods.pop()}"):
        context.learn(_KIND_OF_FILE, "figures", said)  # The next harvest may fall on another day.
        return said
    figures = next((one for one in slices if one.cells.str.contains(FIGURE).any()), None)
    if figures and len(dates) >= _ENOUGH_YEARS and not context.attributes:
        raise _yearly_or_dated(figures)
    return None


def _with_yearly_harvests(slices: list[Slice], context: ReadContext) -> list[Slice]:
    dated = [one for one in slices if quantity(one.attribute) in HARVEST and _has_dated_rows(one)]
    crops = [one for one in dated if quantity(one.attribute) != "area"]
    if not crops:
        return slices
    if stated := context.stated("figures", _KIND_OF_FILE):
        if stated == "dated":
            return slices
        context.note(Problem("harvests-are-yearly"))
    elif not _are_yearly(crops, context):
        return slices
    yearly = {id(one) for one in (*crops, *filter(_is_one_a_year, dated))}
    return [_as_yearly(one) if id(one) in yearly else one for one in slices]


def _are_yearly(slices: list[Slice], context: ReadContext) -> bool:
    """Take one yield a year, under several months, as the year's. Ask about any other."""
    yields = [one for one in slices if quantity(one.attribute) == "yield"]
    certified = any(one.attribute in context.attributes for one in slices)
    one_a_year = all(map(_is_one_a_year, slices))
    if certified or "month" in context.options.columns or not one_a_year:
        for one in slices if one_a_year else yields:
            _, period = _first(one)[2]
            context.guess(Problem.of("guess-dated-harvests", name=one.attribute, period=period))
        return False
    if len({period for one in yields for _, period in one.dates}) < 2:
        raise _yearly_or_dated(slices[0])
    context.guess(Problem.of("guess-yearly-harvests", name=yields[0].attribute))
    context.learn(_KIND_OF_FILE, "figures", "yearly")
    return True


def _has_dated_rows(one: Slice) -> bool:
    divided = [time.divides_year for time in one.layout.timeline.rows.whens]
    if one.when.divides_year or not any(divided) or not one.cells.count():
        return False
    return pl.Series(divided)[one.rows["time"]].filter(one.cells.is_not_null()).all()


def _by_record(one: Slice) -> pl.DataFrame:
    years = pl.Series([time.year for time in one.layout.timeline.rows.whens], dtype=pl.Int16)
    zones = {"zone": one.rows["zone"]} if "zone" in one.rows else {}
    return pl.DataFrame({**zones, "year": years[one.rows["time"]], "cell": one.cells})


def _is_one_a_year(one: Slice) -> bool:
    figures = _by_record(one).filter(pl.col("cell").str.contains(r"\d")).unique()
    return not figures.drop("cell").is_duplicated().any()


def _as_yearly(one: Slice) -> Slice:
    """Keep each of a year's figures once. Two that differ are then refused as given twice."""
    first = _by_record(one).to_struct().is_first_distinct()
    dates = one.layout.timeline.dates(one.when.whole_year, one.header, yearly=True)
    return replace(one, cells=one.cells.filter(first), rows=one.rows.filter(first), dates=dates)


def _first(one: Slice) -> tuple[str, int, tuple[int | None, str | None]]:
    """Give the first cell, its line and its date."""
    at = one.cells.is_not_null().arg_true()[0]
    return one.cells[at][:60], one.rows["line"][at], one.dates[one.rows["time"][at]]


def _yearly_or_dated(one: Slice) -> InputError:
    cell, line, (year, period) = _first(one)
    alone = Problem.of("gives-period-alone", cell=cell, period=when(year, period or ""))
    choices = [
        Choice("figures", "yearly", gives=Problem.of("gives-whole-year", cell=cell)),
        Choice("figures", "dated", gives=alone),
    ]
    place = one.grid.place(line, one.header)
    return InputError("yearly-or-dated", **place, cell=cell, choices=choices)
