import json

import numpy as np
import pytest

from tests.ml.reporting.shapes import feature, saved, square
from yieldledger.errors import InputError
from yieldledger_ml.reporting.geography import Map
from yieldledger_ml.reporting.outlines import Outlines


@pytest.fixture
def draw(tmp_path):
    return lambda zones, *features: Map.of(Outlines.read(saved(tmp_path / "map", features)), zones)


def test_the_property_that_names_the_zones_is_found(draw):
    drawn = draw(
        ["thies", "mbour"],
        feature(square(0, 0), ADM1="Thiès", ADM2="THIES "),
        feature(square(1, 0), ADM1="Thiès", ADM2="Mbour"),
    )
    assert drawn.labels == {"thies": (250, 250), "mbour": (750, 250)}
    assert (drawn.width, drawn.height, drawn.surroundings) == (1000, 500, "")


def test_a_region_of_the_same_name_is_not_taken_for_its_department(draw):
    drawn = draw(
        ["thies"],
        feature(square(0, 0), ADM1="Thiès", ADM2="Thiès"),
        feature(square(1, 0), ADM1="Thiès", ADM2="Mbour"),
    )
    assert drawn.paths["thies"].count("M") == drawn.surroundings.count("M") == 1


def test_codes_match_as_ids_and_without_their_leading_zeros(draw):
    one, other = (feature(square(x, 0)) | {"id": code} for x, code in enumerate([1001, 1003.0]))
    assert set(draw(["01001", "01003"], one, other).paths) == {"01001", "01003"}


def test_north_is_up_in_degrees_and_in_metres(draw):
    for side in (1, 100_000):
        north, south = feature(square(0, side, side), n="a"), feature(square(0, 0, side), n="b")
        labels = draw(["a", "b"], north, south).labels
        assert (labels["a"][1], labels["b"][1]) == (250, 750)


def test_zones_across_the_date_line_stay_together(draw):
    drawn = draw(["a", "b"], feature(square(179, 0), n="a"), feature(square(-180, 0), n="b"))
    assert drawn.labels == {"a": (250, 250), "b": (750, 250)}


def test_a_wider_file_is_cropped_to_the_zones(draw):
    drawn = draw(["a"], feature(square(0, 0), n="a"), feature(square(-40, -40, 80), n="b"))
    assert drawn.paths["a"] == "M100 900l800 0 0 -800 -800 0 0 800z"


def test_a_detailed_outline_stays_small(draw):
    turn = np.linspace(0, 2 * np.pi, 200_000)
    ring = np.column_stack([np.cos(turn), np.sin(turn), turn]).tolist()
    islands = {"type": "MultiPolygon", "coordinates": [[ring]]}
    town = feature({"type": "Point", "coordinates": [0, 0]}, n="a")
    drawn = draw(["a"], feature(islands, n="a"), town, feature(None, n="a"))
    assert 1000 < len(drawn.paths["a"]) < 25_000


def test_a_file_that_names_no_zone_says_what_it_has(draw):
    with pytest.raises(InputError, match=r"(?s)such as kolda.*name = Paris"):
        draw(["kolda"], feature(square(0, 0), name="Paris"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a GeoJSON"),
        (b'{"type": "Topology"}', "missing required field `features`"),
        ('{"features": [], "name": "Thiès"}'.encode("latin-1"), "in UTF-8"),
        (b'{"features": []}', "no polygon"),
        (
            json.dumps(
                {"features": [feature({"type": "Polygon", "coordinates": [[[1]]]})]}
            ).encode(),
            "Feature 1 of .* length >= 2",
        ),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, content, cause):
    (file := tmp_path / "map").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        Outlines.read(file)
