"""Members and keys over the years, on both ledgers."""

import json
import shutil
import time
from contextlib import suppress
from datetime import timedelta

import polars as pl
import pytest
from msgspec.structs import replace

from tests.client.support import (
    IN_KILOGRAMS,
    branch_office,
    exported,
    log_run,
    passes_audit,
    restate,
)
from tests.support import as_a_thief, let_read, run, with_new_signer, yields
from yieldledger import (
    InputError,
    RefusedError,
    VerificationError,
    Workspace,
    YieldLedgerError,
    add_member,
    answer,
    certify,
    check_disclosure,
    disclose,
    dispute,
    fetch,
    impact,
    init,
    publish,
    reaffirm,
    report_stolen,
    revoke_key,
    rotate_key,
    set_aside,
    status,
    trace,
    verify,
)
from yieldledger.ledger import identity
from yieldledger.ledger.identity import Identity
from yieldledger.runs import artifacts as runs
from yieldledger.storage.encryption import Recipient
from yieldledger.workspace import AUTHORITY_CERTIFICATE
from yieldledger.workspace.announcements import own_keys
from yieldledger.workspace.objects import shared_keys
from yieldledger_chaincode.messages import Batch, Version

MILLET = "statistics/millet"


@pytest.fixture
def office(statistics, tmp_path):
    return branch_office(statistics, tmp_path / "office")


def stolen_from(workspace, folder):
    home = shutil.copytree(workspace.home, folder / "thief")
    workspace.config.save(home)
    thief = Workspace(home)
    thief.authority_file.unlink()
    return thief


def test_a_theft_stops_training_until_the_owner_has_mended_it(members, office, name, tmp_path):
    from tests import synthetic
    from yieldledger_ml import train

    def trained():
        return train(name, "yield_t_ha", name.partition("/")[2], workspace=members["research"])

    honest = synthetic.senegal(years=8).select("zone", "year", "yield_t_ha").drop_nulls()
    certify(honest, name, workspace=office)
    let_read(name, office)
    key, thief = status(office).signing_key, stolen_from(office, tmp_path)
    certify(honest[:1].with_columns(pl.col("yield_t_ha") * 2), name, reason="x", workspace=thief)
    tainted = log_run(members["research"], name, tmp_path, year=2024)

    report = report_stolen(key[:12], "Laptop lost", dataset=name, from_version=2, workspace=office)
    assert ([entry.subject for entry in report.suspect], report.in_use) == ([name], True)
    with pytest.raises(VerificationError, match="signed with a key reported stolen"):
        trained()
    with pytest.raises(VerificationError, match="stolen"):
        publish(tainted.forecast_file, workspace=members["research"])
    traced = trace(tainted.report_file, **exported(members["auditor"], tmp_path))
    assert not traced
    assert [batch.signed.stolen_key for batch in traced.datasets[0].batches] == [False, True]
    assert [model.id for model in impact(key, workspace=office).models] == [tainted.model.id]

    assert rotate_key(workspace=office).old_key == key
    revoke_key(key, workspace=office)
    with as_a_thief(), pytest.raises(YieldLedgerError, match=r"revoked|refus"):
        certify(honest, f"{name}-more", workspace=thief)
    certify(honest, name, reason="Undo the forgery", workspace=office)
    with pytest.raises(VerificationError, match="stolen"):
        trained()
    assert reaffirm(name, "Checked against the forms", workspace=office).records == {"reaffirm": 1}

    assert trace(trained().id, workspace=members["auditor"])
    assert not trace(tainted.report_file, workspace=members["auditor"])
    assert key in [
        stolen.signing_key for stolen in passes_audit(members["auditor"], tmp_path).stolen_keys
    ]


def test_a_key_is_revoked_with_those_that_it_replaced(office, name, tmp_path):
    first = rotate_key(workspace=office).old_key
    certify(yields(), name, workspace=office)
    leaver, second = stolen_from(office, tmp_path), rotate_key(workspace=office).old_key
    assert revoke_key(second, workspace=office).earlier_keys == [first]
    certify(yields({("Kolda", 2004): 0.7}), name, workspace=office)
    keys = shared_keys(office, "dataset", name)
    newest = keys.holders()[office.ledger.view().latest(Version, name).body.heading.key]
    held = {Recipient(office.org, key.public).id for key in own_keys(leaver)}
    assert len(held) == 2
    assert not held & newest


