"""A send doesn't replay what its workspace has checked already, and still notices any damage."""

import os
import shutil
from pathlib import Path

import polars as pl
import pytest

from tests.client.support import stored
from yieldledger import (
    VerificationError,
    Workspace,
    backup,
    certify,
    fetch,
    restore,
    rotate_key,
    verify,
    withdraw,
)
from yieldledger.datasets import snapshot
from yieldledger.storage.sealed import SealedStore


def day(number, rain=1234.5, zones=("Kolda", "Louga"), year=2021):
    return pl.DataFrame({"zone": zones, "date": f"{year}-06-{number:02}", "rain_mm": rain})


@pytest.fixture
def replays(workspace, monkeypatch):
    """Three days are sent. Each later replay of the dataset's history is then listed."""
    monkeypatch.setattr(snapshot, "_FEWEST_OBJECTS", 2)
    for number in (1, 2, 3):
        certify(day(number), "rain")
    found, rebuild = [], snapshot._replayed
    monkeypatch.setattr(snapshot, "_replayed", lambda *given: found.append(1) or rebuild(*given))
    return found


def test_sends_from_a_snapshot_sign_what_a_replay_would(workspace, replays, tmp_path):
    twin = Workspace(shutil.copytree(workspace.home, tmp_path / "twin"))
    sends = [day(4), day(2, 0.5, ["Louga"]), day(5, zones=["Matam"]), day(3).with_columns(ndvi=0.5)]
    batches = [
        certify(frame, "rain", reason="Checked").datasets[0].receipt.batch for frame in sends
    ]
    assert not replays
    for frame, batch in zip(sends, batches, strict=True):
        shutil.rmtree(twin.home / "snapshots")
        [done] = certify(frame, "rain", reason="Checked", workspace=twin).datasets
        assert done.receipt.batch == batch
    assert len(replays) == len(sends)
    assert verify(fetch("rain").frame, "rain")


def test_a_snapshot_serves_only_its_own_version_and_years(replays):
    withdraw("rain", "A broken gauge", zones=["Kolda"])
    assert certify(day(4), "rain", reason="Mended").datasets[0].revised == 1
    assert certify(day(4, year=2020), "rain").datasets[0].new == 2
    assert len(replays) == 2
    assert len(fetch("rain").frame) == 1 + 4 + 2


@pytest.mark.parametrize("damage", [lambda old: b"", lambda old: old[:-1] + bytes([old[-1] ^ 1])])
def test_a_damaged_snapshot_is_made_again(workspace, replays, damage):
    [file] = workspace.home.glob("snapshots/*")
    assert b"kolda" not in file.read_bytes()
    file.write_bytes(damage(file.read_bytes()))
    certify(day(4), "rain")
    certify(day(5), "rain")
    assert len(replays) == 1
    assert len(fetch("rain").frame) == 10


def test_a_send_reads_only_the_objects_that_it_has_not_checked(workspace, replays, monkeypatch):
    certify(day(4), "rain")
    read, get = set(), SealedStore.get
    monkeypatch.setattr(SealedStore, "get", lambda *given: read.add(given[1]) or get(*given))
    certify(day(5), "rain")
    monkeypatch.setattr(SealedStore, "get", get)
    assert read == {stored(workspace, "rain", 4, what).stem for what in ("cells", "manifest")}


def flip_and_backdate(file):
    before, old = file.stat(), file.read_bytes()
    file.write_bytes(old[:-1] + bytes([old[-1] ^ 1]))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("what", ["cells", "manifest"])
@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("damage", [flip_and_backdate, Path.unlink])
def test_a_send_still_notices_a_damaged_object(workspace, replays, version, what, damage):
    certify(day(4), "rain")
    damage(stored(workspace, "rain", version, what))
    with pytest.raises(VerificationError, match=f"version {version}"):
        certify(day(5), "rain")
    assert certify(day(version), "rain").datasets[0].repaired == [version]


def test_a_backup_leaves_snapshots_out(replays, tmp_path):
    backup(tmp_path / "backup.zip", encrypt=False)
    assert not (restore(tmp_path / "backup.zip", tmp_path / "new").home / "snapshots").exists()


def test_a_send_notices_that_an_earlier_version_has_lost_its_key(workspace, replays):
    earlier = list(workspace.home.glob("store/*/datasets/rain/keys/*"))
    rotate_key()
    for number in (4, 5):
        certify(day(number), "rain")
    for key in earlier:
        key.unlink()
    with pytest.raises(VerificationError, match="key"):
        certify(day(6), "rain")
