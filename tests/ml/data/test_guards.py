import polars as pl
import pytest

from tests.ml.panels import YIELD, at, noise, panel_of
from tests.synthetic import senegal
from yieldledger_ml.data.guards import select

FRAME = senegal(years=12)
SPREAD = FRAME["yield_t_ha"].std()


def selection(frame, **options):
    return select(panel_of(frame, **options).known_in(2024))


@pytest.mark.parametrize(
    ("name", "column", "reason"),
    [
        ("production_t", YIELD * pl.col("area_ha"), "figure-of-the-harvest"),
        ("area_lost_ha", 500 + 50 * noise(FRAME), "figure-of-the-harvest"),
        ("output", YIELD * pl.col("area_ha"), "yield-times-area"),
        ("signal", YIELD + 0.2 * SPREAD * noise(FRAME), "copy-of-the-yield"),
        ("signal", YIELD + 0.9 * SPREAD * noise(FRAME), "copy-of-the-yield"),
        ("signal", 1000 * (YIELD + 0.3 * SPREAD * noise(FRAME)), "copy-of-the-yield"),
        ("signal_m09", YIELD + 0.2 * SPREAD * noise(FRAME), "copy-of-the-yield"),
        ("yield_anomaly", YIELD + 2 * SPREAD * noise(FRAME), "figure-of-the-harvest"),
        ("gap", YIELD - YIELD.mean().over("zone"), "copy-of-the-yield"),
        ("score", ((YIELD - YIELD.mean()) / YIELD.std()).over("zone"), "copy-of-the-yield"),
        ("line", pl.int_range(pl.len()), "an-identifier"),
        ("source_row", noise(FRAME).rank(), "an-identifier"),
    ],
)
def test_a_column_that_gives_the_answer_away_is_left_out_and_named(name, column, reason):
    found = selection(FRAME.with_columns(column.alias(name)))
    assert found.left_out == {name: reason}
    assert found.varying == selection(FRAME).varying


@pytest.mark.parametrize("names", [["sup_ha"], ["area_sown", "area_total"]])
def test_production_is_found_through_an_area_that_weights_nothing(names):
    area = 1000 * (0.3 * noise(FRAME)).exp()
    frame = FRAME.drop("area_ha").with_columns(output=YIELD * area, **dict.fromkeys(names, area))
    assert selection(frame).left_out == {"output": "yield-times-area"}


def test_a_slip_in_the_yields_does_not_hide_a_copy():
    slipped = pl.when(at("Kolda", 2015)).then(30 * YIELD).otherwise(YIELD)
    frame = FRAME.with_columns(signal=YIELD + 0.2 * SPREAD * noise(FRAME), yield_t_ha=slipped)
    assert "signal" in selection(frame).left_out


def test_a_strong_driver_is_no_leak():
    driver = noise(FRAME, 1)
    level = YIELD.mean().over("zone")
    frame = FRAME.with_columns(
        moisture=driver, yield_t_ha=level + 0.1 * driver + 0.03 * noise(FRAME)
    )
    assert selection(frame).left_out == {}


def test_an_analyst_can_vouch_for_a_column():
    assert selection(FRAME.with_columns(survey=YIELD), trust=["survey"]).left_out == {}


def test_a_cut_off_leaves_out_what_has_no_date_and_keeps_what_is_static():
    frame = FRAME.with_columns(drought_index=noise(FRAME), clay=pl.col("zone").str.len_chars())
    found = selection(frame, until="07-31")
    assert list(found.left_out) == ["drought_index"]
    assert [predictor.name for predictor in found.static] == ["clay"]
    assert {predictor.month for predictor in found.varying} == {6, 7}


def test_a_driver_that_explains_most_of_like_zones_yields_is_no_leak():
    driver = noise(FRAME, 1)
    frame = FRAME.with_columns(moisture=driver, yield_t_ha=2 + 0.3 * driver + 0.1 * noise(FRAME))
    assert selection(frame).left_out == {}


AREA = pl.col("area_ha")
REGION = pl.col("zone").str.len_chars() % 3
UNKNOWN_WEIGHT = pl.col("zone").rank("dense") ** 2


@pytest.mark.parametrize("year", [2016, 2024])
@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("national_mean_t_ha", YIELD.mean().over("year").round(3)),
        ("signal", 1000 * ((YIELD * AREA).sum() / AREA.sum()).over("year")),
        ("signal", YIELD.mean().over("year", REGION)),
        ("signal", ((YIELD * AREA).sum() / AREA.sum()).over("year", REGION)),
        ("signal", ((YIELD.sum() - YIELD) / 15).over("year")),
        ("signal_m09", YIELD.mean().over("year")),
    ],
)
def test_a_mean_of_the_years_yields_is_a_leak(name, column, year):
    known = panel_of(FRAME.with_columns(column.alias(name))).known_in(year)
    assert select(known).left_out == {name: "mean-of-the-yields"}


@pytest.mark.parametrize(
    "column",
    [
        ((YIELD * UNKNOWN_WEIGHT).mean() / UNKNOWN_WEIGHT.mean()).over("year"),
        YIELD.mean().over("year") - YIELD.mean(),
        YIELD.median().over("year"),
    ],
)
def test_so_is_a_mean_with_other_weights_or_as_an_anomaly(column):
    assert selection(FRAME.with_columns(signal=column)).left_out == {"signal": "mean-of-the-yields"}


def test_weather_that_all_zones_share_is_no_leak():
    shared = FRAME.with_columns(monsoon=pl.col("rain_mm_m08").mean().over("year") - 200)
    shared = shared.with_columns(yield_t_ha=YIELD + 0.05 * (pl.col("year") * 2.0).sin())
    assert selection(shared).left_out == {}
