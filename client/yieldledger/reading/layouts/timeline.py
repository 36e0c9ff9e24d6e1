"""Each cell's year and period, from what its row and its header say together."""

import calendar
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import date
from functools import cache, partial

import polars as pl

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading import times
from yieldledger.reading.context import ReadContext
from yieldledger.reading.grid import Place, TextGrid, distinct_rows, placed
from yieldledger.reading.layouts.headings import LeftOpen
from yieldledger.reading.layouts.roles import TIME, Roles, role_choice
from yieldledger.reading.layouts.seasons import CrossingSeason
from yieldledger.reading.options import Choice, shown
from yieldledger.reading.times import NO_TIME, Spelling, When
from yieldledger.records.vocabulary import HARVEST, MONTHS, quantity, slug

Dates = list[tuple[int | None, str | None]]
"""A year and a period for each distinct time of the rows. The period is None for no such day."""

_DEKAD_STARTS, _DEKAD_ENDS = {1, 11, 21}, {10, 20, 28, 29, 30, 31}


@dataclass(frozen=True)
class RowTimes:
    whens: list[When]
    """The distinct times of a grid's rows."""
    positions: pl.Series
    """Each row's position among them."""
    clocks: pl.Series | None
    """Each row's time of day, where they differ."""

    @property
    def left_open(self) -> LeftOpen:
        return LeftOpen(
            year=not any(when.year for when in self.whens),
            month=not any(when.month or when.doy or when.week for when in self.whens),
            day=not any(any(when[2:7]) for when in self.whens),
        )


def spelling_of(
    texts: list[str], grid: TextGrid, roles: Roles, context: ReadContext, role: str | None = None
) -> Spelling:
    """Tell how a column with a role, or else the header, writes its dates.

    Whether the day or the month comes first is shown by the dates, or else by earlier files.
    """
    doubtful, order = times.shown_order(texts)
    if doubtful:
        context.use("date_order")
        earlier = context.recall(grid.separator, "date_order") or context.options.date_order
        if order := context.given.date_order or order or earlier:
            context.learn(grid.separator, "date_order", order)
            context.note(Problem(f"dates-are-{order}"))
    seasons = _are_seasons(texts, grid, roles, context, role)
    return Spelling(order, seasons, compact_seasons=seasons, days_from_1904=grid.days_from_1904)


def _are_seasons(
    texts: list[str], grid: TextGrid, roles: Roles, context: ReadContext, role: str | None
) -> bool:
    """`2004-05` is a season, unless another such as `2004-07` shows that they are months.

    Harvests go by season, so it takes more months than seasons to show that of them.
    """
    if role == "year":
        return True
    if role in ("dekad", "pentad", "week") and all(map(str.isdecimal, texts)):
        return False
    if role == "month" and (len(texts) == 1 or role in context.options.columns):
        return False
    pairs = times.year_pairs(texts)
    seasons = [pair for pair, fits in pairs.items() if fits]
    months = [pair for pair, fits in pairs.items() if not fits]
    if not seasons or len(months) > len(seasons):
        return False
    if not months:  # A lone `200506` is how a month's weather is dated.
        return len(seasons) > 1 or not seasons[0].isdecimal() or _has_harvests(grid, roles, context)
    if role == "month" or not _has_harvests(grid, roles, context):
        return False
    header = grid.header[roles.keys[role]] if role else None
    gives = Problem("gives-months")
    choices = [Choice("columns", header, "month", gives)] if header else []
    place = grid.place(header=header)
    raise InputError("month-or-season", **place, cell=seasons[0], other=months[0], choices=choices)


def _has_harvests(grid: TextGrid, roles: Roles, context: ReadContext) -> bool:
    """Say whether whatever names the values, nearest first, tells of yield, production or area."""
    labels = grid.examples(roles.keys["attribute"]) if "attribute" in roles.keys else []
    own = [*(grid.header[at] for at in roles.values), *labels]
    stated = [context.given.attribute or grid.named.get("attribute", "")]
    for names in (own, stated, context.attributes):
        if measured := {quantity(slug(name)) for name in names} - {None}:
            return not measured.isdisjoint(HARVEST)
    return False


