import numpy as np
import polars as pl
import pytest
from msgspec.structs import replace
from polars.testing import assert_frame_equal

import yieldledger
import yieldledger_ml
from tests.ml.panels import TINY, WEATHER, model_of, noise, panel_of
from tests.synthetic import senegal
from yieldledger.errors import InputError
from yieldledger_ml.evaluation.walk import walk
from yieldledger_ml.explaining.attributions import METHODS, attribute
from yieldledger_ml.explaining.drivers import Drivers
from yieldledger_ml.explaining.methods import shapley
from yieldledger_ml.explaining.stability import stability, trials
from yieldledger_ml.forecasters.registry import named
from yieldledger_ml.forecasting import open_model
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
    return model.ensemble(data.panel, YEAR), data.panel


def test_base_and_shap_values_add_up_to_the_published_forecast(research, explained):
    published = yieldledger_ml.forecast("millet", YEAR, workspace=research).zones
    totals = explained.effects.group_by("model", "zone").agg(pl.sum("shap"))
    zones = explained.zones.join(totals, ["model", "zone"], maintain_order="left")
    assert zones["zone"].to_list() == published["zone"].to_list()
    np.testing.assert_allclose(zones["base"] + zones["shap"], published["forecast"], rtol=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_the_planted_driver_leads_and_noise_gets_next_to_nothing(explained, method):
    ranked = explained.importance.sort(method, descending=True)
    sizes = dict(ranked.select("driver", method).rows())
    assert list(sizes)[:2] == ["rain_mm_m08", "tmax_c_m09"]
    assert sizes["noise"] < 0.06 * sizes["rain_mm_m08"]
    assert explained.variables.sort(method)["variable"][-1] == "rain_mm"


def test_saliency_peaks_on_the_planted_month(explained):
    assert explained.saliency.select("feature", "year").row(0) == ("rain_mm_m08", YEAR)


def test_the_papers_network_has_gradients_for_each_year_of_its_sequence(loaded):
    _, panel = loaded
    settings = replace(TINY, stacked=False)
    [fold] = walk(panel, [YEAR], named("paper", settings))
    saliency = attribute(Drivers.of(fold.ensemble, panel.zones), pl.Series(panel.names)).saliency
    assert saliency["year"][0] == YEAR
    assert saliency["feature"][0].startswith("rain_mm_m08")
    assert set(saliency["year"]) == set(range(YEAR - 3, YEAR + 1))


def test_a_dry_august_costs_yield_by_every_method(explained):
    dry = explained.effects.filter(pl.col("departure") < -0.3, driver="rain_mm_m08")
    assert len(dry) >= 4
    assert dry.select(METHODS).to_numpy().max() < -0.03


def test_methods_years_and_seeds_agree_on_a_real_driver(explained):
    assert len(explained.agreement) == 3
    assert explained.agreement["correlation"].min() > 0.95
    assert explained.zones["lime_r2"].min() > 0.8
    refits = explained.stability.filter(model="stack")
    assert refits["change"].to_list() == ["year"] * 4 + ["seed"] * 3
    assert set(refits.filter(change="seed")["first_driver"]) == {"rain_mm_m08"}
    assert refits.filter(change="year")["first_driver"].mode().to_list() == ["rain_mm_m08"]


def test_each_seed_is_a_fit_of_its_own():
    panel = panel_of(senegal(years=6))
    seeds = trials(model_of(panel, "lightgbm"), panel, YEAR, panel.zones).filter(change="seed")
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
    ensemble, _ = loaded

    def explain(zone):
        found = attribute(Drivers.of(ensemble, [zone]), pl.Series([zone]))
        return found.effects

    first, other = explain("kolda"), explain("thies")
    np.random.seed(7)
    assert_frame_equal(explain("kolda"), first, check_exact=True)
    assert not first["shap"].equals(other["shap"])
    assert np.random.random() == np.random.RandomState(7).random()


def test_shap_is_within_five_percent_of_exact_values(loaded):
    ensemble, panel = loaded
    drivers = Drivers.of(ensemble, panel.zones[:4])
    every_coalition = 2 ** len(drivers.predictors)
    exact = shapley(drivers, per_driver=every_coalition).values
    errors = np.abs(shapley(drivers).values - exact).sum(1)
    assert (errors < 0.05 * np.abs(exact).sum(1)).all()


def test_the_base_is_a_season_in_which_every_driver_is_normal(loaded):
    ensemble, panel = loaded
    [ordinary] = ensemble.predict(ensemble.data.anomalies.normals[None])
    np.testing.assert_allclose(shapley(Drivers.of(ensemble, panel.zones)).bases, ordinary, 1e-3)


def test_a_departure_of_rain_is_a_share_of_its_normal(loaded):
    ensemble, _ = loaded
    august = [one.name for one in ensemble.predictors].index("rain_mm_m08")
    rain = senegal().filter(zone="Fatick")["rain_mm_m08"]
    [departures] = Drivers.of(ensemble, ["fatick"]).departures
    assert departures[august] == pytest.approx(rain[-1] / rain[:-1].mean() - 1)


def test_a_zone_with_no_past_is_not_given_the_others_departures():
    frame = senegal(years=8).filter((pl.col("zone") != "Kolda") | (pl.col("year") == YEAR))
    [fold] = walk(panel_of(frame), [YEAR], named("hierarchical"))
    new, old = Drivers.of(fold.ensemble, ["kolda", "mbour"]).departures
    assert (np.isnan(new).all(), np.isnan(old).any()) == (True, False)


def test_a_model_without_predictors_has_a_base_and_no_drivers(workspace, unrendered):
    yieldledger.certify(senegal(years=6).drop(WEATHER).drop_nulls(), "bare")
    yieldledger_ml.train("bare", "yield_t_ha", "bare")
    done = yieldledger_ml.explain("bare", YEAR, "out")
    assert done.effects.is_empty()
    assert done.zones["base"].to_list() == done.zones["forecast"].to_list()


@pytest.mark.parametrize(("first_year", "refits"), [(2021, [2023, 1, 2, 3]), (2023, [])])
def test_stability_refits_only_the_years_that_withdrawals_have_left(research, first_year, refits):
    _, model, _ = open_model("millet", YEAR, research)
    panel = panel_of(senegal().filter(pl.col("year") >= first_year))
    found = stability(trials(model, panel, YEAR, ["kolda"]))
    assert found["value"].to_list() == refits


def test_an_unknown_zone_is_refused_before_anything_is_written(research, tmp_path):
    with pytest.raises(InputError, match='No zone called "Dakar"'):
        yieldledger_ml.explain("millet", YEAR, tmp_path / "out", zone="Dakar", workspace=research)
    assert not (tmp_path / "out").exists()


def test_figures_in_plots_have_no_exponent():
    assert [figure_text(value) for value in (0.2314, 141.2, 1412.0)] == ["0.231", "141", "1410"]
