"""Each row's year and period, from whichever columns tell the time."""

import re
from datetime import date

import polars as pl

from yieldledger.errors import InputError
from yieldledger.reading import dates
from yieldledger.reading.dates import Moment
from yieldledger.reading.distinct import map_distinct
from yieldledger.reading.grid import Grid
from yieldledger.reading.keys import MOMENT, period
from yieldledger.reading.options import Context
from yieldledger.reading.roles import TIME, Roles
from yieldledger.records.vocabulary import MONTHS, slug

_COMMON_YEAR, _LEAP_YEAR = 2001, 2000


def read_moments(grid: Grid, roles: Roles, context: Context) -> pl.DataFrame:
    """Give each row's `year` and `period`."""
    columns = {role: grid.cells[:, roles.keys[role]] for role in TIME if role in roles.keys}
    if context.given.year is not None:
        if "year" in columns or "date" in columns:
            raise InputError(
                f"--year is for a file that names no year, but {grid.source} does.",
                "Leave --year out, or choose rows with --only year=YEAR.",
            )
        columns["year"] = pl.repeat(str(context.given.year), grid.cells.height, eager=True)
    cells = pl.DataFrame(columns or {"year": pl.repeat(None, grid.cells.height, eager=True)})
    spelt = next(
        (columns[role] for role in ("date", "period", "month", "day") if role in columns),
        pl.Series(dtype=pl.String),
    )
    order = dates.date_order(spelt.drop_nulls().unique(maintain_order=True), grid, context)
    composites = _composites(columns["composite"], grid, context) if "composite" in columns else {}
    names = cells.columns

    def convert(*row: str | None) -> tuple[int | None, str]:
        texts = {role: text for role, text in zip(names, row, strict=True) if text}
        if "composite" in texts:
            texts["period"] = composites[texts.pop("composite")]
        year, month, day = _moment(texts, order, context)
        return year, period(month, day)

    return map_distinct(cells, convert, MOMENT, lambda row: grid.place(grid.lines[row]))


def check_seasons(
    years: list[str | None], periods: list[str], grid: Grid, context: Context
) -> None:
    """Refuse months of a season such as 2019/20 that may lie outside the year of its harvest."""
    season = min(filter(dates.is_season, filter(None, years)), default=None)
    outside = range(7, 13) if context.options.harvest_year == "second" else range(1, 4)
    months = {int(text[:2]) for text in periods if text}.intersection(outside)
    if season and months:
        raise InputError(
            f"{grid.source}: month {min(months)} of the season {season} may not be in the year of "
            "its harvest, and dated cells go by their calendar year.",
            "Give each month its calendar year in place of the season.",
        )


def _moment(texts: dict[str, str], order: str | None, context: Context) -> Moment:
    year = dates.read_year(texts["year"], context) if "year" in texts else None
    if "period" in texts:
        if within := re.fullmatch(r"(\d\d?|\D+)(?:-(\d\d))?", texts["period"]):
            texts = texts | {"month": within[1]} | ({"day": within[2]} if within[2] else {})
        else:
            texts = {"date": texts["period"]} | texts
    if "month" in texts and not re.fullmatch(r"\d{0,2}([.,]0*)?|\D*\d{0,2}", texts["month"]):
        # A spreadsheet keeps `Jan 2020` as 1 January.
        whole = dates.read_date(texts["month"], order)
        texts = {"date": f"{whole[0]}-{period(whole[1])}".strip("-")} | texts
    if "day" in texts and not re.fullmatch(r"\d{0,3}([.,]0*)?", texts["day"]):
        texts = {"date": texts["day"]} | texts
    if "date" in texts:
        moment = dates.read_date(texts["date"], order)
        if year not in (None, moment[0]):
            raise InputError(
                f"the date {texts['date']} is not in the row's year, {year}.",
                "Dated cells go by their calendar year. Leave a column out with --ignore HEADER.",
            )
        return moment
    return _from_fields(year, texts)


def _from_fields(year: int | None, texts: dict[str, str]) -> Moment:
    month = dates.read_month(texts["month"]) if "month" in texts else None
    if month and "day" in texts:
        day = dates.read_whole(texts["day"], range(1, 32), "a day")
        return year, *dates.read_date(f"{year or _LEAP_YEAR}-{period(month, day)}", None)[1:]
    if "dekad" in texts:
        dekad = dates.read_whole(texts["dekad"].lstrip("dD"), range(1, 37), "a dekad") - 1
        if month and dekad > 2 and dekad // 3 + 1 != month:
            raise InputError(f"dekad {dekad + 1} is not in month {month}.")
        return year, month or dekad // 3 + 1, dekad % 3 * 10 + 1
    if number := texts.get("doy") or texts.get("day"):
        if year is None or "doy" not in texts:
            raise InputError(
                f"day {number} needs a month, or a year if it is the day of the year.",
                "For days of the year, give --column doy=HEADER.",
            )
        return dates.day_of_year(year, dates.read_whole(number, range(1, 367), "a day of the year"))
    return year, month, None


def _composites(labels: pl.Series, grid: Grid, context: Context) -> dict[str, str]:
    """Date labels such as `16, Aug`: the year's 16th composite, which begins in August.

    The composites' length is the one that puts every label in its month. The labels serve all
    years alike, so they count in a year of 365 days.
    """
    parts = {label: slug(label).partition("_") for label in labels.drop_nulls().unique()}
    fits = {}
    for name, starts in _calendars().items():
        numbered = {str(number): start for number, start in enumerate(starts, start=1)}
        if all(n in numbered and numbered[n][0] == MONTHS.get(m) for n, _, m in parts.values()):
            fits[name] = {label: period(*numbered[n]) for label, (n, _, _) in parts.items()}
    if len(fits) != 1:
        raise InputError(
            f"{grid.source}: the numbers and months of the observations fit "
            f"{' and '.join(fits) or 'no known series of composites'}.",
            "Export whole years, which show the length of a composite.",
        )
    ((name, periods),) = fits.items()
    context.note(f"The observations are {name}, each dated by its first day.")
    return periods


def _calendars() -> dict[str, list[tuple[int, int | None]]]:
    first = date(_COMMON_YEAR, 1, 1).toordinal()
    days: list[tuple[int, int | None]] = [
        (day.month, day.day) for day in map(date.fromordinal, range(first, first + 365))
    ]
    return {
        "days": days,
        "8-day composites": days[::8],
        "16-day composites": days[::16],
        "pentads": [day for day in days if day[1] in (1, 6, 11, 16, 21, 26)],
        "dekads": [day for day in days if day[1] in (1, 11, 21)],
        "months": [(month, None) for month in range(1, 13)],
    }
