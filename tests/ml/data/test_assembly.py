from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from msgspec.structs import replace as amended

from tests.ml.panels import WEATHER, YIELD, at, joined, model_of, panel_of, table_of
from tests.synthetic import senegal
from yieldledger.errors import InputError
from yieldledger_ml.data.areas import crop_areas
from yieldledger_ml.data.assembly import assemble
from yieldledger_ml.data.season import Season
from yieldledger_ml.data.task import Task

FRAME = senegal(years=6)
YIELDS = FRAME.select("zone", "year", YIELD).drop_nulls()
RAIN = FRAME.select("zone", "year", "rain_mm_m08")


def test_datasets_join_into_the_panel_that_one_file_gives():
    weather = FRAME.select(pl.col("zone").str.to_uppercase(), "year", WEATHER).reverse()
    apart, whole = panel_of(YIELDS, weather), panel_of(FRAME)
    assert (apart.names, apart.predictors) == (whole.names, whole.predictors)
    np.testing.assert_array_equal(apart.values, whole.values)


def test_zones_that_do_not_match_are_reported_and_kept():
    panel, joining = joined(YIELDS, RAIN.with_columns(pl.col("zone").replace("Louga", "Podor")))
    assert joining.without_predictors == {"org/data1": ["Louga"]}
    assert joining.without_yields == {"org/data1": ["Podor"]}
    assert {"Louga", "Podor"} <= set(panel.names)


def test_a_dataset_with_no_zone_in_common_is_refused():
    with pytest.raises(InputError, match="No zone of org/data1 has a yield: it has SN-Bambey"):
        panel_of(YIELDS, RAIN.with_columns(zone="SN-" + pl.col("zone")))


def test_static_data_holds_in_every_year():
    panel = panel_of(YIELDS, pl.DataFrame({"zone": ["Bambey", "Kolda"], "clay": [7.0, 20.0]}))
    assert (panel.values[panel.zones.index("kolda")] == 20).all()


def test_columns_of_one_name_stay_apart():
    names = [predictor.name for predictor in panel_of(YIELDS, RAIN, RAIN).predictors]
    assert names == ["org/data1:rain_mm_m08", "org/data2:rain_mm_m08"]
    with pytest.raises(InputError, match="More than one column is called yield_t_ha"):
        panel_of(YIELDS, YIELDS)


def test_area_text_and_unwanted_columns_are_named_and_are_no_predictors():
    panel, joining = joined(FRAME.with_columns(soil=pl.lit("dior")), leave_out=["tmax_c"])
    assert joining.area == "area_ha"
    assert joining.left_out.keys() == {"area_ha", "soil", "tmax_c"}
    assert {predictor.variable for predictor in panel.predictors} == {"rain_mm"}


@pytest.mark.parametrize(
    ("name", "hectares"),
    [
        ("acres", 0.40468564224),
        ("Hectares", 1),
        ("harvested_ha", 1),
        ("millet_acres", 0.40468564224),
    ],
)
def test_an_area_may_be_named_by_its_unit(name, hectares):
    panel, joining = joined(FRAME.rename({"area_ha": name}))
    assert joining.left_out == {name.lower(): "gives-the-area"}
    assert panel.area_unit == "ha"
    np.testing.assert_allclose(panel.area, panel_of(FRAME).area * hectares)


def test_a_production_that_is_named_by_its_unit_gives_the_area():
    frame = FRAME.with_columns(tonnes=pl.col("area_ha") * YIELD).drop("area_ha")
    whole = panel_of(FRAME)
    np.testing.assert_allclose(panel_of(frame).area, whole.area + 0 * whole.reported)


@pytest.mark.parametrize("name", ["t", "tn", "km2", "nitrogen_kg_ha"])
def test_other_units_name_no_area(name):
    assert joined(FRAME.rename({"area_ha": name}))[1].area is None


