"""Which rows are only totals of others."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from yieldledger.errors import InputError
from yieldledger.records.boundaries import Places
from yieldledger.records.vocabulary import totals_by_name
from yieldledger.records.zones import zone_key
from yieldledger_ml.arrays import Array, count, filled, mean

_FEWEST_PARTS = 2
_FEWEST_YEARS = 3
_ROUNDING = 0.002


def find_totals(
    zones: Sequence[str], places: Places, target: Array, amounts: Sequence[Array]
) -> Array:
    """True for each zone that sums up others, by its name, its place or its figures.

    `amounts` are the areas and productions, the target among them if it is one.
    """
    reports = count(target, 1) > 0
    if not reports.any():
        return reports
    totals = np.isin(zones, list(totals_by_name(set(zones))))
    totals |= _regions(zones, places, reports, amounts)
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
    return np.asarray(~reports & np.array([within.get(zone) in wholes for zone in zones], bool))


def _regions(
    zones: Sequence[str], places: Places, reports: Array, amounts: Sequence[Array]
) -> Array:
    """The zones that others lie within.

    A department may be named after its region. Then it lies within that region itself, or else
    it shows what it is by being smaller than its neighbours together.
    """
    within = {zone: zone_key(name) for zone, name in places.regions.items()}
    parts = defaultdict(list)
    for row, zone in compress(enumerate(zones), reports):
        parts[within.get(zone)].append(row)
    of_plain_zones = {region for zone, region in within.items() if zone not in parts}
    found = np.zeros(len(zones), bool)
    for row, zone in enumerate(zones):
        if zone in parts and within.get(zone) != zone and within.get(zone) not in of_plain_zones:
            short = (one[row] < 0.9 * np.nansum(one[parts[zone]], 0) for one in amounts)
            found[row] = all(
                2 * years.sum() <= count(one[row])
                for years, one in zip(short, amounts, strict=True)
            )
    return found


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
