"""Each cell's year and period, from what its row and its header say together."""

import calendar
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading import times
from yieldledger.reading.context import ReadContext
from yieldledger.reading.grid import Place, TextGrid, placed
from yieldledger.reading.layouts.roles import TIME, Roles, role_choice
from yieldledger.reading.layouts.row_times import RowTimes
from yieldledger.reading.layouts.seasons import CrossingSeason
from yieldledger.reading.options import Choice, shown
from yieldledger.reading.times import NO_TIME, When
from yieldledger.records.vocabulary import slug

Dates = list[tuple[int | None, str | None]]
"""A year and a period for each distinct time of the rows. The period is None for no such day."""
_ISO_WEEKS = re.compile(r"(^|_)iso_?(w|sem|year)|(week|wk|sem|year|annee)\w*iso(?![a-z])")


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
        whens = [*self.rows.whens, *self.headers]
        self._year = None if any(when.year for when in whens) else self._stated_year()
        self.needs_headers = any(when.month for when in self.headers) and any(
            any(when[2:5]) and not when.month for when in self.rows.whens
        )
        """The rows give a day or a dekad, and only the headers its month."""
        self.iso_weeks = any(when.week for when in whens) and self._are_iso_weeks()
        self._five_days = self._are_five_days(whens)
        self._dekad_day = self.context.options.dekad_day and self._stated_dekad_day(whens)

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
        year, period = times.first_day(when, self.iso_weeks, self._five_days) or (when.year, None)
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
        period = (times.first_day(when._replace(year=None)) or (None, "12"))[1]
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

    def _stated_year(self) -> int | None:
        self.context.use("year")
        if (year := self.context.given.year) is not None and year not in times.YEARS:
            raise InputError("not-a-year", **self.grid.place(), cell=year, choices=[])
        return year

    def _stated_dekad_day(self, whens: list[When]) -> str | None:
        """Use the option only where every day is the first of a dekad, or every one the last."""
        days = {when.day or (1 if when.dekad else when.doy and 2) for when in whens} - {None}
        if not days or not (days <= times.DEKAD_STARTS or days <= times.DEKAD_ENDS):
            return None
        self.context.use("dekad_day")
        self.context.note(Problem(f"dekads-by-{self.context.options.dekad_day}-day"))
        return self.context.options.dekad_day

    def _are_iso_weeks(self) -> bool:
        self.context.use("weeks")
        own = self.grid.header[self.roles.keys["week"]] if "week" in self.roles.keys else ""
        said = self.context.recall("weekly", "weeks")
        if any(_ISO_WEEKS.search(slug(header)) for header in (f"week {own}", *self.grid.header)):
            said = "iso"
            self.context.learn("weekly", "weeks", said)
        weeks = self.context.options.weeks or said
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
