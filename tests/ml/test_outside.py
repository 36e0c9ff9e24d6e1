"""A forecast made elsewhere is logged, published and scored, and never passes for one of ours."""

from pathlib import Path

import polars as pl
import pytest

import yieldledger
import yieldledger_ml
from tests.support import invoke, yields
from yieldledger import InputError

SURVEY = pl.DataFrame({"zone": ["THIES", "Kolda"], "year": 2004, "forecast": [0.6, 0.9]})


@pytest.fixture(autouse=True)
def millet(workspace):
    yieldledger.certify(yields().filter(pl.col("zone") != "Louga"), "millet")


def logged(source):
    return yieldledger_ml.log_outside(source, "millet", "yield_t_ha", "survey", "survey.csv")


def test_it_is_published_traced_as_outside_and_scored():
    text = "Zone;Année;forecast;lower;upper\r\nThiès;2004;0,6;0,5;0,75\r\nKolda;2004;0,9;0,85;1"
    Path("enquête.csv").write_bytes(text.encode("utf-8-sig"))
    yields_of = ("--dataset", "millet", "--target", "yield_t_ha", "--until", "08-31")
    invoke(".", "log-forecast", "enquête.csv", *yields_of, "--model", "survey", "--out", "s.csv")
    yieldledger.publish("s.csv")
    assert yieldledger.trace("s.csv").outside

    harvest = SURVEY.select("zone", "year", yield_t_ha=pl.Series([0.7, 0.8]))
    yieldledger.certify(harvest, "millet")
    row = yieldledger_ml.scorecard().forecasts.row(0, named=True)
    assert (row["outside"], row["counts"], row["until"], row["coverage"]) == (
        True,
        True,
        "08-31",
        0.5,
    )
    assert row["rmse"] == pytest.approx(0.1)
    assert "made outside yieldledger" in invoke(".", "scorecard").stdout


def test_one_without_intervals_is_scored_without_coverage():
    assert logged(SURVEY).zones["zone"].to_list() == ["Kolda", "Thiès"]
    yieldledger.publish("survey.csv")
    yieldledger.certify(SURVEY.rename({"forecast": "yield_t_ha"}), "millet")
    assert yieldledger_ml.scorecard().forecasts.select("rmse", "coverage").row(0) == (0, None)


def test_there_is_no_model_to_run_or_reproduce():
    logged(SURVEY)
    with pytest.raises(InputError, match="made elsewhere"):
        yieldledger_ml.forecast("survey", 2005)
    with pytest.raises(InputError, match="made elsewhere"):
        yieldledger_ml.reproduce("survey")


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (SURVEY.rename({"forecast": "guess"}), 'called forecast. It has: "guess"'),
        (SURVEY.with_columns(year=pl.Series([2004, 2005])), "one year"),
        (SURVEY.with_columns(zone=pl.Series(["Paris", "Kolda"])), 'no zone called "Paris"'),
        (SURVEY.with_columns(upper=0.7), '"Kolda" is negative, lies outside'),
        (SURVEY.with_columns(p_good=55), "not from 0 to 1"),
        (SURVEY.with_columns(pl.col("forecast") * 1000), "can't be in the yields' unit"),
        (SURVEY.with_columns(forecast=pl.Series([0.3, 6.2])), '"Kolda", 6.2, is out of all'),
    ],
)
def test_one_that_could_not_be_scored_is_refused_and_nothing_is_logged(workspace, frame, cause):
    before = workspace.ledger.view().checkpoint
    with pytest.raises(InputError, match=cause):
        logged(frame)
    assert workspace.ledger.view().checkpoint == before
