"""The one grammar of time, for cells and headers alike.

Text gives a `When`, which holds only what the text says. A row's and a header's are merged, and
`first_day` then dates the cell. The finders work on slugs, and give back the words that are left.
"""

import re
from datetime import UTC, date, datetime, timedelta
from functools import cache
from typing import Any, NamedTuple

from yieldledger.errors import InputError
from yieldledger.reading.options import Choice, shown
from yieldledger.records.vocabulary import MONTHS, slug

YEARS = range(1600, 2201)
DEKAD_STARTS, DEKAD_ENDS = {1, 11, 21}, {10, 20, 28, 29, 30, 31}
NEXT_YEARS_WEEK = "12-29"
"""An ISO week that begins on this day or later is the first of the next year."""
CLOCK = r"(?:^|[T ])(\d\d?:\d\d.*)$"
WORKBOOK_EPOCH = "^(1899-12-3[01]|1904-01-01) "


class When(NamedTuple):
    year: int | None = None
    month: int | None = None
    day: int | None = None
    dekad: int | None = None
    pentad: int | None = None
    week: int | None = None
    doy: int | None = None
    clock: str | None = None
    two_years: bool = False
    """The year is the first of a season such as 2019/20."""
    exact: bool = False
    """One text gave the year with the month or the day, so it is the calendar year."""

    @property
    def divides_year(self) -> bool:
        return any(self[1:7])

    @property
    def whole_year(self) -> "When":
        return When(self.year, two_years=self.two_years)


NO_TIME = When()


class Spelling(NamedTuple):
    """What only a whole column, or a whole row of headers, shows about its dates."""

    order: str | None = None
    """`dmy` or `mdy`."""
    seasons: bool = False
    """`2005-06` is a season, not June."""
    compact_seasons: bool = False
    """So is `200506`."""
    yearless: bool = False
    """The year stands elsewhere, so `5 Jan` is a day."""
    days_from_1904: bool = False


class Numbered(NamedTuple):
    """A part of a year or a month, as in `dekad 2`, `D2` or just `2`."""

    unit: str
    """A field of `When`, or else the letter before the number, if any."""
    number: int


_RANGES = {
    "month": range(1, 13),
    "day": range(1, 32),
    "dekad": range(1, 37),
    "pentad": range(1, 74),
    "week": range(1, 54),
    "doy": range(1, 367),
}
_UNITS = {
    word: unit
    for unit, words in {
        "dekad": "dekad decade dek dk decada",
        "pentad": "pentad pentade",
        "week": "week wk semaine sem semana",
        "day": "day jour dia",
        "doy": "doy",
    }.items()
    for word in words.split()
}
_LEAP_YEAR = 2000
"""Stands in for an unknown year, since it has every day."""
_ROMAN = {"i": 1, "ii": 2, "iii": 3}
_WHOLE_YEAR = {"year", "annual", "yearly", "ann", "annee", "annuel", "annuelle"}

_Y, _N = r"(?:18|19|20)\d\d", r"\d\d?"
_MM, _DD = "0[1-9]|1[0-2]", "0[1-9]|[12][0-9]|3[01]"
_MONTH, _UNIT = "|".join(MONTHS), "|".join(_UNITS)
_TH = "(?:er|ere|re|e|eme|st|nd|rd|th)?"
_YEAR_LABEL = "^(?:[fmc]y_?|(?:crop_|harvest_)?year_|(?:annee|campagne|saison|season|safra)_)"


def _words(*patterns: str) -> list[re.Pattern[str]]:
    return [re.compile(rf"(?<![^_])(?:{pattern})(?![^_])") for pattern in patterns]


