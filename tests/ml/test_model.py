import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.ml.panels import WEATHER, YIELD, at, model_of, panel_of
from tests.synthetic import senegal
from yieldledger import InputError
from yieldledger_ml.data.task import Task
from yieldledger_ml.evaluation.walk import last_years
from yieldledger_ml.forecasters.registry import named
from yieldledger_ml.forecasters.settings import Settings
from yieldledger_ml.model import TrainedModel, fit_model

FRAME = senegal(years=14)
TASK = Task("yield_t_ha")


@pytest.fixture(scope="module")
def panel():
    return panel_of(FRAME)


@pytest.fixture(scope="module")
def model(panel):
    return model_of(panel)


def row_of(outlook, name):
    row = outlook.zones.filter(name=name).row(0, named=True)
    return row | {"width": row["upper"] - row["lower"]}


def test_a_reloaded_model_gives_the_same_forecasts_and_verdict(model, panel):
    reloaded = TrainedModel.from_files(model.to_files())
    assert_frame_equal(*(m.predict(panel, 2024).zones for m in (model, reloaded)), check_exact=True)
    assert reloaded.verdict == model.verdict


def test_files_are_plain_data_and_depend_on_the_seed_alone(panel):
    shuffled = panel_of(FRAME.select(reversed(FRAME.columns)).reverse())
    files = model_of(panel, through=2014).to_files()
    assert files == model_of(shuffled, through=2014, mapper=map).to_files()
    assert {name.rpartition(".")[2] for name in files} <= {"json", "txt", "safetensors"}


def test_a_later_format_is_refused(model):
    with pytest.raises(InputError, match="format 3"):
        TrainedModel.from_files(model.to_files() | {"model.json": b'{"format": 3}'})


def test_a_dry_august_raises_the_chance_of_a_shortfall(model, panel):
    wet = FRAME.with_columns(
        rain_mm_m08=pl.when(at("Louga", 2024)).then(130).otherwise("rain_mm_m08")
    )
    dry, rainy = (row_of(model.predict(one, 2024), "Louga") for one in (panel, panel_of(wet)))
    assert dry["p_below_90"] > 5 * rainy["p_below_90"]
    assert dry["forecast"] < 0.85 * rainy["forecast"]


def test_a_higher_level_widens_every_interval(model, panel):
    usual, wide = (model.predict(panel, 2024, level).zones for level in (0.8, 0.95))
    assert ((wide["lower"] < usual["lower"]) & (wide["upper"] > usual["upper"])).all()


def test_missing_months_are_named_and_widen_the_interval_and_are_no_drought(model, panel):
    late = pl.selectors.ends_with("m08", "m09", "m10")
    frame = FRAME.with_columns(pl.when(~at("Sédhiou", 2024)).then(late))
    outlook = model.predict(panel_of(frame), 2024)
    assert list(outlook.stale) == ["Sédhiou"]
    assert "rain_mm_m08" in outlook.stale["Sédhiou"]
    row = row_of(outlook, "Sédhiou")
    assert row["forecast"] == pytest.approx(row["last5"], rel=0.15)
    assert row["width"] > 1.2 * row_of(model.predict(panel, 2024), "Sédhiou")["width"]


def test_a_season_without_data_widens_the_national_interval(model, panel):
    unseen = panel_of(FRAME.filter(pl.col("year") < 2024))
    wide, usual = (model.predict(one, 2024).national for one in (unseen, panel))
    assert wide.upper - wide.lower > 1.5 * (usual.upper - usual.lower)


def test_a_zone_that_never_harvested_anything_has_no_chance_of_a_good_year(model):
    barren = FRAME.with_columns(YIELD * (pl.col("zone") != "Louga"))
    row = row_of(model.predict(panel_of(barren), 2024), "Louga")
    assert (row["p_good"], row["p_below_90"], row["p_below_75"]) == (None, None, None)


