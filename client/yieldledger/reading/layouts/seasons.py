"""Rows whose months run over New Year, and which calendar year each of those months is in."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading import times
from yieldledger.reading.context import ReadContext
from yieldledger.reading.grid import TextGrid
from yieldledger.reading.layouts.headings import ValueHeading
from yieldledger.reading.options import Choice
from yieldledger.reading.times import When
from yieldledger.records.vocabulary import slug

Run = list[str]
"""The periods that one row, or one zone's year, gives for an attribute, in the file's order."""

_ACROSS, _DOWN = "months across", "months down"
_SORTED = {_ACROSS: "months in calendar order", _DOWN: "months down in calendar order"}
_YEAR_HEADERS = {"harvest": "harvest|recolte|cosecha", "sowing": "plant|sow|semis|siembra"}


class CrossingSeason(NamedTuple):
    first: str
    last: str
    """Its first and last periods."""
    year_is: str = "harvest"

    @property
    def months(self) -> str:
        return f"{self.first[:2]}-{self.last[:2]}"

    def year_of(self, year: int, period: str, two_years: bool = False) -> int:
        """Give the calendar year of a period in the row of `year`. "" is the harvest."""
        sown = year - (self.year_is == "harvest" and not two_years)
        return sown + (not self.precedes_new_year(period))

    def precedes_new_year(self, period: str) -> bool:
        return period >= (self.first if self.first[:2] == self.last[:2] else self.first[:2])

    def holds(self, run: Run) -> bool:
        """Say whether a run keeps to the season's order."""
        steps = [(not self.precedes_new_year(period), period) for period in run]
        return steps == sorted(steps)


def find_season(
    grid: TextGrid,
    year_header: str,
    headings: list[ValueHeading],
    whens: list[When],
    rows: pl.DataFrame,
    context: ReadContext,
) -> CrossingSeason | None:
    """Find the season that a file's rows span, and settle which of its years they give.

    `rows` has each row's `zone`, if it has one, and its `time` among `whens`.
    """
    all_whens = [*whens, *(heading.when for heading in headings)]
    if not context.given.year and not any(when.year for when in all_whens):
        return None  # Which column holds the year has to be settled first.
    two_years = any(when.two_years for when in all_whens)
    settled = "harvest" if two_years else year_is_said_by(year_header)
    kind, season = _season(grid, headings, whens, rows, bool(settled), context)
    if not season:
        return None
    if kind == _SORTED[_DOWN] and not two_years:
        settled = None  # Beside a harvest year, these may only be the months of the harvests.
    year_is = context.stated("year_is", kind) or settled
    if year_is is None:
        raise _which_year(season, all_whens, grid, year_header, context)
    if year_is == "calendar":
        return None
    if not two_years:
        context.note(Problem.of(f"year-is-{year_is}", months=season.months))
    return season._replace(year_is=year_is)


def year_is_said_by(header: str) -> str | None:
    said = (word for word, pattern in _YEAR_HEADERS.items() if re.search(pattern, slug(header)))
    return next(said, None)


def _season(
    grid: TextGrid,
    headings: list[ValueHeading],
    whens: list[When],
    rows: pl.DataFrame,
    settled: bool,
    context: ReadContext,
) -> tuple[str, CrossingSeason | None]:
    """Give the kind of layout, by which the answer is remembered, and any season in it."""
    headings = [heading for heading in headings if heading.when.divides_year]
    across = _runs((heading.name, heading.when) for heading in headings)
    kind, runs = (_ACROSS, across) if across else (_DOWN, _runs_down(whens, rows))
    if runs and context.given.year_is == "calendar":
        context.use("year_is")
    own_years = any(heading.when.year and not heading.when.two_years for heading in headings)
    if (season := _running_over(runs, grid, context)) or own_years or not runs:
        return kind, season
    return _unshown_season(kind, runs, settled or bool(context.given.year_is), context)


def _unshown_season(
    kind: str, runs: list[Run], told: bool, context: ReadContext
) -> tuple[str, CrossingSeason | None]:
    """Months in calendar order are a season only if a header, an option or the dataset says so."""
    answered = [each for each in (kind, _SORTED[kind]) if context.recall(each, "year_is")]
    if (told or answered) and (season := _remembered(runs, context)):
        return next(iter(answered), kind), season
    season = _around_gap(runs)
    if season and not (told or _SORTED[kind] in answered):
        context.guess(Problem("guess-calendar-year"))
        return kind, None
    return _SORTED[kind], season


def _period(when: When) -> str:
    found = times.first_day(when._replace(year=None))
    return found[1] if found else ""


