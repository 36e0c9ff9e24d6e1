"""The zone table: which names are one zone, and which zones came out of which.

It is a static dataset like any other, with a row for each zone. Its attributes are `code`,
`aliases`, `within`, `parent`, `valid_from`, `valid_to` and `successors`, each of them optional.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

import polars as pl

from yieldledger.errors import InputError
from yieldledger.records.table import RECORD, ROW, Table
from yieldledger.records.vocabulary import is_code, level_of, quantity, zone_table_field
from yieldledger.records.zones import zone_key

_OWN_NAMES = ("code", "id", "pcode", "fnid", "fips", "adm_id", "zone_code", "name", "nom")
_WITHIN = ("within", "dans")
_REGION_LEVELS = ("region", "province", "department")


@dataclass(frozen=True)
class Zone:
    name: str
    first_year: int | None
    last_year: int | None
    origins: tuple[str, ...] = ()
    """The zones that it came out of: those that name it as a successor, or else its parent."""
    within: str | None = None
    """The name or code of its region, as the table has it."""
    code: str | None = None
    aliases: tuple[str, ...] = ()
    """The keys of its other names and of its codes."""

    def exists_in(self, year: int | None) -> bool:
        if year is None:
            return self.last_year is None
        return (self.first_year or year) <= year <= (self.last_year or year)


def is_zone_table(table: Table) -> bool:
    """Say whether a dataset is a zone table: static, with a zone table's fields or only codes."""
    attributes = table.description.attributes
    static = all(attribute.static for attribute in attributes.values())
    placing = all(is_code(name) or level_of(name) for name in attributes)
    return static and (placing or any(zone_table_field(n) or n in _WITHIN for n in attributes))


def _region_columns(names: Collection[str]) -> tuple[str | None, str | None]:
    """Pick the column that names each zone's region, and the one that gives the region's code."""
    for level in (None, *_REGION_LEVELS):
        found = sorted(n for n in names if (level_of(n) == level if level else n in _WITHIN))
        if found:
            codes = [name for name in found if level and is_code(name)]
            return next((n for n in found if n not in codes), None), next(iter(codes), None)
    return None, None


