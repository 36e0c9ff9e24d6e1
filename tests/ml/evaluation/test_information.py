"""A forecast is judged by back-tests that lacked what it lacks. The signal is in August."""

import numpy as np
import polars as pl
import pytest

from tests.ml.panels import at, backtest_of, model_of, panel_of
from tests.synthetic import senegal
from yieldledger_ml.data.panel import Predictor
from yieldledger_ml.evaluation.information import MAX_GROUPS, Arrivals
from yieldledger_ml.evaluation.walk import walk

FRAME, NOW = senegal(years=20), pl.col("year") == 2024
LATE = pl.selectors.ends_with("m08", "m09", "m10")


@pytest.fixture(scope="module")
def model():
    return model_of(panel_of(FRAME))


def lacking(columns, where=NOW):
    return panel_of(FRAME.with_columns(pl.when(~where).then(columns)))


def width(zones):
    return (zones["upper"] - zones["lower"]).mean()


@pytest.mark.parametrize(
    "columns", [LATE, pl.col("rain_mm_m08", "tmax_c_m09")], ids=["late", "two"]
)
def test_without_the_months_that_matter_no_skill_is_claimed(model, columns):
    whole, early = (model.predict(panel, 2024) for panel in (panel_of(FRAME), lacking(columns)))
    assert whole.verdict == model.verdict
    assert whole.verdict.naive.outcome == whole.verdict.predictors.outcome == "better"
    assert "better" not in (early.verdict.naive.outcome, early.verdict.predictors.outcome)
    assert width(early.zones) > 1.4 * width(whole.zones)
    assert early.national.upper - early.national.lower > whole.national.upper - whole.national.lower


def test_a_month_that_does_not_matter_costs_nothing(model):
    whole, gap = (model.predict(p, 2024) for p in (panel_of(FRAME), lacking(pl.col("rain_mm_m06"))))
    assert gap.verdict.naive.outcome == "better"
    assert width(gap.zones) == pytest.approx(width(whole.zones), rel=0.05)


@pytest.mark.parametrize(("columns", "gap"), [(LATE, 1e-6), (pl.col("rain_mm_m08"), 0.03)])
def test_the_record_is_what_a_back_test_without_those_readings_gives(model, columns, gap):
    record = model.predict(lacking(columns), 2024).record.filter(year=2023)
    [fold] = walk(lacking(columns, pl.col("year") == 2023), [2023], model.forecaster)
    assert (record["stack"] - fold.rows["stack"]).abs().max() < gap


def test_one_zones_gap_widens_its_own_interval_alone(model):
    panels = panel_of(FRAME), lacking(LATE, at("Kolda", 2024))
    whole, gap = (model.predict(panel, 2024).zones for panel in panels)
    widening = (gap["upper"] - gap["lower"]) / (whole["upper"] - whole["lower"])
    assert widening.filter(gap["name"] == "Kolda").item() > 1.4
    assert widening.filter(gap["name"] != "Kolda").to_list() == pytest.approx([1] * 15, rel=0.02)


def test_evaluate_gives_a_year_with_gaps_the_intervals_that_a_forecast_would_have_had():
    frame = FRAME.with_columns(pl.when(pl.col("year") != 2023).then(pl.col("rain_mm_m08")))
    rows, _ = backtest_of(frame, 1, "hierarchical")
    panel = panel_of(frame)
    then = model_of(panel, "hierarchical", through=2022).predict(panel, 2023).zones
    np.testing.assert_allclose(rows["upper"], then["upper"], rtol=1e-5)


def test_many_predictors_share_a_bounded_number_of_groups():
    predictors = [Predictor(f"x{n}", month) for n in range(50) for month in range(1, 13)]
    arrivals = Arrivals.of(panel_of(FRAME), predictors)
    assert len(arrivals.groups) <= MAX_GROUPS
    assert sorted(sum(arrivals.groups, ())) == sorted(one.name for one in predictors)
    assert list(arrivals.months) == sorted(arrivals.months)
