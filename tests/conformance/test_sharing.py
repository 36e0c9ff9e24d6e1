"""Private means private: on both ledgers, with a folder and with S3."""

import secrets
import struct

import pytest
from msgspec.structs import replace

from tests.client.support import exported, log_run, passes_audit
from tests.s3 import STORE
from tests.support import yields
from yieldledger import (
    Dataset,
    DatasetKeyError,
    InputError,
    NoGrantError,
    RefusedError,
    VerificationError,
    Workspace,
    answer,
    certify,
    check_disclosure,
    disclose,
    dispute,
    fetch,
    history,
    load_forecast,
    load_model,
    publish,
    publish_key,
    share,
    status,
    trace,
    unshare,
    verify,
)
from yieldledger.datasets.sealing import sealed
from yieldledger.records.seals import SealKey
from yieldledger.storage.encryption import Recipient, wrap
from yieldledger.trust.revisions import current
from yieldledger.workspace.announcements import current_key
from yieldledger.workspace.objects import shared_keys
from yieldledger_chaincode.messages import Grant

CORRECTED = yields({("Kolda", 2002): 0.987654})


@pytest.fixture(params=["embedded-folder", "embedded-s3", "fabric-folder", "fabric-s3"])
def members(request):
    """Each organisation's workspace, with one folder or one bucket that all can read."""
    ledger, store = request.param.split("-")
    members = request.getfixturevalue(f"{ledger}_workspaces")
    if store == "folder":
        return members
    request.getfixturevalue("sign_in")("statistics")
    store = f"{STORE}/{secrets.token_hex(4)}"
    moved = {org: Workspace(w.home, replace(w.config, store=store)) for org, w in members.items()}
    for workspace in moved.values():
        publish_key(workspace=workspace)
    return moved


def opened(workspace, name):
    return Dataset.existing(workspace, workspace.ledger.view(), name)


def test_the_store_and_the_ledger_give_an_ungranted_member_nothing(members, name, tmp_path):
    statistics, research, auditor = (members[org] for org in ("statistics", "research", "auditor"))
    certify(yields(), name, workspace=statistics)
    certify(CORRECTED, name, reason="A secret reason", workspace=statistics)
    share(name, "research", workspace=statistics)
    run = log_run(research, name, tmp_path)
    raised = dispute(name, "Kolda", 2002, "A secret doubt", workspace=research).dispute
    answer(raised.id, "A secret answer", accept=False, workspace=statistics)
    offline = exported(auditor, tmp_path)

    store, short = auditor.store("statistics"), name.partition("/")[2]
    paths = [f"{o}/{n}" for o in ("statistics", "research") for n in store.names(o) if short in n]
    own = [path for path in auditor.home.rglob("*") if path.is_file()]
    held = b"".join([*map(store.get, paths), *(p.read_bytes() for p in [*own, offline["audit"]])])
    key = opened(statistics, name).key(2).secret
    hidden = [b"A secret", b"0.987654", struct.pack("<d", 0.987654), b"PAR1", "Thiès".encode()]
    assert len(paths) > 10
    assert [each for each in [*hidden, key, key.hex().encode()] if each in held] == []

    with pytest.raises(NoGrantError, match=f"yieldledger share --dataset {name} --with auditor"):
        fetch(name, workspace=auditor)
    with pytest.raises(NoGrantError, match="share --model"):
        load_model(auditor, run.model.id)
    with pytest.raises(NoGrantError):
        load_forecast(auditor, run.forecast)
    for org in ("auditor", "weather"):
        [seen] = history(name, workspace=members[org]).disputes
        assert [seen.text, seen.answers[0].text] == [None, None]
    for side in (statistics, research):
        [seen] = history(name, workspace=side).disputes
        assert [seen.text, seen.answers[0].text] == ["A secret doubt", "A secret answer"]

    assert passes_audit(auditor, tmp_path)
    for traced in (trace(run.report_file, **offline), trace(run.report_file, workspace=auditor)):
        assert traced.ok
        assert not traced.datasets[0].values_checked
        assert [(g.reader, g.access) for g in traced.datasets[0].grants] == [("research", "read")]
    disclose(name, "Kolda", 2002, tmp_path / "proof.json", workspace=statistics)
    assert check_disclosure(tmp_path / "proof.json", **offline)
    publish(run.forecast_file, workspace=research)
    assert load_forecast(auditor, run.forecast) == run.forecast_file.read_bytes()


