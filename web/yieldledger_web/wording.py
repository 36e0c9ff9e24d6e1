"""How templates write sentences, numbers and dates in the request's language."""

import re
from contextlib import suppress
from datetime import date, datetime
from typing import Any

from babel import dates

from yieldledger import Problem
from yieldledger.problems import language, words

_LOCALES = {"en": "en_GB"}
_LEAP_YEAR = 2000


def say(code: str, /, **values: Any) -> str:
    """Word one of the app's own entries."""
    return words(f"web-{code}", **values)


def figure(value: float | str | None) -> str:
    """Write a cell with every digit that it has."""
    if value is None or isinstance(value, str):
        return value or ""
    return say("number", number=int(value) if float(value).is_integer() else value)


def rounded(value: float | None) -> str:
    if value is None:
        return "–"
    return say("number", number=round(value)) if abs(value) >= 100 else say("decimal", number=value)


def percent(share: float | None) -> str:
    return "–" if share is None else say("percent", number=round(100 * share))


def period(text: str | None) -> str:
    """Name a month or a day, since `08-11` is read in two ways."""
    if not text:
        return ""
    month, _, day = text.partition("-")
    try:
        when = date(_LEAP_YEAR, int(month), int(day or 1))
    except ValueError:  # Another member may log 02-31 as a cut-off.
        return text
    return dates.format_date(when, "d MMM" if day else "MMMM", _locale())


def moment(time: str) -> str:
    when = datetime.fromisoformat(time)
    return say("moment", day=dates.format_date(when, "long", _locale()), time=f"{when:%H:%M}")


def example(gives: Problem) -> str:
    """Spell out a date that a choice gives, since its digits are what is in doubt."""
    if re.fullmatch(r"\d{4}-\d\d-\d\d", gives.text):
        with suppress(ValueError):
            return dates.format_date(date.fromisoformat(gives.text), "long", _locale())
    return sentence(gives)


def sentence(text: Problem | str) -> str:
    return str(text)[:1].upper() + str(text)[1:]


def _locale() -> str:
    return _LOCALES.get(language(), language())


FILTERS = {
    each.__name__: each for each in (figure, rounded, percent, period, moment, example, sentence)
}