def _runs(dated: Iterable[tuple[str, When]]) -> list[Run]:
    runs: dict[tuple[str, int | None], dict[str, None]] = defaultdict(dict)
    for name, when in dated:
        if not when.exact and (period := _period(when)):
            runs[name, when.year][period] = None
    found = [list(run) for run in runs.values()]
    # `rain_nov, rain_dec, tmax_jan` runs over New Year, though no one attribute does.
    whole = [period for run in found for period in run]
    if len({year for _, year in runs}) == 1 and _crosses(whole) and _winter(whole):
        return [whole]
    return found


def _runs_down(whens: list[When], rows: pl.DataFrame) -> list[Run]:
    """Give each year's months in the order of the rows, by zone where that could matter."""
    if all(when.exact or not when.divides_year for when in whens):
        return []
    months = [None if when.exact else _period(when)[:2] or None for when in whens]
    table = pl.DataFrame({"year": [when.year for when in whens], "month": months})
    for keys in (["year"], ["year", *({"zone"} & set(rows.columns))]):
        dated = table[rows["time"]].hstack(rows.drop("time")) if "zone" in keys else table
        by_year = dated.drop_nulls("month").group_by(keys, maintain_order=True)
        runs = by_year.agg(pl.col("month").unique(maintain_order=True))["month"]
        found: list[Run] = runs.unique(maintain_order=True).to_list()
        if not any(map(_winter, found)):
            break
    # Rows in no order of time, such as the alphabet's, show only which months there are.
    ordered = all(run == sorted(run) or (_crosses(run) and _winter(run)) for run in found)
    return found if ordered else [[month] for month in sorted(set().union(*found))]


def _crosses(run: Run) -> bool:
    return sum(before > after for before, after in pairwise(run)) == 1 and run[-1] < run[0]


def _winter(run: Run) -> bool:
    return any(before >= "10" and after < "04" for before, after in pairwise(run))


def _running_over(runs: list[Run], grid: TextGrid, context: ReadContext) -> CrossingSeason | None:
    """Give the shortest season that keeps every run in its order, if any crosses New Year."""
    if not any(map(_crosses, runs)):
        return None
    periods = sorted({period for run in runs for period in run})
    seasons = [CrossingSeason(first, last) for last, first in pairwise(periods)]
    ordered = _ordered(runs)
    if fitting := [season for season in seasons if all(map(season.holds, ordered))]:
        return max(fitting, key=lambda season: int(season.first[:2]) - int(season.last[:2]))
    if context.given.year_is != "calendar":
        choices = [Choice("year_is", "calendar", gives=Problem("gives-one-year"))]
        raise InputError("months-in-no-order", **grid.place(), choices=choices)
    return None


def _remembered(runs: list[Run], context: ReadContext) -> CrossingSeason | None:
    """Give a known season to a table that holds only some of it, or holds it in no order."""
    if not (months := context.months or (context.dataset and context.dataset.months)):
        return None
    season = CrossingSeason(*months.split("-"))
    inside = all(not season.last < period[:2] < season.first for run in runs for period in run)
    return season if inside and all(map(season.holds, _ordered(runs))) else None


def _ordered(runs: list[Run]) -> list[Run]:
    """Pass over months in no order of time, such as the alphabet's."""
    return [run for run in runs if _crosses(run) or run == sorted(run)]


def _around_gap(runs: list[Run]) -> CrossingSeason | None:
    """Find a season whose months were sorted: January to March, then October to December."""
    months = sorted({int(period[:2]) for run in runs for period in run})
    gaps = [(last, first) for last, first in pairwise(months) if first - last > 1]
    if len(gaps) != 1 or (months[0], months[-1]) != (1, 12):
        return None
    return CrossingSeason(f"{gaps[0][1]:02}", f"{gaps[0][0]:02}")


def _which_year(
    season: CrossingSeason, whens: list[When], grid: TextGrid, header: str, context: ReadContext
) -> InputError:
    year = next((when.year for when in whens if when.year), context.given.year or 0)

    def choice(year_is: str) -> Choice:
        own = season._replace(year_is=year_is)
        first, last = (
            f"{year if year_is == 'calendar' else own.year_of(year, period)}-{period[:2]}"
            for period in season[:2]
        )
        code = "gives-two-seasons" if year_is == "calendar" else "gives-season"
        return Choice("year_is", year_is, gives=Problem.of(code, first=first, last=last))

    choices = list(map(choice, ("harvest", "sowing", "calendar")))
    place = grid.place(header=header)
    return InputError(
        "months-over-new-year", **place, cell=year, months=season.months, choices=choices
    )
