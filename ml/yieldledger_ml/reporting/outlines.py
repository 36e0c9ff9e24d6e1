"""Zones' outlines, from a GeoJSON file."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct

from yieldledger.errors import InputError
from yieldledger.records.zones import zone_key
from yieldledger.storage.files import read_file
from yieldledger_ml.arrays import Array

MAX_MEGABYTES = 200

_Ring = list[Annotated[list[float], Meta(min_length=2)]]


class _Geometry(Struct):
    type: str
    coordinates: msgspec.Raw = msgspec.Raw(b"[]")
    geometries: list["_Geometry"] = []

    @property
    def rings(self) -> list[Array]:
        """Points and lines enclose nothing, and are passed over."""
        rings = []
        if self.type == "Polygon":
            rings = msgspec.json.decode(self.coordinates, type=list[_Ring])
        elif self.type == "MultiPolygon":
            polygons = msgspec.json.decode(self.coordinates, type=list[list[_Ring]])
            rings = [ring for polygon in polygons for ring in polygon]
        own = [np.array([point[:2] for point in ring]) for ring in rings if ring]
        return own + [ring for part in self.geometries for ring in part.rings]


class _Feature(Struct):
    geometry: _Geometry | None = None
    properties: dict[str, Any] | None = None
    id: str | float | None = None


class _Collection(Struct):
    features: list[_Feature]


@dataclass(frozen=True)
class Outlines:
    file: Path
    sha256: str
    properties: list[dict[str, str]]
    """Each area's. Any of them may name its zone."""
    areas: list[list[Array]]

    @classmethod
    def read(cls, file: Path) -> "Outlines":
        if file.is_file() and file.stat().st_size > MAX_MEGABYTES * 10**6:
            raise InputError(f"{file} is over {MAX_MEGABYTES} MB.", "Simplify its outlines first.")
        content = read_file(file)
        with _decoding(f"{file} is not a GeoJSON FeatureCollection in UTF-8"):
            features = msgspec.json.decode(content.decode("utf-8-sig"), type=_Collection).features
        drawn = []
        for number, feature in enumerate(features, 1):
            with _decoding(f"Feature {number} of {file} has faulty coordinates"):
                if feature.geometry and (rings := feature.geometry.rings):
                    drawn.append((feature, rings))
        if not drawn:
            raise InputError(f"{file} has no polygon, so there is no map to draw.")
        named = [_properties(feature) for feature, _ in drawn]
        return cls(file, hashlib.sha256(content).hexdigest(), named, [rings for _, rings in drawn])

    def owners(self, zones: list[str]) -> list[str]:
        """Each area's zone or "", by the property that names most zones, and each least often."""
        keys = {_folded(zone): zone for zone in zones} | {zone: zone for zone in zones}
        candidates = [
            [keys.get(text) or keys.get(_folded(text), "") for text in texts]
            for name in sorted({name for named in self.properties for name in named})
            for texts in [[zone_key(named.get(name, "")) for named in self.properties]]
        ]
        best = max(candidates, key=lambda found: (len({"", *found}), found.count("")), default=[])
        if not any(best):
            seen = ", ".join(f"{name} = {text}" for name, text in [*self.properties[0].items()][:8])
            raise InputError(
                f"No property in {self.file} names a zone of the forecast, such as {zones[0]}.",
                f"Add one that does. Its first area has {seen or 'no properties'}.",
            )
        return best


@contextmanager
def _decoding(problem: str) -> Iterator[None]:
    try:
        yield
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{problem}: {error}.") from error


def _properties(feature: _Feature) -> dict[str, str]:
    named = {"(id)": feature.id} | (feature.properties or {})
    return {
        name: value if isinstance(value, str) else str(value).removesuffix(".0")
        for name, value in named.items()
        if isinstance(value, str | int | float)
    }


def _folded(key: str) -> str:
    """Mapping programs store the code 01001 as the number 1001."""
    return str(key.lstrip("0") or 0) if key.isdigit() else key
