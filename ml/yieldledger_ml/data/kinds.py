"""What kind of quantity a predictor is, as its name tells."""

import re
from functools import lru_cache
from typing import Literal

from yieldledger.records.vocabulary import quantity

Kind = Literal[
    "rain",
    "dry_spell",
    "water_balance",
    "soil_moisture",
    "humidity",
    "evaporation",
    "greenness",
    "heat",
    "temperature",
    "degree_days",
    "radiation",
]
"""More of a predictor is always more of its kind."""

_WORDS: dict[Kind, str] = {
    "dry_spell": "dry_spell|dry_days|jours_secs|sequence_seche",
    "heat": r"days_over_\d+|hot_days|jours_chauds|extreme_degree_days|edd|kdd|heat|lst",
    "degree_days": "degree_days|degres_jours?|gdd",
    "water_balance": "water_balance|bilan_hydrique|water_satisfaction|cwb|wrsi|spei",
    "soil_moisture": "soil_moisture|soil_water|humidite_du_sol|humidite_sol|r?s?sm|smi|swvl[1-4]"
    "|gwettop|gwetroot|gwetprof",
    "humidity": "humidity|humidite|rh|rh2m",
    "evaporation": "et0|eto|etp|pet|vpd",
    "greenness": "ndvi|evi|fpar|fapar|lai|vim|viq|vci|greenness",
    "radiation": "radiation|rayonnement|srad|rad|allsky_sfc_sw_dwn|sunshine|insolation",
    "rain": "spi|rfq|r[13][hq]",
}
_OF_QUANTITY: dict[str | None, Kind] = {
    "rain": "rain",
    "tmax": "heat",
    "tmin": "temperature",
    "temperature": "temperature",
}
_INVERTED = "neg|deficit|drought|secheresse|stress|under|below|frost|std|sd|range|whc|capacity"
_RELATIVE = (
    "z|anomaly|anomalie|anom|index|indice|ratio|diff|change|trend|normal|rank|percentile"
    "|spi|spei|smi|vci|viq|rfq|r[13]q|days|jours|rolling|cumulative|cum"
)


def _has(words: str, name: str) -> bool:
    return bool(re.search(f"(?<![^_])({words})(?![^_])", name))


@lru_cache(maxsize=4096)
def kind_of(name: str) -> Kind | None:
    """None where the name says nothing, or where more of it may be less: `rain_deficit`."""
    if _has(_INVERTED, name):
        return None
    for kind, words in _WORDS.items():
        if _has(words, name):
            # An index of evaporation is often scaled so that high is favourable.
            return None if kind == "evaporation" and _has("index|indice", name) else kind
    return _OF_QUANTITY.get(quantity(re.sub(f"(?<![^_])({_RELATIVE}|pct)(?![^_])", "", name)))


@lru_cache(maxsize=4096)
def measured_kind(name: str) -> Kind | None:
    """The kind of a plain measurement. An anomaly, an index or a count of days has none."""
    kind = kind_of(name)
    counted = _has(f"{_RELATIVE}|edd|kdd|heat", name)
    return None if counted or kind in ("dry_spell", "degree_days", "water_balance") else kind
