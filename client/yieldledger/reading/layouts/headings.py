"""What a header, or a label in a long table, says about the values under it."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from functools import lru_cache
from typing import NamedTuple

from yieldledger.reading import times
from yieldledger.reading.times import NO_TIME, Spelling, When
from yieldledger.records.vocabulary import (
    HARVEST,
    crops_in,
    is_unit,
    meaning,
    quantity,
    role_of,
    slug,
    split_unit,
    unit_symbol,
    without_crop,
)

NUMBER = re.compile(r"[\d_]+")

_BRACKETS = re.compile(r"(.*?)\s*[(\[]([^()\[\]]+)[)\]]")
_PROVISIONAL = re.compile(r"(?<=\d{2})_?([per]|prov(isoire|isional)?|est(imate|imation)?)$")
_NUMBERED_MONTH = re.compile(r"(^|_)m\d\d$")
_ALSO_WORDS = re.compile(r"(^|_)(set|out|ago|marco?)(_|$)")
_SERIES = {12: "month", 36: "dekad", 52: "week", 53: "week", 72: "pentad", 73: "pentad"}
_SERIES |= {365: "doy", 366: "doy"}
"""What columns that are numbered from 1 to this are."""
_LETTERS = {"month": "m", "dekad": "d", "week": "w", "pentad": "p", "doy": "dj"}


class ValueHeading(NamedTuple):
    """An empty name leaves the attribute to be named elsewhere, as under a bare year."""

    name: str
    unit: str | None = None
    when: When = NO_TIME
    crop: str | None = None


class LeftOpen(NamedTuple):
    """The parts of a cell's time that its row leaves to its header."""

    year: bool = False
    month: bool = True
    day: bool = True


@lru_cache(maxsize=4096)
def attribute_name(header: str) -> str:
    """Give the attribute that a header makes: `Rendement (t/ha)` makes `rendement_t_ha`."""
    return named(read_headings([header], LeftOpen())[0])


def named(heading: ValueHeading) -> str:
    """Join a name and its unit, and keep clear of the headers that `fetch` and the reader use."""
    name = f"attribute_{heading.name}" if NUMBER.fullmatch(heading.name) else heading.name
    if heading.unit and not split_unit(name)[1]:
        name = f"{name}_{slug(heading.unit)}".strip("_")
    return f"{name}_column" if name == "zone" or role_of(name) not in (None, "zone") else name


def is_time(text: str) -> bool:
    """Say whether text is a time and nothing else."""
    heading = read_headings([text], LeftOpen(year=True), spelling=Spelling("dmy", seasons=True))[0]
    return not heading.name and heading.when != NO_TIME


def read_headings(
    headers: Sequence[str],
    open_: LeftOpen,
    known: Container[str] = (),
    spelling: Spelling = Spelling(),  # noqa: B008
) -> list[ValueHeading]:
    """Find the unit and the time in each header. What isn't understood stays in its name.

    `known` names the dataset's attributes, so that a header reads alike alone and among others.
    """
    headings = [_with_unit(header) for header in headers]
    if open_.year:
        headings = _with_years(headings, known, spelling)
    headings = _with_months(headings, known, open_)
    return _with_parts(headings, known, open_) if open_.day else headings


def with_crops(headings: list[ValueHeading], known: Container[str]) -> list[ValueHeading]:
    """Part crops from their figures, where several run across: `Mil`, or `maize_yield`."""
    parted = []
    for heading in headings:
        crops, rest = crops_in(heading.name), without_crop(heading.name)
        of_a_crop = len(crops) == 1 and (not rest or quantity(rest) in HARVEST)
        parted.append(heading._replace(name=rest, crop=crops.pop()) if of_a_crop else heading)
    if all(named(one) in known for one, its in zip(headings, parted, strict=True) if its.crop):
        return headings
    return parted if len({heading.crop for heading in parted} - {None}) > 1 else headings


def _with_unit(header: str) -> ValueHeading:
    when = NO_TIME
    if clock := re.search(times.CLOCK, header):
        before = header[: clock.start()]
        if re.fullmatch(r"[\d:.]+Z?", clock[1]) and (not before or before[-1].isdigit()):
            header, when = before, When(clock=times.time_of_day(clock[1]))
    found = _BRACKETS.fullmatch(header)
    if found and is_unit(found[2]) and not re.fullmatch(r"[\d/ ]+", found[2]):
        return ValueHeading(slug(found[1]), unit_symbol(found[2]), when)
    return ValueHeading(slug(header), None, when)


def _dated(heading: ValueHeading, found: tuple[When, str] | None) -> ValueHeading:
    when = found and times.merged(heading.when, found[0])
    return heading._replace(name=found[1], when=when) if found and when else heading


