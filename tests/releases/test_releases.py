"""What users stored with a release must open in every later one.

Each archive here holds a synthetic workspace as that release left it on disk, with its model,
forecast, report, audit file, disclosure and backup. Its keys were made for the purpose and guard
nothing. An archive is never rewritten: `python -m tests.releases.record` adds this release's.
"""

import json
import zipfile
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import yieldledger
import yieldledger_ml
from tests.releases.record import PASSPHRASE

ARCHIVES = sorted(Path(__file__).parent.glob("*.zip"))
SINCE_SHARING = pytest.mark.parametrize(
    "checkpoint", ARCHIVES[2:], indirect=True, ids=lambda archive: archive.stem
)


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.stem)
def checkpoint(request, tmp_path, monkeypatch):
    """Unpack a release's folder, go there, and return its last checkpoint."""
    with zipfile.ZipFile(request.param) as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("expected.json").read_text())["checkpoint"]


def test_there_is_a_release_to_open():
    assert ARCHIVES


@pytest.mark.parametrize("journal", ["kept", "deleted"])
def test_its_data_and_history_read_the_same(checkpoint, journal):
    if journal == "deleted":
        Path(".yieldledger/journal.db").unlink()
    for name in ("millet", "soil"):
        fetched = yieldledger.fetch(name, out="again.csv")
        assert fetched.checkpoint == checkpoint
        assert Path("again.csv").read_bytes() == Path(f"{name}.csv").read_bytes()
        assert yieldledger.verify(f"{name}.csv", name)
    history = yieldledger.history("millet")
    assert {r.kind for r in history.revisions} == {"extend", "correct", "withdraw", "reaffirm"}
    assert [answer.text for answer in history.disputes[0].answers] == ["It was a dry year"]
    assert "factor-of-ten" in history.versions[0].findings


def test_its_keys_still_sign_and_its_model_forecasts_the_same(checkpoint):
    yieldledger.rotate_key()  # The archive's signer expires one day, and its authority doesn't.
    zones, then = yieldledger_ml.forecast("millet", 2024).zones, pl.read_csv("forecast.csv")
    assert zones.columns == then.columns
    points = ["zone", "year", "forecast"]  # Intervals and chances are today's.
    assert_frame_equal(zones[points], then[points], check_dtypes=False, abs_tol=1e-3)


def test_its_audit_file_report_and_disclosure_check(checkpoint):
    offline = {"audit": "ledger.audit", "checkpoint": checkpoint}
    assert yieldledger.audit_check("ledger.audit", checkpoint=checkpoint)
    assert yieldledger.trace("report.html", **offline)
    assert yieldledger.check_disclosure("proof.json", **offline)


def test_its_backup_restores(checkpoint):
    yieldledger.restore(
        "workspace.backup", "restored", checkpoint=checkpoint, passphrase=PASSPHRASE
    )
    assert yieldledger.verify(
        "millet.csv", "millet", workspace=yieldledger.Workspace.open("restored")
    )


@SINCE_SHARING
def test_its_grants_stand_or_stay_ended(checkpoint):
    south, east = (yieldledger.Workspace.open(f"consortium/{org}") for org in ("south", "east"))
    yieldledger.fetch("north/millet", out="again.csv", workspace=south)
    assert Path("again.csv").read_bytes() == Path("consortium/shared.csv").read_bytes()
    with pytest.raises(yieldledger.NoGrantError):
        yieldledger.fetch("north/millet", workspace=east)


@SINCE_SHARING
def test_its_federation_forecasts_the_same_and_its_outlook_traces(checkpoint):
    south = yieldledger.Workspace.open("consortium/south")
    zones = yieldledger_ml.forecast("federated", 2024, workspace=south).zones
    then = pl.read_csv("consortium/forecast.csv")
    assert zones["forecast"].to_list() == pytest.approx(then["forecast"].to_list(), abs=1e-3)
    traced = yieldledger.trace("consortium/forecast.csv", workspace=south)
    assert (traced.ok, len(traced.datasets)) == (True, 3)
    assert yieldledger.trace("consortium/outlook/outlook.xlsx", workspace=south).ok


@SINCE_SHARING
def test_its_audit_file_from_fabric_checks(checkpoint):
    held = json.loads(Path("expected.json").read_text())["fabric"]
    assert yieldledger.audit_check("fabric.audit", checkpoint=held)


def test_a_fabric_ledger_of_0_2_0_replays_with_every_kind_of_entry():
    """tests/conformance/test_upgrade.py takes a live one through the upgrade."""
    checkpoint = (
        "9bbebfcb90bd37330a0cc22d5a7e63f0dc9f4864a381418333e2c47d6684e872:16:"
        "c6a21275fa050d691abcfaa6e33a81b090ae2a43cf9eabd96078833e474daba8"
    )
    file = Path(__file__).with_name("synthetic-fabric-0.2.0.audit")
    audit = yieldledger.audit_check(file, checkpoint=checkpoint)
    assert (bool(audit), audit.quarantines, len(audit.stolen_keys)) == (True, [], 1)
    traced = yieldledger.trace("research/millet", audit=file, checkpoint=checkpoint)
    assert (traced.ok, len(traced.datasets[0].batches)) == (True, 3)
