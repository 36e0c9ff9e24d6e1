"""geoBoundaries: the outlines of a country's units."""

from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import Struct

from yieldledger.errors import InputError
from yieldledger.records.description import Origin
from yieldledger.sources.base import Country
from yieldledger.sources.download import Downloader
from yieldledger.sources.matching import AdminUnit, told_apart

_API = "https://www.geoboundaries.org/api/current/gbOpen"


class _Listing(Struct):
    full: str = msgspec.field(default="nan", name="gjDownloadURL")
    simplified: str = msgspec.field(default="nan", name="simplifiedGeometryGeoJSON")
    licence: str = msgspec.field(default="nan", name="boundaryLicense")
    producer: str = msgspec.field(default="nan", name="boundarySource")
    country: str = msgspec.field(default="", name="boundaryISO")


class _Feature(Struct):
    properties: dict[str, Any]
    geometry: msgspec.Raw


class _Collection(Struct):
    features: list[_Feature]


@dataclass(frozen=True)
class Shapes:
    level: int
    points: dict[AdminUnit, tuple[float, float]]
    """The longitude and latitude of a point inside each unit. No two units have one name."""
    geojson: bytes
    origin: Origin


def shapes(web: Downloader, country: Country, level: int) -> Shapes:
    import shapely  # It is slow to load, and a pull of rain or yields has no use for it.

    reply = web.fetch(f"{_API}/{country.iso3}/ADM{level}/")
    listing = reply.json(_Listing)
    links = [link for link in (listing.simplified, listing.full) if link != "nan"]
    if not links:
        raise InputError("reply-lacks", address=reply.address, names=["gjDownloadURL"])
    file = web.fetch("".join(links[0].split()))  # Some links hold a line feed.
    features = file.json(_Collection).features
    groups = {str(one.properties.get("shapeGroup") or country.iso3) for one in features}
    for found in sorted({listing.country or country.iso3, *groups} - {country.iso3}):
        raise InputError("another-country", address=file.address, country=country.name, found=found)
    names = [one.properties.get("shapeName") or one.properties.get("name") for one in features]
    if not any(names):
        raise InputError("reply-lacks", address=file.address, names=["shapeName"])
    outlines = shapely.from_geojson([bytes(one.geometry) for one in features], on_invalid="ignore")
    inside = shapely.point_on_surface(shapely.make_valid(outlines))
    drawn = [
        (AdminUnit(str(name), str(one.properties.get("shapeID", place))), (point.x, point.y))
        for place, (name, one, point) in enumerate(zip(names, features, inside, strict=True))
        if name and point
    ]
    if not drawn:
        raise InputError("reply-empty", address=file.address)
    units = (unit._replace(code=None) for unit in told_apart([unit for unit, _ in drawn]))
    producer = "geoBoundaries" + ("" if listing.producer == "nan" else f", from {listing.producer}")
    licence = "CC BY 4.0" if listing.licence == "nan" else listing.licence
    points = dict(zip(units, (point for _, point in drawn), strict=True))
    return Shapes(level, points, file.content, file.origin(producer, licence))