def read_times(grid: TextGrid, roles: Roles, context: ReadContext) -> RowTimes:
    columns = {role: grid.column(roles.keys[role]) for role in TIME if role in roles.keys}
    clocks = columns.pop("hour", None)
    for role in columns.keys() & {"date", "period", "day", "month"}:
        if columns[role].str.contains(":", literal=True).any():
            own = columns[role].str.extract(times.CLOCK)
            clocks = own if clocks is None and own.n_unique() > 1 else clocks
            columns[role] = columns[role].str.replace(times.CLOCK, "").replace("", None)
    if clocks is not None:
        clocks = clocks.replace({t: times.time_of_day(t) for t in clocks.drop_nulls().unique()})
    if not columns:
        return RowTimes([NO_TIME], pl.zeros(grid.cells.height, pl.UInt32, eager=True), clocks)
    rows, positions = distinct_rows(pl.DataFrame(columns))
    readers = [
        _ColumnReader(role, list(dict.fromkeys(filter(None, texts))), grid, roles, context)
        for role, texts in zip(columns, zip(*rows, strict=True), strict=True)
    ]
    whens: list[When] = []
    for row in rows:
        when = NO_TIME
        for reader, text in zip(readers, row, strict=True):
            try:
                when = reader.add(text, when) if text else when
            except InputError as error:
                line = grid.lines[positions.index_of(len(whens)) or 0]
                raise reader.placed(error, line) from error
        whens.append(when)
    if any(when.doy for when in whens) and not any(when.month for when in whens):
        whens = [when._replace(day=None, doy=when.doy or when.day) for when in whens]
    return RowTimes(whens, positions, clocks)


class _ColumnReader:
    """Reads one column that tells the time, in the spelling that all of its cells show."""

    def __init__(
        self, role: str, texts: list[str], grid: TextGrid, roles: Roles, context: ReadContext
    ) -> None:
        self.role, self.grid, self.at, self.context = role, grid, roles.keys[role], context
        spelling = spelling_of(texts, grid, roles, context, role)
        years_across = any(re.fullmatch(r"\d{4}", grid.header[at]) for at in roles.values)
        spelling = spelling._replace(yearless="year" in roles.keys or years_across)
        self.read: Callable[[str], When] = partial(times.read_cell, role, spelling=spelling)
        if len(roles.keys.keys() & TIME) > 1:  # Its cells then recur.
            self.read = cache(self.read)
        if role == "composite":
            self.read = _composites(texts, grid, context).__getitem__
        elif role == "date" and texts and all(re.fullmatch(r"\d{5}", text) for text in texts):
            self._check_serial_numbers(texts)
        elif role == "period" and texts and all(re.fullmatch(r"\d\d?", text) for text in texts):
            context.guess(Problem.of("guess-period-is-month", column=grid.header[self.at]))

    def add(self, text: str, before: When) -> When:
        """Add a cell to what the row's other columns have said."""
        try:
            when = self.read(text)
        except InputError:
            if self.role == "year" or not (before.exact and before.day):
                raise
            self.context.note(Problem.of("left-out-beside-date", column=self.grid.header[self.at]))
            return before
        if before is NO_TIME:
            return when
        if before.exact and before.day and self.role not in ("year", "month"):
            return before
        if (both := times.merged(before, when)) is None:
            other = "-".join(f"{part:02}" for part in before[:7] if part)
            raise InputError("times-disagree", where=None, cell=text, other=other, choices=[])
        return both

    def placed(self, error: InputError, line: int) -> InputError:
        grid, at = self.grid, self.at
        if not error.problem.values.get("choices"):
            choices = []
            if self.role == "period":
                counted = all(map(str.isdecimal, grid.examples(at)))
                others = ("dekad", "pentad", "week", "doy") if counted else ("season",)
                choices = [role_choice(role, grid, at) for role in others]
            if error.problem.code == "times-disagree" or self.role in ("period", "dekad"):
                choices.append(Choice("ignore", grid.header[at], gives=Problem("gives-no-column")))
            error = placed(error, {"choices": choices})
        return placed(error, grid.place(line, grid.header[at]))

    def _check_serial_numbers(self, texts: list[str]) -> None:
        """`20183` is day 183 of 2020 to a crop model, and a day in 1955 to a spreadsheet."""
        header, first = self.grid.header[self.at], self.read(texts[0])
        day = f"{first.year}-{times.period(first.month, first.day)}"
        ordinal = all(0 < int(text[2:]) <= 366 and not "30" <= text[:2] < "50" for text in texts)
        if ordinal and "date" not in self.context.options.columns:
            year = times.read_cell("yyddd", texts[0], Spelling()).year
            choices = [
                Choice("columns", header, "yyddd", shown(f"{year}, {int(texts[0][2:])}/365")),
                Choice("columns", header, "date", shown(day)),
            ]
            place = self.grid.place(self.grid.lines[0], header)
            raise InputError("five-digit-date", **place, cell=texts[0], choices=choices)
        self.context.guess(Problem.of("guess-serial-dates", cell=texts[0], date=day))


