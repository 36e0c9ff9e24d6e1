"""The report's words and numbers in one language."""

import tomllib
from collections.abc import Iterable
from datetime import datetime
from importlib import resources
from typing import Any, get_args

from babel import Locale, dates, lists, numbers

from yieldledger.errors import InputError
from yieldledger_ml.reporting import Lang

_NAMES_SHOWN = 30


class Language:
    """Calling it gives the sentence under a key of `words/LANG.toml`, as plain text."""

    def __init__(self, code: Lang) -> None:
        if code not in get_args(Lang):
            raise InputError(f"There is no report in {code!r}.", "Choose en or fr.")
        file = resources.files(__package__) / "words" / f"{code}.toml"
        self.words: dict[str, Any] = tomllib.loads(file.read_text("utf-8"))
        self.code, self._locale = code, Locale.parse(self("common.locale"))

    def __call__(self, key: str, /, **values: Any) -> str:
        """`count` chooses between singular and plural, where the key has both."""
        section, name = key.split(".")
        text = self.words[section][name]
        if isinstance(text, dict):
            text = text.get(self._locale.plural_form(values["count"]), text["other"])
            values["count"] = self.number(values["count"])
        return str(text.format(**values))

    def term(self, section: str, name: str) -> str:
        """A crop or a unit in this language, or else as the data has it."""
        return str(self.words[section].get(name.casefold(), name))

    def number(self, value: float, digits: int = 0, signed: bool = False) -> str:
        rounded = round(float(value), digits)
        text = numbers.format_decimal(abs(rounded), f"#,##0.{'0' * digits}", self._locale)
        return ("−" if rounded < 0 else "+" if signed and rounded else "") + text

    def exact(self, value: float) -> str:
        text = numbers.format_decimal(value, locale=self._locale, decimal_quantization=False)
        return text.replace("-", "−")

    def percent(self, share: float, signed: bool = False) -> str:
        return self("common.percent", number=self.number(100 * share, signed=signed))

    def chance(self, chance: float) -> str:
        """Nothing about a harvest is certain, so no chance is rounded to 0% or 100%."""
        bound = "<" if chance < 0.01 else ">" if chance > 0.99 else ""
        return bound + self.percent(min(max(chance, 0.01), 0.99))

    def month(self, month: int) -> str:
        return str(dates.get_month_names(locale=self._locale)[month])

    def date(self, time: str) -> str:
        return dates.format_date(datetime.fromisoformat(time), "long", self._locale)

    def listed(self, names: Iterable[str]) -> str:
        names = list(names)
        if len(names) > _NAMES_SHOWN + 1:
            names[_NAMES_SHOWN:] = [self("common.more", count=len(names) - _NAMES_SHOWN)]
        return lists.format_list(names, locale=self._locale)
