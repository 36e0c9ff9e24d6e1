"""A season of monthly outlooks on Fabric, from Senegal's real yields, weather and map."""

import json

import polars as pl
import pytest

import yieldledger
from tests.support import invoke
from yieldledger import ReadOptions

RECIPE = """
title = "Senegal, rainy season"
months = "05-10"
zones = "sn_zones"
map = {map}

[crops.millet]
dataset = "sn_millet"
target = "yield_t_ha"
predictors = ["weather/sn_daily", "millet_areas"]
area = "area_ha"
forecaster = "hierarchical"

[crops.maize]
dataset = "sn_maize"
target = "yield_t_ha"
predictors = ["weather/sn_daily", "maize_areas"]
area = "area_ha"
forecaster = "hierarchical"
"""


def test_one_command_a_month_says_what_changed(shared_data, fabric_workspaces, tmp_path):
    unit, agency = fabric_workspaces["statistics"], fabric_workspaces["weather"]
    map = shared_data / "maps/senegal_departments.geojson"
    places = pl.DataFrame(one["properties"] for one in json.loads(map.read_bytes())["features"])
    other_name = pl.when(name="Médina-Yorofoula").then(pl.lit("Medina Yoro Foulah"))
    zones = places.select(zone="name", code="pcode", within="region", aliases=other_name)
    yieldledger.certify(zones, "sn_zones", workspace=unit)
    for crop, size in (("millet", 40), ("maize", 7)):
        yields = pl.read_csv(shared_data / f"panels/senegal_{crop}.csv", columns=[0, 1, 2])
        yields = yields.filter(pl.col("year") < 2015)
        yieldledger.certify(yields, f"sn_{crop}", workspace=unit)
        made_up = size * pl.col("zone").str.len_chars() * (100 + pl.col("year") % 7)
        areas, options = yields.select("zone", "year", area_ha=made_up), ReadOptions(synthetic=True)
        yieldledger.certify(areas, f"{crop}_areas", options=options, workspace=unit)
    weather = pl.read_csv(shared_data / "senegal/weather_daily.csv")
    (recipe := tmp_path / "outlook.toml").write_text(RECIPE.format(map=json.dumps(str(map))))

    before, folder = None, unit.home.parent
    for until in ("06-30", "07-31", "08-31", "09-30", "10-31"):
        since = f"2015-{before['until']}" if before else ""
        arrived = weather.filter(pl.col("date") > since, pl.col("date") <= f"2015-{until}")
        yieldledger.certify(arrived, "sn_daily", public=True, workspace=agency)
        options = ("--year", 2015, "--until", until, "--out", tmp_path / until, "--json")
        done = json.loads(invoke(folder, "outlook", recipe, *options).stdout)
        invoke(folder, "publish", done["bulletin"])

        page = (tmp_path / until / "bulletin.html").read_text("utf-8")
        assert "Partly synthetic data: statistics/maize_areas and statistics/millet_areas" in page
        assert ("No earlier outlook" in page, done["unmapped_zones"]) == (not before, [])
        for name, crop in done["crops"].items() if before else ():
            change, earlier = crop["change"], before["crops"][name]["forecast"]
            assert change["forecast"] == earlier["id"]
            assert change["before"] == pytest.approx(earlier["national"]["production_t"], rel=1e-5)
            assert change["causes"]["corrections"] == pytest.approx(0, abs=2)
            assert (crop["endings"] is None) == (until == "10-31")
        before = done
