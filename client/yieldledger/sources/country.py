"""Everything that a country's outlook needs, pulled and certified together."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from yieldledger.datasets.certify import PendingCertification, preview
from yieldledger.datasets.fetch import fetch
from yieldledger.datasets.intake import read_for
from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading import ReadOptions, read
from yieldledger.records.table import Table
from yieldledger.records.vocabulary import label_key, quantity
from yieldledger.sources.base import Country, Request
from yieldledger.sources.download import AbsentError
from yieldledger.sources.pulling import Approve, Pulled, Puller
from yieldledger.workspace import Workspace

PREDICTORS = {"wfp-rain": "rain", "wfp-ndvi": "ndvi", "power": "weather"}
"""Each source of predictors, and the end of its dataset's name."""


@dataclass(frozen=True)
class CountryCrop:
    name: str
    dataset: str
    target: str
    months: str


@dataclass(frozen=True)
class CountryData:
    country: str
    """Its name."""
    crops: list[CountryCrop]
    predictors: list[str]
    zones: str
    map: Path | None
    pulled: Pulled


def pull_country(
    country: str,
    crops: Sequence[str],
    *,
    yields: Sequence[str | Path] = (),
    reading: ReadOptions | None = None,
    months: str | None = None,
    season: str | None = None,
    sources: Sequence[str] | None = None,
    mirror: str | None = None,
    reason: str | None = None,
    folder: str | Path = ".",
    approve: Approve = lambda previews: True,
    workspace: Workspace | None = None,
) -> CountryData:
    """Pull the crops' yields, a zone table, a map and the predictors that the country has.

    `yields` gives a file or a dataset for each crop, in place of HarvestStat's. A file is
    certified as private. Nothing is certified unless every download succeeds.
    """
    found, workspace = Country.of(country), workspace or Workspace.open()
    sources = list(PREDICTORS) if sources is None else sources
    for source in sorted(set(sources) - PREDICTORS.keys()):
        raise InputError("no-such-source", source=source, choices=list(PREDICTORS))
    if not crops or len(yields) not in (0, len({*map(label_key, crops)})):
        raise InputError("one-file-for-each-crop")
    prefix, base = found.iso3.lower(), Request("", found.iso3, mirror=mirror)
    made, tables, own = [], [], []
    with Puller(workspace, reason) as puller:
        for place, (key, crop) in enumerate({label_key(one): one for one in crops}.items()):
            name = f"{prefix}-{key}"
            request = replace(base, source="harveststat", crop=crop, season=season)
            if yields:
                options = replace(reading or ReadOptions(), crop=crop)
                name, table, pending = _own_yields(yields[place], name, options, reason, workspace)
                own += pending
                calendar = months or table.description.months or _calendar(puller, request)
            else:
                [extract] = puller.add(request, name)
                table, calendar = (
                    read(extract.frame, extract.options)[0].table,
                    months or extract.months,
                )
            if calendar is None:
                raise InputError("season-unknown", crop=crop, cause=None)
            tables.append(table)
            made.append(CountryCrop(key, name, _target(table, name), calendar))

        zones, predictors = f"{prefix}-zones", []
        [joined] = puller.add(replace(base, source="boundaries"), zones, tables)
        for source in dict.fromkeys(sources):
            by_code = source != "power"
            level = joined.request.level if by_code else joined.outline_level
            if level is None or (by_code and not joined.frame["code"].count()):
                puller.notes.append(Problem.of("source-cannot-join", source=source))
                continue
            try:
                name = f"{prefix}-{PREDICTORS[source]}"
                puller.add(replace(base, source=source, level=level), name)
                predictors.append(name)
            except AbsentError as error:
                puller.notes.append(
                    Problem.of("source-skipped", source=source, cause=error.problem)
                )
        if sources and not predictors:
            raise InputError("no-predictors-pulled", country=found.name, causes=puller.notes)
        pulled = puller.finish(approve, Path(folder), own=own)
    outlines = next((file for file in pulled.files if file.suffix == ".geojson"), None)
    return CountryData(found.name, made, predictors, zones, outlines, pulled)


def _own_yields(
    source: str | Path, name: str, options: ReadOptions, reason: str | None, where: Workspace
) -> tuple[str, Table, list[PendingCertification]]:
    """The dataset's name, its table, and what is left to certify."""
    if not Path(source).suffix and not Path(source).exists():
        return str(source), fetch(str(source), workspace=where).table, []
    pending = preview(source, name, reason=reason, options=options, workspace=where)
    if len(pending.datasets) > 1:
        raise InputError("one-file-for-each-crop")
    [(_, found)] = read_for(where, where.ledger.view(), name, source, options)
    return name, found.table, [pending]


def _calendar(puller: Puller, request: Request) -> str | None:
    try:
        return puller.extracts(request)[0].months
    except AbsentError as error:
        raise InputError("season-unknown", crop=request.crop, cause=error.problem) from error


def _target(table: Table, dataset: str) -> str:
    numbers = [name for name, one in table.description.attributes.items() if one.type == "number"]
    for wanted in ("yield", "production"):
        if len(found := [name for name in numbers if quantity(name) == wanted]) == 1:
            return found[0]
    raise InputError("which-target", dataset=dataset, choices=numbers)
