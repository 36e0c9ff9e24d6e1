"""One real federation, as separate processes: of five members, three get to the end."""

import json
import signal
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import polars as pl
import pytest

import yieldledger
import yieldledger_ml
from tests.ml.federation.support import DATA, TARGET, consortium, free_address, millet
from tests.support import PROGRAM, invoke
from yieldledger_chaincode.messages import Absence, Participation

pytestmark = pytest.mark.xdist_group("federation")

KILLED_AFTER_SHARING_KEYS = """
import os, signal
from yieldledger.cli.main import main
from yieldledger_ml.federation.plan import Plan

Plan.update = lambda *given: os.kill(os.getpid(), signal.SIGKILL)
main()
"""


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    folder, address = tmp_path_factory.mktemp("federation"), free_address()
    frames = {org: millet(part) for part, org in enumerate(["north", "south", "killed", "altered"])}
    members = consortium(folder, frames | {"young": millet(3, first_year=2019)})
    cells = max((folder / "altered/store/altered/datasets").rglob("*"), key=size_of_file)
    cells.write_bytes(cells.read_bytes()[:-1] + b"?")

    with ExitStack() as stack:

        def start(org, *command):
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            process = stack.enter_context(subprocess.Popen(command, cwd=folder / org, **pipes))
            stack.callback(process.kill)
            return process

        invited = [f"--with={org}" for org in members if org != "north"]
        shared = (*DATA, "--address", address)
        patience = ("--timeout=20", "--wait=200")
        north = start(
            "north", PROGRAM, "federate", "propose", "sahel", *shared, *invited, *patience
        )
        assert "federate join north/sahel" in north.stderr.readline() + north.stderr.readline()
        join = ("federate", "join", "north/sahel", *shared)
        processes = {
            "north": north,
            "south": start("south", PROGRAM, *join, "--lang", "fr"),
            "young": start("young", PROGRAM, *join, "--json"),
            "killed": start("killed", sys.executable, "-c", KILLED_AFTER_SHARING_KEYS, *join),
        }
        invoke(folder / "altered", *join, code=1)
        said = {org: "".join(one.communicate(timeout=300)) for org, one in processes.items()}
    codes = {org: one.returncode for org, one in processes.items()}
    assert codes == {"north": 0, "south": 0, "young": 0, "killed": -signal.SIGKILL}, said
    return SimpleNamespace(folder=folder, members=members, said=said, join=join)


@pytest.fixture(scope="module")
def forecast(done):
    options = ("--model", "joint", "--federation", "north/sahel")
    invoke(done.folder / "young", "train", *DATA, *options)
    file = done.folder / "young/forecast.csv"
    return yieldledger_ml.forecast("joint", 2024, out=file, workspace=done.members["young"])


def size_of_file(path):
    return path.is_file() * path.stat().st_size


def test_those_who_fell_out_are_named_and_the_others_finish(done):
    assert "north/sahel was trained by north, south, young." in done.said["north"]
    assert "Without killed: it stopped answering." in done.said["north"]
    assert "Without altered: its data failed verification." in done.said["north"]
    assert "Sans killed : ce membre a cessé de répondre." in done.said["south"]
    assert json.loads(done.said["young"])["years"] == [2021, 2022, 2023, 2024]


def test_each_member_keeps_the_result_that_the_ledger_names(done):
    kept = [yieldledger.load_federation("north/sahel", done.members[o]) for o in ("north", "young")]
    assert kept[0].content == kept[1].content
    assert kept[0].round.body.gave(kept[0].content)
    with pytest.raises(yieldledger.InputError, match="killed has finished no round"):
        yieldledger.load_federation("north/sahel", done.members["killed"])
    assert "has finished" in invoke(done.folder / "killed", *done.join, code=2).stderr


def test_a_forecast_is_traced_to_each_members_signed_inputs(done, forecast):
    traced = yieldledger.trace(forecast.file, workspace=done.members["young"])
    assert (traced.ok, traced.established, traced.cautions[1:]) == (True, True, [])
    checked = {one.dataset: one.values_checked for one in traced.datasets}
    assert checked == {"young/millet": True, "north/millet": False, "south/millet": False}
    assert traced.federation.absent == [
        Absence("altered", "unverified"),
        Absence("killed", "dropped"),
    ]
    said = invoke(done.folder / "young", "trace", "forecast.csv").stdout
    assert "Federation north/sahel" in said
    assert said.count("The participation cites version 1") == 3


