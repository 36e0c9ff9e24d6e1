"""What a column measures, what its unit comes to, and which column is the area."""

import re
from collections.abc import Iterable
from typing import Literal

from yieldledger.records.vocabulary import label_key, meaning, parse_unit, quantity, without_crop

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
_FARMED = r"harvested|planted|sown|cultivated|produced|total|(recolt|sem|emblav|cultiv)ee?s?"
_LOST = "lost|perdu|damage|sinistr|fail|abandon"
_OTHER_AREA = (
    f"{_LOST}|irrig|rainfed|pluvial|hyv|insured|affect|flood|inond"
    "|forest|foret|leaf|foliaire|geograph"
)
"""An area with one of these words is only a part of the crop's, or is something else."""
_MEASURES: dict[str | None, HarvestMeasure] = {
    "yield": "yield",
    "production": "production",
    "mass": "production",
    "area": "area",
}


def unit_as_name(name: str) -> str | None:
    """The unit of a column that is named by little else, as `acres` or `tonnes_harvested` is.

    `t` could be a temperature, and `km2` is the size of the zone.
    """
    words = (word for word in without_crop(name).split("_") if not re.fullmatch(_FARMED, word))
    rest = "_".join(words)
    known = parse_unit(rest) if rest == "ha" or (len(rest) > 2 and rest != "km2") else None
    return known.symbol if known else None


def quantity_of(name: str) -> str | None:
    """As `quantity`, but a unit of harvests may stand for the name."""
    return quantity(name) or measure_of(name, None)


def is_lost_area(name: str) -> bool:
    """Whether it is the area on which the crop failed, which only the harvest shows."""
    return quantity_of(name) == "area" and bool(re.search(_LOST, name))


def crop_areas(names: Iterable[str], target: str = "") -> list[str]:
    """The attributes that are likeliest to be the area on which `target` grew."""
    own = set(re.findall(_OTHER_AREA, target))
    areas = [name for name in names if quantity_of(name) == "area"]
    areas = [name for name in areas if own.issuperset(re.findall(_OTHER_AREA, name))]
    for is_likelier in (
        lambda name: re.search(_OTHER_AREA, name),
        lambda name: re.search("harvest|recolt", name),
        lambda name: meaning(name) == "area",
        quantity,
    ):
        areas = [*filter(is_likelier, areas)] or areas
    return areas


def measure_of(name: str, unit: str | None) -> HarvestMeasure | None:
    """What a column measures, by its unit, or else by its name."""
    known = parse_unit(unit or unit_as_name(name) or "")
    return _MEASURES.get(known.measures if known else quantity(name))


def size_of(unit: str | None, crop: str | None = None) -> float | None:
    """What one of a unit is in t/ha, tonnes, hectares or millimetres, if that is known."""
    known = parse_unit(unit or "")
    if known and known.symbol == "bu/acre":
        pounds = _POUNDS_IN_A_BUSHEL.get(label_key(crop or ""))
        return pounds and pounds * _T_HA_IN_A_POUND_AN_ACRE
    return known.size if known else None
