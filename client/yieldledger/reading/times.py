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
    return When(**fields) if number in _RANGES[unit] else None


def read_cell(role: str, text: str, spelling: Spelling) -> When:
    """Read a cell of a column that tells the time. All of its text must be understood."""
    when = None
    if iso := _ISO.fullmatch(text):
        when = _dated(*map(int, iso.groups()))
    elif bare := re.fullmatch(r"(\d{1,13})(?:[.,]0*)?|(\d{5})[.,]\d+", text):
        when = _from_number(role, bare[1] or bare[2], spelling)
    elif role == "year" and (grouped := re.fullmatch(r"([12])[\s,.](\d{3})", text)):
        when = _from_number(role, grouped[1] + grouped[2], spelling)
    elif role == "year" and re.fullmatch(r"\d\d ?[-/–] ?\d\d", text):
        when = _from_words(role, f"{_full_year(text[:2])}_{text[-2:]}", spelling)
    elif not text.startswith("-"):
        when = _from_words(role, slug(text), spelling)
    if when and role == "year":  # A spreadsheet may show a year as its 1 January.
        is_year = not when.divides_year or (when.month, when.day) == (1, 1)
        when = when.whole_year if is_year and when.year else None
    if when is None:
        kind = "date" if role in ("period", "yyddd") else role
        raise InputError(f"not-a-{kind}", where=None, cell=text[:60], choices=[])
    # It keeps `Jan 2020` as 1 January, too.
    return when._replace(day=None) if role == "month" and when.year else when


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


def first_day(when: When, iso_weeks: bool, five_days: bool) -> tuple[int | None, str] | None:
    """Give the year and the period of a time whose year is settled. None if there is no such day.

    `five_days` says that a year has 73 pentads, not six to a month.
    """
    year, month, day = when.year, when.month, when.day
    if not day and (part := when.dekad or when.pentad):
        in_month, length = (3, 10) if when.dekad else (6, 5)
        own_month, index = divmod(part - 1, in_month)
        if when.pentad and five_days and not month:
            start = date(2001, 1, 1) + timedelta(5 * (part - 1))
            return year, period(start.month, start.day)
        if own_month == 12 or (month and own_month and own_month + 1 != month):
            return None
        return year, period(month or own_month + 1, index * length + 1)
    try:
        if not day and (when.doy or when.week):
            start = date(year or 2000, 1, 1) + timedelta((when.doy or 7 * (when.week or 0) - 6) - 1)
            if when.week and not when.doy and iso_weeks:
                start = date.fromisocalendar(year or 2000, when.week, 1)
            elif start.year != (year or 2000):
                return None
            if month and month not in (start.month, (start + timedelta(6 * bool(when.week))).month):
                return None
            return year and start.year, period(start.month, start.day)
        if day:
            date(year or 2000, month or 0, day)
    except ValueError:
        return None
    return year, period(month, day)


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
        one, other = int(groups["one"]), int(groups["other"])
        orders = {"dmy": _dated(year, other, one), "mdy": _dated(year, one, other)}
        if spelling.order or orders["dmy"] == orders["mdy"]:
            return orders[spelling.order or "dmy"]
        choices = [
            Choice("date_order", order, gives=shown(f"{year}-{period(when.month, when.day)}"))
            for order, when in orders.items()
            if when
        ]
        cell = text.replace("_", "/")
        raise InputError("day-or-month-first", where=None, cell=cell, choices=choices)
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


def _from_number(role: str, digits: str, spelling: Spelling) -> When | None:
    number = int(digits)
    if role == "yyddd":
        digits = digits.zfill(5)
        year = _full_year(digits[:-3])
        return (
            When(year, doy=number % 1000, exact=True) if number % 1000 and year in YEARS else None
        )
    if len(digits) == 4 and role in ("year", "date", "period"):
        return When(number) if number in YEARS else None
    if len(digits) <= 3:
        unit = {"period": "month", "date": "day" if spelling.yearless else ""}.get(role, role)
        return numbered(unit, number) if unit in _RANGES else None
    if len(digits) == 5 and role != "year":
        epoch = date(1904, 1, 1) if spelling.days_from_1904 else date(1899, 12, 30)
        return _from_date(epoch + timedelta(number))
    if len(digits) >= 12:  # Milliseconds since 1970, as Earth Engine counts.
        days, rest = divmod(number, 86_400_000)
        return None if rest else _from_date(date(1970, 1, 1) + timedelta(days))
    if len(digits) == 6 and role in ("dekad", "pentad", "week"):
        part = numbered(role, number % 100)
        return part._replace(year=number // 100) if part and number // 100 in YEARS else None
    return None if role == "year" and len(digits) != 6 else _from_words(role, digits, spelling)


def _from_words(role: str, rest: str, spelling: Spelling) -> When | None:
    if rest in _WHOLE_YEAR and role in ("period", "month"):
        return NO_TIME
    if role in ("period", "month", "date") and (found := re.fullmatch(r"(\d\d?)_(\d\d)", rest)):
        dated = role == "period" and _dated(2000, int(found[1]), int(found[2]))
        return When(month=dated.month, day=dated.day) if dated else None
    when, rest = find_date(rest, spelling) or (NO_TIME, rest)
    if not when.month:
        month, rest = find_month(rest) or (NO_TIME, rest)
        when = when._replace(month=month.month, exact=when.exact or bool(when.year and month.month))
    if rest and (counted := find_part(rest)):
        (unit, number), rest = counted
        if not unit and when.month and role in ("date", "day", "period"):
            unit = "day" if spelling.yearless or when.year else ""
        elif unit not in _RANGES and role in _RANGES and not (role == "month" and when.month):
            unit = role if role.startswith(unit) else ""
        elif unit == "d" and when.month and number <= 3:
            unit = "dekad"
        part = numbered(unit, number) if unit in _RANGES else None
        return None if rest or not part else merged(when, part)
    return None if rest or when == NO_TIME else when
