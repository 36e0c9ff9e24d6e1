import pickle

import numpy as np
import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal

from tests.ml.panels import WEATHER, YIELD, at, panel_of
from yieldledger.errors import InputError
from yieldledger_ml.data.synthetic import senegal
from yieldledger_ml.data.task import Task
from yieldledger_ml.modelling.calibration import national
from yieldledger_ml.modelling.model import fit_model
from yieldledger_ml.modelling.model_files import from_files, to_files
from yieldledger_ml.modelling.network import Network
from yieldledger_ml.modelling.settings import DEFAULTS, Settings
from yieldledger_ml.modelling.walk import last_years, walk

FRAME = senegal(years=14)
TASK = Task("yield_t_ha")


@pytest.fixture(scope="module")
def panel():
    return panel_of(FRAME)


@pytest.fixture(scope="module")
def model(panel):
    return fit_model(panel, TASK, DEFAULTS)


def row_of(outlook, name):
    row = outlook.zones.filter(name=name).row(0, named=True)
    return row | {"width": row["upper"] - row["lower"]}


def test_a_reloaded_model_gives_the_same_forecasts_and_verdict(model, panel):
    reloaded = from_files(to_files(model))
    assert_frame_equal(*(m.outlook(panel, 2024).zones for m in (model, reloaded)), check_exact=True)
    assert reloaded.verdict == model.verdict


def test_files_are_plain_data_and_depend_on_the_seed_alone(panel):
    shuffled = panel_of(FRAME.select(reversed(FRAME.columns)).reverse())
    files = to_files(fit_model(panel, TASK, DEFAULTS, through=2014))
    assert files == to_files(fit_model(shuffled, TASK, DEFAULTS, through=2014, mapper=map))
    assert {name.rpartition(".")[2] for name in files} == {"json", "txt", "safetensors"}


def test_a_later_format_is_refused(model):
    with pytest.raises(InputError, match="format 2"):
        from_files(to_files(model) | {"model.json": b'{"format": 2}'})


def test_a_dry_august_raises_the_chance_of_a_shortfall(model, panel):
    wet = FRAME.with_columns(
        rain_mm_m08=pl.when(at("Louga", 2024)).then(130).otherwise("rain_mm_m08")
    )
    dry, rainy = (row_of(model.outlook(one, 2024), "Louga") for one in (panel, panel_of(wet)))
    assert dry["p_below_90"] > 5 * rainy["p_below_90"]
    assert dry["forecast"] < 0.8 * rainy["forecast"]
    inputs = model.stack.inputs(panel, 2024)
    august = [feature.name for feature in inputs.features].index("rain_mm_m08")
    assert np.abs(model.stack.linear.weights).argmax() == august - 3
    rain = FRAME.filter(zone="Louga")["rain_mm_m08"]
    assert inputs.departures[panel.zones.index("louga"), august] == pytest.approx(
        rain[-1] / rain[:-1].mean() - 1
    )


def test_the_national_figure_is_weighted_by_the_latest_area(model, panel):
    outlook = model.outlook(panel, 2024)
    rows = outlook.zones.join(FRAME.filter(year=2023), left_on="name", right_on="zone")
    assert outlook.national.weighted_by_area
    assert outlook.national.forecast == pytest.approx(
        np.average(rows["forecast"], weights=rows["area_ha"])
    )


def test_a_higher_level_widens_every_interval(model, panel):
    usual, wide = (model.outlook(panel, 2024, level).zones for level in (0.8, 0.95))
    assert ((wide["lower"] < usual["lower"]) & (wide["upper"] > usual["upper"])).all()


def test_missing_months_are_named_and_widen_the_interval_and_are_no_drought(model, panel):
    late = pl.selectors.ends_with("m08", "m09", "m10")
    frame = FRAME.with_columns(pl.when(~at("Sédhiou", 2024)).then(late))
    outlook = model.outlook(panel_of(frame), 2024)
    assert list(outlook.stale) == ["Sédhiou"]
    assert "rain_mm_m08" in outlook.stale["Sédhiou"]
    row = row_of(outlook, "Sédhiou")
    assert row["forecast"] == pytest.approx(row["last5"], rel=0.15)
    assert row["width"] > 1.2 * row_of(model.outlook(panel, 2024), "Sédhiou")["width"]


def test_a_season_without_data_widens_the_national_interval(model, panel):
    unseen = panel_of(FRAME.filter(pl.col("year") < 2024))
    wide, usual = (model.outlook(one, 2024).national for one in (unseen, panel))
    assert wide.upper - wide.lower > 1.5 * (usual.upper - usual.lower)