_DATES = _words(
    rf"[xd]?(?P<year>{_Y})_(?P<month>{_N})_(?P<day>{_N})",
    rf"[xd]?(?P<year>{_Y})(?P<month>{_MM})(?P<day>{_DD})",
    rf"(?P<one>{_N})_(?P<other>{_N})_(?P<year>{_Y})",
    rf"^(?P<one>{_N})_(?P<other>{_N})_(?P<year>\d\d)$",
    rf"^(?P<day>{_N}){_TH}_?(?P<month>{_MONTH})_?(?P<year>{_Y}|\d\d)$",
    rf"^(?P<month>{_MONTH})_(?P<day>{_N}){_TH}_(?P<year>{_Y}|\d\d)$",
    rf"(?P<year>{_Y})_?m?(?P<month>{_MM})_?(?:d|dk|dek)(?P<dekad>[123])",
    rf"(?P<year>{_Y})_?w(?P<iso_week>{_N})",
    rf"(?:{_YEAR_LABEL}|[xy])?(?P<year>{_Y})_(?P<second>{_Y}|{_N})",
    rf"[xy]?(?P<year>{_Y})(?:_?m)?(?P<month>{_MM})",
    rf"^(?P<month>{_N})_(?P<year>{_Y})$",
    rf"(?P<month>{_MONTH})(?P<year>{_Y})",
    rf"(?:{_YEAR_LABEL}|(?:year|annee)_|x|yr|[fmc]?y)?(?P<year>{_Y})(?:_yr?(?P=year))?",
)
_MONTHS = _words(rf"m(?P<month>{_MM})(?=$|_(?:d|dk|dek)\d$)", rf"(?P<month>{_MONTH})")
_PARTS = _words(
    rf"(?P<unit>{_UNIT})_?(?P<number>\d{{1,3}}|i{{1,3}})",
    rf"(?P<number>{_N}|i{{1,3}}){_TH}_(?P<unit>{_UNIT})",
    r"(?P<span>0?1_10|11_20|21_(?:2[89]|3[01]|fin|end))$",
    rf"(?P<unit>[djmpw]?)(?P<number>\d{{1,3}}|^i{{1,3}}){_TH}$",
)
_SINCE = re.compile(r"(^|_)(since|depuis|desde|from|before|avant|after|apres)_(\w+_)?$")
_ISO = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", re.ASCII)
_TIME_OF_DAY = re.compile(r"(?i)(\d\d?) ?[:h] ?(\d\d)?(:\d\d)?(?:\.0+)? ?(?:([ap])\.?m\.?)?(.*)")
_PAIR = re.compile(rf"(?<!\d)(?<!\d[-/._]){_Y}[-/._ ]{_N}(?![-/._]?\d)")
_COMPACT_PAIR = re.compile(rf"(?i)(?<!\d)({_Y})(\d\d)(?![-/._]?(?:d|dk|dek)?\d)")
_EITHER_ORDER = re.compile(rf"(?<![^_])({_N})_({_N})_(\d\d|{_Y})(?![^_])")


def is_season(text: str) -> bool:
    """Say whether text is two years running, as `2023/24` is."""
    span = re.fullmatch(r"(\d{4})_(\d\d|\d{4})", slug(text))
    return bool(span and str(int(span[1]) + 1).endswith(span[2]))


def year_pairs(texts: list[str]) -> dict[str, bool]:
    """Find each year with a number after it, as `2005-06` or `200506`. Could it be a season?"""
    text = "\n".join(texts)
    compact = {one[0]: is_season(f"{one[1]}_{one[2]}") for one in _COMPACT_PAIR.finditer(text)}
    return {pair: is_season(pair) for pair in _PAIR.findall(text)} | compact


def time_of_day(text: str) -> str:
    """Spell `1:00 PM` and `13h` alike, and so that they sort. A workbook dates them in 1899."""
    if not (found := _TIME_OF_DAY.fullmatch(re.sub(WORKBOOK_EPOCH, "", text))):
        return text.zfill(4)
    hour, minute, second, half, rest = found.groups()
    hour = int(hour) % 12 + 12 * (half in "pP") if half else int(hour)
    return f"{hour:02}:{minute or '00'}{second or ':00'}{rest}"


