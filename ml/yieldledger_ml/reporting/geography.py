"""Zones' outlines, from a GeoJSON file to SVG paths."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct

from yieldledger.errors import InputError
from yieldledger.files import read_file
from yieldledger.zones import zone_key
from yieldledger_ml.arrays import Array

SIZE = 1000
"""The longer side of the map. Points snap to its whole numbers, which keeps the page small."""
MAX_MEGABYTES = 200
_ROOM_FOR_A_NAME = 60**2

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
class Map:
    width: int
    height: int
    paths: dict[str, str]
    """By the zone's key."""
    labels: dict[str, tuple[int, int]]
    """Where a zone's name can stand, for the zones that have room for one."""
    surroundings: str
    """The path of the areas that are not forecast."""
    sha256: str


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
        try:
            features = msgspec.json.decode(content.decode("utf-8-sig"), type=_Collection).features
            drawn = [(f, rings) for f in features if f.geometry and (rings := f.geometry.rings)]
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise InputError(
                f"{file} is not a GeoJSON FeatureCollection in UTF-8: {error}."
            ) from error
        if not drawn:
            raise InputError(f"{file} has no polygon, so there is no map to draw.")
        named = [_properties(feature) for feature, _ in drawn]
        return cls(file, hashlib.sha256(content).hexdigest(), named, [rings for _, rings in drawn])

    def map_of(self, zones: Iterable[str]) -> Map:
        """Draw the zones with these keys, and what lies around them."""
        owners = self._owners(list(zones))
        ours = np.vstack([r for z, area in zip(owners, self.areas, strict=True) if z for r in area])
        frame = _Frame(ours, np.vstack([ring for area in self.areas for ring in area]))
        rings = defaultdict(list)
        for zone, area in zip(owners, self.areas, strict=True):
            rings[zone] += map(frame.place, area)
        surroundings = _path(rings.pop("", []))
        paths = {zone: _path(own) for zone, own in rings.items()}
        labels = {zone: middle for zone, own in rings.items() if (middle := _middle(own))}
        return Map(frame.width, frame.height, paths, labels, surroundings, self.sha256)

    def _owners(self, zones: list[str]) -> list[str]:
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


class _Frame:
    """An equirectangular view of the whole file, or of the zones if they would be lost in it."""

    def __init__(self, zones: Array, everything: Array) -> None:
        degrees = (np.abs(everything) <= (360, 90)).all()
        self._wraps = degrees and np.ptp(zones[:, 0] % 360) < np.ptp(zones[:, 0]) - 1
        self._stretch = (np.cos(np.radians(zones[:, 1].mean())) if degrees else 1, -1)
        zones, everything = self._flat(zones), self._flat(everything)
        span = np.ptp(zones, axis=0).max()
        shown, margin = (
            (everything, 0) if np.ptp(everything, axis=0).max() <= 2 * span else (zones, span / 8)
        )
        self._corner, extent = shown.min(0) - margin, np.ptp(shown, axis=0) + 2 * margin
        self._scale = SIZE / (extent.max() or 1)
        self.width, self.height = (max(round(side * self._scale), 1) for side in extent)

    def place(self, ring: Array) -> Array:
        points = ((self._flat(ring) - self._corner) * self._scale).round()
        return np.asarray(points.clip(-9, (self.width + 9, self.height + 9)), int)

    def _flat(self, points: Array) -> Array:
        across = points[:, 0] % 360 if self._wraps else points[:, 0]
        return np.asarray(np.column_stack([across, points[:, 1]]) * self._stretch)


def _path(rings: list[Array]) -> str:
    def closed(points: Array) -> str:
        steps = np.diff(points, axis=0)
        moves = " ".join(map(str, steps[steps.any(1)].ravel().tolist()))
        return f"M{points[0, 0]} {points[0, 1]}l{moves}z" if moves else ""

    return "".join(map(closed, rings))


def _middle(rings: list[Array]) -> tuple[int, int] | None:
    """The centroid of the largest ring, by the shoelace formula, if a name fits in it."""

    def triangles(ring: Array) -> Array:
        return np.asarray(ring[:-1, 0] * ring[1:, 1] - ring[1:, 0] * ring[:-1, 1]) / 2

    ring = max(rings, key=lambda ring: abs(triangles(ring).sum()))
    if abs(triangles(ring).sum()) < _ROOM_FOR_A_NAME:
        return None
    x, y = np.average((ring[:-1] + ring[1:]) / 3, 0, triangles(ring))
    return round(x), round(y)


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
