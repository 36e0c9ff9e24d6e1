from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import yieldledger
import yieldledger_ml
from tests.ml.panels import WEATHER, noise, panel_of
from yieldledger.errors import InputError
from yieldledger_ml.data.synthetic import senegal
from yieldledger_ml.explaining.attributions import METHODS, attribute
from yieldledger_ml.explaining.drivers import Breakdown, Driver
from yieldledger_ml.explaining.shapley import shapley
from yieldledger_ml.explaining.stability import stability, trials
from yieldledger_ml.forecasting import open_model
from yieldledger_ml.modelling.inputs import LAST_YIELD
from yieldledger_ml.modelling.settings import DEFAULTS
from yieldledger_ml.modelling.walk import walk
from yieldledger_ml.plotting import figure_text

YEAR = 2024


@pytest.fixture(scope="module")
def research(tmp_path_factory):
    """A workspace with a model of the synthetic panel, plus noise, a soil figure and a gap."""
    workspace = yieldledger.init("research", tmp_path_factory.mktemp("research"))
    frame = senegal().with_columns(zone=pl.col("zone").replace("Louga", "=$L^{ouga$"))
    gap = (pl.col("zone") == "Kolda") & (pl.col("year") == YEAR)
    frame = frame.with_columns(
        noise=noise(frame),
        clay=pl.col("zone").str.len_chars(),
        rain_mm_m07=pl.when(~gap).then("rain_mm_m07"),
    )
    yieldledger.certify(frame, "millet", workspace=workspace)
    yieldledger_ml.train("millet", "yield_t_ha", "millet", workspace=workspace)
    return workspace


@pytest.fixture(scope="module")
def explained(research, tmp_path_factory):
    return yieldledger_ml.explain(
        "millet", YEAR, tmp_path_factory.mktemp("out"), workspace=research
    )


@pytest.fixture(scope="module")
def loaded(research):
    _, model, data = open_model("millet", YEAR, research)
    return model.stack, data.panel


def test_base_and_shap_values_add_up_to_the_published_forecast(research, explained):
    published = yieldledger_ml.forecast("millet", YEAR, workspace=research).zones
    totals = explained.effects.group_by("model", "zone").agg(pl.sum("shap"))
    zones = explained.zones.join(totals, ["model", "zone"], maintain_order="left")
    stack, network = zones.filter(model="stack"), zones.filter(model="network")
    assert stack["zone"].to_list() == published["zone"].to_list()
    np.testing.assert_allclose(stack["base"] + stack["shap"], published["forecast"], rtol=1e-5)
    np.testing.assert_allclose(network["base"] + network["shap"], network["forecast"], rtol=1e-5)
    assert (stack["forecast"] != network["forecast"]).all()


@pytest.mark.parametrize("model", ["stack", "network"])
@pytest.mark.parametrize("method", METHODS)
def test_the_planted_driver_leads_and_noise_gets_next_to_nothing(explained, model, method):
    ranked = explained.importance.filter(model=model).sort(method, descending=True)
    sizes = dict(ranked.select("driver", method).rows())
    assert list(sizes)[:2] == ["rain_mm_m08", "tmax_c_m09"]
    assert sizes["noise"] < 0.06 * sizes["rain_mm_m08"]
    assert explained.variables.filter(model=model).sort(method)["variable"][-1] == "rain_mm"


def test_saliency_peaks_on_the_planted_month_of_the_forecast_year(explained):
    for saliency in explained.saliency.partition_by("model"):
        assert saliency.select("feature", "year").row(0) == ("rain_mm_m08", YEAR)
        assert set(saliency["year"]) == set(range(YEAR - 3, YEAR + 1))


def test_a_dry_august_costs_yield_by_every_method(explained):
    dry = explained.effects.filter(pl.col("departure") < -0.3, driver="rain_mm_m08")
    assert len(dry) >= 4
    assert dry.select(METHODS).to_numpy().max() < -0.03


def test_methods_years_and_seeds_agree_on_a_real_driver(explained):
    assert len(explained.agreement) == 7
    assert explained.agreement["correlation"].min() > 0.95
    assert explained.zones["lime_r2"].min() > 0.8
    refits = explained.stability.filter(model="stack")
    assert refits["change"].to_list() == ["year"] * 4 + ["seed"] * 3
    assert set(refits.filter(change="seed")["first_driver"]) == {"rain_mm_m08"}
    assert refits.filter(change="year")["first_driver"].mode().to_list() == ["rain_mm_m08"]
    seeds = pl.read_csv(explained.folder / "refits.csv").filter(model="stack", change="seed")
    assert seeds.filter(driver="rain_mm_m08")["shap"].n_unique() == 3


