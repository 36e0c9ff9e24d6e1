"""`run` forecasts from the file that it was given, and forecasts reach any kind of file."""

import json
from functools import partial
from pathlib import Path

import polars as pl
import pytest

import yieldledger
import yieldledger_ml
from tests.ml.panels import YIELD, at
from tests.ml.reporting.shapes import chessboard
from tests.support import invoke
from tests.synthetic import senegal
from yieldledger import InputError

FRAME = senegal(years=8)
run = partial(yieldledger_ml.run, target="yield_t_ha", out="out", forecaster="mean")


@pytest.mark.parametrize(
    ("later", "lacking"),
    [
        (FRAME.with_columns(pl.col("zone") + " NL"), "128 records"),
        (FRAME.filter(pl.col("zone") != "Kolda"), '8 records, such as "Kolda 2017"'),
        (FRAME.with_columns(pl.when(~at("Kolda", 2020)).then(YIELD)), '1 record, such as "Kolda'),
    ],
    ids=["another country", "a deleted zone", "a blanked slip"],
)
def test_a_file_that_lacks_what_its_dataset_holds_stops_the_run(workspace, later, lacking):
    before = run(FRAME).checkpoint
    with pytest.raises(InputError, match=lacking):
        run(later)
    assert str(workspace.ledger.view().checkpoint) == before
    assert run(later, dataset="other").certified.dataset == "statistics/other"


def test_a_cell_blanked_in_a_corrected_record_stops_it_too(workspace):
    run(FRAME)
    kolda = at("Kolda", 2020)
    later = FRAME.with_columns(pl.when(~kolda).then(YIELD), pl.col("area_ha") + kolda)
    with pytest.raises(InputError, match="Kolda 2020"):
        run(later, reason="The survey was redone")


def test_yields_alone_give_the_coming_season(workspace):
    done = run(FRAME.select("zone", "year", YIELD).drop_nulls())
    assert (done.forecast.year, done.held_out, done.training.through) == (2024, False, 2023)
    assert run(FRAME.drop_nulls(), dataset="whole", year=2024).forecast.year == 2024


def test_senegals_sorghum_adds_up_to_the_nation(workspace, shared_data):
    done = run(
        shared_data / "raw/ansd_dapsa/sorgho.csv", target="production_en_tonne", forecaster="last"
    )
    assert 250_000 < done.forecast.national.forecast < 450_000


def test_a_forecast_is_written_as_its_name_says_and_traces(workspace, tmp_path):
    frame = FRAME.with_columns(pl.col("zone").replace("Louga", "=1+1"))
    made = run(frame).forecast
    chessboard(tmp_path / "map.json", ["Kolda", "=1+1"])
    command = ("forecast", "--model", "panel", "--year", 2024, "--out")
    invoke(".", *command, "f.xlsx")
    invoke(".", *command, "f.geojson", "--map", "map.json")
    sheet = pl.read_excel("f.xlsx").filter(level="zone")
    assert sheet.select("zone", "forecast").equals(made.zones.select("zone", "forecast"))
    features = json.loads(Path("f.geojson").read_bytes())["features"]
    assert (len(features), sum(bool(one["geometry"]) for one in features)) == (16, 2)
    assert {yieldledger.trace(file).forecast.signed.id for file in ("f.xlsx", "f.geojson")} == {
        made.id
    }
    assert "--map" in invoke(".", *command, "g.geojson", code=2).stderr
    assert ".xlsx" in invoke(".", *command, "g.xls", code=2).stderr


def test_results_show_in_a_notebook_and_names_stay_text(workspace):
    done = run(FRAME.with_columns(pl.col("zone").replace("Louga", "<script>")))
    tested = yieldledger_ml.evaluate("panel", "yield_t_ha", forecaster="mean", test_years=2)
    shown = [one._repr_html_() for one in (done, done.training, done.forecast, tested)]
    assert ["<table" in one for one in shown] == [False, True, True, True]
    assert ["<img" in one for one in shown] == [False, False, True, True]
    assert shown[0].startswith("<iframe sandbox")
    assert not any("<script>" in one for one in shown)
