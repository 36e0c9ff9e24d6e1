"""What a header, or a label in a long table, says about the values under it."""

import re
from collections import Counter
from collections.abc import Container, Sequence
from typing import NamedTuple

from yieldledger.reading.dates import is_season
from yieldledger.records.vocabulary import (
    MONTHS,
    is_unit,
    quantity,
    role_of,
    slug,
    split_unit,
    unit_symbol,
)

NUMBER = re.compile(r"[\d_]+")

_BRACKETS = re.compile(r"(.*?)\s*[(\[]([^()\[\]]+)[)\]]")
_YEAR = re.compile(r"(?:(.*)_)??[xy]?((?:19|20)\d\d(?:_(?:19|20)?\d\d)?)(?:_(\D.*))?")
_PROVISIONAL = re.compile(r"(?<=\d{2})_?([per]|prov(isoire|isional)?|est(imate|imation)?)$")
_DATE = re.compile(r"\d{4}-\d\d|\d{1,4}([-/.])\d\d?\1\d{1,4}( [\d:]+)?")
_NUMBERED_MONTH = re.compile(r"(?:(.+)_)?m(0[1-9]|1[0-2])")


class Heading(NamedTuple):
    """An empty name leaves the attribute to be named elsewhere, as under a bare year."""

    name: str
    unit: str | None = None
    year: str | None = None
    date: str | None = None
    month: int | None = None
    crop: str | None = None


def attribute_name(header: str) -> str:
    """Give the attribute that a header makes: `Rendement (t/ha)` makes `rendement_t_ha`."""
    return named(read_headings([header], years=False)[0])


def named(heading: Heading) -> str:
    """Join a name and its unit, and keep clear of the headers that `fetch` and the reader use."""
    name = f"attribute_{heading.name}" if NUMBER.fullmatch(heading.name) else heading.name
    if heading.unit and not split_unit(name)[1]:
        name = f"{name}_{slug(heading.unit)}".strip("_")
    return f"{name}_column" if name == "zone" or role_of(name) not in (None, "zone") else name


def read_headings(headers: Sequence[str], years: bool, known: Container[str] = ()) -> list[Heading]:
    """Find the unit, the month and, if `years`, the year in each header.

    `known` names the dataset's attributes, so that a header reads alike alone and among others.
    """
    headings = [_with_unit(header) for header in headers]
    if years:
        headings = _with_times(headers, headings, known)
    monthly = list(map(_with_month, headings))
    siblings = Counter(heading.name for heading in monthly if heading.month)
    return [
        # `rain_dec` is December's rain, but a lone `lat_dec` is in decimal degrees.
        _either(plain, dated, siblings[dated.name] > 1 or _surely_monthly(plain, dated), known)
        for plain, dated in zip(headings, monthly, strict=True)
    ]


def _either(plain: Heading, dated: Heading, likely: bool, known: Container[str]) -> Heading:
    if named(plain) in known:
        return plain
    return dated if likely or named(dated) in known else plain


def _with_unit(header: str) -> Heading:
    found = _BRACKETS.fullmatch(header)
    if found and is_unit(found[2]):
        return Heading(slug(found[1]), unit_symbol(found[2]))
    return Heading(slug(header))


def _with_times(
    headers: Sequence[str], headings: list[Heading], known: Container[str]
) -> list[Heading]:
    # `2004-05` is a season, unless other headers such as `2004-07` show that they are months.
    if any(_DATE.fullmatch(header) and not is_season(header) for header in headers):
        return [
            Heading("", date=header) if _DATE.fullmatch(header) else heading
            for header, heading in zip(headers, headings, strict=True)
        ]
    dated = list(map(_with_year, headings))
    several = len({heading.year for heading in dated if heading.year}) > 1
    return [
        # `yield_2020` is a year's yield, but a lone `clay_2017` only names its survey.
        _either(plain, own, several or _surely_yearly(own), known)
        for plain, own in zip(headings, dated, strict=True)
    ]


def _with_year(heading: Heading) -> Heading:
    if not (found := _YEAR.fullmatch(_PROVISIONAL.sub("", heading.name))):
        return heading
    name = "_".join(filter(None, (found[1], found[3])))
    return heading._replace(name=name, year=found[2].replace("_", "/"))


def _with_month(heading: Heading) -> Heading:
    if found := _NUMBERED_MONTH.fullmatch(heading.name):
        return heading._replace(name=found[1] or "", month=int(found[2]))
    words = heading.name.split("_")
    months = [word for word in words if word in MONTHS]
    if len(months) != 1:  # Two months make a season, as in `rain_jun_sep`.
        return heading
    words.remove(months[0])
    return heading._replace(name="_".join(words), month=MONTHS[months[0]])


def _surely_yearly(dated: Heading) -> bool:
    return bool(not dated.name or dated.name in MONTHS or quantity(dated.name))


def _surely_monthly(plain: Heading, dated: Heading) -> bool:
    return bool(not dated.name or quantity(dated.name) or _NUMBERED_MONTH.fullmatch(plain.name))
