from itertools import combinations

import numpy as np
import pytest
import shapely
from shapely import box

from yieldledger_ml.outlines import Matched, Outlines
from yieldledger_ml.reporting.maps import FEW_LABELS, FONT_SIZES, Map


def draw(others=(), **zones):
    return Map.of(Matched(zones, np.array(others, object), [], ""))


def places(drawn):
    return {label.zone: (label.x, label.y) for label in drawn.labels([*drawn.shapes], 20)}


@pytest.mark.parametrize("side", [1, 100_000])
def test_north_is_up_in_degrees_and_in_metres(side):
    at = places(draw(north=box(0, side, side, 2 * side), south=box(0, 0, side, side)))
    assert at["north"][1] < at["south"][1]


def test_zones_across_the_date_line_stay_together():
    drawn = draw(west=box(179, 0, 180, 1), east=box(-180, 0, -179, 1))
    assert drawn.shapes["west"].bounds[2] == pytest.approx(drawn.shapes["east"].bounds[0])


def test_a_wider_file_is_cropped_to_the_zones():
    assert draw([box(-40, -40, 40, 40)], a=box(0, 0, 1, 1)).shapes["a"].area > 700**2


def test_a_detailed_outline_stays_small():
    assert len(draw(a=shapely.Point(0, 0).buffer(1, quad_segs=50_000)).paths["a"]) < 2000


def test_the_name_of_a_c_shaped_zone_stands_on_its_own_colour():
    inside = box(0.25, 0.25, 1, 0.75)
    drawn = draw(Crescent=box(0, 0, 1, 1) - inside, Middle=inside)
    assert drawn.shapes["Crescent"].contains(shapely.Point(places(drawn)["Crescent"]).buffer(30))


def test_a_tiny_zone_is_a_dot_with_a_number_that_leads_to_it():
    drawn = draw(large=box(0, 0, 1, 1), tiny=box(1, 0.5, 1.0001, 0.5001))
    named, numbered = drawn.labels(["large", "tiny"], 20)
    assert (named.lines, numbered.lines, numbered.number) == (("large",), (), 1)
    assert drawn.shapes["tiny"].contains(shapely.Point(numbered.anchor))
    assert [*drawn.paths] == ["large", "tiny"]


def test_a_map_of_many_zones_labels_the_first():
    drawn = draw(**{f"z{n}": box(n % 10, n // 10, n % 10 + 1, n // 10 + 1) for n in range(100)})
    assert len(places(drawn)) == FEW_LABELS


@pytest.mark.parametrize("size", FONT_SIZES.values())
def test_each_of_senegals_departments_is_labelled_and_no_numbers_touch(shared_data, size):
    outlines = Outlines.read(shared_data / "maps/senegal_departments.geojson")
    names = outlines.layers[0].fields["name"]
    labels = Map.of(outlines.match(dict.fromkeys(names, ()))).labels(names, size)
    assert sorted(label.zone for label in labels) == sorted(names)
    spots = [np.array([label.x, label.y]) for label in labels]
    assert min(np.hypot(*(one - other)) for one, other in combinations(spots, 2)) > 1.4 * size
