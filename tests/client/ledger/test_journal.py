"""A workspace notices any edit to what it reads of the log, or of its own replayed state."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.support import yields
from yieldledger import VerificationError, Workspace, certify, fetch
from yieldledger.ledger.log import BlockLog


@pytest.fixture
def home(workspace):
    certify(yields(), "millet")
    certify(yields({("Kolda", 2001): 0.9}), "millet", reason="A slip")
    certify(yields(), "maize")
    return workspace.home


def edit(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        assert db.execute(statement).rowcount


@pytest.mark.parametrize("journal", ["kept", "deleted"])
@pytest.mark.parametrize(
    ("statement", "problem"),
    [
        ("UPDATE blocks SET content = replace(content, 'kolda', 'matam')", "changed"),
        ("UPDATE blocks SET content = replace(content, 'kolda', 'x') WHERE number = 1", "lock 1"),
        ("DELETE FROM blocks WHERE number = 0", "block 0 is missing"),
        ("DELETE FROM blocks WHERE number = 2", "block 2 is missing"),
        ("DELETE FROM blocks WHERE number = 3", "tail is cut off"),
        ("DELETE FROM blocks", "tail is cut off"),
        ("INSERT INTO blocks SELECT 4, content FROM blocks WHERE number = 1", "replayed"),
    ],
)
def test_an_edited_log_is_refused(home, statement, problem, journal):
    edit(home / "ledger.db", statement)
    if journal == "deleted":
        (home / "journal.db").unlink()
    with pytest.raises(VerificationError, match=problem):
        fetch("millet")


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE writes SET value = replace(value, 'kolda', 'matam') WHERE key LIKE 'page/%millet%'",
        "UPDATE writes SET hash = 'x' WHERE key LIKE 'version/%millet%'",
        "DELETE FROM writes WHERE block = 2",
        "DELETE FROM writes WHERE key LIKE 'latest/%millet%' AND block = 2",
        "DELETE FROM topics WHERE topic LIKE '%millet'",
        "UPDATE root SET height = 2",
    ],
)
def test_state_edited_behind_the_log_is_refused_and_can_be_rebuilt(home, statement):
    edit(home / "journal.db", statement)
    with pytest.raises(VerificationError, match="differs from the ledger's log"):
        fetch("millet")
    (home / "journal.db").unlink()
    assert fetch("millet").input.version == 2


@pytest.mark.parametrize("name", ["ledger.db", "checkpoint"])
def test_a_missing_or_garbled_file_is_named(home, name):
    (home / name).write_bytes(b"garbled" * 1000)
    with pytest.raises(VerificationError, match=name):
        fetch("millet")
    (home / name).unlink()
    with pytest.raises(VerificationError, match=name):
        fetch("millet")


def test_a_forked_history_is_refused(home, tmp_path):
    fork = Workspace(shutil.copytree(home, tmp_path / "fork"))
    certify(yields(), "sorghum")
    certify(yields(), "fonio", workspace=fork)
    for name in ("ledger.db", "journal.db"):
        shutil.copy(fork.home / name, home / name)
    with pytest.raises(VerificationError, match="forked"):
        fetch("millet")


def test_a_run_reads_only_its_own_blocks(home, monkeypatch):
    for crop in ("sorghum", "fonio", "rice"):
        certify(yields(), crop)
    read, block = [], BlockLog.block
    monkeypatch.setattr(BlockLog, "block", lambda log, n: read.append(n) or block(log, n))
    fetch("millet")
    assert sorted(read) == [0, 1, 2, 6]  # The first block, millet's two, and the head.
