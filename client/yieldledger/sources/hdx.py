"""The Humanitarian Data Exchange: WFP's rain and NDVI, and OCHA's P-codes."""

import re
from typing import NamedTuple

import polars as pl
from msgspec import Struct

from yieldledger.errors import InputError
from yieldledger.records.description import Origin
from yieldledger.sources.base import Country, Extract, Job, number, stalled
from yieldledger.sources.download import AbsentError, Download, Downloader
from yieldledger.sources.matching import AdminUnit

_PACKAGE = "https://data.humdata.org/api/3/action/package_show?id="
_PCODES = "cb963915-d7d1-4ffa-90dc-31277e24406f"
_STALLED_DAYS = 45
"""Three updates have been missed."""


class _Product(NamedTuple):
    name: str
    column: str
    attribute: str
    producer: str


_PRODUCTS = {
    "wfp-rain": _Product("rainfall", "rfh", "rain_mm", "WFP, from CHIRPS (UC Santa Barbara)"),
    "wfp-ndvi": _Product("ndvi", "vim", "ndvi", "WFP, from MODIS (NASA)"),
}


class _Resource(Struct):
    name: str
    url: str
    size: int | None = None


class _Package(Struct):
    resources: list[_Resource]
    license_title: str | None = None


class _Reply(Struct):
    result: _Package


def wfp(job: Job) -> list[Extract]:
    """Each dekad's figure for each P-code. WFP's normals rest on later years, so none is taken."""
    product, country = _PRODUCTS[job.request.source], job.country
    package = f"{country.iso3.lower()}-{product.name}-subnational"
    file, name, licence = _resource(job.web, package, r"-full\.csv$", r"-5ytd\.csv$")
    rows = file.csv(
        "date",
        "n_pixels",
        product.column,
        optional=("PCODE", "ADM2_PCODE", "adm_level", "version"),
    )
    rows = rows.rename({"ADM2_PCODE": "PCODE"}, strict=False)
    if "PCODE" not in rows:
        raise InputError("reply-lacks", address=file.address, names=["PCODE"])
    _require_country(rows["PCODE"], country, file)
    if "version" in rows:
        rows = rows.remove(pl.col("version").eq_missing("forecast"))
    if job.request.level:
        level = pl.col("adm_level") if "adm_level" in rows else pl.lit("2")
        rows = rows.filter(level == str(job.request.level))
    day = pl.col("date").str.head(10).str.to_date("%Y-%m-%d")
    rows = file.typed(rows, day, number("n_pixels"), number(product.column))
    frame = rows.select(zone="PCODE", date="date", figure=product.column, pixels="n_pixels")
    frame = _by_pixels(frame.drop_nulls(["zone", "figure"])).rename({"figure": product.attribute})
    if frame.is_empty():
        raise AbsentError("reply-empty", address=file.address)
    since = 0 if name.endswith("-full.csv") else frame.select(pl.min("date").dt.year()).item() + 1
    origins = [file.origin(product.producer, licence or "CC BY")]
    notes = stalled(frame, product.producer, _STALLED_DAYS)
    return [Extract(job.request, frame, origins, since=since, notes=notes)]


def _by_pixels(rows: pl.DataFrame) -> pl.DataFrame:
    """One P-code can be several polygons. They get their mean, weighted by size."""
    key, pixels = ("zone", "date"), pl.col("pixels").fill_null(1).clip(1e-9)
    counts = rows.group_by("zone").agg(several=pl.len() > pl.n_unique("date"))
    several = pl.col("zone").is_in(counts.filter("several")["zone"].to_list())
    weighted = ((pl.col("figure") * pixels).sum() / pixels.sum()).round(8)
    means = rows.filter(several).group_by(key, maintain_order=True).agg(weighted)
    return pl.concat([rows.remove(several).drop("pixels"), means])


def pcodes(web: Downloader, country: Country) -> tuple[dict[int, list[AdminUnit]], Origin]:
    """A country's units at levels 1 and 2."""
    file, _, licence = _resource(web, _PCODES, r"adm.1.2\.csv$")
    rows = file.csv("Location", "Admin Level", "P-Code", "Name", "Parent P-Code")
    rows = rows.filter(Location=country.iso3).drop_nulls(["P-Code", "Name"])
    if rows.is_empty():
        raise AbsentError("source-lacks-country", address=file.address, country=country.name)
    names = dict(rows.select("P-Code", "Name").iter_rows())
    levels = {
        level: [
            AdminUnit(row["Name"], row["P-Code"], names.get(row["Parent P-Code"]))
            for row in rows.filter(pl.col("Admin Level") == str(level)).to_dicts()
        ]
        for level in (1, 2)
    }
    return levels, file.origin("OCHA", licence or "CC BY-IGO")


def _resource(web: Downloader, package: str, *patterns: str) -> tuple[Download, str, str | None]:
    """The file that fits the earliest pattern, its name and its licence. Its address changes."""
    listing = web.fetch(_PACKAGE + package)
    found = listing.json(_Reply).result
    for pattern in patterns:
        for resource in found.resources:
            if re.search(pattern, resource.name):
                return web.fetch(resource.url, resource.size), resource.name, found.license_title
    names = [resource.name for resource in found.resources]
    raise InputError("no-such-resource", address=listing.address, names=names)


def _require_country(codes: pl.Series, country: Country, file: Download) -> None:
    """Nearly all P-codes begin with their country's two or three letters."""
    lettered = [code for code in codes.drop_nulls().unique().sort() if code[:2].isalpha()]
    foreign = [code for code in lettered if not code.upper().startswith(country[:2])]
    if 2 * len(foreign) > len(lettered):
        raise InputError(
            "another-country", address=file.address, country=country.name, found=foreign[0]
        )
