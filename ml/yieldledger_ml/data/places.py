"""Each zone's region and code, and which rows are only totals of others."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import polars as pl

from yieldledger.errors import InputError
from yieldledger.records.boundaries import Boundaries, region_columns
from yieldledger.records.table import Table
from yieldledger.records.vocabulary import TOTAL, is_code, zone_table_field
from yieldledger.records.zones import zone_key
from yieldledger_ml.arrays import Array, count, filled, mean

_WHOLE = re.compile(
    rf"{TOTAL}|\b(totale?|subtotal)\)?$"
    r"|^(national|nation|pays|(whole |the )?country|(moyenne|niveau) nationale?"
    r"|national (mean|average|level)|all (zones|regions|districts|states|provinces|india))$"
)
_REGION = re.compile(r"^(region|province)\b|\b(region|province)\)?$")
_FEWEST_PARTS = 2
_FEWEST_YEARS = 3
_ROUNDING = 0.002


@dataclass(frozen=True)
class Places:
    """By each zone's key."""

    regions: dict[str, str]
    codes: dict[str, str]
    region_codes: dict[str, str]
    """By each region's name."""

    @classmethod
    def of(cls, tables: Iterable[Table], boundaries: Boundaries | None) -> "Places":
        """The zone table has the first word, then each of `tables` in turn."""
        regions: dict[str, str] = {}
        codes: dict[str, str] = {}
        region_codes: dict[str, str] = {}
        for key, zone in boundaries.zones.items() if boundaries else ():
            if boundaries and zone.within:
                regions[key], code = boundaries.region(zone.within)
                region_codes |= {regions[key]: code} if code else {}
            codes |= {key: zone.code} if zone.code else {}
        for table in tables:
            texts = [n for n, one in table.description.attributes.items() if one.type == "text"]
            name, code = region_columns(texts)
            own, own_codes = _latest(table, name or code), _latest(table, code)
            regions = _stated_regions(table, boundaries) | own | regions
            region_codes = {own[z]: c for z, c in own_codes.items() if z in own} | region_codes
            for column in sorted(filter(is_code, texts), key=lambda one: "pcode" not in one):
                found = {} if zone_table_field(column) else _latest(table, column)
                if column != code and len(set(found.values())) == len(found):
                    codes = found | codes
        spelling = {zone_key(name): name for name in sorted(regions.values())}
        return cls(
            {zone: spelling[zone_key(name)] for zone, name in regions.items()},
            codes,
            {spelling.get(zone_key(name), name): code for name, code in region_codes.items()},
        )


def _stated_regions(table: Table, boundaries: Boundaries | None) -> dict[str, str]:
    """The regions that a dataset's description gives, under the zone table's keys."""

    def key(zone: str) -> str:
        return boundaries.resolve(zone, None) if boundaries else zone

    within = table.description.within.items()
    return {key(zone): table.names.get(key(wider), wider) for zone, wider in within}


def _latest(table: Table, column: str | None) -> dict[str, str]:
    if column is None:
        return {}
    rows = table.frame.select("zone", "year", "period", text=column).drop_nulls("text")
    latest = rows.group_by("zone").agg(pl.col("text").sort_by("year", "period").last())
    return dict(latest.iter_rows())


def find_totals(
    zones: Sequence[str], places: Places, target: Array, amounts: Sequence[Array]
) -> Array:
    """True for each zone that sums up others, by its name, its place or its figures.

    `amounts` are the areas and productions, the target among them if it is one.
    """
    reports = count(target, 1) > 0
    totals = _named(zones) | _regions(zones, places, reports)
    if (totals | ~reports).all():
        return np.zeros(len(zones), bool)
    for members in _groups(zones, places):
        rows = np.array([row for row in members if reports[row] and not totals[row]], int)
        totals[_sums_up(rows, target, amounts)] = True
    # What is left may hold the nation beside its zones, or beside two levels of them.
    parts = np.flatnonzero(reports & ~totals)
    if len(_sums_up(parts, target, amounts, levels=2)):
        raise InputError("unmarked-totals")
    totals[_sums_up(parts, target, amounts)] = True
    return totals