def test_a_slip_reaches_no_normal_chance_or_total():
    slipped = FRAME.with_columns(YIELD * pl.when(at("Kolda", 2023)).then(1000).otherwise(1))
    without = FRAME.with_columns(pl.when(~at("Kolda", 2023)).then(YIELD))
    ours, clean = (
        model_of(p, "hierarchical").predict(p, 2024) for p in map(panel_of, (slipped, without))
    )
    assert_frame_equal(ours.zones.drop("area"), clean.zones.drop("area"))
    assert ours.verdict == clean.verdict
    assert ours.national.normal == pytest.approx(clean.national.normal, rel=0.01)
    assert ours.national.upper == pytest.approx(clean.national.upper, rel=0.01)


def test_new_zones_and_short_histories_get_wider_intervals(model):
    twin = FRAME.filter(zone="Kaolack")
    young = twin.tail(2).with_columns(zone=pl.lit("Young"))
    new = twin.tail(1).with_columns(zone=pl.lit("New"))
    outlook = model.predict(panel_of(pl.concat([FRAME, young, new])), 2024)
    rows = [row_of(outlook, name) for name in ("Kaolack", "Young", "New")]
    assert rows[0]["width"] < rows[1]["width"] < rows[2]["width"]
    assert rows[2]["lower"] < FRAME["yield_t_ha"].mean() < rows[2]["upper"]
    assert (outlook.new_zones, rows[2]["p_good"], outlook.national.zones) == (["New"], None, 17)


def test_a_zone_that_ended_long_ago_is_named_and_not_forecast(model):
    frame = FRAME.filter((pl.col("zone") != "Mbour") | (pl.col("year") < 2016))
    outlook = model.predict(panel_of(frame), 2024)
    assert outlook.lapsed_zones == ["Mbour"]
    assert "Mbour" not in outlook.zones["name"]


def test_a_zone_withdrawn_since_training_leaves_the_others_their_intervals(model):
    zones = model.predict(panel_of(FRAME.filter(pl.col("zone") != "Mbour")), 2024).zones
    assert (zones["upper"] > zones["lower"]).sum() == 15


def test_what_is_no_forecast_is_refused(model, panel):
    with pytest.raises(InputError, match="has seen harvests through 2023"):
        model.predict(panel, 2023)
    with pytest.raises(InputError, match="too early to forecast 2030"):
        model.predict(panel, 2030)
    with pytest.raises(InputError, match="no longer has any yield before 2024"):
        model.predict(panel_of(senegal(years=2, last_year=2025)), 2024)
    with pytest.raises(InputError, match="at least 3 years, and there are 2 through 2012"):
        model_of(panel, through=2012)


def test_the_open_year_has_predictors_of_its_own_and_no_yield(panel):
    assert panel.open_year == 2024
    assert panel_of(FRAME.drop_nulls()).open_year is None
    static = FRAME.drop(WEATHER).with_columns(clay=YIELD.mean().over("zone"))
    assert panel_of(static).open_year is None


@pytest.mark.parametrize(
    ("last_yield", "last_month", "expected"),
    [(2023, "2024-12", 2024), (2023, "2025-04", 2025), (2024, "2024-12", 2025)],
)
def test_a_season_that_has_barely_begun_gives_way_to_one_without_yields(
    last_yield, last_month, expected
):
    months = [f"{year}-{month:02}" for year in range(2019, 2026) for month in range(1, 13)]
    dates = [f"{month}-01" for month in months if month <= last_month]
    rain = pl.DataFrame({"zone": "Kolda", "date": dates, "rain_mm": np.arange(len(dates)) + 0.5})
    yields = pl.DataFrame({"zone": "Kolda", "year": range(2020, last_yield + 1), "yield_t_ha": 1.5})
    assert panel_of(yields, rain, months="11-06").open_year == expected


def test_settings_out_of_range_are_refused():
    with pytest.raises(InputError, match="temporal_layers must be from 1 to 8"):
        Settings(temporal_layers=0)


def test_years_that_tuned_the_settings_are_not_scored(panel):
    tuned = Settings(tuned_through=2015)
    assert (
        fit_model(
            panel, TASK, named("hierarchical"), tuned, through=2017
        ).verdict.naive.by_year.pairs
        == 2
    )
    with pytest.raises(InputError, match="tuned on the years through 2015"):
        fit_model(panel, TASK, named("hierarchical"), tuned, through=2015)
    with pytest.raises(InputError, match="from 1 to 8"):
        last_years(panel, 9, tuned.tuned_through)
