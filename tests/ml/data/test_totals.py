"""Regions, codes, areas, and rows that are only totals."""

import numpy as np
import polars as pl
import pytest

from tests.ml.panels import YIELD, joined, panel_of, table_of
from tests.synthetic import senegal
from yieldledger import InputError
from yieldledger_ml.data.assembly import assemble
from yieldledger_ml.data.task import Task

AREA, ZONE = pl.col("area_ha"), pl.col("zone")
FRAME = senegal(years=7).select("zone", "year", YIELD, AREA).drop_nulls()
REGION = pl.when(ZONE < "L").then(pl.lit("West")).otherwise(pl.lit("East"))
SUMS = ((YIELD * AREA).sum() / AREA.sum()).round(2), AREA.sum()


def with_rows(*rows, frame=FRAME):
    return pl.concat([frame, *rows], how="diagonal_relaxed")


def nation(name):
    return FRAME.group_by("year").agg(*SUMS).with_columns(zone=pl.lit(name))


def regions(name=REGION):
    return FRAME.group_by("year", zone=name).agg(*SUMS)


@pytest.mark.parametrize(
    ("frame", "totals"),
    [
        (with_rows(nation("TOTAL").with_columns(YIELD * 1.1)).drop("area_ha"), ["TOTAL"]),
        (with_rows(nation("Senegal")), ["Senegal"]),
        (with_rows(nation("Senegal").drop("area_ha")), ["Senegal"]),
        (with_rows(regions("Total " + REGION)), ["Total East", "Total West"]),
        (
            with_rows(regions(), nation("Senegal"), frame=FRAME.with_columns(region=REGION)),
            ["East", "Senegal", "West"],
        ),
    ],
)
def test_totals_are_named_and_are_no_zones(frame, totals):
    panel, joining = joined(frame)
    assert joining.totals == totals
    np.testing.assert_array_equal(panel.reported, panel_of(FRAME).reported)


def test_a_code_that_begins_others_is_a_total_only_if_its_figures_say_so():
    code = REGION + ZONE.rank("dense").cast(str)
    coded = FRAME.with_columns(zone=code)
    assert joined(with_rows(regions(), frame=coded))[1].totals == ["East", "West"]
    assert joined(FRAME.with_columns(zone="Z" + ZONE.rank("dense").cast(str)))[1].totals == []


def test_regions_that_nothing_marks_are_refused():
    with pytest.raises(InputError, match="twice the nation"):
        panel_of(with_rows(regions(), nation("Senegal")))


def test_a_zone_may_be_called_a_region_or_be_named_after_its_own():
    named = FRAME.with_columns(ZONE.replace("Louga", "Región de Murcia"), region=REGION)
    assert joined(named.with_columns(pl.col("region").replace("West", "Kolda")))[1].totals == []


def test_senegals_sorghum_is_modelled_by_department(shared_data):
    table = table_of(shared_data / "raw" / "ansd_dapsa" / "sorgho.csv")
    [target] = [name for name, one in table.description.attributes.items() if one.unit == "t"]
    panel, joining = assemble({"org/sorghum": table}, Task.of(target))
    assert (len(joining.totals), panel.measures, panel.in_tonnes) == (15, "production", 1)
    assert np.nansum(panel.yields[:, -1]) == pytest.approx(363_163.6, abs=1)


def test_regions_and_codes_come_from_the_files_own_columns():
    panel = panel_of(FRAME.with_columns(region=REGION, region_code=REGION + "0", pcode="SN" + ZONE))
    kolda = panel.zones.index("kolda")
    assert (panel.regions[kolda], panel.codes[kolda]) == ("West", "SNKolda")
    assert panel.region_codes == {"West": "West0", "East": "East0"}


def test_a_zone_table_gives_regions_by_name_or_by_code():
    zones = pl.DataFrame(
        {
            "zone": ["Kolda", "Louga", "Casamance"],
            "code": ["SN0701", "SN0801", "SN07"],
            "within": ["SN07", "Louga", None],
        }
    )
    panel = panel_of(FRAME, zones)
    placed = {
        z: (r, c) for z, r, c in zip(panel.zones, panel.regions, panel.codes, strict=True) if r
    }
    assert placed == {"kolda": ("Casamance", "SN0701"), "louga": ("Louga", "SN0801")}
    assert panel.region_codes == {"Casamance": "SN07"}
    assert panel.aliases[panel.zones.index("kolda")] == ("sn0701",)


@pytest.mark.parametrize(
    "column", [(AREA / 1000).alias("area_1000_ha"), (AREA * YIELD).alias("production_t")]
)
def test_areas_are_in_hectares(column):
    panel = panel_of(FRAME.with_columns(column).drop("area_ha"))
    assert panel.area_unit == "ha"
    np.testing.assert_allclose(panel.area, panel_of(FRAME).area)


def test_this_seasons_area_is_on_the_panel_and_hidden_from_forecasters():
    sown = pl.DataFrame({"zone": ["Kolda", "Louga"], "year": 2024, "area_ha": [5e4, 5e7]})
    panel, joining = joined(with_rows(sown))
    assert panel.area[panel.zones.index("kolda"), -1] == 5e4
    assert np.isnan(panel.area[panel.zones.index("louga"), -1])
    assert [one.place["zone"] for one in joining.caveats] == ["Louga"]
    assert np.isnan(panel.known_in(2024).area[:, -1]).all()


def test_a_department_that_a_zone_table_forgot_is_not_taken_for_its_region():
    zones = pl.DataFrame({"zone": ["Bambey", "Fatick", "Mbour"], "within": "Diourbel"})
    assert joined(FRAME, zones)[1].totals == []