def find_parts(zones: Sequence[str], places: Places, reports: Array) -> Array:
    """True for each zone that has no yields because it lies within one that `reports` them."""
    within = {zone: zone_key(name) for zone, name in places.regions.items()}
    wholes = set(compress(zones, reports))
    wholes -= {within.get(zone) for zone in wholes}
    return np.asarray(~reports & [within.get(zone) in wholes for zone in zones])


def _named(zones: Sequence[str]) -> Array:
    """One `Region de Murcia` among its peers is a zone, and so are regions that are the most."""
    whole = np.array([bool(_WHOLE.search(zone)) for zone in zones])
    wide = np.array([bool(_REGION.search(zone)) for zone in zones])
    marked = np.array([zone.endswith(("(region)", "(country)")) for zone in zones])
    return np.asarray(whole | marked | (wide & (2 < wide.sum() <= (~whole).sum() / 2)))


def _regions(zones: Sequence[str], places: Places, reports: Array) -> Array:
    """The zones that others lie within. A department may be named after its own region."""
    within = {zone: zone_key(name) for zone, name in places.regions.items()}
    holders = {within.get(zone) for zone, has in zip(zones, reports, strict=True) if has}
    of_plain_zones = {region for zone, region in within.items() if zone not in holders}
    return np.array(
        [z in holders and within.get(z) != z and within.get(z) not in of_plain_zones for z in zones]
    )


def _groups(zones: Sequence[str], places: Places) -> Iterator[list[int]]:
    """The rows of each region, and those whose codes begin with another row's, finest first."""
    groups = defaultdict(list)
    codes = [zone_key(places.codes.get(zone, zone)) for zone in zones]
    known = set(codes)
    for row, (zone, code) in enumerate(zip(zones, codes, strict=True)):
        for end in range(1, len(code) + 1):
            if code[:end] in known:
                groups[-end, code[:end]].append(row)
        if zone in places.regions:
            groups[0, places.regions[zone]].append(row)
    return (groups[key] for key in sorted(groups) if len(groups[key]) > _FEWEST_PARTS)


def _sums_up(rows: Array, target: Array, amounts: Sequence[Array], levels: int = 1) -> Array:
    """Of `rows`, the one whose amounts are the others' sum, or whose yields are their mean."""
    if len(rows) <= _FEWEST_PARTS * levels:
        return rows[:0]
    tests = [(one[rows], (np.nansum(one[rows], 0) - one[rows]) / levels) for one in amounts]
    if levels == 1:
        weights = (np.ones_like(target), *amounts)
        tests += [(target[rows], _mean_of_others(target[rows], one[rows])) for one in weights]
    for figures, expected in tests:
        # Zones that are all alike match each other's sum or mean without being totals.
        if (found := _agrees(figures, expected)).sum() == 1:
            return np.asarray(rows[found])
    return rows[:0]


def _mean_of_others(yields: Array, weights: Array) -> Array:
    weights = np.where(np.isnan(yields), 0, filled(weights))
    others, weighted = weights.sum(0) - weights, weights * filled(yields)
    return np.asarray((weighted.sum(0) - weighted) / np.where(others > 0, others, np.nan))


def _agrees(figures: Array, expected: Array) -> Array:
    """Whether each zone's figures are the expected ones, but for rounding, in most years."""
    compared = (figures > 0) & (expected > 0) & (count(figures, 0) > _FEWEST_PARTS)
    gaps = np.abs(figures - expected)
    # A yield typed to two decimals is rounded by more than a sum is.
    close = np.maximum(_ROUNDING * figures, np.minimum(0.0051, 5 * _ROUNDING * figures))
    agreeing = (compared & (gaps <= close) & (gaps < mean(gaps, 0) / 20)).sum(1)
    return np.asarray((agreeing >= _FEWEST_YEARS) & (agreeing > 0.6 * compared.sum(1)))
