"""Figures that can't be real reach no model, and real extremes do."""

import numpy as np
import polars as pl
import pytest
from msgspec.structs import replace

from tests.ml.panels import YIELD, at, joined, panel_of, table_of
from tests.synthetic import senegal
from yieldledger import InputError
from yieldledger_ml.data.assembly import assemble
from yieldledger_ml.data.guards import select
from yieldledger_ml.data.kinds import kind_of
from yieldledger_ml.data.task import Task

YEAR = pl.col("year")
FRAME = senegal(years=14).with_columns(
    (30 + pl.col(f"rain_mm_m{month:02}").sqrt() * 2).alias(f"fpar_pct_m{month:02}")
    for month in range(6, 11)
)
FAULTS = [
    ("fpar_pct", lambda value: value / 100),
    ("fpar_pct", lambda value: value * 10_000),
    ("fpar_pct", lambda value: value * 0),
    ("rain_mm", lambda value: value * 0),
    ("rain_mm", lambda value: -value - 1.5),
    ("rain_mm", lambda value: value / 25.4),
    ("tmax_c", lambda value: value * 1.8 + 32),
    ("tmax_c", lambda value: value * 0),
    ("tmax_c", lambda value: value - 12),
]


def spoilt(column, fault, where, frame=FRAME):
    names = [name for name in frame.columns if name.startswith(column)]
    return frame.with_columns(
        pl.when(where).then(fault(pl.col(name))).otherwise(name).alias(name) for name in names
    )


@pytest.mark.parametrize("year", [2012, 2018, 2024])
@pytest.mark.parametrize(("column", "fault"), FAULTS)
def test_a_year_of_false_readings_stops_the_run(column, fault, year):
    with pytest.raises(InputError, match=f"{column} in org/data0 has .* can't be real, in {year}:"):
        panel_of(spoilt(column, fault, year == YEAR))


@pytest.mark.parametrize(("column", "fault"), FAULTS)
def test_one_zones_false_readings_are_missing_and_named(column, fault):
    panel, joining = joined(spoilt(column, fault, at("Kolda", 2024)))
    blank = spoilt(column, lambda value: None, at("Kolda", 2024))
    np.testing.assert_array_equal(panel.values, panel_of(blank).values)
    [caveat] = joining.caveats
    assert caveat.place == {"dataset": "org/data0", "column": column, "zone": "Kolda", "year": 2024}


def test_a_zone_in_another_unit_throughout_stops_the_run():
    with pytest.raises(InputError, match="Zones: Kolda"):
        panel_of(spoilt("fpar_pct", lambda value: value / 100, pl.col("zone") == "Kolda"))


def test_a_record_drought_passes():
    dry = spoilt("rain_mm", lambda value: value * 0.25, YEAR == 2024)
    dry = spoilt("fpar_pct", lambda value: value * 0.45, YEAR == 2024, dry)
    assert joined(spoilt("tmax_c", lambda value: value + 6, YEAR == 2024, dry))[1].caveats == []


@pytest.mark.parametrize(("factor", "false"), [(1 / 15, False), (1 / 1000, True), (15, True)])
def test_an_unknown_quantity_may_all_but_vanish_in_one_zone(factor, false):
    frame = FRAME.with_columns(et_harvest="fpar_pct_m08")
    _, joining = joined(spoilt("et_", lambda value: value * factor, at("Kolda", 2024), frame))
    assert bool(joining.caveats) == false


def test_readings_that_are_vouched_for_or_left_out_stop_nothing():
    frame = spoilt("fpar_pct", lambda value: value / 100, YEAR == 2024)
    assert not np.isnan(panel_of(frame, trust=["fpar_pct"]).values).any()
    assert joined(frame, leave_out=["fpar_pct"])[1].caveats == []


def test_a_model_of_0_2_0_reads_what_it_was_fitted_with():
    frame = spoilt("tmax_c", lambda value: value * 0, at("Kolda", 2020))
    task = replace(Task.of("yield_t_ha"), of_format_1=True)
    panel, joining = assemble({"org/data": table_of(frame)}, task)
    unscreened = panel_of(frame, trust=["tmax_c"])
    np.testing.assert_array_equal(panel.columns(unscreened.predictors), unscreened.values)
    assert [caveat.code for caveat in joining.caveats] == ["false-readings-kept"]


def test_later_years_change_nothing_that_was_known_earlier():
    frame = spoilt("fpar_pct", lambda value: value / 100, at("Kolda", 2015))
    frame = spoilt("rain_mm", lambda value: value * 10, at("Louga", 2012), frame)
    frame = spoilt("yield_t_ha", lambda value: value * 10, at("Mbour", 2012), frame)
    frame = spoilt("area_ha", lambda value: value * 1000, at("Mbour", 2011), frame)
    whole = panel_of(frame)
    for year in range(2013, 2024, 2):
        then, now = panel_of(frame.filter(year >= YEAR)).known_in(year), whole.known_in(year)
        for field in ("values", "yields", "area"):
            np.testing.assert_array_equal(getattr(then, field), getattr(now, field))


