"""Zones' outlines, from GeoJSON, a zipped shapefile or a GeoPackage."""

import hashlib
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Literal, Self

import msgspec
import numpy as np
import pyogrio
import pyproj
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from yieldledger import InputError
from yieldledger.records.zones import zone_key
from yieldledger.storage.files import read_file
from yieldledger_ml.arrays import Array

MAX_MEGABYTES = 200

_SHAPEFILE_PARTS = (".shp", ".shx", ".dbf", ".prj", ".cpg")
# GDAL also opens files that point at other files and at addresses, so it gets only these.
_SIGNATURES = {
    ".geojson": rb"(\xef\xbb\xbf)?\s*\{",
    ".gpkg": rb"SQLite format 3\0",
    ".shp": rb"\0\0\x27\x0a",
}
_FAULTS = (
    DataSourceError,
    DataLayerError,
    UnicodeDecodeError,
    RecursionError,
    msgspec.DecodeError,
    zipfile.BadZipFile,
    shapely.errors.ShapelyError,
    pyproj.exceptions.ProjError,
)


class _Geometry(msgspec.Struct):
    type: str
    coordinates: msgspec.Raw = msgspec.Raw(b"[]")
    geometries: list["_Geometry"] | msgspec.UnsetType = msgspec.UNSET


class _Feature(msgspec.Struct):
    type: Literal["Feature"] = "Feature"
    id: str | int | float | msgspec.UnsetType | None = msgspec.UNSET
    properties: msgspec.Raw = msgspec.Raw(b"{}")
    geometry: _Geometry | None = None


class _Crs(msgspec.Struct):
    type: Literal["name", "EPSG"]
    properties: msgspec.Raw


class _Collection(msgspec.Struct, kw_only=True):
    """GeoJSON without the members that GDAL would follow to an address, such as a linked `crs`."""

    type: Literal["FeatureCollection"] = "FeatureCollection"
    crs: _Crs | msgspec.UnsetType | None = msgspec.UNSET
    features: list[_Feature]


@dataclass(frozen=True)
class Matched:
    """One layer's shapes, in degrees unless the file has other units and doesn't say which."""

    zones: dict[str, shapely.Geometry]
    others: Array
    absent: list[str]
    """The zones that it lacks."""
    sha256: str


@dataclass(frozen=True)
class _Layer:
    shapes: Array
    fields: dict[str, list[str]]


@dataclass(frozen=True)
class Outlines:
    file: Path
    sha256: str
    layers: list[_Layer]

    @classmethod
    def read(cls, file: str | Path) -> Self:
        file = Path(file)
        if file.is_file():
            _check_size(file, file.stat().st_size)
        content = read_file(file)
        try:
            with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
                parts = _unpacked(file, content, Path(folder))
                layers = [layer for part in parts for layer in _layers(part)]
        except _FAULTS as error:
            reason = str(error).replace(folder, "").split(";")[0].rstrip(".")
            raise InputError("faulty-map", file=file, reason=reason) from error
        if not layers:
            raise InputError("map-without-polygons", file=file)
        return cls(file, hashlib.sha256(content).hexdigest(), layers)

    def match(self, zones: Mapping[str, Iterable[str]]) -> Matched:
        """Find the shapes of `zones`, each given with all the names and codes that it goes by.

        The field that names the most zones decides, and of those the one that names each least
        often, so that a region is not taken for its department of the same name.
        """
        spellings = [(name, zone) for zone, names in zones.items() for name in (zone, *names)]
        loose = {_loosely(name): zone for name, zone in spellings}
        exact = {zone_key(name): zone for name, zone in spellings}
        candidates = [
            (layer, [exact.get(zone_key(text)) or loose.get(_loosely(text)) for text in texts])
            for layer in self.layers
            for texts in layer.fields.values()
        ]
        layer, owners = max(
            candidates, key=lambda one: (len({None, *one[1]}), -sum(map(bool, one[1])))
        )
        if not any(owners):
            first = [f"{name} = {texts[0]}" for name, texts in layer.fields.items() if texts[0]]
            raise InputError("map-names-no-zone", file=self.file, zone=min(zones), has=first[:8])
        parts: dict[str | None, list[shapely.Geometry]] = {}
        for owner, shape in zip(owners, layer.shapes, strict=True):
            parts.setdefault(owner, []).append(shape)
        others = np.array(parts.pop(None, []), object)
        joined = {
            zone: shapely.union_all(own) if own[1:] else own[0]
            for zone, own in parts.items()
            if zone
        }
        return Matched(joined, others, sorted(zones.keys() - joined.keys()), self.sha256)


def _check_size(file: Path, size: int) -> None:
    if size > MAX_MEGABYTES * 10**6:
        raise InputError("map-too-large", file=file, limit=MAX_MEGABYTES)


def _unpacked(file: Path, content: bytes, folder: Path) -> list[Path]:
    """Copy the file, or each shapefile in it, to `folder`, under a name that says what it is."""
    members = {f"map{suffix}": content for suffix in (".geojson", ".gpkg")}
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            named = {one: PurePosixPath(one.filename.lower()) for one in archive.infolist()}
            named = {one: path for one, path in named.items() if path.suffix in _SHAPEFILE_PARTS}
            _check_size(file, sum(one.file_size for one in named))
            stems = sorted({path.with_suffix("") for path in named.values()})
            members = {
                f"{stems.index(path.with_suffix(''))}{path.suffix}": archive.read(one)
                for one, path in named.items()
            }
    found = []
    for name, member in members.items():
        signature = _SIGNATURES.get(Path(name).suffix)
        if signature is None or re.match(signature, member):
            if name.endswith(".geojson"):
                plain = msgspec.json.decode(member.decode("utf-8-sig"), type=_Collection)
                member = msgspec.json.encode(plain)
            (folder / name).write_bytes(member)
            found += [folder / name] if signature else []
    if not found:
        raise InputError("not-a-map", file=file)
    return found


def _layers(file: Path) -> Iterator[_Layer]:
    for name, kind in pyogrio.list_layers(file):
        if kind is None:
            continue
        about, ids, binary, columns = pyogrio.raw.read(
            file, layer=name, force_2d=True, return_fids=True
        )
        shapes = _polygons(shapely.from_wkb(binary, on_invalid="fix"), about["crs"])
        drawn = shapely.area(shapes) > 0
        fields = dict(zip(about["fields"], columns, strict=True)) | {"(id)": ids}
        if drawn.any():
            texts = {field: [*map(_text, values[drawn])] for field, values in fields.items()}
            yield _Layer(shapes[drawn], texts)


def _polygons(shapes: Array, crs: str | None) -> Array:
    """Points and lines enclose nothing, and come back empty."""
    if crs and pyproj.CRS(crs).is_projected:
        degrees = pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
        shapes = shapely.transform(shapes, degrees.transform, interleaved=False)
    shapes = shapely.make_valid(shapes, method="structure", keep_collapsed=False)
    flat = np.isin(
        shapely.get_type_id(shapes), [shapely.GeometryType[k] for k in ("POLYGON", "MULTIPOLYGON")]
    )
    shapes[~flat] = shapely.buffer(shapes[~flat], 0)
    return shapes


def _text(value: object) -> str:
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(value).removesuffix(".0")
    return "" if value is None else str(value)


def _loosely(name: str) -> str:
    """Hyphens come and go, and mapping programs store the code 01001 as the number 1001."""
    key = zone_key(name.replace("-", " "))
    return str(int(key)) if key.isascii() and key.isdigit() else key