def test_one_lucky_year_does_not_narrow_the_national_interval(model, panel):
    rows = model.outlook(panel, 2024).zones
    lucky = model.record.filter(year=2023).with_columns(observed="stack")
    short, usual = (national(rows, record) for record in (lucky, model.record))
    assert short.upper - short.lower > 0.8 * (usual.upper - usual.lower)


def test_nothing_falls_short_of_a_normal_of_zero(model):
    barren = FRAME.with_columns(YIELD * (pl.col("zone") != "Louga"))
    row = row_of(model.outlook(panel_of(barren), 2024), "Louga")
    assert (row["p_good"], row["p_below_90"], row["p_below_75"]) == (1, 0, 0)


def test_new_zones_and_short_histories_get_wider_intervals(model):
    twin = FRAME.filter(zone="Kaolack")
    young = twin.tail(2).with_columns(zone=pl.lit("Young"))
    new = twin.tail(1).with_columns(zone=pl.lit("New"))
    outlook = model.outlook(panel_of(pl.concat([FRAME, young, new])), 2024)
    rows = [row_of(outlook, name) for name in ("Kaolack", "Young", "New")]
    assert rows[0]["width"] < rows[1]["width"] < rows[2]["width"]
    assert rows[2]["lower"] < FRAME["yield_t_ha"].mean() < rows[2]["upper"]
    assert (outlook.new_zones, rows[2]["p_good"], outlook.national.zones) == (["New"], None, 17)


def test_a_zone_that_ended_long_ago_is_named_and_not_forecast(model):
    frame = FRAME.filter((pl.col("zone") != "Mbour") | (pl.col("year") < 2016))
    outlook = model.outlook(panel_of(frame), 2024)
    assert outlook.lapsed_zones == ["Mbour"]
    assert "Mbour" not in outlook.zones["name"]


def test_a_zone_withdrawn_since_training_leaves_the_others_their_intervals(model):
    zones = model.outlook(panel_of(FRAME.filter(pl.col("zone") != "Mbour")), 2024).zones
    assert (zones["upper"] > zones["lower"]).sum() == 15


def test_what_is_no_forecast_is_refused(model, panel):
    with pytest.raises(InputError, match="has seen harvests through 2023"):
        model.outlook(panel, 2023)
    with pytest.raises(InputError, match="too early to forecast 2030"):
        model.outlook(panel, 2030)
    with pytest.raises(InputError, match="no longer has any yield before 2024"):
        model.outlook(panel_of(senegal(years=2, last_year=2025)), 2024)
    with pytest.raises(InputError, match="at least 3 years, and there are 2 through 2012"):
        fit_model(panel, TASK, DEFAULTS, through=2012)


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


def test_every_part_of_the_papers_network_is_trained_and_reaches_the_forecast(model, panel):
    network = model.stack.network
    fresh = Network(network.reconstruct.out_features, DEFAULTS)
    for part in ("embed", "lstm", "encoder", "alone", "stacked", "reconstruct"):
        before, after = (next(getattr(one, part).parameters()) for one in (fresh, network))
        assert not torch.equal(before, after), part
    values = torch.tensor(model.stack.inputs(panel, 2024).values, requires_grad=True)
    trees = torch.zeros(len(values), 4, requires_grad=True)
    by_step, by_tree = torch.autograd.grad(
        model.stack.forward(values, trees)[:, 0].sum(), [values, trees]
    )
    assert by_step.abs().sum((0, 2)).all()
    assert by_tree.abs().sum(0).all()


def test_each_setting_changes_the_forecast_and_folds_can_be_sent_to_workers():
    panel = panel_of(senegal(years=6))
    variants = [
        {},
        {"temporal": "lstm"},
        {"temporal": "transformer"},
        {"stacked": False},
        {"seed": 1},
    ]
    folds = [walk(panel, [2023], Settings(**variant))[0] for variant in variants]
    assert len({tuple(fold.rows["stack"]) for fold in folds}) == len(variants)
    stack = pickle.loads(pickle.dumps(folds[0].stack))
    assert (
        stack.predict(stack.inputs(panel, 2023).values).tolist() == folds[0].rows["stack"].to_list()
    )


def test_settings_out_of_range_are_refused():
    with pytest.raises(InputError, match="temporal_layers must be from 1 to 8"):
        Settings(temporal_layers=0)


def test_years_that_tuned_the_settings_are_not_scored(panel):
    tuned = Settings(tuned_through=2015)
    assert fit_model(panel, TASK, tuned, through=2017).verdict.naive.by_year.pairs == 2
    with pytest.raises(InputError, match="tuned on the years through 2015"):
        fit_model(panel, TASK, tuned, through=2015)
    with pytest.raises(InputError, match="from 1 to 8"):
        last_years(panel, 9, tuned.tuned_through)
