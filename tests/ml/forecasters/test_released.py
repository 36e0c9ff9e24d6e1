"""Models of earlier releases. tests/releases checks that their point forecasts are the same."""

import zipfile
from pathlib import Path

import polars as pl
import pytest

import yieldledger
import yieldledger_ml
from yieldledger import InputError

RELEASES = Path(__file__).parents[2] / "releases"


@pytest.fixture(params=["0.1.0", "0.2.0"])
def release(request, tmp_path, monkeypatch):
    with zipfile.ZipFile(RELEASES / f"synthetic-{request.param}.zip") as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    yieldledger.rotate_key()
    return request.param


def test_reproduce_names_the_release_that_can_retrain_it(release):
    with pytest.raises(InputError, match=f'trained by yieldledger "{release}"'):
        yieldledger_ml.reproduce("millet")


@pytest.mark.parametrize("release", ["0.2.0"], indirect=True)
def test_it_is_explained_and_reported(release, unrendered):
    done = yieldledger_ml.explain("millet", 2024, "out")
    stored = pl.read_csv("forecast.csv")["forecast"].to_list()
    assert done.zones["forecast"].to_list() == pytest.approx(stored, rel=1e-5)
    assert "last" in pl.read_csv("out/scores.csv")["model"]
    assert done.stability.is_empty()
    yieldledger_ml.report("millet", 2024, "again.html")
    assert yieldledger.trace("again.html")
