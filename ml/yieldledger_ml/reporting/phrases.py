"""Yields and drivers in plain words."""

import math
import re
from dataclasses import dataclass

from yieldledger.reading.vocabulary import meaning, quantity
from yieldledger_ml.explaining.drivers import Driver
from yieldledger_ml.features import Feature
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


def driver_phrase(
    say: Language, driver: Driver, feature: Feature | None, own: float, everywhere: float
) -> str:
    """Such as "August rain 40% below normal". A departure is NaN where it isn't known."""
    text = _variable(say, driver.variable)
    if driver.month:
        text = say("driver.monthly", variable=text, month=say.month(driver.month))
    if feature and not math.isnan(own):
        text = say("driver.own", driver=text, departure=_departure(say, feature, own))
    # The model reads the whole country's season too, which may be what moved this forecast.
    if feature and not math.isnan(everywhere) and not _outweighs(own, everywhere):
        key = "driver.only_everywhere" if math.isnan(own) else "driver.everywhere"
        text = say(key, driver=text, departure=_departure(say, feature, everywhere))
    # A column's own name keeps its case, so that it can be found in the data.
    return text if text.startswith(driver.variable) and "_" in driver.variable else _capital(text)


def _outweighs(own: float, everywhere: float) -> bool:
    return abs(own) >= abs(everywhere) * (0.5 if own * everywhere > 0 else 1)


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]


def _variable(say: Language, name: str) -> str:
    """A name that says more than we have words for, as `prec_p1` does, is kept beside them."""
    words, attribute = say.words["variable"], name.rpartition(":")[2]
    if heat := re.search(r"_days_over_(\d+)$", attribute):
        plain = say("driver.heat_days", limit=heat[1])
    elif attribute.endswith("_dry_spell"):
        plain = words["dry_spell"]
    elif not (plain := words.get(meaning(attribute))):
        return f"{words[kind]} ({name})" if (kind := quantity(attribute)) in words else name
    return plain if attribute == name else f"{plain} ({name})"


def _departure(say: Language, feature: Feature, departure: float) -> str:
    if round(departure, 2 if feature.relative else 6) == 0:
        return say("driver.normal")
    size = (
        say.percent(abs(departure))
        if feature.relative
        else _measure(say, say.exact(float(f"{abs(departure):.{1 if abs(departure) < 1 else 2}g}")), feature.unit)
    )
    side = "above" if departure > 0 else "below"
    return say(f"driver.{side}{'_others' if feature.kind == 'static' else ''}", size=size)


def _measure(say: Language, number: str, unit: str | None) -> str:
    return f"{number}\N{NO-BREAK SPACE}{say.term('unit', unit)}" if unit else number
