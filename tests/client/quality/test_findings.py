import random

import msgspec
import polars as pl
import pytest

from tests.client.reading.support import table_of
from yieldledger.errors import InputError
from yieldledger.problems import speaking
from yieldledger.quality import Finding, findings, refuse_rescaled


def panel(
    changes=(),
    name="yield_t_ha",
    zones=("Kolda", "Louga", "Mbour", "Podor"),
    years=range(2001, 2011),
):
    """A synthetic panel with nothing wrong in it but `changes`, which maps records to values."""
    draw = random.Random(0)
    values = {(zone, year): round(draw.uniform(0.7, 1.2), 3) for zone in zones for year in years}
    rows = [(*record, value) for record, value in (values | dict(changes)).items()]
    return table_of(pl.DataFrame(rows, ["zone", "year", name], orient="row"))


def record(zone, year, **cells):
    return table_of(pl.DataFrame([{"zone": zone, "year": year, **cells}]))


def found(table, earlier=None):
    return [(finding.code, finding.zone, finding.year) for finding in findings(table, earlier)]


def test_a_clean_panel_has_no_findings():
    assert found(panel()) == found(panel(name="area_ha")) == []


@pytest.mark.parametrize("name", ["yield_t_ha", "production_t", "mil"])
@pytest.mark.parametrize("value", [0.09, 9.5, 95.0])
def test_a_slip_of_ten(name, value):
    assert ("factor-of-ten", "kolda", 2005) in found(panel({("Kolda", 2005): value}, name))


def test_a_drought_is_no_slip():
    assert found(panel({("Kolda", 2005): 0.3})) == []
    assert found(panel({("Kolda", 2005): 0.01}, "rain_mm_m08")) == []
    assert found(panel({("Kolda", 2005): 9.0}, "rain_mm_m08")) == [("factor-of-ten", "kolda", 2005)]


def test_a_century_of_growth_is_no_slip_and_hides_none():
    years = range(1900, 2011)
    grown = {("Kolda", year): round(0.2 * 1.04 ** (year - 1900), 3) for year in years}
    assert found(panel(grown, zones=["Kolda"], years=years)) == []
    slipped = panel(grown | {("Kolda", 1910): 2.96}, zones=["Kolda"], years=years)
    assert found(slipped) == [("factor-of-ten", "kolda", 1910)]


def test_a_season_is_judged_by_earlier_ones_whose_own_faults_are_not_repeated():
    earlier = panel({("Louga", 2003): 9.0})
    assert found(record("Kolda", 2011, yield_t_ha=8.5)) == []
    assert found(record("Kolda", 2011, yield_t_ha=8.5), earlier) == [
        ("factor-of-ten", "kolda", 2011)
    ]
    assert found(record("Louga", 2003, yield_t_ha=0.9), earlier) == []


@pytest.mark.parametrize(
    "cells",
    [
        {"yield_t_ha": -2},
        {"yield_t_ha": 850},
        {"area_ha": -5},
        {"rain_mm": -0.1},
        {"rain_mm": 9000, "date": "2020-08-01"},
        {"tmax_c": 335},
        {"ndvi": 1.2},
        {"tmin_c": 30, "tmax_c": 20},
    ],
)
def test_impossible_values(cells):
    assert found(record("Kolda", 2020, **cells)) == [("impossible", "kolda", 2020)]


def test_possible_values_and_a_zero_yield():
    assert (
        found(record("Kolda", 2020, yield_kg_ha=850, rain_anomaly=-3, rain_mm=0, tmin_c=-5)) == []
    )
    assert found(record("Kolda", 2020, yield_kg_ha=0)) == [("zero-yield", "kolda", 2020)]


def test_a_fault_in_a_whole_column_is_one_finding():
    frame = pl.DataFrame({"zone": "Kolda", "year": range(1950, 2020), "ndvi": 150})
    assert found(table_of(frame)) == [("impossible", None, None)]


def test_a_copied_run_but_not_a_chance_match():
    def copy(years):
        return {(zone, year): year / 2222 for zone in ("Kolda", "Podor") for year in years}

    assert found(panel(copy([2003, 2004]))) == []
    assert found(panel(copy([2003, 2004, 2005]))) == [
        ("copied-run", zone, None) for zone in ("kolda", "podor")
    ]


def test_totals_by_name_or_by_their_figures():
    for name in ("Total", "Région de Kolda", "Louga Region"):
        assert [code for code, *_ in found(panel({(name, 2001): 1.0}))] == ["total-with-parts"]
    parts = panel(name="production_t").frame.group_by("year").agg(pl.sum("production_t"))
    sums = {("Sénégal", year): value for year, value in parts.rows()}
    assert found(panel(sums, "production_t")) == [("total-with-parts", "senegal", None)]
    assert found(panel(zones=["Region A", "Region B"])) == []


@pytest.mark.parametrize("name", ["Coastal Region", "National Capital Region"])
def test_one_zone_that_is_called_a_region_is_no_total(name):
    assert found(panel({(name, 2001): 1.0})) == []


@pytest.mark.parametrize("name", ["Koldaa", "Kloda", "Kolba", "Kolda.", "St Louis", "Saint Louis"])
def test_a_name_that_looks_like_an_earlier_one(name):
    earlier = panel(zones=["Kolda", "Saint-Louis"])
    assert [code for code, *_ in found(record(name, 2011, yield_t_ha=1), earlier)] == [
        "look-alike-zone"
    ]