def test_a_stranger_traces_it_from_an_audit_file(done, forecast, tmp_path):
    export = yieldledger.audit_export(tmp_path / "audit", workspace=done.members["south"])
    traced = yieldledger.trace(
        forecast.file, audit=tmp_path / "audit", checkpoint=export.checkpoint
    )
    assert traced.ok
    assert len(traced.federation.participations) == len(traced.datasets) == 3


def test_impact_reaches_other_members_forecasts_only_from_data_in_the_sum(done, forecast):
    def reached(org):
        found = yieldledger.impact(dataset="millet", year=2020, workspace=done.members[org])
        return forecast.id in [one.signed.id for one in found.forecasts]

    assert (reached("south"), reached("killed")) == (True, False)


def test_a_report_names_the_round(done, forecast):
    invoke(done.folder / "young", "report", "--model", "joint", "--year", 2024, "--out", "r.html")
    round = yieldledger.load_federation("north/sahel", done.members["young"]).round
    assert round.id in (done.folder / "young/r.html").read_text("utf-8")


def test_a_federated_model_is_reproduced(done, forecast):
    assert yieldledger_ml.reproduce("joint", workspace=done.members["young"])


def test_a_model_cannot_hide_the_federation_that_it_holds(done, forecast, monkeypatch):
    young = done.members["young"]
    stored = yieldledger.load_model(young, "joint")
    says = stored.entry.body
    facts = {"settings": {}, "seed": 0, "libraries": {}, "scores": {}, "through": says.through}
    with monkeypatch.context() as patch:
        patch.setattr("yieldledger.runs.artifacts.SHARED_MODEL", "another")
        yieldledger.log_model(
            young, "hiding", stored.files, target=says.target, inputs=says.inputs, **facts
        )
    with pytest.raises(yieldledger.VerificationError, match="which federation's result"):
        yieldledger.load_model(young, "hiding")


def test_a_forecast_rests_on_no_members_harvest_of_its_own_year(done):
    north, young = done.members["north"], done.members["young"]
    joint = {
        "federation": yieldledger.load_federation("north/sahel", young),
        "forecaster": "federated",
    }
    yieldledger_ml.train("millet", TARGET, "earlier", through=2022, workspace=young, **joint)
    made = yieldledger_ml.forecast("earlier", 2023, workspace=young)
    revised = millet(0).with_columns(pl.col(TARGET) + (pl.col("year") == 2023) / 10)
    yieldledger.certify(revised, "millet", reason="A new survey", workspace=north)
    assert not yieldledger.trace(made.id, workspace=young).out_of_date


def test_another_members_correction_and_then_its_theft_reach_the_forecast(done, forecast):
    south, young = done.members["south"], done.members["young"]
    revised = millet(1).with_columns(pl.col(TARGET) + (pl.col("year") == 2020) / 10)
    yieldledger.certify(revised, "millet", reason="A new survey", workspace=south)
    traced = yieldledger.trace(forecast.file, workspace=young)
    assert "south/millet" in [one.dataset for one in traced.datasets if one.changed_records()]
    options = ("--federation", "north/sahel", "--forecaster", "federated")
    assert (
        "north/sahel is out of date"
        in invoke(done.folder / "young", "evaluate", *DATA, *options).stderr
    )

    view = south.ledger.view()
    [joined] = (one for one in view.all(Participation) if one.org == "south")
    yieldledger.report_stolen(
        joined.signing_key, from_height=view.height_of(joined), reason="Lost", workspace=south
    )
    assert not yieldledger.trace(forecast.file, workspace=young).ok
    with pytest.raises(yieldledger.VerificationError, match="stolen"):
        yieldledger_ml.forecast("joint", 2024, workspace=young)
    with pytest.raises(yieldledger.VerificationError, match="stolen"):
        yieldledger.load_federation("north/sahel", young)