def test_it_writes_data_and_plots_in_which_names_stay_text(explained):
    plots = {path.stem for path in explained.folder.glob("*.png")}
    assert plots == {
        *("shap", "shap_zones", "zone", "saliency", "stability", "agreement"),
        *("parity", "residuals", "qq", "bland_altman", "models"),
    }
    effects = pl.read_csv(explained.folder / "effects.csv")
    assert_frame_equal(effects.drop("zone"), explained.effects.drop("zone"))
    assert effects["zone"][0] == "'=$L^{ouga$"


def test_explaining_a_then_b_then_a_gives_a_twice(loaded):
    stack, panel = loaded

    def explain(zone):
        found = attribute(stack, Breakdown.of(stack, panel, YEAR, [zone]), pl.Series([zone]), YEAR)
        return found.effects

    first, other = explain("kolda"), explain("thies")
    np.random.seed(7)
    assert_frame_equal(explain("kolda"), first, check_exact=True)
    assert not first["shap"].equals(other["shap"])
    assert np.random.random() == np.random.RandomState(7).random()


def test_shap_is_within_five_percent_of_exact_values(loaded):
    stack, panel = loaded
    breakdown = Breakdown.of(stack, panel, YEAR, panel.zones[:4])
    every_coalition = 2 ** len(breakdown.drivers)
    exact = shapley(stack.predict, breakdown, per_driver=every_coalition).values
    errors = np.abs(shapley(stack.predict, breakdown).values - exact).sum(1)
    assert (errors < 0.05 * np.abs(exact).sum(1)).all()


def test_the_base_is_a_season_in_which_every_driver_is_normal(loaded):
    stack, panel = loaded
    breakdown = Breakdown.of(stack, panel, YEAR, panel.zones)
    for zone in breakdown.zones:
        [ordinary] = breakdown.mixed(zone, np.zeros((1, len(breakdown.drivers))))
        np.testing.assert_allclose(ordinary[:, LAST_YIELD:], 0, atol=1e-5)


def test_removing_a_month_takes_it_out_of_the_season_total_too(loaded):
    stack, panel = loaded
    zone = panel.zones.index("fatick")
    breakdown = Breakdown.of(stack, panel, YEAR, ["fatick"])
    kept = [[driver != Driver("tmax_c", 9) for driver in breakdown.drivers]]
    values = panel.values.copy()
    values[:, -1, [p.name == "tmax_c_m09" for p in panel.predictors]] = np.nan
    without = stack.inputs(replace(panel, values=values), YEAR).values[zone]
    np.testing.assert_allclose(breakdown.mixed(zone, np.array(kept, float))[0], without, atol=0.02)


def test_a_model_without_predictors_is_explained_by_its_history():
    panel = panel_of(senegal(years=8).drop(WEATHER))
    [fold] = walk(panel, [2023], DEFAULTS)
    breakdown = Breakdown.of(fold.stack, panel, 2023, panel.zones)
    found = attribute(fold.stack, breakdown, pl.Series(panel.names), 2023)
    assert set(found.importance["driver"]) == {"last_yield", "earlier_years"}


@pytest.mark.parametrize(("first_year", "refits"), [(2021, [2023, 1, 2, 3]), (2023, [])])
def test_stability_refits_only_the_years_that_withdrawals_have_left(research, first_year, refits):
    _, model, _ = open_model("millet", YEAR, research)
    panel = panel_of(senegal().filter(pl.col("year") >= first_year))
    found = stability(trials(model, panel, YEAR, pl.Series(["kolda"])))
    assert found.filter(model="stack")["value"].to_list() == refits


def test_an_unknown_zone_is_refused_before_anything_is_written(research, tmp_path):
    with pytest.raises(InputError, match="No zone called Dakar"):
        yieldledger_ml.explain("millet", YEAR, tmp_path / "out", zone="Dakar", workspace=research)
    assert not (tmp_path / "out").exists()


def test_figures_in_plots_have_no_exponent():
    assert [figure_text(value) for value in (0.2314, 141.2, 1412.0)] == ["0.231", "141", "1410"]
