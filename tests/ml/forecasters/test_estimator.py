"""An analyst's own regressor gets all that the pool gets, and its files run no code."""

import json
import sys

import numpy as np
import polars as pl
import pytest
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import yieldledger
import yieldledger_ml
from tests.ml.panels import YIELD, backtest_of
from tests.support import embedded_consortium, invoke, let_read
from tests.synthetic import senegal
from yieldledger import InputError, load_model

FRAME = senegal(years=6)
DATA = ("millet", "yield_t_ha")
OWN_CODE = """
from pathlib import Path
from sklearn.linear_model import Ridge

Path("imported").touch()


class Halved(Ridge):
    def predict(self, inputs):
        return super().predict(inputs) / 2
"""


@pytest.fixture
def millet(workspace):
    yieldledger.certify(FRAME, "millet")
    return workspace


def test_it_finds_the_planted_driver_by_name_and_never_sees_a_leak():
    seen = set()

    def august(inputs):
        seen.update(inputs.columns)
        return inputs[["rain_mm_m08"]]

    pipeline = make_pipeline(FunctionTransformer(august), Ridge())
    result = backtest_of(senegal(years=16).with_columns(survey=YIELD), 8, pipeline)[1]
    assert (result.verdict.naive.outcome, result.verdict.predictors.outcome) == ("better", "better")
    assert 0.65 < result.coverage < 0.95
    assert "survey" in result.left_out
    assert not any("survey" in name for name in seen)


@pytest.mark.parametrize(
    "regressor",
    [
        RandomForestRegressor(5, n_jobs=-1),
        HistGradientBoostingRegressor(max_iter=5, min_samples_leaf=5),
        KNeighborsRegressor(),
        GridSearchCV(Ridge(), {"alpha": [1, 100]}, cv=2),
        make_pipeline(
            make_column_transformer((StandardScaler(), make_column_selector("rain"))), Ridge()
        ),
    ],
    ids=lambda regressor: type(regressor).__name__,
)
def test_it_is_logged_forecasts_and_is_reproduced_from_its_files_alone(millet, regressor):
    yieldledger_ml.train(*DATA, "own", forecaster=regressor)
    stored = load_model(millet, "own")
    assert stored.entry.body.settings["estimator"] == type(regressor).__name__
    assert {name.rpartition(".")[2] for name in stored.files} == {"json", "safetensors", "skops"}
    zones = yieldledger_ml.forecast("own", 2024).zones
    assert zones.select(pl.col("forecast").is_between("lower", "upper").all()).item()
    assert yieldledger_ml.reproduce("own")


def test_it_is_explained_and_another_estimator_does_not_reproduce_it(millet, unrendered):
    yieldledger_ml.train(*DATA, "own", forecaster=Ridge(30))
    done = yieldledger_ml.explain("own", 2024, "out")
    effects = done.effects.group_by("zone", maintain_order=True).agg(pl.sum("shap"))["shap"]
    forecast = yieldledger_ml.forecast("own", 2024).zones["forecast"]
    np.testing.assert_allclose(done.zones["base"] + effects, forecast, rtol=1e-5)
    assert yieldledger_ml.reproduce("own", forecaster=Ridge(30))
    assert not yieldledger_ml.reproduce("own", forecaster=Ridge(1))


def test_code_of_its_own_is_imported_only_when_the_user_names_it(millet, tmp_path, monkeypatch):
    (tmp_path / "halving.py").write_text(OWN_CODE)
    named, year = ("--forecaster", "halving:Halved"), ("--year", 2024, "--out", "f.csv")
    invoke(".", "train", "--dataset", "millet", "--target", "yield_t_ha", "--model", "m", *named)
    del sys.modules["halving"]
    (tmp_path / "imported").unlink()
    monkeypatch.syspath_prepend(tmp_path)

    refusal = invoke(".", "forecast", "--model", "m", *year, code=2).stderr
    assert '"halving.Halved"' in refusal
    assert "--forecaster MODULE:OBJECT" in refusal
    invoke(".", "reproduce", "--model", "m", code=2)
    invoke(".", "forecast", "--model", "m", *year, "--forecaster", "sklearn.svm:SVR", code=2)
    assert not (tmp_path / "imported").exists()

    invoke(".", "forecast", "--model", "m", *year, *named)
    assert json.loads(invoke(".", "reproduce", "--model", "m", *named, "--json").stdout)[
        "reproduced"
    ]
    del sys.modules["halving"]


def test_another_organisations_trees_are_loaded_only_when_named(tmp_path):
    members, forest = embedded_consortium(tmp_path), RandomForestRegressor(2)
    yieldledger.certify(FRAME, "millet", workspace=members["research"])
    yieldledger_ml.train(*DATA, "own", forecaster=forest, workspace=members["research"])
    let_read("millet", members["research"], "auditor")
    let_read("own", members["research"], "auditor", of="model")
    with pytest.raises(InputError, match=r"_tree\.Tree"):
        yieldledger_ml.reproduce("research/own", workspace=members["auditor"])
    assert yieldledger_ml.reproduce("research/own", forecaster=forest, workspace=members["auditor"])


@pytest.mark.parametrize(
    ("forecaster", "cause"),
    [
        ("absent:model", "No module named 'absent'"),
        ("sklearn.linear_model:Rigde", "Rigde"),
        ("math:pi", "no scikit-learn regressor"),
        (StandardScaler(), "no scikit-learn regressor"),
        (Ridge(alpha=-1), r"failed in forecasting 202.*alpha"),
        (make_pipeline(FunctionTransformer(lambda x: x), Ridge()), "stored without pickle"),
    ],
)
def test_what_cannot_serve_is_refused_and_nothing_is_logged(millet, forecaster, cause):
    before = millet.ledger.view().checkpoint
    with pytest.raises(InputError, match=cause):
        yieldledger_ml.train(*DATA, "own", forecaster=forecaster)
    assert millet.ledger.view().checkpoint == before
