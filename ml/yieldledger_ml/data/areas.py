"""Which column weights a national yield, and what the harvest's units come to."""

import re
from collections.abc import Iterable
from typing import Literal

from yieldledger.records.vocabulary import UNITS, label_key, quantity, slug

Measure = Literal["yield", "production", "area"]

HECTARES = {"ha": 1.0, "1000 ha": 1000.0, "acre": 0.40468564224, "km2": 100.0}
_TONNES = {"t/ha": 1, "q/ha": 0.1, "kg/ha": 1e-3, "hg/ha": 1e-4, "t": 1, "1000 t": 1e3, "kg": 1e-3}
_POUNDS_IN_A_BUSHEL = {
    "wheat": 60,
    "soybean": 60,
    "maize": 56,
    "sorghum": 56,
    "rye": 56,
    "barley": 48,
    "oats": 32,
}
_TONNES_IN_A_POUND = 0.00045359237
_MEASURES: dict[str | None, Measure] = {
    "yield": "yield",
    "production": "production",
    "mass": "production",
    "area": "area",
}


def weighting_area(names: Iterable[str]) -> str | None:
    """The only area among these attributes, or else the only harvested one."""
    areas = [name for name in names if quantity(name) == "area"]
    candidates = [name for name in areas if re.search("harvest|recolt", name)] or areas
    return candidates[0] if len(candidates) == 1 else None


def measure_of(name: str, unit: str | None) -> Measure | None:
    """What a column measures, by its unit, or else by its name."""
    known = UNITS.get(slug(unit or ""))
    return _MEASURES.get(known.measures if known else quantity(name))


def in_tonnes(unit: str | None, crop: str | None) -> float | None:
    """What one of a yield's unit is in t/ha, or one of a production's in tonnes."""
    if unit == "bu/acre" and (pounds := _POUNDS_IN_A_BUSHEL.get(label_key(crop or ""))):
        return pounds * _TONNES_IN_A_POUND / HECTARES["acre"]
    return _TONNES.get(unit or "")
