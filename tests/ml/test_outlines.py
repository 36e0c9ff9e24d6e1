import json
import zipfile

import numpy as np
import pyogrio
import pyproj
import pytest
import shapely

from tests.ml.reporting.shapes import feature, saved, square
from yieldledger import InputError
from yieldledger_ml.outlines import Outlines

THIES, MBOUR = shapely.box(-17, 14.6, -16.5, 15), shapely.box(-17, 14, -16.5, 14.6)
ZONES = {"Thiès": [], "Mbour": []}


@pytest.fixture
def match(tmp_path):
    return lambda zones, *features: Outlines.read(saved(tmp_path / "map", features)).match(zones)


def write(file, shapes, names, crs="EPSG:4326", **options):
    columns = [np.array(names, object)]
    pyogrio.raw.write(
        file, shapely.to_wkb(shapes), columns, ["nom"], geometry_type="Polygon", crs=crs, **options
    )


def test_a_zip_of_shapefiles_in_metres_gives_the_layer_of_the_zones_in_degrees(tmp_path):
    utm = pyproj.Transformer.from_crs("EPSG:4326", "EPSG:32628", always_xy=True)
    shapes = shapely.transform([THIES, MBOUR], utm.transform, interleaved=False)
    write(tmp_path / "adm1.shp", [shapely.union_all(shapes)], ["Thiès"], "EPSG:32628")
    write(tmp_path / "adm2.shp", shapes, [*ZONES], "EPSG:32628", encoding="cp1252")
    parts = [*tmp_path.iterdir()]
    with zipfile.ZipFile(tmp_path / "sen.zip", "w") as archive:
        for part in parts:
            archive.write(part, f"Sénégal/{part.name.upper()}")
        archive.writestr("__MACOSX/._adm2.shp", b"\0\5\x16\7")
    found = Outlines.read(tmp_path / "sen.zip").match(ZONES).zones
    assert found["Thiès"].bounds == pytest.approx(THIES.bounds)
    assert found["Mbour"].bounds == pytest.approx(MBOUR.bounds)


def test_a_geopackage_gives_the_layer_that_names_most_zones(tmp_path):
    write(tmp_path / "sen.gpkg", [THIES | MBOUR], ["Thiès"], layer="regions")
    write(tmp_path / "sen.gpkg", [THIES, MBOUR], ["THIES", "Mbour"], layer="departments")
    assert Outlines.read(tmp_path / "sen.gpkg").match(ZONES).zones["Thiès"].equals(THIES)


def test_a_region_of_the_same_name_is_not_taken_for_its_department(match):
    found = match(
        {"Thiès": []},
        feature(square(0, 0), ADM1="Thiès", ADM2="Thiès"),
        feature(square(1, 0), ADM1="Thiès", ADM2="Mbour"),
    )
    assert (found.zones["Thiès"].area, len(found.others)) == (1, 1)


def test_zones_match_by_code_alias_and_without_hyphens_or_leading_zeros(match):
    one, other = (feature(square(x, 0)) | {"id": code} for x, code in enumerate([1001, 1003]))
    assert set(match({"01001": [], "Baldwin": ["01003"]}, one, other).zones) == {"01001", "Baldwin"}
    assert match({"Saint Louis": []}, feature(square(0, 0), n="Saint-Louis")).zones


def test_points_and_empty_features_are_passed_over_and_a_crossed_outline_is_mended(match):
    bow = {"type": "Polygon", "coordinates": [[[0, 0], [2, 2], [2, 0], [0, 2], [0, 0]]]}
    town = feature({"type": "Point", "coordinates": [9, 9]}, n="a")
    assert match({"a": []}, feature(bow, n="a"), town, feature(None, n="a")).zones["a"].area == 2


def test_a_file_that_names_no_zone_says_what_it_has(match):
    with pytest.raises(InputError, match=r'such as "Kolda".*name = Paris'):
        match({"Kolda": []}, feature(square(0, 0), name="Paris"))


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (b"", "not-a-map"),
        (b"<OGRVRTDataSource></OGRVRTDataSource>", "not-a-map"),
        (b'{"features": [], "crs": {"type": "link", "properties": {"href": "x"}}}', "faulty-map"),
        ('{"features": [], "name": "Thiès"}'.encode("latin-1"), "faulty-map"),
        (b"PK\3\4 cut short", "faulty-map"),
        (b'{"type": "FeatureCollection", "features": [{"type": "Fea', "faulty-map"),
        (
            json.dumps({"type": "FeatureCollection", "features": []}).encode(),
            "map-without-polygons",
        ),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, content, code):
    (file := tmp_path / "map").write_bytes(content)
    with pytest.raises(InputError) as refusal:
        Outlines.read(file)
    assert refusal.value.problem.code == code