@pytest.mark.parametrize(
    ("names", "target", "area"),
    [
        (["millet_area_1000_ha", "millet_irrigated_area_1000_ha"], "yield", "millet_area_1000_ha"),
        (["area_ha", "area_sown_ha"], "yield", "area_ha"),
        (["area_ha", "area_harvested_ha", "area_lost_ha"], "yield", "area_harvested_ha"),
        (["area_ha", "irrigated_area_ha"], "irrigated_yield", "irrigated_area_ha"),
        (["forest_area_ha"], "yield", None),
    ],
)
def test_the_area_is_that_on_which_the_target_grew(names, target, area):
    assert crop_areas(names, target) == [area] * bool(area)


def test_areas_that_can_not_be_told_apart_are_named():
    _, joining = joined(FRAME.rename({"area_ha": "area_sown"}).with_columns(area_total="area_sown"))
    assert joining.area is None
    assert [caveat.values for caveat in joining.caveats] == [
        {"columns": ["area_sown", "area_total"]}
    ]


def test_a_model_of_the_first_format_keeps_acres_as_its_predictor():
    tables = {"org/data": table_of(FRAME.rename({"area_ha": "acres"}))}
    panel, joining = assemble(tables, Task("yield_t_ha", of_format_1=True))
    assert joining.area == "acres"
    assert "acres" in {predictor.name for predictor in panel.predictors}


def test_the_target_is_found_by_its_header_and_a_wrong_one_lists_the_columns():
    tables = {"org/data": table_of(FRAME.rename({"yield_t_ha": "Rendement (t/ha)"}))}
    assert assemble(tables, Task("Rendement (t/ha)"))[0].unit == "t/ha"
    with pytest.raises(InputError, match=r"(?s)No column is called yeild.*rain_mm"):
        assemble(tables, Task("yeild"))
    with pytest.raises(InputError, match="no yearly figure"):
        assemble(tables, Task("rain_mm"))


def test_a_negative_yield_is_refused_until_it_is_excluded():
    frame = FRAME.with_columns(yield_t_ha=pl.when(at("Kolda", 2020)).then(-0.4).otherwise(YIELD))
    with pytest.raises(InputError, match="negative for Kolda in 2020"):
        panel_of(frame)
    assert panel_of(frame, exclude=[("KOLDA", 2020, "A slip of the pen")]).excluded.sum() == 1


def test_a_zone_table_joins_aliases_and_passes_history_to_new_zones():
    zones = pl.DataFrame(
        {
            "zone": ["Kolda", "Dabo", "Louga"],
            "aliases": [None, None, "SN-LG"],
            "parent": [None, "Kolda", None],
            "valid_from": [None, 2023, None],
            "valid_to": [None, None, 2023],
        }
    )
    rain = RAIN.with_columns(pl.col("zone").replace("Louga", "SN-LG"))
    panel, joining = joined(YIELDS, rain, zones, exclude=[("Kolda", 2020, "A slip")])
    kolda, dabo = panel.zones.index("kolda"), panel.zones.index("dabo")
    assert (joining.without_predictors, joining.without_yields) == ({}, {})
    assert "Mbour" in joining.unlisted
    np.testing.assert_array_equal(panel.yields[dabo, :4], panel.yields[kolda, :4])
    assert np.isnan(panel.observed[dabo]).all()
    forecast = model_of(panel, "hierarchical").predict(panel, 2024).zones["name"]
    assert "Dabo" in forecast
    assert "Louga" not in forecast


def test_a_dataset_remembers_its_season_unless_months_are_given():
    table = table_of(FRAME)
    tables = {"org/data": replace(table, description=amended(table.description, months="08-07"))}
    assert assemble(tables, Task.of("yield_t_ha", until="09-10"))[0].season == Season(8, 7, (9, 10))
    assert assemble(tables, Task.of("yield_t_ha", months="01-12"))[0].season == Season()


def test_crops_that_share_a_cache_get_the_panels_that_they_would_alone():
    weather, cache = table_of(FRAME.select("zone", "year", WEATHER)), {}
    for crop, yields in {"millet": YIELDS, "maize": YIELDS.tail(40)}.items():
        tables, task = {crop: table_of(yields), "weather": weather}, Task.of("yield_t_ha")
        shared, alone = assemble(tables, task, cache)[0], assemble(tables, task)[0]
        np.testing.assert_array_equal(shared.values, alone.values)
    assert len(cache) == 3