def shown_order(texts: list[str]) -> tuple[bool, str | None]:
    """Say whether any date could have the day or the month first, and which a date shows."""
    found = (_EITHER_ORDER.search(slug(text)) for text in texts if not _ISO.match(text))
    pairs = [(int(one[1]), int(one[2])) for one in found if one]
    orders = ("dmy" if one > 12 else "mdy" for one, other in pairs if max(one, other) > 12)
    return bool(pairs), next(orders, None)


def find_date(name: str, spelling: Spelling) -> tuple[When, str] | None:
    """Find a year, a season or a date."""
    if spelling.compact_seasons:
        name = _COMPACT_PAIR.sub(r"\1_\2", name)
    for pattern in _DATES:
        if found := pattern.search(name):
            when = _from_groups(found.groupdict(), spelling, name)
            return (when, _without(found)) if when else None
    return None


def find_month(name: str) -> tuple[When, str] | None:
    """Find one month. `rain_jun_sep` is a season's rain, and `rain_since_may` a running total."""
    for pattern in _MONTHS:
        if len(found := list(pattern.finditer(name))) == 1:
            if _SINCE.search(name[: found[0].start()]) and found[0]["month"] in MONTHS:
                return None
            return When(month=_month(found[0]["month"])), _without(found[0])
    return None