@pytest.mark.parametrize("year", [2011, 2023])
@pytest.mark.parametrize("factor", [1000, 10, 0.001])
def test_a_slip_in_a_yield_is_missing_and_named(factor, year):
    panel, joining = joined(spoilt("yield_t_ha", lambda value: value * factor, at("Kolda", year)))
    blank = panel_of(spoilt("yield_t_ha", lambda value: None, at("Kolda", year)))
    np.testing.assert_array_equal(panel.known_in(2024).yields, blank.known_in(2024).yields)
    assert [(one.code, one.place["year"]) for one in joining.caveats] == [("gross-slip", year)]
    np.testing.assert_array_equal(panel.with_slips().known_in(2024).yields, panel.reported)


@pytest.mark.parametrize("factor", [0, 0.02, 0.1])
def test_a_crop_failure_stays(factor):
    poor = spoilt("yield_t_ha", lambda value: value / 2, (pl.col("zone") < "K") & (YEAR == 2014))
    failed = spoilt("yield_t_ha", lambda value: value * factor, at("Kolda", 2020), poor)
    assert not panel_of(failed).slips.any()


@pytest.mark.parametrize("factor", [10, 0.1, 0.01])
@pytest.mark.parametrize(("column", "field"), [("yield_t_ha", "yields"), ("area_ha", "area")])
def test_a_whole_year_in_another_unit_is_missing(column, field, factor):
    panel = panel_of(spoilt(column, lambda value: value * factor, YEAR == 2022))
    blank = panel_of(spoilt(column, lambda value: None, YEAR == 2022))
    np.testing.assert_array_equal(getattr(panel, field), getattr(blank, field))


def test_a_year_in_which_every_crop_fails_stays():
    left = pl.Series(np.random.default_rng(0).uniform(0.01, 0.2, len(FRAME)))
    assert not panel_of(spoilt("yield_t_ha", lambda value: value * left, YEAR == 2022)).slips.any()


def test_a_lone_tenth_is_a_slip_where_no_crop_has_ever_failed():
    steady = FRAME.with_columns(YIELD + 8)
    _, joining = joined(spoilt("yield_t_ha", lambda value: value / 10, at("Kolda", 2023), steady))
    assert [(one.code, one.place["zone"]) for one in joining.caveats] == [("gross-slip", "Kolda")]


@pytest.mark.parametrize(("since", "message"), [(2020, "mix units"), (2011, "can't be in t/ha")])
def test_yields_that_are_largely_in_another_unit_stop_the_run(since, message):
    with pytest.raises(InputError, match=message):
        panel_of(FRAME.with_columns(YIELD * pl.when(since <= YEAR).then(1000).otherwise(1)))


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("pluie_mm", "rain"),
        ("season_rain_index", "rain"),
        ("rain_mm_dry_spell", "dry_spell"),
        ("tmax_c_days_over_30", "heat"),
        ("avg_fapar_p2", "greenness"),
        ("z_neg_prec_p1", None),
        ("season_drought_index", None),
        ("sm_whc", None),
    ],
)
def test_a_name_gives_a_kind_only_where_more_is_more(name, kind):
    assert kind_of(name) == kind


@pytest.mark.parametrize("name", ["spain_wheat", "mexico_maize", "senegal_millet"])
def test_no_year_of_a_real_panel_raises_a_false_alarm(shared_data, name):
    panel, joining = joined(shared_data / "panels" / f"{name}.csv")
    slips = [("ES241", 2004)] if name == "spain_wheat" else []
    assert [(one.place["zone"], one.place["year"]) for one in joining.caveats] == slips
    reasons = {why for y in panel.years[2:] for why in select(panel.known_in(y)).left_out.values()}
    assert reasons <= {"empty-or-constant"}


def test_a_season_that_has_barely_begun_may_be_dry():
    later = [f"rain_mm_m{month:02}" for month in range(7, 11)]
    frame = spoilt("rain_mm_m06", lambda value: value / 40, YEAR == 2024)
    frame = frame.with_columns(pl.when(YEAR < 2024).then(name) for name in later)
    assert joined(frame)[1].caveats == []


def test_a_quantity_that_swings_widely_may_be_nil_everywhere():
    stress = pl.when(YEAR == 2024).then(0).otherwise((YEAR % 5 + 1) ** 2)
    assert joined(FRAME.with_columns(stress=stress))[1].caveats == []


def test_an_index_that_turns_from_percentages_to_fractions_stops_the_run():
    index = (YEAR * 37 + pl.col("zone").rank()) % 99 + 1
    index /= pl.when(YEAR == 2024).then(100).otherwise(1)
    with pytest.raises(InputError, match="vci in org/data0 has 16 figures"):
        panel_of(FRAME.with_columns(vci=index))
