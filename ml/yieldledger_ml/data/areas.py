"""What a column measures, what its unit comes to, and which column is the area."""

import re
from collections.abc import Iterable
from typing import Literal

from yieldledger.records.vocabulary import label_key, parse_unit, quantity

HarvestMeasure = Literal["yield", "production", "area"]

_POUNDS_IN_A_BUSHEL = {
    "wheat": 60,
    "soybean": 60,
    "maize": 56,
    "sorghum": 56,
    "rye": 56,
    "barley": 48,
    "oats": 32,
}
_T_HA_IN_A_POUND_AN_ACRE = 0.00045359237 / 0.40468564224
_MEASURES: dict[str | None, HarvestMeasure] = {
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


def measure_of(name: str, unit: str | None) -> HarvestMeasure | None:
    """What a column measures, by its unit, or else by its name."""
    known = parse_unit(unit or "")
    return _MEASURES.get(known.measures if known else quantity(name))


def size_of(unit: str | None, crop: str | None = None) -> float | None:
    """What one of a unit is in t/ha, tonnes, hectares or millimetres, if that is known."""
    known = parse_unit(unit or "")
    if known and known.symbol == "bu/acre":
        pounds = _POUNDS_IN_A_BUSHEL.get(label_key(crop or ""))
        return pounds and pounds * _T_HA_IN_A_POUND_AN_ACRE
    return known.size if known else None
