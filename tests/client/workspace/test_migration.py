"""Encrypting what the releases before encryption stored."""

import json
import secrets
import shutil
import zipfile
from contextlib import suppress
from itertools import count, product
from pathlib import Path

import pytest
from msgspec.structs import replace

from tests.client.support import passes_audit
from tests.s3 import STORE
from tests.support import invoke, run, yields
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
    publish_key,
    share,
    status,
    verify,
)
from yieldledger.storage.encryption import decrypt_object
from yieldledger.workspace.objects import note_keys

ARCHIVES = sorted(Path(__file__).parents[2].glob("releases/synthetic-0.[12].0.zip"))
CLEAR = ["datasets/millet", "models/millet", "notes/statistics/millet"]


@pytest.fixture
def archived(request, tmp_path, monkeypatch):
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


@pytest.mark.parametrize("archived", ARCHIVES, ids=lambda archive: archive.stem, indirect=True)
def test_a_release_s_workspace_reads_the_same_and_holds_nothing_in_the_clear(archived, tmp_path):
    before, stored = everything(archived), objects(archived)
    assert status(archived).in_the_clear == CLEAR
    assert "yieldledger encrypt" in invoke(".", "status").stdout
    draft = archived.home / "store/statistics/datasets/millet/objects/.0123456789abcdef.part"
    draft.write_text("what a killed certify left")

    assert encrypt(workspace=archived).encrypted == CLEAR
    assert (everything(archived), status(archived).in_the_clear, draft.exists()) == (
        before,
        [],
        False,
    )
    held = b"".join(objects(archived).values())
    still_there = {name.rsplit("/", 2)[0] for name, content in stored.items() if content in held}
    assert still_there == {"datasets/soil", "forecasts"}  # The one is public, the other published.
    assert encrypt(workspace=archived).encrypted == []
    assert check_disclosure("proof.json", workspace=archived)
    assert backup(tmp_path / "after.backup", encrypt=False, workspace=archived).damage == []


def test_members_lose_what_is_not_shared_and_old_keys_seal_nothing_new(archived, tmp_path):
    research = init("research", tmp_path / "research", join=".")
    invoke(".", "identity", "rotate")  # The archive's signer expires one day.
    add_member(research.home / "authority-certificate.pem", workspace=archived)
    assert verify("millet.csv", "statistics/millet", workspace=research)
    corrected = fetch("millet", workspace=archived).frame[:1].with_columns(yield_t_ha=0.123)
    certify(corrected, "millet", reason="A slip", workspace=archived)
    with pytest.raises(NoGrantError):
        fetch("statistics/millet", workspace=research)

    encrypt(workspace=archived)
    with pytest.raises(NoGrantError):
        fetch("statistics/millet", as_of=2, workspace=research)
    share("millet", "research", workspace=archived)
    assert verify(corrected, "statistics/millet", workspace=research)
    assert passes_audit(research, tmp_path)


@pytest.fixture
def answered(old, tmp_path):
    """The owner and two members whose disputes it answered, all under 0.2.0."""
    folders = [tmp_path / org for org in ("statistics", "research", "weather")]
    for folder in folders:
        folder.mkdir()
    owner, named = folders[0], ("--dataset", "statistics/millet")
    run(owner, "init", "--org", "statistics", env=old)
    yields().write_csv(table := tmp_path / "millet.csv")
    run(owner, "certify", table, *named, env=old)
    for other in folders[1:]:
        run(other, "init", "--org", other.name, "--join", owner, env=old)
        run(owner, "member", "add", other / ".yieldledger/authority-certificate.pem", env=old)
        record = "--zone", "Kolda", "--year", 2002, "--reason", "Too high", "--json"
        raised = json.loads(run(other, "dispute", *named, *record, env=old).stdout)
        answer = "--reject", "--reason", f"For {other.name}"
        run(owner, "answer", raised["dispute"]["id"], *answer, env=old)
    return [Workspace.open(folder) for folder in folders]


def test_old_answers_that_shared_a_key_are_each_read_by_their_own_side_alone(answered):
    def answers(workspace):
        disputes = history("statistics/millet", workspace=workspace).disputes
        return {answer.text for each in disputes for answer in each.answers} - {None}

    def opened(workspace):
        """Try every key that it was given on every ciphertext, whatever the product would do."""
        keys, found = note_keys(workspace, "statistics", "statistics/millet"), set()
        for fingerprint, path in product(keys.holders(), ciphertexts):
            with suppress(DatasetKeyError):
                key, name = keys.get(fingerprint), path.relative_to(store).with_suffix("")
                found.add(decrypt_object(key, name.as_posix(), path.read_bytes()))
        return len(found - {None})

    owner, research, weather = answered
    publish_key(workspace=research)
    encrypt(workspace=owner)
    assert (answers(research), answers(weather)) == ({"For research"}, set())
    publish_key(workspace=weather)  # It upgrades later.
    encrypt(workspace=owner)
    assert [answers(each) for each in answered] == [
        {"For research", "For weather"},
        {"For research"},
        {"For weather"},
    ]

    store = owner.home / "store"
    first, second = ciphertexts = list(store.glob("statistics/notes/**/*.enc"))
    contents = [path.read_bytes() for path in ciphertexts]
    for order in (contents[::-1], contents):  # Swapped, they must not win either side a key.
        first.write_bytes(order[0])
        second.write_bytes(order[1])
        encrypt(workspace=owner)
    assert [opened(each) for each in answered] == [2, 1, 1]


class Stopped(BaseException):
    pass


@pytest.mark.parametrize("kind", ["folder", "s3"])
def test_it_may_stop_after_any_write(archived, kind, request, monkeypatch):
    before = everything(archived)
    if kind == "s3":
        request.getfixturevalue("sign_in")("statistics")
        stored, config = (
            objects(archived),
            replace(archived.config, store=f"{STORE}/{secrets.token_hex(4)}"),
        )
        archived = Workspace(archived.home, config)
        for name, content in stored.items():
            archived.store("statistics").put(f"statistics/{name}", content)
    store, done = archived.store("statistics"), set()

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
            encrypt(workspace=archived)
            break
        assert everything(archived) == before, stops
    assert stops >= 40
    assert (everything(archived), status(archived).in_the_clear) == (before, [])


@pytest.mark.parametrize("harm", ["altered", "lost"])
def test_a_damaged_key_loses_nothing_more_and_leaves_nothing_else_in_the_clear(
    archived, harm, tmp_path
):
    before = everything(archived)
    [key] = archived.home.glob("store/*/datasets/millet/keys/*")
    saved = shutil.copy(key, tmp_path)
    if harm == "lost":
        key.unlink()
        assert encrypt(workspace=archived).encrypted == CLEAR
    else:
        key.write_bytes(bytes(32))
        with pytest.raises(DatasetKeyError, match="not the key on the ledger"):
            encrypt(workspace=archived)
        assert status(archived).in_the_clear == ["datasets/millet"]
    shutil.copy(saved, key)
    encrypt(workspace=archived)
    assert (everything(archived), status(archived).in_the_clear) == (before, [])
