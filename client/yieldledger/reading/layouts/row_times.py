"""What the columns of years, dates, months and the like say of each row's time."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import cache, partial

import polars as pl

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading import times
from yieldledger.reading.context import ReadContext
from yieldledger.reading.grid import TextGrid, distinct_rows, placed
from yieldledger.reading.layouts.headings import LeftOpen
from yieldledger.reading.layouts.roles import TIME, Roles, role_choice
from yieldledger.reading.options import Choice, leave_out, shown
from yieldledger.reading.times import NO_TIME, Spelling, When
from yieldledger.records.vocabulary import HARVEST, MONTHS, quantity, slug

_DATE_AND_HOUR = r"^(18|19|20)\d\d(0[1-9]|1[0-2])[0-3]\d[0-2]\d$"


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


def read_times(grid: TextGrid, roles: Roles, context: ReadContext) -> RowTimes:
    columns = {role: grid.column(roles.keys[role]) for role in TIME if role in roles.keys}
    if "date" in columns:
        columns["date"] = _without_unix_times(columns["date"], grid, context)
    clocks = _take_clocks(columns)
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
    return RowTimes(_as_days_of_year(whens), positions, clocks)


def _without_unix_times(column: pl.Series, grid: TextGrid, context: ReadContext) -> pl.Series:
    """Spell out seconds since 1970, if the file gives its time zone or they are whole days.

    Otherwise their day is unknown: midnight in Nairobi is the evening before in UTC.
    """
    first = column.first(ignore_nulls=True)
    if not re.fullmatch(r"-?\d+", str(first)):
        return column
    seconds = column.cast(pl.Int64, strict=False)
    digits = column.str.strip_prefix("-").str.len_bytes().max()
    counted = seconds.count() == column.count() and digits in (9, 10)
    if not counted or column.str.contains(_DATE_AND_HOUR).all():
        return column
    pattern = grid.export.utc_offset
    offsets = set(re.findall(pattern, grid.preamble)) if pattern else set()
    if len(offsets) == 1:
        seconds += int(offsets.pop())
    elif offsets or (seconds % 86_400 != 0).any():
        return column
    spelt = pl.from_epoch(seconds).dt.strftime("%Y-%m-%d %H:%M:%S")
    context.guess(Problem.of("guess-unix-times", cell=first, date=spelt.first(ignore_nulls=True)))
    return spelt


def _take_clocks(columns: dict[str, pl.Series]) -> pl.Series | None:
    """Take the times of day out of these columns, and give them if they tell rows apart."""
    clocks = columns.pop("hour", None)
    for role in columns.keys() & {"date", "period", "day", "month"}:
        if columns[role].str.contains(":", literal=True).any():
            own = columns[role].str.extract(times.CLOCK)
            clocks = own if clocks is None and own.n_unique() > 1 else clocks
            columns[role] = columns[role].str.replace(times.CLOCK, "").replace("", None)
    if clocks is None:
        return None
    return clocks.replace({text: times.time_of_day(text) for text in clocks.drop_nulls().unique()})


def _as_days_of_year(whens: list[When]) -> list[When]:
    """Days with no month, of which some are past 31, are all counted from 1 January."""
    if any(when.doy for when in whens) and not any(when.month for when in whens):
        return [when._replace(day=None, doy=when.doy or when.day) for when in whens]
    return whens


class _ColumnReader:
    """Reads one column that tells the time, in the spelling that all of its cells show."""

    def __init__(
        self, role: str, texts: list[str], grid: TextGrid, roles: Roles, context: ReadContext
    ) -> None:
        self.role, self.grid, self.at, self.context = role, grid, roles.keys[role], context
        self.date_at = roles.keys.get("date") if role == "period" else None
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
        # A month with its year, as a period may be, could show that the date is misread.
        is_month = when.exact and not any(when[2:7])
        if before.exact and before.day and self.role not in ("year", "month") and not is_month:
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
                choices.append(leave_out(grid.header[at]))
            if error.problem.code == "times-disagree" and self.date_at is not None:
                choices = [leave_out(grid.header[column]) for column in (at, self.date_at)]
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
    if _are_parts(texts, role, context):
        return False
    pairs = times.year_pairs(texts)
    seasons = [pair for pair, fits in pairs.items() if fits]
    months = [pair for pair, fits in pairs.items() if not fits]
    if not seasons or len(months) > len(seasons):
        return False
    if not months:  # A lone `200506` is how a month's weather is dated.
        return len(seasons) > 1 or not seasons[0].isdecimal() or has_harvests(grid, roles, context)
    if role == "month" or not has_harvests(grid, roles, context):
        return False
    header = grid.header[roles.keys[role]] if role else None
    gives = Problem("gives-months")
    choices = [Choice("columns", header, "month", gives)] if header else []
    place = grid.place(header=header)
    raise InputError("month-or-season", **place, cell=seasons[0], other=months[0], choices=choices)


def _are_parts(texts: list[str], role: str | None, context: ReadContext) -> bool:
    """Say whether a column's role shows that the numbers after its years are parts of them."""
    if role == "month":
        return len(texts) == 1 or role in context.options.columns
    return role in ("dekad", "pentad", "week") and all(map(str.isdecimal, texts))


def has_harvests(grid: TextGrid, roles: Roles, context: ReadContext) -> bool:
    """Say whether whatever names the values, nearest first, tells of yield, production or area."""
    labels = grid.examples(roles.keys["attribute"]) if "attribute" in roles.keys else []
    own = [*(grid.header[at] for at in roles.values), *labels]
    stated = [context.given.attribute or grid.named.get("attribute", "")]
    for names in (own, stated, context.attributes):
        if measured := {quantity(slug(name)) for name in names} - {None}:
            return not measured.isdisjoint(HARVEST)
    return False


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
        10: [when for when in days if when.day in times.DEKAD_STARTS],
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
