"""The commands and their functions, on a real ledger."""

import hashlib
import json
import shutil
import subprocess
import sys

import pandas as pd
import polars as pl
import pytest

import yieldledger
import yieldledger_ml
from tests.ml.panels import WEATHER, YIELD, at
from tests.support import invoke, run
from tests.synthetic import senegal
from yieldledger.runs.artifacts import load_model

FRAME = senegal(years=7)
COLUMNS = ["zone", "year", "forecast", "lower", "upper", "p_good", "p_below_90", "p_below_75"]
DATA = ("--dataset", "millet", "--dataset", "weather", "--target", "yield_t_ha")
SLIP = ("Kolda", 2022, "The survey was lost")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    workspace = yieldledger.init("research", folder)
    yields = FRAME.select("zone", "year", YIELD, "area_ha").drop_nulls()
    yieldledger.certify(yields, "millet", workspace=workspace)
    yieldledger.certify(FRAME.select("zone", "year", WEATHER), "weather", workspace=workspace)
    training = yieldledger_ml.train(
        ["weather", "millet"], "yield_t_ha", "model", exclude=[SLIP], workspace=workspace
    )
    return folder, training


@pytest.fixture
def trained(original, tmp_path, monkeypatch):
    """A copy of a workspace that holds `model`, in the current folder."""
    shutil.copytree(original[0], tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return original[1]


def test_run_goes_from_an_empty_folder_to_a_logged_forecast(tmp_path):
    FRAME.with_columns(pl.col("zone").replace("Louga", "=1+1")).write_csv(tmp_path / "Mil 2024.csv")
    done = invoke(
        tmp_path, "run", "Mil 2024.csv", "--target", "yield_t_ha", "--out", "out", "--json"
    )
    result, file = json.loads(done.stdout), tmp_path / "out" / "forecast.csv"
    table = pl.read_csv(file)
    assert (table.columns, len(table), set(table["year"])) == (COLUMNS, 16, {2024})
    assert "'=1+1" in table["zone"]
    assert not result["held_out"]
    assert result["forecast"]["hash"] == hashlib.sha256(file.read_bytes()).hexdigest()
    entry = load_model(yieldledger.Workspace.open(tmp_path), "mil_2024").entry
    assert entry.body.hash == result["training"]["hash"]


def test_run_holds_the_last_year_out_and_can_be_repeated(workspace):
    frame = pd.DataFrame(FRAME.drop_nulls().to_dict(as_series=False))
    first, second = (
        yieldledger_ml.run(frame, "yield_t_ha", "out", forecaster="last") for _ in range(2)
    )
    assert (first.held_out, first.training.through, first.forecast.year) == (True, 2022, 2023)
    assert (second.forecast.id, second.checkpoint) == (first.forecast.id, first.checkpoint)
    frame.loc[0, "yield_t_ha"] += 0.1
    with pytest.raises(yieldledger.InputError, match="--reason"):
        yieldledger_ml.run(frame, "yield_t_ha", "out")


def test_a_year_that_one_zone_has_reported_is_forecast_for_all(workspace):
    early = pl.when(at("Kolda", 2024)).then(0.9).otherwise(YIELD)
    done = yieldledger_ml.run(
        FRAME.with_columns(yield_t_ha=early), "yield_t_ha", "out", forecaster="last"
    )
    assert (done.training.through, done.forecast.year, len(done.forecast.zones)) == (2023, 2024, 16)
    page = done.report.file.read_text("utf-8")
    assert "2024 yield is already certified" in page
    assert "A rehearsal" not in page


def test_run_says_when_holding_a_year_out_leaves_too_few(workspace):
    with pytest.raises(yieldledger.InputError, match="held out, which leaves 2 of the 3 years"):
        yieldledger_ml.run(FRAME.filter(pl.col("year").is_between(2021, 2023)), "yield_t_ha", "out")


def test_run_claims_no_skill_from_months_that_the_forecast_year_lacks(workspace):
    late = pl.selectors.ends_with("m08", "m09", "m10")
    frame = senegal(years=14).with_columns(pl.when(pl.col("year") < 2024).then(late))
    frame.write_csv("millet.csv")
    options = ("--target", "yield_t_ha", "--out", "out", "--forecaster", "hierarchical")
    said = invoke(".", "run", "millet.csv", *options).stdout
    assert "The model beats" not in said
    assert "have not been shown to add anything" in said
    traced = yieldledger.trace("out/forecast.csv")
    assert traced.model.says.scores["verdict"] == "better" != traced.forecast.settings["verdict"]


def test_a_mistyped_target_certifies_nothing(workspace):
    before = workspace.ledger.view().checkpoint
    with pytest.raises(yieldledger.InputError, match="No column is called yeild"):
        yieldledger_ml.run(FRAME, "yeild", "out")
    assert workspace.ledger.view().checkpoint == before


def test_another_process_trains_the_same_model(trained, tmp_path):
    exclusion = ("--exclude", "{}:{}:{}".format(*SLIP))
    printed = run(tmp_path, "train", *DATA, "--model", "again", *exclusion).stdout
    assert f"Model hash: {trained.hash}" in printed
    assert "Scored without them" in printed


def test_the_entry_cites_inputs_and_exclusions_and_the_reason_stays_in_the_files(trained):
    stored = load_model(yieldledger.Workspace.open(), "model")
    body = stored.entry.body
    assert [cited.dataset for cited in body.inputs] == ["research/millet", "research/weather"]
    assert [(record.zone, record.year) for record in body.exclusions] == [("kolda", 2022)]
    assert (body.unused, body.months) == ([], list(range(1, 13)))
    assert SLIP[2] not in repr(body)
    assert SLIP[2].encode() in stored.files["model.json"]


def test_evaluate_writes_its_forecasts_and_gives_a_verdict(trained):
    options = ("--test-years", 2, "--until", "08-31", "--predictions", "p.csv")
    printed = invoke(".", "evaluate", *DATA, *options).stdout
    assert pl.read_csv("p.csv").columns == [*COLUMNS, "observed"]
    for words in ("catboost", "08-31", "as in the paper", "Too few years to tell"):
        assert words in printed
    assert "09-30" not in printed


def test_a_forecast_reads_the_data_as_it_stands_and_evaluate_can_look_back(trained):
    workspace = yieldledger.Workspace.open()
    height, before = (
        workspace.ledger.view().checkpoint.height,
        yieldledger_ml.forecast("model", 2024),
    )
    dry = FRAME.filter(at("Kolda", 2024)).select("zone", "year", rain_mm_m08=120.0)
    yieldledger.certify(dry, "weather", reason="A gauge was misread")
    after = yieldledger_ml.forecast("model", 2024)
    assert (
        after.zones.filter(zone="Kolda")["forecast"][0]
        < before.zones.filter(zone="Kolda")["forecast"][0]
    )
    assert [cited.version for cited in after.provenance.inputs] == [1, 2]
    then = yieldledger_ml.evaluate(
        ["millet", "weather"], "yield_t_ha", forecaster="last", test_years=1, as_of=height
    )
    assert [cited.version for cited in then.provenance.inputs] == [1, 1]


@pytest.mark.parametrize("damage", ["alter", "delete"])
def test_damage_to_any_stored_file_that_a_run_reads_stops_it(trained, tmp_path, damage):
    store = tmp_path / ".yieldledger" / "store"
    files = [file for file in store.glob("*/*/*/*/*") if file.is_file()]
    assert len(files) > 10
    for file in files:
        content = file.read_bytes()
        file.unlink()
        if damage == "alter":
            file.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
        with pytest.raises(yieldledger.VerificationError):
            yieldledger_ml.forecast("model", 2024, out="forecast.csv")
        if "models" not in file.parts:
            with pytest.raises(yieldledger.VerificationError):
                yieldledger_ml.train(["millet", "weather"], "yield_t_ha", "other")
        file.write_bytes(content)
    assert not (tmp_path / "forecast.csv").exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"exclude": [("Kolda", 2022, " ")]}, "needs a reason"),
        ({"exclude": [("Colda", 2022, "A slip")]}, "Can't exclude Colda 2022"),
        ({"zone_table": "weather"}, "is no zone table"),
        ({"leave_out": "wind"}, "No column is called wind"),
        ({"through": 1990}, "1990|no yearly figure"),
    ],
)
def test_a_request_that_makes_no_sense_is_refused(trained, options, words):
    with pytest.raises(yieldledger.InputError, match=words):
        yieldledger_ml.train("millet", "yield_t_ha", "other", **options)


