"""The bulletin's words and numbers in one language."""

import math
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from importlib import resources
from typing import Any, get_args

from babel import Locale, dates, lists, numbers

from yieldledger import InputError
from yieldledger.records.vocabulary import CROPS, slug
from yieldledger_ml.reporting import Lang

_NAMES_SHOWN = 12


class Language:
    """Calling it gives the sentence under a key of `words/LANG.toml`, as plain text."""

    def __init__(self, code: Lang) -> None:
        if code not in get_args(Lang):
            raise InputError("no-report-in-language", wanted=code, choices=get_args(Lang))
        file = resources.files(__package__) / "words" / f"{code}.toml"
        self.words: dict[str, Any] = tomllib.loads(file.read_text("utf-8"))
        self.code, self._locale = code, Locale.parse(self("common.locale"))
        # Many fonts draw a narrow space too thin to part thousands.
        group = numbers.get_group_symbol(self._locale).replace("\u202f", "\xa0")
        point = numbers.get_decimal_symbol(self._locale)
        self._marks = str.maketrans({",": group, ".": point, "-": "−"})

    def __call__(self, key: str, /, **values: Any) -> str:
        """`count` chooses between singular and plural, where the key has both."""
        section, name = key.split(".")
        text = self.words[section][name]
        if isinstance(text, dict):
            text = text.get(self._locale.plural_form(values["count"]), text["other"])
            values["count"] = self.number(values["count"])
        return str(text.format(**values))

    def term(self, section: str, name: str) -> str:
        """A name in this language, or else as the data has it."""
        return str(self.words[section].get(name.casefold(), name))

    def number(self, value: float, digits: int = 0, signed: bool = False) -> str:
        rounded = round(value, digits) or 0
        sign = "+" if signed and rounded else ""
        return format(rounded, f"{sign},.{max(digits, 0)}f").translate(self._marks)

    def exact(self, value: float) -> str:
        return format(value, ",.12g").translate(self._marks)

    def percent(self, share: float, signed: bool = False) -> str:
        return self("common.percent", number=self.number(100 * share, signed=signed))

    def change(self, share: float) -> str:
        return self.percent(share, signed=True)

    def level(self, level: float) -> str:
        return self("common.percent", number=self.exact(100 * level))

    def chance(self, chance: float) -> str:
        """Nothing about a harvest is certain, so no chance is rounded to 0% or 100%."""
        bound = "<" if chance < 0.01 else ">" if chance > 0.99 else ""
        return bound + self.percent(min(max(chance, 0.01), 0.99))

    def short(self, value: float) -> str:
        """For an axis: `1.2M`."""
        if abs(value) < 10_000:
            return self.exact(value)
        return numbers.format_compact_decimal(value, locale=self._locale, fraction_digits=2)

    def month(self, month: int, width: Any = "wide") -> str:
        return str(dates.get_month_names(width, locale=self._locale)[month])

    def day(self, month_and_day: str) -> str:
        month, day = map(int, month_and_day.split("-"))
        return self(
            "common.day", day=self("common.first") if day == 1 else day, month=self.month(month)
        )

    def date(self, time: str) -> str:
        when = datetime.fromisoformat(time)
        return f"{self.day(f'{when.month}-{when.day}')} {when.year}"

    def listed(self, names: Iterable[object]) -> str:
        return lists.format_list([*map(str, names)], locale=self._locale)

    def some(self, names: Iterable[str]) -> str:
        """A list that is cut short where it is long."""
        names = list(names)
        if len(names) > _NAMES_SHOWN + 1:
            names[_NAMES_SHOWN:] = [self("common.more", count=len(names) - _NAMES_SHOWN)]
        return self.listed(names)

    def crop(self, name: str) -> str:
        """A crop that is known by this name in any language, or else the name."""
        return self.term("crop", CROPS.get(slug(name), name.replace("_", " ")))

    def unit(self, unit: str) -> str:
        """For a heading, where a lone `t` would be lost."""
        return self("common.tonnes") if unit == "t" else self.term("unit", unit)

    def measure(self, number: str, unit: str | None) -> str:
        return f"{number}\N{NO-BREAK SPACE}{self.term('unit', unit)}" if unit else number


@dataclass(frozen=True)
class Scale:
    """Writes figures of one kind to the same place: about three digits of the `usual` one."""

    say: Language
    unit: str | None
    usual: float

    @property
    def digits(self) -> int:
        if self.usual >= 3000:
            return 2 - math.floor(math.log10(self.usual / 3))
        return 2 if self.usual < 20 else 1 if self.usual < 200 else 0

    def bare(self, value: float, signed: bool = False) -> str:
        return self.say.number(value, self.digits, signed)

    def in_full(self, value: float) -> str:
        """For a table, in which small zones stand beside large ones and rows must add up."""
        return self.say.number(value, max(self.digits, 0))

    def __call__(self, value: float, signed: bool = False) -> str:
        return self.say.measure(self.bare(value, signed), self.unit)


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
