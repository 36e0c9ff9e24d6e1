"""A zone table that joins a country's statistics to its P-codes and its outlines."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import polars as pl
from msgspec.structs import replace

from yieldledger.problems import Problem
from yieldledger.reading import ReadOptions
from yieldledger.records.boundaries import Boundaries, Places
from yieldledger.records.table import Table
from yieldledger.records.zones import zone_key
from yieldledger.sources.base import Extract, Job
from yieldledger.sources.download import AbsentError
from yieldledger.sources.geoboundaries import Shapes, shapes
from yieldledger.sources.hdx import pcodes
from yieldledger.sources.matching import AdminUnit, Matches, match, same_region, told_apart

_COLUMNS = dict.fromkeys(("zone", "code", "within", "aliases"), pl.String)


def boundaries(job: Job) -> list[Extract]:
    """Exact matches join at once. Near ones are only proposed, and one that was confirmed stays."""
    held = Boundaries(job.held).zones if job.held else {}
    zones = {zone_key(one.name): one for table in job.yields for one in _zones_of(table)}
    zones |= {
        key: AdminUnit(
            zone.name,
            zone.code,
            zone.within,
            (*zone.aliases, *zones.get(key, AdminUnit("")).aliases),
        )
        for key, zone in held.items()
    }
    wanted, notes, origins = list(zones.values()), [], []
    levels: dict[int, list[AdminUnit]] = {1: [], 2: []}
    try:
        levels, origin = pcodes(job.web, job.country)
        origins.append(origin)
    except AbsentError as error:
        notes.append(Problem.of("no-pcodes", cause=error.problem))
    level = job.request.level or max((2, 1), key=lambda one: _fit(wanted, levels[one]))
    units = levels[level]
    wanted = wanted or told_apart([unit._replace(aliases=(unit.name,)) for unit in units])
    coded = match(wanted, units)

    # A zone goes by its P-code's name too, which may be the one that the outlines use.
    known = [_also(zone, coded.exact.get(zone.name)) for zone in wanted]
    outlines = None
    try:
        outlines = _outlines(job, known, level)
        origins.append(outlines.origin)
    except AbsentError as error:
        if not origins:
            raise
        notes.append(Problem.of("no-outlines", cause=error.problem))
    drawn_units = list(outlines.points) if outlines else []
    wanted, known = wanted or drawn_units, known or drawn_units
    drawn = match(known, drawn_units)

    cells = {row["zone"]: row for row in job.held.frame.to_dicts()} if job.held else {}
    sure = _rows(wanted, coded.exact, drawn.exact, cells)
    hoped = _rows(wanted, coded.exact | coded.near, drawn.exact | drawn.near, cells)
    near = [zone.name for zone in wanted if zone.name in coded.near or zone.name in drawn.near]
    notes += _unjoined(wanted, coded, "zones-without-pcode") if units else []
    notes += _unjoined(wanted, drawn, "zones-without-outline") if outlines else []
    extract = Extract(
        replace(job.request, level=level),
        sure,
        origins,
        ReadOptions(columns={"zone": "zone"}),
        since=None,
        notes=[note for at, note in enumerate(notes) if note not in notes[:at]],
        outlines=outlines.geojson if outlines else None,
        outline_level=outlines.level if outlines else None,
        proposals=hoped.filter(pl.col("zone").is_in(near)) if near else None,
    )
    return [extract]


def _zones_of(table: Table) -> Iterator[AdminUnit]:
    places = Places.of([table])
    for key, name in sorted(table.names.items()):
        region = places.regions.get(key)
        plain = re.sub(r" \([^)]*\)$", "", name)  # As in `Surulere (Oyo)`.
        yield AdminUnit(name, places.codes.get(key), region, (plain,))


def _fit(zones: Sequence[AdminUnit], units: Sequence[AdminUnit]) -> tuple[float, int, float]:
    """How well a level suits. Regions that have departments of their own names match both."""
    exact, near = match(zones, units)
    placed = sum(same_region(zone, exact[zone.name]) for zone in zones if zone.name in exact)
    return len(exact) + len(near) / 2, placed, len(exact) / max(len(units), 1)


def _also(zone: AdminUnit, unit: AdminUnit | None) -> AdminUnit:
    return zone._replace(aliases=(*zone.aliases, unit.name)) if unit else zone


def _outlines(job: Job, zones: Sequence[AdminUnit], level: int) -> Shapes:
    """Those of `level`, or of the other if they fit better: the sources don't count alike."""
    found = []
    with suppress(AbsentError):
        found.append(shapes(job.web, job.country, level))
        if 2 * _fit(zones, list(found[0].points))[0] >= len(zones):
            return found[0]
    try:
        found.append(shapes(job.web, job.country, 3 - level))
    except AbsentError:
        if not found:
            raise
    return max(found, key=lambda one: _fit(zones, list(one.points)))


def _rows(
    zones: Sequence[AdminUnit],
    coded: Mapping[str, AdminUnit],
    drawn: Mapping[str, AdminUnit],
    held: Mapping[str, Mapping[str, Any]],
) -> pl.DataFrame:
    """What the table holds already may be the user's work, so it is only added to."""
    rows, keys = [], {zone_key(zone.name) for zone in zones}
    for zone in zones:
        unit, shape = coded.get(zone.name), drawn.get(zone.name)
        old = held.get(zone_key(zone.name), {})
        aliases = (old.get("aliases") or zone.name).split("|")
        for name in (one.name for one in (unit, shape) if one):
            if zone_key(name) not in keys and zone_key(name) not in map(zone_key, aliases):
                aliases.append(name)
        code = old.get("code") or (unit and unit.code)
        rows.append((zone.name, code, zone.region or (unit and unit.region), "|".join(aliases)))
    return pl.DataFrame(rows, _COLUMNS, orient="row")


def _unjoined(zones: Sequence[AdminUnit], matches: Matches, code: str) -> list[Problem]:
    near = [
        Problem.of("near-match", zone=zone, other=unit.name) for zone, unit in matches.near.items()
    ]
    lost = [zone.name for zone in zones if zone.name not in matches.exact | matches.near]
    return near + ([Problem.of(code, count=len(lost), zones=lost)] if lost else [])