@dataclass
class Timeline:
    """Dates the cells of one grid."""

    grid: TextGrid
    roles: Roles
    rows: RowTimes
    headers: list[When]
    season: CrossingSeason | None
    context: ReadContext
    _dates: dict[tuple[When, bool], Dates] = field(default_factory=dict)

    def __post_init__(self) -> None:
        whens, options = [*self.rows.whens, *self.headers], self.context.options
        self._year = None if any(when.year for when in whens) else self.context.given.year
        if self._year is not None:
            self.context.use("year")
            if self._year not in times.YEARS:
                raise InputError("not-a-year", **self.grid.place(), cell=self._year, choices=[])
        self.needs_headers = any(when.month for when in self.headers) and any(
            any(when[2:5]) and not when.month for when in self.rows.whens
        )
        """The rows give a day or a dekad, and only the headers its month."""
        self._iso_weeks = any(when.week for when in whens) and self._are_iso_weeks()
        self._five_days = self._are_five_days(whens)
        days = {when.day or (1 if when.dekad else when.doy and 2) for when in whens} - {None}
        dekadal = days and (days <= _DEKAD_STARTS or days <= _DEKAD_ENDS)
        self._dekad_day = options.dekad_day if dekadal else None
        if self._dekad_day:
            self.context.use("dekad_day")
            self.context.note(Problem(f"dekads-by-{self._dekad_day}-day"))

    def dates(self, of_header: When, header: str, yearly: bool = False) -> Dates:
        """Date a column's cells. Those of a `yearly` one take only the year from their rows."""
        key = of_header._replace(clock=None), yearly
        if key not in self._dates:
            self._dates[key] = self._all_dates(*key, header)
        return self._dates[key]

    def _all_dates(self, of_header: When, yearly: bool, header: str) -> Dates:
        whens = [when.whole_year for when in self.rows.whens] if yearly else self.rows.whens
        if of_header == NO_TIME and not self._dekad_day and all(w.exact and w.day for w in whens):
            return [(when.year, times.period(when.month, when.day)) for when in whens]
        dates: Dates = []
        try:
            for when in whens:
                dates.append(self._date(times.merged(when, of_header)))
        except InputError as error:
            raise placed(error, self._place(len(dates), of_header, header, error)) from error
        return dates

    def _place(self, position: int, of_header: When, header: str, error: InputError) -> Place:
        roles = ("day", "date") if error.problem.code == "day-without-month" else TIME
        columns = [self.roles.keys[role] for role in roles if role in self.roles.keys]
        if of_header.year or not columns:
            return self.grid.place(header=header)
        line = self.grid.lines[self.rows.positions.index_of(position) or 0]
        return self.grid.place(line, self.grid.header[columns[0]])

    def _date(self, when: When | None) -> tuple[int | None, str | None]:
        if when is None:
            return None, None
        if when.day and not when.month:
            column = self.roles.keys.get("day", self.roles.keys.get("date"))
            choices = [] if column is None else [role_choice("doy", self.grid, column)]
            raise InputError("day-without-month", where=None, cell=when.day, choices=choices)
        if when.two_years or (self.season and not when.exact) or self._year:
            when = when._replace(year=self._calendar_year(when))
        year, period = times.first_day(when, self._iso_weeks, self._five_days) or (when.year, None)
        if self._dekad_day and period and len(period) > len("MM"):
            month, dekad = int(period[:2]), min((int(period[3:]) - 1) // 10, 2)
            last = (10, 20, calendar.monthrange(year or 2001, month)[1])[dekad]
            period = times.period(month, dekad * 10 + 1 if self._dekad_day == "first" else last)
        return year, period

    def _calendar_year(self, when: When) -> int | None:
        """Give a dated cell its calendar year, and a yearly one the year of its harvest."""
        year = when.year or self._year
        if year is None:
            return None
        period = (times.first_day(when._replace(year=None), False, False) or (None, "12"))[1]
        if when.two_years:
            self.context.use("harvest_year")
        if self.season and (period or not when.two_years):
            return self.season.year_of(year, period, when.two_years)
        return self._harvest_year(year, period) if when.two_years else year

    def _harvest_year(self, first: int, period: str) -> int:
        label, which = f"{first}/{(first + 1) % 100:02}", self.context.options.harvest_year
        if which is None:
            choices = [
                Choice("harvest_year", "first", gives=shown(first)),
                Choice("harvest_year", "second", gives=shown(first + 1)),
            ]
            at = next((self.roles.keys[role] for role in TIME if role in self.roles.keys), None)
            if at is not None and "year" not in self.roles.keys and (first + 1) % 100 <= 12:
                month = Problem.of("gives-month", month=(first + 1) % 100, year=first)
                choices.append(Choice("columns", self.grid.header[at], "month", month))
            raise InputError("season-of-two-years", where=None, season=label, choices=choices)
        if period and int(period[:2]) in (range(7, 13) if which == "second" else range(1, 4)):
            raise InputError(
                "month-outside-harvest-year", where=None, month=int(period[:2]), season=label
            )
        self.context.note(Problem(f"harvest-in-{which}-year"))
        return first + (which == "second")

    def _are_iso_weeks(self) -> bool:
        self.context.use("weeks")
        header = self.grid.header[self.roles.keys["week"]] if "week" in self.roles.keys else ""
        weeks = self.context.options.weeks or ("iso" if "iso" in slug(header) else None)
        if weeks is None:
            self.context.guess(Problem("guess-weeks"))
        return weeks == "iso"

    def _are_five_days(self, whens: Iterable[When]) -> bool:
        """Tell a year of 73 pentads from one of six a month."""
        last = max((when.pentad or 0 for when in whens), default=0)
        if not last or any(when.month for when in (*self.rows.whens, *self.headers)):
            return False
        self.context.use("pentads")
        count = (
            "73" if last == 73 else self.context.options.pentads or ("72" if last == 72 else None)
        )
        if count is None:
            choices = [
                Choice("pentads", count, gives=shown(found[1]))
                for count in ("72", "73")
                if (found := times.first_day(When(pentad=last), False, count == "73"))
            ]
            raise InputError("pentads-in-year", **self.grid.place(), cell=last, choices=choices)
        self.context.note(Problem.of("year-of-pentads", count=count))
        return count == "73"


def _composites(labels: list[str], grid: TextGrid, context: ReadContext) -> dict[str, When]:
    """Date labels such as `16, Aug`: the year's 16th composite, which begins in August.

    The composites' length is the one that puts every label in its month. The labels serve all
    years alike, so they count in a year of 365 days.
    """
    first = date(2001, 1, 1).toordinal()
    days = [
        When(None, day.month, day.day) for day in map(date.fromordinal, range(first, first + 365))
    ]
    series = {
        1: days,
        5: [when for when in days if when.day in (1, 6, 11, 16, 21, 26)],
        8: days[::8],
        10: [when for when in days if when.day in _DEKAD_STARTS],
        16: days[::16],
        30: [When(month=month) for month in range(1, 13)],
    }
    parts = {label: slug(label).partition("_") for label in labels}
    fits = {}
    for length, starts in series.items():
        numbered = {str(number): start for number, start in enumerate(starts, start=1)}
        if all(n in numbered and numbered[n].month == MONTHS.get(m) for n, _, m in parts.values()):
            fits[length] = {label: numbered[n] for label, (n, _, _) in parts.items()}
    if len(fits) != 1:
        raise InputError("composites-of-no-length", **grid.place())
    ((length, whens),) = fits.items()
    context.guess(Problem.of("guess-composites", days=length))
    return whens
