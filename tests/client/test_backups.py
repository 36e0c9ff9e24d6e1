"""Backing a workspace up, and restoring it."""

import json
import random
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.client.support import branch_office, log_run
from tests.support import invoke, run, yields
from yieldledger import (
    InputError,
    UnreachableError,
    VerificationError,
    Workspace,
    YieldLedgerError,
    backup,
    certify,
    dispute,
    fetch,
    restore,
    status,
    verify,
)

PASSPHRASE = "four synthetic millet words"


@pytest.fixture
def saved(workspace):
    certify(yields(), "millet")
    return backup("statistics.backup", encrypt=False).file


def files(home):
    found = (path for path in home.rglob("*") if path.is_file() and path.suffix != ".db")
    found = (path for path in found if path.name != "config.json")  # It names its own folder.
    return {path.relative_to(home): path.read_bytes() for path in found}


def rewritten(file, change):
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members, index := json.loads(members["backup.json"]))
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (members | {"backup.json": json.dumps(index)}).items():
            archive.writestr(name, content, None if name == "files/bomb" else zipfile.ZIP_STORED)
    return file


def test_a_lost_workspace_comes_back_whole_and_private(workspace, tmp_path):
    certify(yields(), "millet")
    (tmp_path / "secret.txt").write_text(PASSPHRASE)
    run(tmp_path, "backup", "--out", "statistics.backup", "--passphrase-file", "secret.txt")
    for secret in (b"PRIVATE KEY", b"millet", b"identity.pem"):
        assert secret not in (tmp_path / "statistics.backup").read_bytes()
    before = files(workspace.home), status()
    shutil.rmtree(workspace.home)
    run(tmp_path, "restore", "statistics.backup", "--passphrase-file", "secret.txt")
    for private in ("statistics.backup", ".yieldledger", ".yieldledger/identity.pem"):
        assert (tmp_path / private).stat().st_mode & 0o077 == 0
    assert (files(workspace.home), status()) == before
    assert certify(yields({("Kolda", 2004): 0.7}), "millet").datasets[0].receipt.version == 2


def test_a_member_of_a_shared_ledger_carries_on_after_a_restore(statistics, name, tmp_path):
    office = branch_office(statistics, tmp_path / "office")
    certify(yields(), name, workspace=office)
    # Other tests leave damaged datasets on this ledger.
    done = backup(tmp_path / "office.backup", encrypt=False, incomplete=True, workspace=office)
    assert "has statistics's part" in done.notes[0].text
    certify(yields({("Kolda", 2004): 0.7}), name, workspace=statistics)

    restored = Workspace(restore(done.file, tmp_path / "new", incomplete=True).home)
    assert [path.name for path in (restored.home / "store").iterdir()] == ["statistics"]
    assert any((restored.home / "store" / name.replace("/", "/datasets/") / "keys").iterdir())
    assert fetch(name, workspace=restored).records == 10
    assert certify(yields({("Kolda", 2005): 0.7}), name, workspace=restored).datasets[0].receipt


def test_a_backup_made_while_others_write_has_no_loose_end(workspace, tmp_path):
    def write(dataset):
        for year in range(2004, 2010):
            certify(yields({("Kolda", year): 0.7}), dataset, workspace=Workspace(workspace.home))

    made = []
    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(write, dataset) for dataset in ("millet", "maize")]
        while not all(writer.done() for writer in writers):
            made.append(backup(f"{len(made)}.backup", encrypt=False))
    assert [writer.result() for writer in writers] == [None, None]
    for each in {each.checkpoint: each for each in made}.values():
        restored = Workspace(restore(each.file, tmp_path / each.file.stem).home)
        versions = status(restored).datasets
        for dataset, version in versions.items():
            assert fetch(dataset, workspace=restored).records == 9 + version
        assert len(list(restored.home.glob("receipts/*"))) <= sum(versions.values())


def test_nothing_is_overwritten(saved):
    content = saved.read_bytes()
    certify(yields(), "maize")
    with pytest.raises(InputError, match="exists"):
        backup(saved, encrypt=False)
    with pytest.raises(InputError, match="already a workspace"):
        restore(saved)
    assert saved.read_bytes() == content
    assert verify(yields(), "maize")


def test_a_backup_older_than_a_receipt_is_refused(saved, tmp_path):
    later = certify(yields(), "maize").checkpoint
    with pytest.raises(VerificationError, match="tail is cut off"):
        restore(saved, "new", checkpoint=later)
    assert list((tmp_path / "new").iterdir()) == []