class Boundaries:
    """A zone table, ready to be joined on. Call `align` on a Table before the other methods."""

    def __init__(self, table: Table) -> None:
        own = _own_names(table.frame)
        cells = {row["zone"]: row for row in table.frame.sort("zone").to_dicts()}
        rows = {key: _fields(row, own) for key, row in cells.items()}
        codes = [
            n for n in table.frame.columns if n in own and is_code(n) and not zone_table_field(n)
        ]
        codes.sort(key=lambda name: (name not in _OWN_NAMES, name))
        regions = _region_columns([name for name in table.frame.columns if name not in codes])
        self.zones = {
            key: Zone(
                table.names[key],
                _year(row, "valid_from"),
                _year(row, "valid_to"),
                within=_first_text(cells[key], regions),
                code=_first_text(cells[key], codes),
                aliases=tuple(sorted(set(row["aliases"]) - {key})),
            )
            for key, row in rows.items()
        }
        self._meanings: dict[str, list[str]] = defaultdict(list)
        for key, row in rows.items():
            for alias in {key, *row["aliases"]}:
                self._meanings[alias].append(key)
        predecessors = defaultdict(list)
        for key, row in rows.items():
            last = self.zones[key].last_year
            for successor in row["successors"]:
                predecessors[self.resolve(successor, last and last + 1)].append(key)
        for key, zone in self.zones.items():
            before = zone.first_year and zone.first_year - 1
            parents = [self.resolve(parent, before) for parent in rows[key]["parent"]]
            origins = [other for other in predecessors[key] or parents if other != key]
            self.zones[key] = replace(zone, origins=tuple(origins))
        self._oldest_first = self._lineage()

    def resolve(self, alias: str, year: int | None) -> str:
        """Give the key of the zone that a name or code stands for in a year, or else itself."""
        zones = self._meanings.get(alias) or [alias]
        if len(zones) > 1:
            zones = [key for key in zones if self.zones[key].exists_in(year)] or zones
        if len(zones) > 1 and alias not in zones:
            names = [self.zones[key].name for key in zones]
            raise InputError("ambiguous-alias", alias=alias, zones=names)
        return alias if len(zones) > 1 else zones[0]

    def region(self, within: str) -> tuple[str, str | None]:
        """Give the name and code of the region that a zone's `within` stands for."""
        key = zone_key(within)
        meanings = [self.zones[one] for one in self._meanings.get(key, ())]
        # A department that is named after its region is not that region.
        if len(meanings) == 1 and zone_key(meanings[0].within or "") != key:
            return meanings[0].name, meanings[0].code
        return within, None

    def unlisted(self, table: Table) -> list[str]:
        """Name what the zone table doesn't know: a Table's zones, and new zones' parents."""
        parents = {
            key: key for zone in self.zones.values() if zone.first_year for key in zone.origins
        }
        named = parents | dict(table.names)
        return sorted(name for key, name in named.items() if key not in self._meanings)

    def align(self, table: Table) -> Table:
        """Put each record under its zone's own key and name. Unlisted zones stay as they are."""
        records = table.frame.select(RECORD).unique()
        keys = pl.Series([self.resolve(*record) for record in records.iter_rows()], dtype=pl.String)
        frame = table.frame.join(records.with_columns(_key=keys), RECORD, nulls_equal=True)
        frame = frame.with_columns(zone="_key").drop("_key")
        if frame.select(ROW).is_duplicated().any():
            frame = self._merged(frame)
        return self._named(table, frame)

    def inherit(self, table: Table) -> Table:
        """Fill each new zone's cells, before its first year, with those of its origins.

        Several origins give their mean. Areas and production belong to the whole of the old zone,
        so they are not passed on, and neither is text.
        """
        passed = [
            name
            for name, dtype in table.frame.schema.items()
            if dtype == pl.Float64 and quantity(name) not in ("area", "production")
        ]
        frames = {key: rows for (key,), rows in table.frame.group_by("zone")}
        for key in self._oldest_first:
            zone = self.zones[key]
            origins = [frames[origin] for origin in zone.origins if origin in frames]
            if zone.first_year and origins and passed:
                past = pl.concat(origins).filter(pl.col("year") < zone.first_year)
                past = past.sort(ROW).group_by("year", "period").agg(pl.col(passed).mean())
                past = past.filter(pl.any_horizontal(pl.col(passed).is_not_null()))
                own = frames.get(key, table.frame.clear())
                both = pl.concat([own, past.with_columns(zone=pl.lit(key))], how="diagonal")
                frames[key] = _first_cells(both)
        return self._named(table, pl.concat([table.frame.clear(), *frames.values()]))

    def borrowed(self, table: Table, attribute: str) -> pl.DataFrame:
        """Give the `zone` and `year` of each yearly figure that is another zone's, to count once.

        Such a figure is from before its zone's first year, and its origins hold that year too,
        with the same value where there is one origin. Where the origin is absent, one of the zones
        that share its figure stands for it.
        """
        cells = table.frame.filter(pl.col("period") == "").select(*RECORD, attribute).drop_nulls()
        values: dict[str, dict[int, float]] = defaultdict(dict)
        for key, year, value in cells.iter_rows():
            values[key][year] = value
        seen, borrowed = set(), []
        for key in self._oldest_first:
            zone = self.zones[key]
            for year, value in sorted(values[key].items()):
                if zone.origins and year < (zone.first_year or year):
                    theirs = [values[one][year] for one in zone.origins if year in values[one]]
                    if value in theirs or len(theirs) > 1 or (zone.origins, year, value) in seen:
                        borrowed.append((key, year))
                    seen.add((zone.origins, year, value))
        return pl.DataFrame(borrowed, cells.select(RECORD).schema, orient="row")

    def _lineage(self) -> list[str]:
        origins = {key: zone.origins for key, zone in self.zones.items()}
        try:
            return [key for key in TopologicalSorter(origins).static_order() if key in origins]
        except CycleError as error:
            circle = [self.zones[key].name for key in error.args[1][1:]]
            raise InputError("circular-lineage", zones=circle) from error

    def _merged(self, frame: pl.DataFrame) -> pl.DataFrame:
        differ = pl.any_horizontal(pl.selectors.float().drop_nulls().n_unique() > 1, False)
        clashes = frame.group_by(ROW).agg(differ.alias("_differ")).filter("_differ")
        if not clashes.is_empty():
            key, year = clashes.sort(ROW).row(0)[:2]
            raise InputError("aliases-disagree", zone=self.zones[key].name, year=year)
        return _first_cells(frame.sort(frame.columns))

    def _named(self, table: Table, frame: pl.DataFrame) -> Table:
        names = {**table.names, **{key: zone.name for key, zone in self.zones.items()}}
        return Table(frame, {key: names[key] for key in frame["zone"].unique()}, table.description)


@dataclass(frozen=True)
class Places:
    """By each zone's key."""

    regions: dict[str, str]
    codes: dict[str, str]
    region_codes: dict[str, str]
    """By each region's name."""

    @classmethod
    def of(cls, tables: Iterable[Table], boundaries: Boundaries | None = None) -> "Places":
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
            name, code = _region_columns(texts)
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


def _first_cells(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.group_by(ROW, maintain_order=True).agg(pl.all().first(ignore_nulls=True))


def _own_names(frame: pl.DataFrame) -> set[str]:
    """Give the columns that name the zones. Codes that repeat, as a region's do, name others."""
    codes = (name for name in frame.columns if is_code(name) and name not in _WITHIN)
    return {*_OWN_NAMES, *(name for name in codes if frame[name].drop_nulls().is_unique().all())}


def _fields(row: dict[str, Any], own: set[str]) -> dict[str, list[str]]:
    """Give the keys in each field. A zone's codes and its name column are among its aliases."""
    fields: dict[str, list[str]] = defaultdict(list)
    for name, cell in row.items():
        field = zone_table_field(name) or ("aliases" if name in own else None)
        if field and cell is not None:
            text = str(cell).removesuffix(".0")
            fields[field] += filter(None, map(zone_key, re.split("[|;]", text)))
    return fields


def _first_text(row: dict[str, Any], names: Collection[str | None]) -> str | None:
    texts = (str(row[name]).removesuffix(".0") for name in names if name and row[name] is not None)
    return next(texts, None)


def _year(fields: dict[str, list[str]], name: str) -> int | None:
    text = "".join(fields[name])
    if text and not re.fullmatch(r"\d{4}", text):
        raise InputError("validity-is-no-year", column=name, text=text)
    return int(text) if text else None