def test_without_the_libraries_a_command_says_what_to_install(tmp_path):
    blocked = "import sys; sys.modules.update(dict.fromkeys(['numpy', 'torch']))"
    program = f"{blocked}; from yieldledger.cli.main import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", program, "demo", "--out", "demo"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2
    assert 'pip install "yieldledger[ml]"' in done.stderr


def test_the_entry_lists_the_columns_that_the_model_does_not_read(trained):
    datasets = ["millet", "weather"]
    yieldledger_ml.train(
        datasets, "yield_t_ha", "dry", through=2020, forecaster="last", leave_out="rain_mm"
    )
    [unused] = load_model(yieldledger.Workspace.open(), "dry").entry.body.unused
    assert (unused.dataset, unused.attribute) == ("research/weather", "rain_mm")


def test_an_experiment_stands_for_its_options(trained):
    options = {"forecaster": "hierarchical", "test_years": 2, "until": "08-31"}
    experiment = yieldledger_ml.Experiment.of(["millet", "weather"], "yield_t_ha", **options)
    spelt_out = yieldledger_ml.evaluate(["millet", "weather"], "yield_t_ha", **options)
    assert yieldledger_ml.evaluate(experiment).predictions.equals(spelt_out.predictions)
    assert yieldledger_ml.train(experiment, model="august").forecaster == "hierarchical"


def test_a_forecast_imports_only_the_libraries_that_its_model_needs(trained):
    yieldledger_ml.train(["millet", "weather"], "yield_t_ha", "plain", forecaster="hierarchical")
    program = (
        "import sys, yieldledger_ml; yieldledger_ml.forecast('plain', 2024); print(*sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    heavy = {"torch", "catboost", "lightgbm", "xgboost", "sklearn", "shap", "pandas", "matplotlib"}
    assert not heavy & set(done.stdout.split())