def find_part(name: str) -> tuple[Numbered, str] | None:
    """Find a numbered dekad, pentad, week or day."""
    for pattern in _PARTS:
        if found := pattern.search(name):
            groups = found.groupdict()
            if span := groups.get("span"):
                return Numbered("dekad", int(span.split("_")[0]) // 10 + 1), _without(found)
            number = _ROMAN.get(groups["number"]) or int(groups["number"])
            return Numbered(_UNITS.get(groups["unit"], groups["unit"]), number), _without(found)
    return None


def numbered(unit: str, number: int) -> When | None:
    """Give the dekad, week or the like with this number, if there is one."""
    unit = "doy" if unit == "day" and number > 31 else unit
    fields: dict[str, Any] = {unit: number}
    return When(**fields) if number in _RANGES.get(unit, ()) else None


def read_cell(role: str, text: str, spelling: Spelling) -> When:
    """Read a cell of a column that tells the time. All of its text must be understood."""
    when = _from_year_cell(text, spelling) if role == "year" else _from_cell(role, text, spelling)
    if when is None:
        kind = "date" if role in ("period", "yyddd") else role
        raise InputError(f"not-a-{kind}", where=None, cell=text[:60], choices=[])
    # A spreadsheet keeps `Jan 2020` as 1 January.
    return when._replace(day=None) if role == "month" and when.year else when


def _from_cell(role: str, text: str, spelling: Spelling) -> When | None:
    if iso := _ISO.fullmatch(text):
        return _dated(*map(int, iso.groups()))
    if bare := re.fullmatch(r"(\d{1,13})(?:[.,]0*)?|(\d{5})[.,]\d+", text):
        return _from_number(role, bare[1] or bare[2], spelling)
    return None if text.startswith("-") else _from_words(role, slug(text), spelling)


def _from_year_cell(text: str, spelling: Spelling) -> When | None:
    """A year may also be written `2 019` or `19/20`, or shown as its 1 January."""
    if grouped := re.fullmatch(r"([12])[\s,.](\d{3})", text):
        text = grouped[1] + grouped[2]
    elif re.fullmatch(r"\d\d ?[-/–] ?\d\d", text):
        text = f"{_full_year(text[:2])}_{text[-2:]}"
    when = _from_cell("year", text, spelling)
    if when and when.year and (not when.divides_year or (when.month, when.day) == (1, 1)):
        return when.whole_year
    return None


def merged(one: When, other: When) -> When | None:
    """Put together what two places say of a time, or give None if they disagree."""
    if one == NO_TIME:
        return other
    if other == NO_TIME:
        return one
    if one.two_years != other.two_years and one.year and other.year:
        season, dated = (one, other) if one.two_years else (other, one)
        if (dated.year or 0) - (season.year or 0) not in (0, 1):
            return None
        one, other = dated, season._replace(year=None, two_years=False)
    fields: list[Any] = []
    for a, b in zip(one, other, strict=True):
        if a and b and a != b:
            return None
        fields.append(a or b)
    return When(*fields)


def first_day(
    when: When, iso_weeks: bool = False, five_days: bool = False
) -> tuple[int | None, str] | None:
    """Give the year and the period of a time whose year is settled. None if there is no such day.

    `five_days` says that a year has 73 pentads, not six to a month.
    """
    try:
        if when.day:
            date(when.year or _LEAP_YEAR, when.month or 0, when.day)
        elif when.dekad or when.pentad:
            return _start_of_part(when, five_days)
        elif when.doy or when.week:
            return _start_by_count(when, iso_weeks)
    except ValueError:
        return None
    return when.year, period(when.month, when.day)


def _start_of_part(when: When, five_days: bool) -> tuple[int | None, str] | None:
    """Date a dekad or a pentad, which is numbered within its month or its year."""
    before = (when.dekad or when.pentad or 1) - 1
    if when.pentad and five_days and not when.month:
        start = date(2001, 1, 1) + timedelta(5 * before)
        return when.year, period(start.month, start.day)
    in_month, length = (3, 10) if when.dekad else (6, 5)
    months, index = divmod(before, in_month)
    if months == 12 or (months and when.month not in (None, months + 1)):
        return None
    return when.year, period(when.month or months + 1, index * length + 1)


def _start_by_count(when: When, iso_weeks: bool) -> tuple[int | None, str] | None:
    """Date a day of the year, or a week."""
    year, week = when.year or _LEAP_YEAR, when.week or 0
    start = date(year, 1, 1) + timedelta(when.doy - 1 if when.doy else 7 * (week - 1))
    if iso_weeks and not when.doy:
        start = date.fromisocalendar(year, week, 1)
    elif start.year != year:
        return None
    end = start + timedelta(6 if week else 0)
    if when.month not in (None, start.month, end.month):
        return None
    return when.year and start.year, period(start.month, start.day)


@cache
def period(month: int | None, day: int | None = None) -> str:
    return f"{month:02}-{day:02}" if day else f"{month:02}" if month else ""


def _without(found: re.Match[str]) -> str:
    before, after = found.string[: found.start()], found.string[found.end() :]
    return "_".join(filter(None, (before.strip("_"), after.strip("_"))))


def _month(text: str) -> int:
    return MONTHS.get(text) or int(text)


def _dated(year: int, month: int, day: int | None = None) -> When | None:
    try:
        date(year, month, 1 if day is None else day)
    except ValueError:
        return None
    return When(year, month, day, exact=True) if year in YEARS else None


def _from_date(day: date) -> When | None:
    return _dated(day.year, day.month, day.day)


def _full_year(text: str) -> int:
    """Read a year of two digits as one from 1950 on, unless that is still to come."""
    if len(text) != 2:
        return int(text)
    year = 1950 + (int(text) - 50) % 100
    if year > datetime.now(UTC).year + 1:
        raise InputError("year-of-two-digits", where=None, cell=text, years=[year - 100, year])
    return year


def _from_groups(groups: dict[str, str], spelling: Spelling, text: str) -> When | None:
    year = _full_year(groups["year"])
    if "one" in groups:
        return _in_order(year, int(groups["one"]), int(groups["other"]), spelling.order, text)
    if "iso_week" in groups:
        try:
            return _from_date(date.fromisocalendar(year, int(groups["iso_week"]), 1))
        except ValueError:
            return None
    if second := groups.get("second"):
        if is_season(f"{year}_{second}") and (spelling.seasons or int(second) not in range(1, 13)):
            return When(year, two_years=True)
        return _dated(year, int(second))
    if "month" not in groups:
        return When(year)
    when = _dated(year, _month(groups["month"]), int(groups["day"]) if "day" in groups else None)
    return when and when._replace(dekad=int(groups["dekad"]) if "dekad" in groups else None)


def _in_order(year: int, one: int, other: int, order: str | None, text: str) -> When | None:
    """Read a date such as `03/04/2024`, whose day or month may come first."""
    orders = {"dmy": _dated(year, other, one), "mdy": _dated(year, one, other)}
    if order or orders["dmy"] == orders["mdy"]:
        return orders[order or "dmy"]
    choices = [
        Choice("date_order", order, gives=shown(f"{year}-{period(when.month, when.day)}"))
        for order, when in orders.items()
        if when
    ]
    raise InputError("day-or-month-first", where=None, cell=text.replace("_", "/"), choices=choices)


def _from_number(role: str, digits: str, spelling: Spelling) -> When | None:
    """Read a bare number by its column's role and by how many digits it has."""
    number = int(digits)
    match role, len(digits):
        case "yyddd", _:
            year, doy = _full_year(digits.zfill(5)[:-3]), number % 1000
            return When(year, doy=doy, exact=True) if doy and year in YEARS else None
        case "year" | "date" | "period", 4:
            return When(number) if number in YEARS else None
        case _, 1 | 2 | 3:
            unit = {"period": "month", "date": "day" if spelling.yearless else ""}.get(role, role)
            return numbered(unit, number)
        case "year", count if count not in (6, 12, 13):
            return None
        case _, 5:
            epoch = date(1904, 1, 1) if spelling.days_from_1904 else date(1899, 12, 30)
            return _from_date(epoch + timedelta(number))
        case "dekad" | "pentad" | "week", 6:
            part = numbered(role, number % 100)
            return part._replace(year=number // 100) if part and number // 100 in YEARS else None
        case _, 12 | 13:  # Milliseconds since 1970, as Earth Engine counts.
            days, rest = divmod(number, 86_400_000)
            return None if rest else _from_date(date(1970, 1, 1) + timedelta(days))
    return _from_words(role, digits, spelling)


def _from_words(role: str, rest: str, spelling: Spelling) -> When | None:
    """Take off a date, then a month, then a numbered part. Nothing may be left."""
    if rest in _WHOLE_YEAR and role in ("period", "month"):
        return NO_TIME
    if role in ("period", "month", "date") and (found := re.fullmatch(r"(\d\d?)_(\d\d)", rest)):
        dated = role == "period" and _dated(_LEAP_YEAR, int(found[1]), int(found[2]))
        return When(month=dated.month, day=dated.day) if dated else None
    when, rest = _date_or_month(rest, spelling)
    if not rest:
        return None if when == NO_TIME else when
    counted = find_part(rest)
    if not counted or counted[1]:
        return None
    part = numbered(_unit_of(counted[0], role, when, spelling), counted[0].number)
    return part and merged(when, part)


def _date_or_month(name: str, spelling: Spelling) -> tuple[When, str]:
    when, rest = find_date(name, spelling) or (NO_TIME, name)
    if not when.month and (found := find_month(rest)):
        return when._replace(month=found[0].month, exact=bool(when.year)), found[1]
    return when, rest


def _unit_of(part: Numbered, role: str, when: When, spelling: Spelling) -> str:
    """Say what a number counts, by its word or letter, its column's role and its month."""
    if part.unit in _RANGES:
        return part.unit
    if not part.unit and when.month and role in ("date", "day", "period"):
        return "day" if spelling.yearless or when.year else ""
    if role in _RANGES and not (role == "month" and when.month):
        return role if role.startswith(part.unit) else ""
    return "dekad" if part.unit == "d" and when.month and part.number <= 3 else ""
