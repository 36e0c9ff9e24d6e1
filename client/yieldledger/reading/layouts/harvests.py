"""Harvest figures in rows that have a month or a date.

That is often only when the crop was harvested or the figure published. Or one yield is repeated
beside each month's weather, and twelve copies of a production would add up to twelve harvests.
"""

from dataclasses import replace

import polars as pl

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading.context import ReadContext
from yieldledger.reading.layouts.slices import Slice
from yieldledger.reading.options import Choice
from yieldledger.records.table import when
from yieldledger.records.vocabulary import HARVEST, quantity

_KIND_OF_FILE = "dated harvests"


def with_yearly_harvests(slices: list[Slice], context: ReadContext) -> list[Slice]:
    """Give such figures to their whole year, if the user says so or the file shows it."""
    dated = [one for one in slices if quantity(one.attribute) in HARVEST and _has_dated_rows(one)]
    crops = [one for one in dated if quantity(one.attribute) != "area"]
    if not crops:
        return slices
    if stated := context.stated("harvests", _KIND_OF_FILE):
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
    context.learn(_KIND_OF_FILE, "harvests", "yearly")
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
    dates = one.layout.timeline.dates(one.when, one.header, yearly=True)
    return replace(one, cells=one.cells.filter(first), rows=one.rows.filter(first), dates=dates)


def _first(one: Slice) -> tuple[str, int, tuple[int | None, str | None]]:
    """Give the first cell, its line and its date."""
    at = one.cells.is_not_null().arg_true()[0]
    return one.cells[at][:60], one.rows["line"][at], one.dates[one.rows["time"][at]]


def _yearly_or_dated(one: Slice) -> InputError:
    cell, line, (year, period) = _first(one)
    alone = Problem.of("gives-period-alone", cell=cell, period=when(year, period or ""))
    choices = [
        Choice("harvests", "yearly", gives=Problem.of("gives-whole-year", cell=cell)),
        Choice("harvests", "dated", gives=alone),
    ]
    place = one.grid.place(line, one.header)
    return InputError("yearly-or-dated", **place, cell=cell, choices=choices)
