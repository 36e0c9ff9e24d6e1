"""Periods that a dataset holds already under other dates, and would count twice."""

from datetime import date, timedelta

import polars as pl

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading import Choice
from yieldledger.reading.options import weeks_choice
from yieldledger.reading.times import DEKAD_ENDS, DEKAD_STARTS
from yieldledger.records.table import DATE, IS_DAY, ROW, Table

_DEKAD_DAYS = {"first": DEKAD_STARTS, "last": DEKAD_ENDS}
_DATINGS = (
    *_DEKAD_DAYS.values(),
    {5, 6, 15, 16, 25, 26},  # Dekads or months by their middle.
    {1, 6, 11, 16, 21, 26},
    {5, 15, 25, *DEKAD_ENDS},
)
"""The days of the month by which agencies date months, dekads and pentads."""
_ENOUGH_DATES, _MOST_DATES = 4, 100


def refuse_redated(table: Table, earlier: Table | None) -> None:
    """Stop months, dekads or weeks that are dated by another day than the dataset's are."""
    if earlier is None:
        return
    for name in filter(earlier.frame.__contains__, table.frame.select(pl.col(pl.Float64)).columns):
        new = _dated_rows(table.frame, name)
        periods = new["period"].unique()
        by_month = len(periods) <= _MOST_DATES and _datings(_days(periods))
        by_week = _week_datings(_dates(new.head(_ENOUGH_DATES)))
        if not (by_month or by_week):
            continue
        same_zones = pl.col("zone").is_in(new["zone"].unique().implode())
        old = _dated_rows(earlier.frame, name).filter(same_zones)
        _check_days_of_month(name, periods, old["period"].unique())
        if by_week:
            _check_weeks(name, _dates(new), _dates(old), "weeks" in table.description.layout)


def _check_days_of_month(name: str, new: pl.Series, old: pl.Series) -> None:
    own, its = _datings(days := _days(new)), _datings(held := _days(old))
    if len(new) + len(old) >= _ENOUGH_DATES and own and its and own.isdisjoint(its):
        are_dekads = (days | held) & {10, 11, 20, 21}
        choices = [
            Choice("dekad_day", day, gives=Problem.of("gives-dekads", days=sorted(held)))
            for day, way in _DEKAD_DAYS.items()
            if are_dekads and held <= way and any(days <= one for one in _DEKAD_DAYS.values())
        ]
        raise InputError(
            "dated-two-ways", name=name, days=sorted(days), held=sorted(held), choices=choices
        )


def _check_weeks(name: str, new: set[date], old: set[date], by_option: bool) -> None:
    """An ISO week begins within three days of the same week counted from 1 January."""
    own, its = _week_datings(new), _week_datings(old)
    if len(new) + len(old) < _ENOUGH_DATES or not (own and its and own.isdisjoint(its)):
        return
    nearby = ((day, day + timedelta(shift)) for day in sorted(new) for shift in range(-3, 4))
    clashes = ((day, held) for day, held in nearby if held in old and held != day)
    if same_week := next(clashes, None):
        day, held = map(date.isoformat, same_week)
        numbered = by_option or "january" in own
        choices = [weeks_choice(way) for way in its if numbered]
        raise InputError("weeks-dated-two-ways", name=name, day=day, held=held, choices=choices)


def _dated_rows(frame: pl.DataFrame, name: str) -> pl.DataFrame:
    return frame.select(ROW).filter(IS_DAY, frame[name].is_not_null())


def _days(periods: pl.Series) -> set[int]:
    return {int(period[3:]) for period in periods}


def _dates(rows: pl.DataFrame) -> set[date]:
    return set(rows.select("year", "period").unique().select(DATE).to_series())


def _datings(days: set[int]) -> set[int]:
    """Return the ways of dating that some days of the month fit."""
    return {at for at, way in enumerate(_DATINGS) if days and days <= way}


def _week_datings(dates: set[date]) -> set[str]:
    """Return the ways of counting weeks in which each date begins a week."""
    fits = {
        "iso": all(day.isoweekday() == 1 for day in dates),
        "january": all((day - date(day.year, 1, 1)).days % 7 == 0 for day in dates),
    }
    return {way for way, fit in fits.items() if dates and fit}
