"""The hierarchical model on synthetic panels whose truth is known, and its algebra done densely."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import linalg, stats

from yieldledger_ml.data.panel import Panel, Predictor
from yieldledger_ml.data.season import Season
from yieldledger_ml.evaluation.walk import walk
from yieldledger_ml.forecasters.hierarchical import HIERARCHICAL
from yieldledger_ml.forecasters.hierarchical.mixed import Effect, MixedModel, Posterior, Prior

VARIANCES = {"noise": 0.3, "spell": 0.6, "slope": 0.2}


def mixed_model(zones, years):
    random, time = np.random.default_rng(0), np.arange(years)
    local = {"noise": np.eye(years), "spell": 0.8 ** np.abs(time[:, None] - time)}
    design = random.normal(size=(zones, years, 3))
    own = sum(VARIANCES[name] * covariance for name, covariance in local.items())
    target = random.multivariate_normal(np.zeros(years), own, zones) + design @ [0.5, -0.4, 0.4]
    target[random.random(target.shape) < 0.2] = target[:, -1] = np.nan
    return MixedModel.of(target, local, [Effect(design, {"slope": np.eye(3)})])


def dense_covariance(model, variances):
    design = model.design.reshape(-1, 3)
    own = sum(variances[name] * linalg.block_diag(*blocks) for name, blocks in model.local.items())
    return own + variances["slope"] * design @ design.T


def test_the_posterior_is_the_dense_one():
    model = mixed_model(5, 8)
    seen, covariance = ~np.isnan(model.target.ravel()), dense_covariance(model, VARIANCES)
    dual = np.linalg.solve(covariance[seen][:, seen], model.target.ravel()[seen])
    posterior = Posterior(model, VARIANCES)
    forecast = posterior.local_forecast(model.target) + model.design[:, -1] @ posterior.weights
    assert forecast == pytest.approx((covariance[:, seen] @ dual).reshape(5, 8)[:, -1])


def test_the_score_is_the_gradient_of_the_marginal_likelihood():
    model = mixed_model(5, 8)
    seen = ~np.isnan(model.target.ravel())

    def likelihood(name, step):
        covariance = dense_covariance(model, VARIANCES | {name: VARIANCES[name] * np.exp(step)})
        return stats.multivariate_normal(cov=covariance[seen][:, seen]).logpdf(
            model.target.ravel()[seen]
        )

    gradient = [(likelihood(name, 1e-5) - likelihood(name, -1e-5)) / 2e-5 for name in VARIANCES]
    score, _ = Posterior(model, VARIANCES).score_and_information([*VARIANCES])
    assert score == pytest.approx(gradient, abs=1e-5)


def test_variances_are_learnt_from_a_prior_far_from_them():
    learnt = mixed_model(200, 20).learn(Prior([*VARIANCES], np.log([2, 0.1, 0.2]), 4 * np.eye(3)))
    assert [learnt["noise"], learnt["spell"]] == pytest.approx([0.3, 0.6], rel=0.15)


def panel_of(yields, readings=None, name="x", **fields):
    """The last year is the one to forecast."""
    zones, none = tuple(map(str, range(len(yields)))), np.zeros(yields.shape, bool)
    values = np.empty((*yields.shape, 0)) if readings is None else np.dstack([readings])
    predictors = tuple(Predictor(f"{name}{index or ''}", 7) for index in range(values.shape[2]))
    area = np.full(yields.shape, np.nan)
    return Panel(
        zones, zones, 2000, None, yields, none, none, area, predictors, values, Season(), **fields
    )


def last_year(panel):
    return walk(panel, [int(panel.years[-1])], HIERARCHICAL, map)[0].ensemble


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def test_it_follows_the_last_yield_where_yields_wander_and_the_mean_where_they_dont():
    wandering, steady = 5 + 0.2 * normal(30, 20).cumsum(1), 5 + 0.2 * normal(30, 20)
    assert np.abs(last_year(panel_of(wandering)).forecast() - wandering[:, -2]).mean() < 0.08
    assert np.abs(last_year(panel_of(steady)).forecast() - 5).mean() < 0.06


def test_it_follows_an_office_that_has_begun_to_repeat_its_figures():
    yields = 5 + 0.5 * normal(30, 20)
    yields[:, 16:] = yields[:, [15]] + 0.01 * normal(30, 4)
    assert np.abs(last_year(panel_of(yields)).forecast() - yields[:, -2]).mean() < 0.1


@pytest.mark.parametrize(("name", "sign"), [("ndvi", 1), ("rain_mm", 1), ("tmax_c", -1)])
def test_agronomy_gives_the_sign_until_the_data_says_otherwise(name, sign):
    def slope(yields, readings):
        ensemble = last_year(panel_of(yields, readings, name))
        change = np.resize([1, -1], len(yields))
        more, less = ensemble.predict(20.0 + np.stack([change, -change])[..., None])
        return ((more - less) / change).mean() / 2

    unrelated = np.tile([[5.0, 5.2, 5.2, 5.0, 5.1], [19, 19, 21, 21, 20]], (2, 1, 1)).swapaxes(0, 1)
    assert sign * slope(*unrelated) > 0
    readings = 20 + normal(30, 20)
    yields = 5 - sign * 0.3 * (readings - 20) + 0.3 * normal(30, 20, seed=1)
    assert slope(yields, readings) == pytest.approx(-sign * 0.3, rel=0.25)


def test_a_signal_is_found_among_more_predictors_than_it_keeps_weights_for():
    season = normal(30, 20)
    readings = season[..., None] + normal(30, 20, 150, seed=1)
    yields = 5 + 0.4 * season + 0.1 * normal(30, 20, seed=2)
    assert np.abs(last_year(panel_of(yields, readings)).forecast() - yields[:, -1]).mean() < 0.15


def test_a_small_producer_is_forecast_as_closely_as_a_large_one():
    sizes = np.geomspace(50, 500_000, 20)
    tonnes = sizes[:, None] * (1 + 0.1 * normal(20, 15))
    forecast = last_year(panel_of(tonnes, measures="production")).forecast()
    assert forecast == pytest.approx(sizes, rel=0.15)


def test_inherited_yields_set_a_zones_level_and_move_no_other():
    yields = np.linspace(2, 4, 10)[:, None] + 0.2 * normal(10, 15)
    heirs = panel_of(np.vstack([yields, yields[[9] * 5]]))
    inherited = np.arange(15)[:, None].repeat(15, 1) >= 10
    forecast = last_year(replace(heirs, inherited=inherited)).forecast()
    assert forecast[10:] == pytest.approx(forecast[9], abs=0.05)
    assert forecast[:10] == pytest.approx(last_year(panel_of(yields)).forecast(), abs=0.05)


def test_the_unit_of_the_yields_changes_nothing():
    readings = normal(12, 12)
    yields = 3 + 0.2 * readings + 0.2 * normal(12, 12, seed=1)
    tonnes, kilograms = (last_year(panel_of(k * yields, readings)).forecast() for k in (1, 1000))
    assert kilograms == pytest.approx(1000 * tonnes, rel=1e-5)


def test_a_zone_without_readings_shares_the_others_good_season():
    season = normal(1, 20) + 0.5 * normal(20, 20, seed=1)
    season[:, -1] = 2
    yields = 5 + 0.4 * season + 0.1 * normal(20, 20, seed=2)
    season[0, -1] = np.nan
    assert last_year(panel_of(yields, season)).forecast()[0] == pytest.approx(5.8, abs=0.2)


def test_a_response_that_levels_off_is_not_taken_for_a_line():
    season = normal(30, 25)
    season[:, -1] = np.linspace(-2, 2, 30)
    yields = 5 + np.tanh(3 * season) + 0.1 * normal(30, 25, seed=1)
    line = np.polyval(np.polyfit(season.ravel(), yields.ravel(), 1), season[:, -1])
    misses = (last_year(panel_of(yields, season)).forecast(), line) - yields[:, -1]
    assert np.abs(misses[0]).mean() < 0.75 * np.abs(misses[1]).mean()