def test_a_damaged_ledger_gives_no_backup_that_could_not_be_restored(workspace):
    for dataset in ("millet", "maize"):
        certify(yields(), dataset)
    edit = "UPDATE blocks SET content = replace(content, 'kolda', 'matam') WHERE number = 1"
    workspace.ledger.backend.log.execute(edit)
    with pytest.raises(VerificationError, match="block 1 has changed"):
        backup("statistics.backup", encrypt=False)


def test_a_name_that_a_restore_would_refuse_stops_the_backup(workspace):
    (workspace.home / "notes 10:30.txt").touch()
    with pytest.raises(InputError, match="notes 10:30"):
        backup("statistics.backup", encrypt=False)


def test_a_store_that_is_not_mounted_gives_no_backup(workspace, tmp_path):
    (workspace.home / "store").rename(tmp_path / "unmounted")
    with pytest.raises(UnreachableError, match="store"):
        backup("statistics.backup", encrypt=False)
    assert sorted(path.name for path in tmp_path.iterdir()) == [".yieldledger", "unmounted"]
    [lack] = backup("keys.backup", encrypt=False, incomplete=True).damage
    assert lack.code == "store-unusable"


@pytest.mark.parametrize(
    "path", ["../../out", "store/../../../out", "{}/out", "..\\out", "ledger.db"]
)
def test_no_file_lands_outside_the_workspace_or_in_its_ledger(saved, tmp_path, path):
    def plant(members, index):
        members[f"files/{path.format(tmp_path)}"] = b"planted"
        index["files"].append(path.format(tmp_path))

    with pytest.raises(VerificationError, match="Nothing was restored"):
        restore(rewritten(saved, plant), "new")
    assert not list(tmp_path.rglob("*out"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda members, index: index.update(format=2), "Upgrade"),
        (lambda members, index: members.pop("files/identity.pem"), "identity.pem"),
        (lambda members, index: members.update({"files/bomb": bytes(10**7)}), "its own size"),
        (
            lambda members, index: members.update(
                {"ledger.audit": members["ledger.audit"].replace(b"kolda", b"matam")}
            ),
            "Block 1 of the ledger was changed",
        ),
    ],
)
def test_a_bad_backup_is_named_and_leaves_nothing(saved, tmp_path, change, message):
    with pytest.raises(YieldLedgerError, match=message):
        restore(rewritten(saved, change), "new")
    assert not list(tmp_path.glob("new/*"))


def test_a_damaged_backup_never_restores_to_something_else(workspace, saved, tmp_path):
    honest, chance, caught = saved.read_bytes(), random.Random(7), 0
    for attempt in range(80):
        content = bytearray(honest)
        # The archive's own table of contents is at its end, so half of the damage goes there.
        start = chance.choice([0, len(content) - 900])
        content[chance.randrange(start, len(content))] ^= 1 << chance.randrange(8)
        saved.write_bytes(content[: None if attempt % 10 else chance.randrange(len(content))])
        try:
            home = restore(saved, str(attempt)).home
        except YieldLedgerError:
            caught += 1
        else:
            assert files(home) == files(workspace.home)
    assert caught > 40


def test_without_a_passphrase_nothing_is_written_or_restored(workspace, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="needs a passphrase"):
        backup("a.backup")
    assert "--passphrase-file" in invoke(".", "backup", "--out", "a.backup", code=2).stderr
    assert not (tmp_path / "a.backup").exists()
    monkeypatch.setenv("YIELDLEDGER_PASSPHRASE", PASSPHRASE)
    invoke(".", "backup", "--out", "a.backup")
    for given, message in [(None, "needs its passphrase"), ("another one", "isn't the passphrase")]:
        with pytest.raises(InputError, match=message):
            restore("a.backup", "new", passphrase=given)
    assert not list(tmp_path.glob("new/*"))
    assert restore("a.backup", "new", passphrase=PASSPHRASE).encrypted


def test_the_loss_of_any_key_or_object_stops_a_backup_and_its_restore(workspace, tmp_path):
    certify(yields(), "millet")
    certify(yields({("Kolda", 2001): 0.9}), "millet", reason="A slip")
    dispute("millet", "Kolda", 2002, "Too low")
    log_run(workspace, "statistics/millet", tmp_path)
    stored = [path for path in workspace.home.glob("store/**/*") if path.is_file()]
    sealed = [path for path in stored if path.parent.name in ("keys", "objects")]
    assert len(sealed) == 13
    for number, path in enumerate(sealed):
        aside, out = path.rename(tmp_path / "aside"), tmp_path / f"{number}.backup"
        with pytest.raises(VerificationError, match=path.name[:64]):
            backup(out, encrypt=False)
        assert backup(out, encrypt=False, incomplete=True).damage
        with pytest.raises(VerificationError, match=path.name[:64]):
            restore(out, str(number))
        assert restore(out, str(number), incomplete=True).damage
        aside.rename(path)
