"""Zone names and years that look like slips of the hand."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise

import polars as pl

from yieldledger.problems import Problem
from yieldledger.quality.finding import Finding
from yieldledger.records.table import RECORD, Table
from yieldledger.records.vocabulary import level_of
from yieldledger.records.zones import zone_key

_SHORTEST_WORD = 4
_SHARED_YEARS = 3
_YEARS_APART = 20


def lookalikes(table: Table, earlier: Table | None, names: Mapping[str, str]) -> Iterator[Finding]:
    """Pair each new zone with one that is a letter away, unless both often report in one year."""
    index = defaultdict(list)
    for zone in sorted(names):
        for form in _forms(zone):
            index[form].append(zone)
    new = table.names.keys() - (earlier.names.keys() if earlier else set())
    pairs = {
        (zone, other)
        for alike in index.values()
        for pair in pairwise(alike)
        for zone, other in (pair, pair[::-1])
        if zone in new and (other not in new or zone > other)
    }
    paired = {zone for pair in pairs for zone in pair}
    years = _years(paired, _frames(table, earlier)) if pairs else {}
    for zone, other in pairs:
        if len(years[zone] & years[other]) < _SHARED_YEARS:
            problem = Problem.of("found-look-alike", zone=names[zone], other=names[other])
            yield Finding.of("look-alike-zone", problem, zone)


def namesakes(table: Table, earlier: Table | None) -> Iterator[Finding]:
    """Find a zone in two wider places: it has moved, or two places share its name."""
    for name in filter(level_of, table.frame.select(pl.col(pl.String)).columns):
        frames = [frame for frame in _frames(table, earlier) if name in frame]
        pairs = pl.concat(frame.select("zone", name).drop_nulls().unique() for frame in frames)
        places: dict[str, dict[str, str]] = defaultdict(dict)
        for zone, place in sorted(pairs.rows()):
            places[zone][zone_key(place)] = place
        for zone in places.keys() & table.names.keys():
            if len(places[zone]) > 1:
                wider = list(places[zone].values())
                problem = Problem.of(
                    "found-namesake", zone=table.names[zone], places=wider, name=name
                )
                yield Finding.of("look-alike-zone", problem, zone, attribute=name)


def stray_years(table: Table, earlier: Table | None) -> Iterator[Finding]:
    """Find a first or last year that is far from all the others, as 2102 is for 2012."""
    frames = _frames(table, earlier)
    years = sorted({year for frame in frames for year in frame["year"].unique().drop_nulls()})
    if len(years) <= 2:
        return
    for year, nearest in ((years[0], years[1]), (years[-1], years[-2])):
        if abs(year - nearest) > _YEARS_APART:
            for zone in table.frame.filter(pl.col("year") == year)["zone"].unique():
                record = f"{table.names[zone]} {year}"
                problem = Problem.of("found-stray-year", record=record, nearest=nearest)
                yield Finding.of("stray-year", problem, zone, year)


def _forms(zone: str) -> set[str]:
    """Give the name without punctuation, and with each letter left out in turn.

    Numbers and short words stay whole: they are what tells `AL Clay` from `AR Clay`.
    """
    words = ["saint" if word == "st" else word for word in re.findall(r"[^\W\d_]+|\d+", zone)]
    words = [word if word.isalpha() else f" {word.lstrip('0')} " for word in words]
    forms = {"".join(words)}
    for at, word in enumerate(words):
        if word.isalpha() and len(word) >= _SHORTEST_WORD:
            before, after = "".join(words[:at]), "".join(words[at + 1 :])
            forms.update(before + word[:i] + word[i + 1 :] + after for i in range(len(word)))
    return forms


def _frames(table: Table, earlier: Table | None) -> list[pl.DataFrame]:
    return [table.frame, earlier.frame] if earlier else [table.frame]


def _years(zones: set[str], frames: list[pl.DataFrame]) -> dict[str, set[int | None]]:
    years = defaultdict(set)
    for frame in frames:
        for zone, year in frame.select(RECORD).filter(pl.col("zone").is_in(zones)).unique().rows():
            years[zone].add(year)
    return years
