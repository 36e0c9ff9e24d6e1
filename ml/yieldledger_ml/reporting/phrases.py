"""Variables and drivers in plain words."""

import math
import re

from yieldledger.records.vocabulary import meaning, quantity
from yieldledger_ml.data.panel import Predictor
from yieldledger_ml.reporting.language import Language, capitalised

_DERIVED = ("dry_spell", "water_balance", "extreme_degree_days", "degree_days")
"""The endings of variables that are worked out from daily weather."""


def driver_phrase(say: Language, driver: Predictor, own: float, everywhere: float) -> str:
    """Such as "August rain 40% below normal". A departure is NaN where it isn't known.

    The model reads the mean over all zones too, so that is told where it may have mattered more.
    """
    text = variable_words(say, driver.variable)
    if driver.month:
        text = say("driver.monthly", variable=text, month=say.month(driver.month))
    if not math.isnan(own):
        text = say("driver.own", driver=text, departure=_departure(say, driver, own))
        if abs(everywhere) > abs(own) * (2 if own * everywhere > 0 else 1):
            text = say("driver.also", driver=text, size=_size(say, driver, everywhere, True))
    elif not math.isnan(everywhere):
        text = say("driver.everywhere", driver=text, departure=_departure(say, driver, everywhere))
    return capitalised(text)


def variable_words(say: Language, name: str) -> str:
    """A name that says more than we have words for, as `prec_p1` does, is kept beside them."""
    words: dict[str, str] = say.words["variable"]
    attribute = name.rpartition(":")[2]
    if heat := re.search(r"_days_over_(\d+)$", attribute):
        plain = say("driver.heat_days", limit=heat[1])
    else:
        derived = next((one for one in _DERIVED if attribute.endswith(f"_{one}")), None)
        plain = words.get(derived or meaning(attribute), "")
    if plain:
        return plain if attribute == name else f"{plain} ({name})"
    if (kind := quantity(attribute)) in words:
        return f"{words[kind]} ({name})"
    # An index or an anomaly may fall when the thing that it is made from rises.
    parts = "_".join(quantity(part) or part for part in attribute.split("_"))
    about = next((word for key, word in words.items() if f"_{key}_" in f"_{parts}_"), None)
    return say("driver.indicator" if about else "driver.unknown", variable=about, name=name)


def _departure(say: Language, driver: Predictor, departure: float) -> str:
    if round(departure, 2 if driver.aggregate == "sum" else 6) == 0:
        return say("driver.normal")
    side = "above" if departure > 0 else "below"
    return say(f"driver.{side}", size=_size(say, driver, abs(departure)))


def _size(say: Language, driver: Predictor, departure: float, signed: bool = False) -> str:
    if driver.aggregate == "sum":
        return say.percent(departure, signed)
    digits = 0 if abs(departure) >= 10 else max(-math.floor(math.log10(abs(departure))), 1)
    unit = say("driver.points") if driver.unit == "%" else driver.unit
    return say.measure(say.number(departure, digits, signed), unit)
