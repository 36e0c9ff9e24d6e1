"""Telling which of a source's units a zone is: surely, probably, or not at all."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from yieldledger.records.zones import zone_key

_NEAR = 0.75


class AdminUnit(NamedTuple):
    name: str
    code: str | None = None
    region: str | None = None
    aliases: tuple[str, ...] = ()

    @property
    def spellings(self) -> set[str]:
        return {letters(one) for one in (self.name, self.code, *self.aliases) if one}


class Matches(NamedTuple):
    """By each zone's name."""

    exact: dict[str, AdminUnit]
    near: dict[str, AdminUnit]


def letters(name: str) -> str:
    """A name less its case, accents, spaces and punctuation: `Nkhata Bay` is `Nkhatabay`."""
    return re.sub(r"[\W_]", "", zone_key(name))


def match(zones: Sequence[AdminUnit], units: Sequence[AdminUnit]) -> Matches:
    """Pair zones with units, one to one. Units of one name are told apart by their region."""
    spelt = defaultdict(list)
    for unit in units:
        for spelling in unit.spellings:
            spelt[spelling].append(unit)
    exact = {}
    for zone in zones:
        found = set(spelt.get(letters(zone.code or ""), ()))
        found = found or {unit for one in zone.spellings for unit in spelt.get(one, ())}
        if len(found) > 1:
            found = {unit for unit in found if same_region(zone, unit)}
        if len(found) == 1:
            exact[zone.name] = found.pop()
    exact = _unshared(exact)
    taken = set(exact.values())
    free = {key: left for key, own in spelt.items() if (left := [u for u in own if u not in taken])}
    near: dict[str, AdminUnit] = {}
    for zone in zones:
        if zone.name not in exact and (key := _nearest(zone, free)):
            fitting = [unit for unit in free[key] if same_region(zone, unit)] or free[key]
            near |= {zone.name: fitting[0]} if len(fitting) == 1 else {}
    return Matches(exact, _unshared(near))


def told_apart(units: Sequence[AdminUnit]) -> list[AdminUnit]:
    """Add its region, or else its code, to each name that several units share."""
    for field in ("region", "code"):
        uses = Counter(zone_key(unit.name) for unit in units)
        units = [
            unit._replace(name=f"{unit.name} ({extra})")
            if uses[zone_key(unit.name)] > 1 and (extra := getattr(unit, field))
            else unit
            for unit in units
        ]
    return list(units)


def _nearest(zone: AdminUnit, free: Iterable[str]) -> str | None:
    """The closest spelling, or else the only one that holds or is held in the zone's name."""
    name = letters(zone.name)
    close = get_close_matches(name, free, 1, _NEAR)
    nested = [key for key in free if min(len(key), len(name)) > 3 and (key in name or name in key)]
    return next(iter(close or (nested if len(nested) == 1 else [])), None)


def same_region(zone: AdminUnit, unit: AdminUnit) -> bool:
    return bool(zone.region) and letters(zone.region or "") == letters(unit.region or "")


def _unshared(pairs: Mapping[str, AdminUnit]) -> dict[str, AdminUnit]:
    uses = Counter(pairs.values())
    return {zone: unit for zone, unit in pairs.items() if uses[unit] == 1}
