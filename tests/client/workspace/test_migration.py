"""Encrypting what the releases before encryption stored."""

import secrets
import shutil
import zipfile
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest
from msgspec.structs import replace

from tests.client.support import passes_audit
from tests.s3 import STORE
from tests.support import invoke
from yieldledger import (
    DatasetKeyError,
    NoGrantError,
    Workspace,
    add_member,
    backup,
    certify,
    check_disclosure,
    encrypt,
    fetch,
    history,
    init,
    load_model,
    share,
    status,
    verify,
)

ARCHIVES = sorted(Path(__file__).parents[2].glob("releases/synthetic-0.[12].0.zip"))
CLEAR = ["datasets/millet", "models/millet", "notes/statistics/millet"]


@pytest.fixture
def old(request, tmp_path, monkeypatch):
    """A workspace as a release left it, in the current folder."""
    with zipfile.ZipFile(getattr(request, "param", ARCHIVES[-1])) as archive:
        archive.extractall(tmp_path / "old")
    monkeypatch.chdir(tmp_path / "old")
    return Workspace.open()


def everything(workspace):
    """All that the archive's store holds, as its owner reads it."""
    frames = [fetch(name, workspace=workspace).frame.rows() for name in ("millet", "soil")]
    return frames, history("millet", workspace=workspace), load_model(workspace, "millet").files


def objects(workspace):
    store = workspace.store("statistics")
    return {name: store.get(f"statistics/{name}") for name in store.names("statistics")}


@pytest.mark.parametrize("old", ARCHIVES, ids=lambda archive: archive.stem, indirect=True)
def test_a_release_s_workspace_reads_the_same_and_holds_nothing_in_the_clear(old, tmp_path):
    before, stored = everything(old), objects(old)
    assert status(old).in_the_clear == CLEAR
    assert "yieldledger encrypt" in invoke(".", "status").stdout
    draft = old.home / "store/statistics/datasets/millet/objects/.0123456789abcdef.part"
    draft.write_text("what a killed certify left")

    assert encrypt(workspace=old).encrypted == CLEAR
    assert (everything(old), status(old).in_the_clear, draft.exists()) == (before, [], False)
    held = b"".join(objects(old).values())
    still_there = {name.rsplit("/", 2)[0] for name, content in stored.items() if content in held}
    assert still_there == {"datasets/soil", "forecasts"}  # The one is public, the other published.
    assert encrypt(workspace=old).encrypted == []
    assert check_disclosure("proof.json", workspace=old)
    assert backup(tmp_path / "after.backup", encrypt=False, workspace=old).damage == []


def test_members_lose_what_is_not_shared_and_old_keys_seal_nothing_new(old, tmp_path):
    research = init("research", tmp_path / "research", join=".")
    invoke(".", "identity", "rotate")  # The archive's signer expires one day.
    add_member(research.home / "authority-certificate.pem", workspace=old)
    assert verify("millet.csv", "statistics/millet", workspace=research)
    corrected = fetch("millet", workspace=old).frame[:1].with_columns(yield_t_ha=0.123)
    certify(corrected, "millet", reason="A slip", workspace=old)
    with pytest.raises(NoGrantError):
        fetch("statistics/millet", workspace=research)

    encrypt(workspace=old)
    with pytest.raises(NoGrantError):
        fetch("statistics/millet", as_of=2, workspace=research)
    share("millet", "research", workspace=old)
    assert verify(corrected, "statistics/millet", workspace=research)
    assert passes_audit(research, tmp_path)


class Stopped(BaseException):
    pass


@pytest.mark.parametrize("kind", ["folder", "s3"])
def test_it_may_stop_after_any_write(old, kind, request, monkeypatch):
    before = everything(old)
    if kind == "s3":
        request.getfixturevalue("sign_in")("statistics")
        stored, config = objects(old), replace(old.config, store=f"{STORE}/{secrets.token_hex(4)}")
        old = Workspace(old.home, config)
        for name, content in stored.items():
            old.store("statistics").put(f"statistics/{name}", content)
    store, done = old.store("statistics"), set()

    def stopping(write):
        def stop_after_the_first_new_one(path, *content):
            write(path, *content)
            if (write, path) not in done:
                done.add((write, path))
                raise Stopped

        return stop_after_the_first_new_one

    for name in ("put", "remove"):
        monkeypatch.setattr(store, name, stopping(getattr(store, name)))
    for stops in count():
        with suppress(Stopped):
            encrypt(workspace=old)
            break
        assert everything(old) == before, stops
    assert stops >= 40
    assert (everything(old), status(old).in_the_clear) == (before, [])


@pytest.mark.parametrize("harm", ["altered", "lost"])
def test_a_damaged_key_loses_nothing_more_and_leaves_nothing_else_in_the_clear(old, harm, tmp_path):
    before = everything(old)
    [key] = old.home.glob("store/*/datasets/millet/keys/*")
    saved = shutil.copy(key, tmp_path)
    if harm == "lost":
        key.unlink()
        assert encrypt(workspace=old).encrypted == CLEAR
    else:
        key.write_bytes(bytes(32))
        with pytest.raises(DatasetKeyError, match="not the key on the ledger"):
            encrypt(workspace=old)
        assert status(old).in_the_clear == ["datasets/millet"]
    shutil.copy(saved, key)
    encrypt(workspace=old)
    assert (everything(old), status(old).in_the_clear) == (before, [])
