"""The evaluation must not flatter: no leaks, no credit for noise, and real skill found."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

from tests.ml.panels import WEATHER, YIELD, at, backtest_of, noise, noisy, panel_of
from tests.synthetic import senegal
from yieldledger.errors import InputError
from yieldledger_ml.evaluation.backtest import backtest
from yieldledger_ml.evaluation.calibration import published
from yieldledger_ml.forecasters.history import NAIVE
from yieldledger_ml.forecasters.registry import named

LONG, SHORT = senegal(years=22), senegal(years=8)
YEAR = pl.col("year")


def of_stack(scores, figure="rmse"):
    return scores.filter(model="stack")[figure].item()


@pytest.fixture(scope="module")
def planted():
    return backtest_of(LONG, 10)


@pytest.fixture(scope="module")
def short():
    return backtest_of(SHORT, 3)[0]


def test_a_planted_driver_is_found_and_credited(planted):
    _, result = planted
    assert of_stack(result.overall, "skill") > 0.35
    assert (result.verdict.naive.outcome, result.verdict.predictors.outcome) == ("better", "better")
    assert {*NAIVE, "history_only", *result.weights["member"]} < {*result.overall["model"]}


def test_skill_arrives_with_the_planted_month(planted):
    skill = dict(planted[1].by_lead_time.select("until", "skill").rows())
    assert skill["07-31"] < 0.1 < 0.3 < skill["08-31"]
    assert skill["10-31"] == pytest.approx(of_stack(planted[1].overall, "skill"))


def test_intervals_and_chances_are_calibrated(planted):
    rows, result = planted
    assert 0.72 < result.coverage < 0.9
    good = rows["observed"] >= rows["last5"]
    assert ((rows["p_good"] - good) ** 2).mean() < 0.6 * good.var()
    assert (rows["p_below_75"] <= rows["p_below_90"]).all()
    assert (rows["p_below_90"] <= 1 - rows["p_good"]).all()
    alarms = result.shortfalls.filter(below_percent=90, alarm_at=0.25).row(0, named=True)
    assert (
        alarms["hits"] / alarms["shortfalls"]
        > 2 * alarms["false_alarms"] / alarms["other_harvests"]
    )
    national = result.national.select(pl.col("observed").is_between("lower", "upper").sum())
    assert national.item() >= 6


def test_both_tests_agree_with_scipy(planted):
    rows, result = planted
    naive = result.verdict.naive
    errors = rows.select(
        "year",
        ours=pl.col("stack") - pl.col("observed"),
        theirs=pl.col(naive.rival) - pl.col("observed"),
    )
    yearly = errors.group_by("year").agg(pl.all().pow(2).mean().sqrt())
    for test, pairs in ((naive.by_row, errors), (naive.by_year, yearly)):
        oracle = stats.ttest_rel(pairs["ours"].abs(), pairs["theirs"].abs())
        expected = (oracle.statistic, oracle.pvalue, *oracle.confidence_interval())
        assert (test.t, test.p, test.lower, test.upper) == pytest.approx(expected)


def test_noise_costs_the_pool_little():
    with_noise, without = (backtest_of(frame, 8)[1] for frame in (noisy(LONG), LONG.drop(WEATHER)))
    assert of_stack(with_noise.overall) == pytest.approx(of_stack(without.overall), rel=0.03)
    assert "have not been shown to add anything" in with_noise.verdict.sentences[-1]


def test_each_test_year_has_weights_that_add_up_to_one(planted):
    totals = planted[1].weights.group_by("year").agg(pl.sum("weight"))
    assert totals["weight"].to_list() == pytest.approx([1] * 10)


def test_bad_years_are_those_a_tenth_under_normal(planted):
    rows, result = planted
    means = rows.group_by("year").agg(pl.mean("observed", "forecast", "last5")).sort("year")
    bad = means.filter(pl.col("observed") < 0.9 * pl.col("last5"))
    assert result.bad_years["year"].to_list() == bad["year"].to_list() != []
    assert result.bad_drop == pytest.approx((1 - bad["observed"] / bad["last5"]).sum())
    assert result.bad_foreseen == pytest.approx((1 - bad["forecast"] / bad["last5"]).sum())
    assert result.bad_foreseen > 0.5 * result.bad_drop


def test_the_rival_is_the_last_harvest_where_yields_wander():
    steps = (noise(LONG) / 10).cum_sum()
    frame = LONG.with_columns(yield_t_ha=5 + steps - steps.min() + 0 * YIELD)
    verdict = backtest_of(frame, 8, "recent")[1].verdict
    assert (verdict.naive.rival, verdict.naive.outcome) == ("last", "worse")
    assert "repeating the last harvest" in verdict.sentences[1]


def test_a_forecast_depends_neither_on_the_workers_nor_on_how_many_years_are_tested(short):
    rows, result = backtest(panel_of(SHORT), named("pool"), [2023], mapper=map)
    assert_frame_equal(rows, short.filter(year=2023), check_exact=True)
    assert result.verdict.naive.outcome == "too few years to tell"


def test_training_resists_a_factor_of_ten_slip(short):
    slipped = pl.when(at("Kolda", 2020)).then(10 * YIELD).otherwise(YIELD)
    rows, _ = backtest_of(SHORT.with_columns(yield_t_ha=slipped), 3)
    assert np.abs(rows["forecast"] / short["forecast"] - 1).max() < 0.15


def test_an_excluded_yield_is_not_learnt_and_is_scored_both_ways():
    def excluding(value):
        frame = SHORT.with_columns(
            yield_t_ha=pl.when(at("Kolda", 2021)).then(value).otherwise(YIELD)
        )
        return backtest_of(frame, 3, exclude=[("Kolda", 2021, "A typing slip")])

    (rows, result), (other_rows, _) = excluding(11.0), excluding(0.1)
    assert_frame_equal(published(rows), published(other_rows), check_exact=True)
    assert of_stack(result.overall) > 5 * of_stack(result.without_exclusions)


@pytest.mark.parametrize(
    "frame",
    [
        SHORT.filter(zone="Kolda"),
        SHORT.with_columns(yield_t_ha=pl.lit(1.0)),
        SHORT.with_columns(yield_t_ha=pl.when(noise(SHORT) > 0).then(0.0).otherwise(YIELD)),
        SHORT.filter(noise(SHORT) > -0.3, YEAR != 2020),
    ],
    ids=["one zone", "constant", "failed crops", "gaps"],
)
def test_awkward_panels_give_ordered_finite_forecasts(frame):
    rows, _ = backtest_of(frame, 2)
    assert rows.select(
        pl.col("forecast").is_between("lower", "upper").all(ignore_nulls=False)
    ).item()
    assert rows["upper"].is_finite().all()
    assert rows["lower"].min() >= 0


def test_too_many_test_years_are_refused_with_the_most_that_fit():
    with pytest.raises(InputError, match="from 1 to 4"):
        backtest_of(SHORT, 5)
