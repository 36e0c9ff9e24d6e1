import json

import msgspec
import polars as pl
import pytest

import yieldledger
import yieldledger_ml
from tests.ml.panels import YIELD, at, panel_of
from tests.support import embedded_consortium, invoke, let_read
from tests.synthetic import senegal
from yieldledger.errors import VerificationError
from yieldledger.runs.artifacts import load_model, log_model
from yieldledger_ml.model import TrainedModel, fit_model

FRAME = senegal(years=7)


@pytest.fixture(scope="module")
def members(tmp_path_factory):
    """Research trains with every kind of option, and then statistics corrects a yield."""
    members = embedded_consortium(tmp_path_factory.mktemp("consortium"))
    yieldledger.certify(FRAME, "millet", workspace=members["statistics"])
    let_read("millet", members["statistics"])
    yieldledger_ml.train(
        "statistics/millet",
        "yield_t_ha",
        "honest",
        through=2022,
        months="06-10",
        until="09-30",
        exclude=[("Louga", 2020, "locusts")],
        settings=yieldledger_ml.Settings(d_model=8, lstm_hidden=4, stacked=False, seed=7),
        workspace=members["research"],
    )
    let_read("honest", members["research"], "auditor", of="model")
    corrected = FRAME.filter(at("Kolda", 2021)).with_columns(YIELD * 1.1)
    yieldledger.certify(corrected, "millet", reason="Final survey", workspace=members["statistics"])
    return members


def forged(members, name, change=lambda files: files, **claims):
    """Log the honest model's entry again, with other files or claims, and reproduce that."""
    stored = load_model(members["research"], "honest")
    entry = msgspec.structs.asdict(stored.entry.body)
    derived = {"name", "previous", "hash", "round", "rules"}
    entry = {key: entry[key] for key in entry.keys() - derived}
    log_model(members["research"], name, change(stored.files), **entry | claims)
    let_read(name, members["research"], "auditor", of="model")
    return yieldledger_ml.reproduce(f"research/{name}", workspace=members["auditor"])


def trained_on(frame):
    def change(files):
        model = TrainedModel.from_files(files)
        options = {"months": "06-10", "until": "09-30", "exclude": model.task.exclusions}
        panel = panel_of(frame.filter(pl.col("year") <= 2022), **options)
        return fit_model(panel, model.task, model.forecaster, model.settings).to_files()

    return change


def test_a_read_only_auditor_reproduces_a_model_at_its_cited_versions(members):
    auditor = members["auditor"]
    before = str(auditor.ledger.view().checkpoint)
    done = invoke(auditor.home.parent, "reproduce", "--model", "research/honest", "--json")
    result = json.loads(done.stdout)
    assert result["reproduced"]
    assert result["retrained_hash"] == result["logged_hash"]
    assert result["provenance"]["inputs"][0]["version"] == 1
    assert result["checkpoint"] == before == str(auditor.ledger.view().checkpoint)


def test_the_same_data_by_another_road_is_reproduced(members):
    assert forged(members, "same", trained_on(FRAME))


def test_a_model_trained_on_other_yields_is_caught_whatever_libraries_it_claims(members):
    doctored = FRAME.with_columns(yield_t_ha=pl.when(at("Kolda", 2022)).then(2.0).otherwise(YIELD))
    result = forged(members, "doctored", trained_on(doctored), libraries={"torch": "1.0"})
    assert [(one.name, one.logged) for one in result.yields] == [("Kolda 2022", 2.0)]
    folder = members["auditor"].home.parent
    said = invoke(folder, "reproduce", "--model", "research/doctored", code=1).stdout
    assert 'names torch "1.0"' in said
    assert "is not what its cited inputs give" in said


def test_a_model_trained_on_other_weather_is_caught(members):
    wetter = FRAME.with_columns(pl.col("rain_mm_m08") + 50 * at("Kolda", 2019))
    result = forged(members, "wetter", trained_on(wetter))
    assert not result
    assert not result.yields
    assert "paper.safetensors" in result.files
    assert result.forecast_gap > 0


@pytest.mark.parametrize(
    "claim",
    [{"exclusions": []}, {"scores": {"skill": 0.9}}, {"until": "06-30"}, {"seed": 1}],
    ids=lambda claim: next(iter(claim)),
)
def test_an_entry_that_misdescribes_its_model_is_caught(members, claim):
    result = forged(members, "flattered", **claim)
    assert not result
    assert not result.files
    assert [one.name for one in result.claims] == list(claim)


def test_a_model_that_saw_a_harvest_after_its_stated_year_is_caught(members):
    result = forged(members, "prescient", through=2021)
    assert not result
    assert {one.name[-4:] for one in result.yields} == {"2022"}


def test_another_machine_is_named_and_is_no_failure_in_itself(members):
    libraries = load_model(members["research"], "honest").entry.body.libraries
    result = forged(members, "elsewhere", libraries=libraries | {"machine": "Darwin arm64"})
    assert result
    assert [(one.name, one.logged) for one in result.environment] == [("machine", "Darwin arm64")]


@pytest.mark.parametrize("name", ["model.json", "record.json", "paper.safetensors"])
def test_files_that_are_no_model_fail_verification(members, name):
    with pytest.raises(VerificationError, match="not those of a trained model"):
        forged(members, "rubbish", lambda files: files | {name: b"{}"})