def test_records_outlive_their_key(members, office, name, tmp_path, monkeypatch):
    for seconds in (2, 8, 32):  # Peers go by the real clock, and a busy machine needs longer.
        with monkeypatch.context() as patch, suppress(YieldLedgerError):
            patch.setattr(identity, "_SIGNER_LIFE", timedelta(seconds=seconds))
            rotate_key(workspace=office)
            certify(yields(), name, workspace=office)
            break
    short_lived = members["auditor"].ledger.view().latest(Version, name).signing_key
    expiry = office.identity().certificate.not_valid_after_utc.timestamp()
    time.sleep(max(0, expiry + 1 - time.time()))
    with pytest.raises(YieldLedgerError, match=r"valid from|expired|refus"):
        certify(yields({("Kolda", 2004): 0.7}), name, workspace=office)

    rotate_key(workspace=office)
    assert revoke_key(short_lived[:12], workspace=office).entries == 1
    certify(yields({("Kolda", 2004): 0.7}), name, workspace=office)
    newcomer = branch_office(members["research"], tmp_path / "newcomer")
    let_read(name, office, "research")
    assert verify(yields({("Kolda", 2004): 0.7}), name, workspace=newcomer)
    assert passes_audit(members["auditor"], tmp_path)


def test_a_report_covers_whatever_the_thief_signs_afterwards(consortium, logged, tmp_path):
    owner, research = consortium["statistics"], consortium["research"]
    thief = branch_office(owner, tmp_path / "thief")
    doubt = dispute(MILLET, "Kolda", 2002, "Too low", workspace=research).dispute
    assert report_stolen(thief.identity_file, "Lost", from_height=1, workspace=owner).suspect == []

    with as_a_thief():
        answer(doubt.id, "It is fine", accept=False, workspace=thief)
        certify(yields(), "statistics/maize", workspace=thief)
    assert [found.id for found in fetch(MILLET, workspace=research).disputes] == [doubt.id]
    with pytest.raises(VerificationError, match="stolen"):
        fetch("statistics/maize", workspace=research)
    proof = disclose("maize", "Kolda", 2002, "proof.json", workspace=thief).file
    assert "stolen" in check_disclosure(proof, workspace=research).problems[0].text


def test_a_thief_who_changed_only_a_unit_stops_runs_too(consortium, logged, tmp_path):
    owner = consortium["statistics"]
    thief = branch_office(owner, tmp_path / "thief")
    let_read(MILLET, owner, "statistics")
    restate(thief, MILLET, description=IN_KILOGRAMS)
    report_stolen(thief.identity_file, "Lost", from_height=1, workspace=owner)
    with pytest.raises(VerificationError, match="description of statistics/millet was signed"):
        fetch(MILLET, workspace=owner)
    assert reaffirm(MILLET, "The new unit is right", workspace=owner).records == {}
    assert fetch(MILLET, workspace=owner).records == 9


def test_a_dataset_that_a_thief_made_unreadable_goes_on(consortium, logged):
    owner = consortium["statistics"]
    head = owner.ledger.view().latest(Version, MILLET)
    heading = replace(head.body.heading, parent=head.id, manifest="f" * 64, reason="f" * 64)
    with_new_signer(owner).ledger.submit(Batch(heading, [], []))
    with pytest.raises(VerificationError, match="manifest of statistics/millet version 2"):
        fetch(MILLET, workspace=owner)
    fetch(MILLET, out="saved.csv", as_of=owner.ledger.view().height_of(head), workspace=owner)
    certify("saved.csv", "millet-2", workspace=owner)
    assert verify(yields(), "millet-2", workspace=owner)
    assert not trace(logged.report_file, workspace=consortium["auditor"])
    set_aside(MILLET, [2], "Forged", workspace=owner)
    assert trace(logged.report_file, workspace=consortium["auditor"])
    assert fetch(MILLET, workspace=owner).records == 9


def test_an_analyst_with_no_dataset_disowns_a_model(consortium, logged):
    research = consortium["research"]
    report_stolen(logged.model.signing_key, "Lost", from_height=6, workspace=research)
    rotate_key(workspace=research)
    with pytest.raises(VerificationError, match="stolen"):
        runs.load_model(research, "millet")
    with pytest.raises(VerificationError, match="stolen"):
        publish(logged.forecast_file, workspace=research)
    assert len(trace(logged.report_file, workspace=consortium["auditor"]).problems) == 3


