"""What must hold of any forecaster: no leak from later years, no credit for noise, plain files."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.ml.panels import WEATHER, YIELD, backtest_of, forecaster_of, noise, noisy, panel_of
from tests.synthetic import senegal
from yieldledger import InputError
from yieldledger_ml.evaluation.backtest import backtest
from yieldledger_ml.evaluation.calibration import published
from yieldledger_ml.evaluation.experiment import chosen
from yieldledger_ml.evaluation.walk import walk
from yieldledger_ml.forecasters.ensemble import Ensemble
from yieldledger_ml.forecasters.registry import named, with_members
from yieldledger_ml.forecasters.settings import Settings

NAMES = [one.name for one in with_members(named("pool"))]
NAMES += ["level", "paper", "sklearn.linear_model:Ridge"]
SHORT, YEAR = senegal(years=8), pl.col("year")

every_forecaster = pytest.mark.parametrize("name", NAMES)


@pytest.fixture(scope="module")
def panel():
    return panel_of(SHORT)


@pytest.fixture(scope="module")
def scrambled():
    """Other yields from 2022 on, and after it other weather, a copy of the yield and a new zone."""

    def changed(columns, when, size):
        factor = 1 + size * noise(SHORT).abs()
        return pl.when(when).then(columns * factor).otherwise(columns).name.keep()

    frame = SHORT.with_columns(
        changed(pl.col("yield_t_ha", "area_ha"), YEAR >= 2022, 0.5),
        changed(WEATHER, YEAR > 2022, 0.04),
        index_m08=pl.when(YEAR > 2022).then(YIELD),
    )
    later_zone = frame.filter(YEAR > 2022, zone="Kolda").with_columns(zone=pl.lit("Bakel"))
    return panel_of(pl.concat([frame, later_zone]))


@every_forecaster
def test_scrambling_a_years_yields_or_anything_later_leaves_its_forecasts(name, panel, scrambled):
    real, other = (
        published(backtest(one, forecaster_of(name), [2022, 2023])[0]) for one in (panel, scrambled)
    )
    assert_frame_equal(real.filter(year=2022), other.filter(year=2022), check_exact=True)
    assert not real.filter(year=2023).equals(other.filter(YEAR == 2023, pl.col("zone") != "Bakel"))


@every_forecaster
def test_noise_earns_no_credit(name):
    verdict = backtest_of(noisy(senegal(years=11)), 6, name)[1].verdict
    assert verdict.predictors.outcome in ("no clear difference", "worse")


@every_forecaster
def test_its_files_give_its_forecasts_for_any_variants_of_the_readings(name, panel):
    forecaster = forecaster_of(name)
    [fold] = walk(panel, [2024], forecaster)
    fitted = fold.ensemble
    loaded = Ensemble.from_files(forecaster, fitted.to_files(), fitted.data.selection, panel, 2024)
    variants = np.stack([fitted.readings, 0.98 * fitted.readings, np.nan * fitted.readings])
    together = loaded.predict(variants)
    assert np.isfinite(together).all()
    np.testing.assert_allclose(together[0], fold.rows["stack"], rtol=1e-5)
    np.testing.assert_allclose(together, [fitted.predict(v[None])[0] for v in variants], rtol=1e-5)


def test_the_networks_settings_choose_the_papers_model_and_suit_no_other():
    assert chosen(None, Settings(seed=3)).name == "pool"
    assert chosen(None, Settings(d_model=8)).name == "paper"
    with pytest.raises(InputError, match="--forecaster paper"):
        chosen("xgboost", Settings(d_model=8))


def test_an_unknown_name_is_refused_with_the_known_ones():
    with pytest.raises(InputError, match=r"pool, paper, .*last5"):
        chosen("poll")
