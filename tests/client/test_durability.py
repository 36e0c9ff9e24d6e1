"""Kills, a full disk and many writers: what was acknowledged is there, and nothing is halved."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from benchmarks import bench_crashes
from tests.client.support import passes_audit
from tests.support import PROGRAM, yields
from yieldledger import (
    Workspace,
    YieldLedgerError,
    audit_export,
    backup,
    certify,
    fetch,
    init,
    verify,
)


def test_kills_lose_nothing(workspace):
    counts = bench_crashes.storm(workspace, certifies=8, trains=2)
    assert {job: outcomes.total() for job, outcomes in counts.items()} == {"certify": 8, "train": 2}


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a full disk is not tested: mounting a small one needs root on Linux")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_disk_that_fills_at_any_step_loses_nothing(small_disk, tmp_path):
    filler, failures = small_disk / "filler", set()
    workspace = init("statistics", small_disk / "first")
    certify(yields(), "millet", workspace=workspace)
    for turn, room in enumerate(range(0, 2_100_000, 150_000)):
        home = shutil.copytree(workspace.home, small_disk / str(turn))
        filler.write_bytes(bytes(shutil.disk_usage(small_disk).free - room))
        try:
            bench_crashes.certify(home, 0)
        except YieldLedgerError as error:
            assert error.exit_code != 1, error  # noqa: PT017 (A full disk isn't tampering.)
            failures.add(error.message.replace(str(home), "").partition(":")[0])
            acknowledged = False
        else:
            acknowledged = True
        filler.unlink()
        assert bench_crashes.batch_is_there(home, 0) or not acknowledged
        bench_crashes.certify(home, 0)
        assert bench_crashes.batch_is_there(home, 0)
        assert verify(yields(), "millet", workspace=Workspace(home))
        assert passes_audit(Workspace(home), tmp_path)
        for path in home.glob("*.db"):
            path.write_bytes(b"")  # Its room comes back even while a connection lingers.
        shutil.rmtree(home)
        if acknowledged:
            break
    assert acknowledged
    assert len(failures) >= 3, failures  # The store, the ledger and the journal each ran out.


@pytest.mark.parametrize("write", [audit_export, partial(backup, encrypt=False)])
def test_a_full_disk_gets_no_partial_export_or_backup(workspace, small_disk, write):
    bench_crashes.certify(workspace.home, 0)
    (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free - 100_000))
    with pytest.raises(YieldLedgerError, match="No space left"):
        write(small_disk / "copy")
    assert [path.name for path in small_disk.iterdir()] == ["filler"]


def test_eight_writers_at_once(members, statistics, name, tmp_path):
    """Four race for one dataset, and run again when they lose. Four have one each."""

    def write(number):
        file, dataset = tmp_path / f"{number}.csv", name if number < 4 else f"{name}-{number}"
        file.write_text(f"zone,year,rain_mm\nKolda,{2000 + number},5\nLouga,{2000 + number},7\n")
        command = [PROGRAM, "certify", file, "--dataset", dataset, "--json"]
        for _ in range(4):
            done = subprocess.run(
                command, cwd=statistics.home.parent, stdin=subprocess.DEVNULL, capture_output=True
            )
            if done.returncode == 0:
                return json.loads(done.stdout)["datasets"][0]["receipt"]
            assert (done.returncode, b"wrote first" in done.stderr) == (2, True), done.stderr
        raise AssertionError("a writer lost more races than it has rivals")

    with ThreadPoolExecutor(8) as pool:
        receipts = list(pool.map(write, range(8)))
    assert sorted(receipt["version"] for receipt in receipts) == [1, 1, 1, 1, 1, 2, 3, 4]
    auditor = members["auditor"]
    for receipt in receipts:
        assert (
            str(auditor.ledger.view(receipt["signature"]["height"]).checkpoint)
            == receipt["checkpoint"]
        )
        expected = 8 if receipt["dataset"] == name else 2
        assert fetch(receipt["dataset"], workspace=statistics).records == expected
    assert passes_audit(auditor, tmp_path)