def test_a_grant_opens_every_version_and_its_end_closes_the_next(members, name, tmp_path):
    statistics, research = members["statistics"], members["research"]
    certify(yields(), name, workspace=statistics)
    with pytest.raises(NoGrantError):
        fetch(name, workspace=research)
    share(name, "research", workspace=statistics)
    certify(yields({("Kolda", 2004): 0.7}), name, workspace=statistics)
    before = fetch(name, workspace=research)
    assert (before.records, before.publishable) == (10, False)
    assert [g.reader for g in status(members["auditor"]).grants if g.name == name] == ["research"]
    with pytest.raises(NoGrantError, match="--publishable"):
        disclose(name, "Kolda", 2002, tmp_path / "proof.json", workspace=research)
    known = [opened(research, name).key(number) for number in (1, 2)]

    assert unshare(name, "research", workspace=statistics).grants == []
    certify(CORRECTED, name, reason="A slip", workspace=statistics)
    with pytest.raises(NoGrantError, match="doesn't share"):
        fetch(name, workspace=research)
    height = int(before.checkpoint.split(":")[1])
    assert fetch(name, as_of=height, workspace=research).frame.equals(before.frame)
    # Even the right guess at the new value can't be told by its seal, with the keys that it had.
    record = current(opened(research, name).revisions()).filter(zone="kolda", year=2002)
    guess = fetch(name, workspace=statistics).table.frame
    for key in [*known, opened(statistics, name).key(3)]:
        matches = sealed(name, key, guess, record)["computed"].equals(record["seal"])
        assert matches == (key not in known)
    assert verify(CORRECTED, name, workspace=statistics)

    share(name, "research", publishable=True, workspace=statistics)
    assert fetch(name, workspace=research).publishable
    accesses = [grant.access for grant in history(name, workspace=research).grants]
    assert accesses == ["read", "none", "publish"]


def test_a_member_that_only_reads_can_be_shared_with(members, name):
    certify(yields(), name, workspace=members["statistics"])
    share(name, "auditor", workspace=members["statistics"])
    assert verify(yields(), name, workspace=members["auditor"])


def test_a_swapped_or_cut_ciphertext_and_a_forged_grant_fail_by_name(members, name):
    statistics, research = members["statistics"], members["research"]
    certify(yields(), name, workspace=statistics)
    share(name, "research", workspace=statistics)
    dataset, store = opened(statistics, name), statistics.store("statistics")
    seals = dataset.manifest().cells[0], dataset.version.body.heading.manifest
    cells, manifest = (f"{dataset.objects(1).path(seal)}.enc" for seal in seals)
    honest = store.get(cells)
    for false in (store.get(manifest), honest[:-1], honest[:20], b"", honest[:9] + honest[10:]):
        store.put(cells, false)
        with pytest.raises(VerificationError, match=f"{cells} was cut, changed or swapped"):
            fetch(name, workspace=research)
    store.put(cells, honest)

    reader = Recipient("research", current_key(research).public)
    path = shared_keys(statistics, "dataset", name).path(dataset.key(1).fingerprint, reader)
    store.put(path, wrap(SealKey(secrets.token_bytes(32)), path, reader.key))
    with pytest.raises(DatasetKeyError, match=f"{path} is forged"):
        fetch(name, workspace=research)
    share(name, "research", workspace=statistics)
    assert fetch(name, workspace=research).records == 9

    own = Grant(of="dataset", name=name, reader="weather", access="read", previous=None)
    with pytest.raises(RefusedError, match="belongs to statistics, not to weather"):
        members["weather"].ledger.submit(own)
    with pytest.raises(InputError, match="Only statistics"):
        share(name, "weather", workspace=research)