def test_names_that_are_plainly_different_places():
    assert found(panel(zones=["AL Clay", "AR Clay", "zone 1", "zone 11"], years=[2001])) == []
    assert found(panel(zones=["Mason", "Macon"])) == []


def test_a_stray_year():
    assert found(panel({("Kolda", 2101): 1.0})) == [("stray-year", "kolda", 2101)]


def test_one_slip_among_good_figures_is_not_a_change_of_unit():
    refuse_rescaled(panel({("Kolda", 2011): 900.0}, years=[2011]), panel())
    with pytest.raises(InputError, match="unit"):
        refuse_rescaled(record("Kolda", 2011, yield_t_ha=900), panel())


def test_senegal_millet(shared_data):
    flagged = findings(table_of(shared_data / "senegal" / "millet_yields.csv"))
    assert ("factor-of-ten", "kolda", 2008) in [(one.code, one.zone, one.year) for one in flagged]
    assert [one.message for one in flagged if one.code == "copied-run"] == [
        "Kaffrine has the same yield_t_ha as Koungheul in 18 years from 1986 to 2008.",
        "Kolda has the same yield_t_ha as Medina Yoro Foulah in 21 years from 1983 to 2009.",
        "Koungheul has the same yield_t_ha as Kaffrine in 18 years from 1986 to 2008.",
        "Medina Yoro Foulah has the same yield_t_ha as Kolda in 21 years from 1983 to 2009.",
    ]


def test_spain_wheat(shared_data):
    assert found(table_of(shared_data / "panels" / "spain_wheat.csv")) == [
        ("factor-of-ten", "es241", 2004)
    ]


def test_the_us_panel_is_mostly_left_alone(shared_data):
    table = table_of(shared_data / "panels" / "us_maize_counties.csv")
    assert all(year for *_, year in found(table))
    assert len(found(table)) < 0.02 * table.frame.height


def test_ansd_regions_among_their_departments(shared_data):
    flagged = found(table_of(shared_data / "raw" / "ansd_dapsa" / "sorgho.csv"))
    totals = {zone for code, zone, _ in flagged if code == "total-with-parts"}
    assert len(totals) == 15
    assert {"senegal", "region de kolda"} <= totals


def test_one_name_in_two_states_is_pointed_out():
    def county(state, year):
        return table_of(pl.DataFrame([{"state": state, "county": "Clay", "year": year, "x": 1}]))

    assert found(county("Texas", 2021), county("Iowa", 2020)) == [("look-alike-zone", "clay", None)]
    assert found(county("IOWA", 2021), county("Iowa", 2020)) == []


def harvest(yields, production="production_t", **columns):
    years = range(2001, 2001 + len(yields))
    cells = {"yield_t_ha": yields, production: [2000] * len(yields), "area_ha": 1000} | columns
    return table_of(pl.DataFrame({"zone": "Kolda", "year": years, **cells}))


def test_a_yield_that_is_not_production_over_area():
    (finding,) = findings(harvest([None, 2.1, 3.0]))
    assert (finding.code, finding.year, finding.period) == ("yield-unlike-ratio", 2003, "")
    assert finding.message == "Kolda 2003: yield_t_ha is 3, but production / area is 2."
    assert len(found(harvest([2.0], "production_1000_t"))) == 1
    assert found(harvest([2.5], harvested_area_ha=800)) == []


def test_rounding_and_unknown_units_raise_no_alarm():
    assert (
        found(record("A", 2020, yield_kg_ha=1400, production_1000_t=0.01, area_1000_ha=0.01)) == []
    )
    bags = harvest([2.0] * 5 + [4.1], "production_bags")
    assert found(bags) == [("yield-unlike-ratio", "kolda", 2006)]


@pytest.mark.parametrize(
    ("cells", "wrong"),
    [
        ({"planting_year": 2019, "planting_month": 11, "harvest_month": 6}, False),
        ({"planting_year": 2020, "planting_month": 11, "harvest_month": 6}, True),
        ({"planting_year": 2021}, True),
        ({"planting_month": 11, "harvest_month": 6}, False),
        ({"sowing_date": "2020-07-10", "harvest_date": "2020-07-02"}, True),
        ({"sowing_date": "2020-07-10", "harvest_date": "2020-10-02"}, False),
    ],
)
def test_a_harvest_before_its_planting(cells, wrong):
    table = record("Kolda", 2020, yield_t_ha=1, **cells)
    assert found(table) == [("harvest-before-planting", "kolda", 2020)] * wrong


def test_a_stored_finding_is_worded_in_french_and_an_old_one_still_opens():
    (finding,) = findings(record("Kolda", 2020, rain_mm=-0.5, date="2020-08-01"))
    stored = msgspec.json.decode(msgspec.json.encode(finding), type=Finding)
    old = b'{"code":"impossible","zone":"kolda","year":2020,"attribute":"x","message":"Too low."}'
    assert {stored} == {finding}
    assert stored.period == "08-01"
    with speaking("fr"):
        assert stored.text == "Kolda 2020-08-01 : rain_mm (-0,5) est inférieur à 0."
        assert msgspec.json.decode(old, type=Finding).text == "Too low."