def test_slips_with_keys_are_refused(consortium, logged):
    owner, weather = consortium["statistics"], consortium["weather"]
    key, before = status(owner).signing_key, owner.ledger.view().checkpoint
    for slip, message in [
        (lambda: revoke_key(key, workspace=owner), "rotate` first"),
        (lambda: revoke_key(key, workspace=weather), "signs for statistics"),
        (lambda: revoke_key("abcdef12", workspace=owner), "0 keys"),
        (lambda: revoke_key("mine", workspace=owner), "neither a certificate"),
        (lambda: report_stolen(key, "Lost", from_height=1, workspace=weather), "signs for"),
        (lambda: report_stolen(key, "Lost", workspace=owner), "from when"),
        (lambda: report_stolen(key, " ", from_height=1, workspace=owner), "Give a reason"),
        (lambda: report_stolen(key, "Lost", from_height=99, workspace=owner), "from 1 to 13"),
        (
            lambda: report_stolen(key, "x", dataset=MILLET, from_version=2, workspace=owner),
            "1 to 1",
        ),
        (lambda: rotate_key(authority=weather.authority_file, workspace=owner), "isn't the auth"),
        (lambda: rotate_key(msp="msp", workspace=owner), "on Fabric"),
    ]:
        with pytest.raises(InputError, match=message):
            slip()
    assert (status(owner).signing_key, owner.ledger.view().checkpoint) == (key, before)


def test_an_authority_kept_elsewhere_replaces_a_lost_key(workspace, tmp_path):
    safe = workspace.authority_file.rename(tmp_path / "safe.pem")
    workspace.identity_file.unlink()
    with pytest.raises(InputError, match="--authority"):
        rotate_key()
    assert rotate_key(authority=safe).old_key is None
    assert workspace.identity_file.stat().st_mode & 0o077 == 0
    certify(yields(), "millet")


def test_on_fabric_a_new_key_comes_from_an_msp_folder(fabric_workspaces, name, tmp_path):
    office = branch_office(fabric_workspaces["statistics"], tmp_path / "office")

    def msp(authority):
        folder, signer = tmp_path / "msp", authority.issue("statistics", "enrolled")
        signer.save(folder / "keystore" / "key.pem")
        (folder / "signcerts").mkdir(exist_ok=True)
        (folder / "signcerts" / "cert.pem").write_bytes(signer.pem)
        return folder

    authority, key = Identity.load(office.authority_file), status(office).signing_key
    office.authority_file.unlink()
    with pytest.raises(YieldLedgerError):
        rotate_key(msp=msp(Identity.authority("statistics")), workspace=office)
    assert status(office).signing_key == key
    rotate_key(msp=msp(authority), workspace=office)
    receipt = certify(yields(), name, workspace=office).datasets[0].receipt
    assert receipt.signature.signer == "enrolled"


def test_only_the_founder_adds_a_member_and_only_once(consortium, tmp_path):
    founder = consortium["statistics"]
    newcomer = init("markets", "markets", join="statistics")
    twin = init("Weather", "twin", join="statistics")
    certificate = newcomer.home / AUTHORITY_CERTIFICATE
    with pytest.raises(RefusedError, match="member markets"):
        certify(yields(), "prices", workspace=newcomer)
    with pytest.raises(RefusedError, match="founder"):
        add_member(certificate, workspace=consortium["weather"])
    with pytest.raises(RefusedError, match="weather is a member"):
        add_member(twin.home / AUTHORITY_CERTIFICATE, workspace=founder)
    for wrong in (newcomer.identity_file, newcomer.home / "config.json"):
        with pytest.raises(InputError, match="certificate"):
            add_member(wrong, workspace=founder)

    added = add_member(newcomer.authority_file, workspace=founder)
    assert add_member(certificate, workspace=founder) == added
    assert b"PRIVATE KEY" not in (founder.home / "ledger.db").read_bytes()
    certify(yields(), "prices", workspace=newcomer)


def test_the_commands(workspace, tmp_path):
    def said(*arguments):
        return run(tmp_path, *arguments).stdout

    reader = init("auditor", "auditor", join=".")
    added = said("member", "add", reader.home / AUTHORITY_CERTIFICATE, "--read-only", "--json")
    assert [member["writer"] for member in json.loads(added)["members"]] == [False, True]
    key = certify(yields(), "millet").datasets[0].receipt.signature.signing_key
    steps = said("identity", "report-stolen", key, "--from-height", 3, "--reason", "Laptop lost")
    assert "yieldledger reaffirm --dataset statistics/millet" in steps
    assert f"identity revoke {key}" in said("identity", "rotate")
    assert "can't write" in said("identity", "revoke", key)