def _either(
    plain: ValueHeading, dated: ValueHeading, likely: bool, known: Container[str]
) -> ValueHeading:
    if plain is dated or named(plain) in known:
        return plain
    return dated if likely or named(dated) in known else plain


def _is_plain(name: str) -> bool:
    """Say whether a name is sure to have been dated: it is a quantity's, or only more time."""
    for find in (times.find_month, times.find_part):
        name = found[1] if (found := find(name)) else name
    return not name or bool(quantity(name))


def _with_years(
    headings: list[ValueHeading], known: Container[str], spelling: Spelling
) -> list[ValueHeading]:
    names = [_PROVISIONAL.sub("", heading.name) for heading in headings]
    # `2020.1` is how pandas writes a second `2020`, unless the columns run on to `2020.12`.
    if not any(re.search(r"\d{4}_12$", name) for name in names):
        names = ["" if re.search(r"(?<!\d)\d{4}_\d$", name) else name for name in names]
    dated = [
        _dated(heading, times.find_date(name, spelling))
        for heading, name in zip(headings, names, strict=True)
    ]
    several = len({heading.when for heading in dated if heading.when.year}) > 1
    return [
        # `yield_2020` is a year's yield, but a lone `clay_2017` only names its survey.
        _either(plain, own, several or _is_plain(own.name), known)
        for plain, own in zip(headings, dated, strict=True)
    ]


def _with_months(
    headings: list[ValueHeading], known: Container[str], open_: LeftOpen
) -> list[ValueHeading]:
    dated = [one if one.when.month else _dated(one, times.find_month(one.name)) for one in headings]
    siblings = Counter(heading.name for heading in dated if heading.when.month)

    def chosen(plain: ValueHeading, own: ValueHeading) -> ValueHeading:
        sure = not own.name or bool(_NUMBERED_MONTH.search(plain.name))
        if not (sure or open_.month):
            return plain  # The rows have their own months.
        # `rain_dec` is December's rain, but a lone `lat_dec` is in decimal degrees.
        alone = _is_plain(own.name) and not _ALSO_WORDS.search(plain.name)
        return _either(plain, own, sure or alone or siblings[own.name] > 1, known)

    return list(map(chosen, headings, dated))


def _with_parts(
    headings: list[ValueHeading], known: Container[str], open_: LeftOpen
) -> list[ValueHeading]:
    """Read numbers such as `D2` by the series that they make with their neighbours."""
    series: dict[tuple[str, str], dict[int, int]] = defaultdict(dict)
    for at, heading in enumerate(headings):
        free = not (heading.when.day or heading.when.dekad) and named(heading) not in known
        if free and (found := times.find_part(heading.name)):
            series[found[1], found[0].unit][at] = found[0].number
    headings = list(headings)
    for (name, word), numbers in series.items():
        months = [headings[at].when.month for at in numbers]
        unit = _unit_of_series(name, word, set(numbers.values()), months, known, open_)
        for at, number in numbers.items():
            when = times.numbered(unit or "", number)
            headings[at] = _dated(headings[at], when and (when, name))
    return headings


def _unit_of_series(
    name: str,
    word: str,
    numbers: set[int],
    months: list[int | None],
    known: Container[str],
    open_: LeftOpen,
) -> str | None:
    """Say what the numbers after one name and one word or letter count, if they count time."""
    if len(word) > 1:  # It is spelt out.
        return word if len(months) > 1 or not name or None not in months else None
    if name and quantity(name) != meaning(name) and name not in known:
        return None
    if None in months and open_.month:
        return _part_of_year(word, numbers, bare=not name)
    return _part_of_month(word, numbers, len(set(months)) > 1 or not open_.month)


def _part_of_year(letter: str, numbers: set[int], bare: bool) -> str | None:
    if bare and letter == "w":
        return "week"
    if bare and letter in ("", "m") and {1, 12} <= numbers <= set(range(1, 13)):
        return "month"
    unit = _SERIES.get(len(numbers)) if numbers == set(range(1, len(numbers) + 1)) else None
    # `rain_1` to `rain_12` may count the months from sowing.
    return unit if unit and letter in _LETTERS[unit] and (bare or unit != "month") else None


def _part_of_month(letter: str, numbers: set[int], several_months: bool) -> str | None:
    if max(numbers) <= 3 and (
        letter == "d" or (not letter and len(numbers) == 3 and several_months)
    ):
        return "dekad"
    if letter == "p" and numbers == set(range(1, 7)):
        return "pentad"
    run = numbers == set(range(1, len(numbers) + 1))
    if letter in ("", "d", "j") and (numbers == {1, 11, 21} or (run and 6 < len(numbers) <= 31)):
        return "day"
    return "dekad" if letter in ("", "d") and run and len(numbers) == 36 else None
