"""The usual spellings of a year, a month and a date."""

import re
from collections.abc import Iterable
from datetime import date, timedelta

from yieldledger.errors import InputError
from yieldledger.reading.grid import Grid
from yieldledger.reading.options import Context
from yieldledger.records.vocabulary import MONTHS, slug

Moment = tuple[int | None, int | None, int | None]
"""A year, a month and a day, as far as they are known."""

YEARS = range(1800, 2201)

_TIME = re.compile(r"[T ]\d\d?:\d\d.*")
_ISO = re.compile(r"(\d{4})[-/.](\d\d?)(?:[-/.](\d\d?))?", re.ASCII)
_EITHER_ORDER = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d\d|\d{4})", re.ASCII)
_SPREADSHEET_EPOCH = date(1899, 12, 30)


def read_whole(text: str, allowed: range, what: str) -> int:
    found = re.fullmatch(r"(\d{1,9})(?:[.,]0*)?", text)
    if not found or int(found[1]) not in allowed:
        raise InputError(f"{text!r} is not {what}.")
    return int(found[1])


def is_season(text: str) -> bool:
    """Say whether text is two years running, as `2023/24` is."""
    span = re.fullmatch(r"(\d{4}) ?[-/–] ?(\d\d|\d{4})", text)
    return bool(span and str(int(span[1]) + 1).endswith(span[2]))


def read_year(text: str, context: Context) -> int:
    # A spreadsheet may have shown the year as a date, or with its thousands set apart.
    if found := re.fullmatch(r"([12])[\s,.]?(\d{3})(-01-01( 00:00:00[.0]*)?)?", text):
        text = found[1] + found[2]
    if not is_season(text):
        return read_whole(text, YEARS, "a year")
    if context.options.harvest_year is None:
        raise InputError(
            f"the season {text} spans two years, and a record goes by the year of its harvest.",
            "Say which that is: --harvest-year first or --harvest-year second.",
        )
    return read_whole(text[:4], YEARS, "a year") + (context.options.harvest_year == "second")


def read_month(text: str) -> int:
    return MONTHS.get(slug(text)) or read_whole(text.lstrip("mM"), range(1, 13), "a month")


def date_order(texts: Iterable[str], grid: Grid, context: Context) -> str | None:
    """Tell whether the day or the month comes first, from the dates or else from earlier files."""
    pairs = [(int(found[1]), int(found[2])) for found in map(_EITHER_ORDER.match, texts) if found]
    shown = next(("dmy" if one > 12 else "mdy" for one, two in pairs if max(one, two) > 12), None)
    earlier = context.recall(grid.separator, "date_order") or context.options.date_order
    order = context.given.date_order or shown or earlier
    if pairs and order:
        context.learn(grid.separator, "date_order", order)
        context.note(f"Dates have the {'day' if order == 'dmy' else 'month'} first.")
    return order


def read_date(text: str, order: str | None) -> Moment:
    """Read a day, or a whole month or year. A time of day is dropped."""
    try:
        year, month, day = _date_fields(_TIME.sub("", text), order)
        date(year, 1 if month is None else month, 1 if day is None else day)
    except (ValueError, OverflowError):
        year = 0
    if year not in YEARS:
        raise InputError(f"{text!r} is not a date.", "Write it as 2024-08-31.")
    return year, month, day


def day_of_year(year: int, number: int) -> Moment:
    day = date(year, 1, 1) + timedelta(number - 1)
    if day.year != year:
        raise InputError(f"{year} has no day {number}.")
    return year, day.month, day.day


def _date_fields(text: str, order: str | None) -> tuple[int, int | None, int | None]:
    if found := _ISO.fullmatch(text) or re.fullmatch(r"(\d{4})(\d\d)(\d\d)?", text):
        return int(found[1]), int(found[2]), int(found[3]) if found[3] else None
    if found := _EITHER_ORDER.fullmatch(text):
        first, second = int(found[1]), int(found[2])
        if order is None and first != second:
            raise InputError(
                f"{text} could have the day or the month first, and no other date shows which.",
                "Give --date-order dmy (day first) or --date-order mdy.",
            )
        return _full_year(found[3]), *((first, second) if order == "mdy" else (second, first))
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        serial = _SPREADSHEET_EPOCH + timedelta(int(text[:5]))
        return serial.year, serial.month, serial.day
    match re.sub(r"(?<=\d)(er|st|nd|rd|th)", "", slug(text)).split("_"):
        case [day, month, year] if month in MONTHS and len(day) <= 2:
            return _full_year(year), MONTHS[month], int(day)
        case [month, day, year] if month in MONTHS:
            return _full_year(year), MONTHS[month], int(day)
        case [month, year] if len(year) == 4:
            return int(year), MONTHS.get(month) or int(month), None
        case [year] if len(year) == 4:
            return int(year), None, None
    raise ValueError(text)


def _full_year(text: str) -> int:
    """Read a year of two digits as one from 1950 to 2049."""
    return int(text) if len(text) != 2 else 1950 + (int(text) - 50) % 100
