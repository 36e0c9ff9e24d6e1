"""Yields and drivers in plain words."""

import math
import re
from dataclasses import dataclass

from yieldledger.records.vocabulary import meaning, quantity
from yieldledger_ml.forecasters.features import Feature
from yieldledger_ml.reporting.language import Language


@dataclass(frozen=True)
class Yields:
    """Writes every yield of a report to the same decimal place."""

    say: Language
    unit: str | None
    usual: float

    @property
    def digits(self) -> int:
        return 2 if self.usual < 20 else 1 if self.usual < 200 else 0

    def bare(self, value: float, signed: bool = False) -> str:
        return self.say.number(value, self.digits, signed)

    def __call__(self, value: float, signed: bool = False) -> str:
        return _measure(self.say, self.bare(value, signed), self.unit)


def driver_phrase(say: Language, feature: Feature, own: float, everywhere: float) -> str:
    """Such as "August rain 40% below normal". A departure is NaN where it isn't known.

    The model reads the mean over all zones too, so that is told where it may have mattered more.
    """
    text = variable_words(say, feature.variable)
    if feature.month:
        text = say("driver.monthly", variable=text, month=say.month(feature.month))
    if not math.isnan(own):
        text = say("driver.own", driver=text, departure=_departure(say, feature, own))
        if abs(everywhere) > abs(own) * (2 if own * everywhere > 0 else 1):
            text = say("driver.also", driver=text, size=_size(say, feature, everywhere, True))
    elif not math.isnan(everywhere):
        text = say("driver.everywhere", driver=text, departure=_departure(say, feature, everywhere))
    return text[0].upper() + text[1:]


def variable_words(say: Language, name: str) -> str:
    """A name that says more than we have words for, as `prec_p1` does, is kept beside them."""
    words: dict[str, str] = say.words["variable"]
    attribute = name.rpartition(":")[2]
    if heat := re.search(r"_days_over_(\d+)$", attribute):
        plain = say("driver.heat_days", limit=heat[1])
    else:
        plain = words.get(
            "dry_spell" if attribute.endswith("_dry_spell") else meaning(attribute), ""
        )
    if plain:
        return plain if attribute == name else f"{plain} ({name})"
    if (kind := quantity(attribute)) in words:
        return f"{words[kind]} ({name})"
    # An index or an anomaly may fall when the thing that it is made from rises.
    parts = "_".join(quantity(part) or part for part in attribute.split("_"))
    about = next((word for key, word in words.items() if f"_{key}_" in f"_{parts}_"), None)
    return say("driver.indicator" if about else "driver.unknown", variable=about, name=name)


def _departure(say: Language, feature: Feature, departure: float) -> str:
    if round(departure, 2 if feature.relative else 6) == 0:
        return say("driver.normal")
    side = ("above" if departure > 0 else "below") + ("_others" if feature.kind == "static" else "")
    return say(f"driver.{side}", size=_size(say, feature, abs(departure)))


def _size(say: Language, feature: Feature, departure: float, signed: bool = False) -> str:
    if feature.relative:
        return say.percent(departure, signed)
    digits = 0 if abs(departure) >= 10 else max(-math.floor(math.log10(abs(departure))), 1)
    return _measure(say, say.number(departure, digits, signed), feature.unit)


def _measure(say: Language, number: str, unit: str | None) -> str:
    return f"{number}\N{NO-BREAK SPACE}{say.term('unit', unit)}" if unit else number
