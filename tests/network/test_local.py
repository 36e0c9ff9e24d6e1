"""The network's life, through the command line."""

import json
import os
import shutil
import signal
import socket
import subprocess

import pytest

from tests.fabric.support import fresh
from tests.network.support import refuses
from tests.support import invoke, run, yields
from yieldledger import UnreachableError, Workspace, certify, verify
from yieldledger_network import health, local, processes, services
from yieldledger_network.local import LocalNetwork

"""The commit of 0.2.0. A recorded network would stop working when its certificates expire."""

pytestmark = pytest.mark.usefixtures("fabric_programs")


@pytest.fixture
def here(tmp_path):
    """A folder whose name a careless script would trip over."""
    folder = tmp_path / "l'été 2027"
    folder.mkdir()
    yield folder
    if LocalNetwork.find(folder / "network"):
        local.down(folder / "network")


def network(folder, *arguments, **options):
    return (run if "env" in options else invoke)(folder, "network", *arguments, **options)


def pids(folder, code=0):
    status = json.loads(network(folder, "status", "--json", code=code).stdout)
    return [node["pid"] for node in status["nodes"] if node["pid"]]


def test_up_twice_down_and_up_keep_the_ledger_and_wipe_needs_consent(here):
    # Settings left in the shell for another network must not reach ours.
    network(here, "up", env={"CORE_PEER_LOCALMSPID": "Org1MSP", "FABRIC_CFG_PATH": "/nowhere"})
    statistics, auditor = here / "network" / "statistics", here / "network" / "auditor"
    yields().write_csv(statistics / "millet.csv")
    invoke(statistics, "certify", "millet.csv", "--dataset", "millet")
    invoke(statistics, "share", "--dataset", "millet", "--with", "auditor")
    check = "verify", statistics / "millet.csv", "--dataset", "statistics/millet"

    first = pids(here)
    network(here, "up")
    assert pids(here) == first
    network(here, "down")
    assert pids(here, code=3) == []
    assert "isn't running" in invoke(auditor, *check, code=3).stderr

    taken = LocalNetwork.open(here / "network").nodes["weather"].settings.ports["peer"]
    with socket.create_server(("127.0.0.1", taken)):
        assert f"Port {taken}, for weather-peer" in network(here, "up", code=2).stderr
    assert pids(here, code=3) == []
    network(here, "up")
    invoke(auditor, *check)

    assert "--yes" in network(here, "wipe", code=2).stderr
    assert len(pids(here)) == len(first)
    network(here, "wipe", "--yes")
    assert processes.is_free("127.0.0.1", taken)
    assert sorted(path.name for path in (here / "network").rglob("*")) == [
        "millet.csv",
        "statistics",
    ]


def test_a_failed_start_leaves_nothing_running_and_the_next_one_works(here, fabric_programs):
    broken = here / "bin"
    broken.mkdir()
    for name, path in fabric_programs.paths.items():
        if name != "orderer":
            (broken / name).symlink_to(path)
    (broken / "orderer").write_text("#!/bin/sh\necho 'out of luck'\n")
    (broken / "orderer").chmod(0o755)

    failed = network(here, "up", code=3, env={"FABRIC_BIN": str(broken)})
    assert "orderer didn't start. It said: out of luck" in failed.stderr
    assert pids(here, code=3) == []
    assert "first start didn't finish" in network(here, "status", code=3).stdout
    network(here, "up")


def test_a_busy_port_stops_a_new_network(here):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        said = network(here, "up", "--port", port, code=2).stderr
        # Another test may hold a later one of its twelve ports.
        assert any(f"Port {one}," in said for one in range(port, port + 12))
    assert pids(here, code=3) == []


def test_a_network_takes_no_folder_that_a_wipe_would_harm(here):
    (here / "store").mkdir()
    assert "in the way" in network(here, "up", "--dir", ".", code=2).stderr
    assert "no network" in network(here, "wipe", "--dir", ".", "--yes", code=2).stderr
    assert [path.name for path in here.iterdir()] == ["store"]


def test_a_stale_process_id_is_never_signalled(tmp_path):
    with subprocess.Popen(["sleep", "60"], start_new_session=True) as bystander:
        (tmp_path / "pid").write_text(str(bystander.pid))
        processes.stop([tmp_path])
        assert bystander.poll() is None
        bystander.kill()


def test_private_keys_are_their_owner_s_alone(fabric_network):
    files = [
        path
        for path in fabric_network.folder.rglob("*")
        if path.suffix in (".pem", ".key", ".json")
    ]
    keys = [path for path in files if b"PRIVATE KEY" in path.read_bytes()]
    assert len(keys) > len(fabric_network.services)
    assert [path for path in keys if path.stat().st_mode & 0o077] == []


def test_status_exits_3_for_a_frozen_peer(fabric_network, monkeypatch):
    monkeypatch.setattr(health, "ANSWER_SECONDS", 1.5)
    frozen = fabric_network.services["weather-peer"].pid
    os.kill(frozen, signal.SIGSTOP)
    try:
        shown = invoke(fabric_network.folder, "network", "status", "--dir", ".", code=3).stdout
    finally:
        os.kill(frozen, signal.SIGCONT)
    assert "weather-peer doesn't answer" in shown


def test_status_exits_3_for_a_peer_that_answers_and_takes_no_blocks(fabric_network, monkeypatch):
    peer = fabric_network.services["research-peer"]
    launch = services.prepare(peer)
    stale = launch._replace(settings=launch.settings | {"CORE_PEER_GOSSIP_ORGLEADER": "false"})
    processes.stop([peer.folder])
    processes.start(peer.folder, stale)
    try:
        local.up(fabric_network.folder)
        certify(yields(), fresh(), workspace=fabric_network.nodes["statistics"].workspace())
        monkeypatch.setattr(health, "ANSWER_SECONDS", 1.5)
        assert [p.code for p in local.status(fabric_network.folder).problems] == ["service-behind"]
    finally:
        monkeypatch.undo()
        processes.stop([peer.folder])
        local.up(fabric_network.folder)


def test_a_copy_never_touches_the_original_and_a_moved_network_works(root):
    def contents(folder):
        return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}

    real, sandbox, moved = root / "real", root / "sandbox", root / "moved"
    local.up(real)
    certify(yields(), "millet", workspace=Workspace.open(real / "statistics"))
    local.down(real)
    shutil.copytree(real, sandbox)
    local.up(real)
    with refuses("network-not-running", UnreachableError):
        certify(yields(), "trial", workspace=Workspace.open(sandbox / "statistics"))
    with refuses("port-in-use"):
        local.up(sandbox)
    assert local.down(sandbox).problems
    assert local.status(real).running
    local.down(real)

    before = contents(real)
    local.up(sandbox)
    certify(yields(), "trial", workspace=Workspace.open(sandbox / "statistics"))
    assert contents(real) == before

    sandbox.rename(moved)  # While it runs.
    local.up(moved)
    certify(yields(), "later", workspace=Workspace.open(moved / "statistics"))
    assert verify(yields(), "millet", workspace=Workspace.open(moved / "statistics"))
    assert str(moved) in (moved / "auditor" / "peer.env").read_text()
    assert not sandbox.exists()


def test_a_network_that_0_2_0_made_starts_with_its_ledger_whole(root, old):
    yields().write_csv(root / "millet.csv")
    run(root, "network", "up", "--dir", "old", env=old)
    run(root / "old" / "statistics", "certify", root / "millet.csv", "--dataset", "millet", env=old)
    assert len(local.status(root / "old").nodes) == 7
    assert local.down(root / "old").problems

    folder = (root / "old").rename(root / "new")
    assert local.up(folder).running
    assert verify(yields(), "millet", workspace=Workspace.open(folder / "statistics"))
    markets = Workspace.open(local.add_member(folder, "markets").workspace)
    certify(yields(), "prices", workspace=markets)
    invoke(folder / "weather", "doctor")
    assert not (root / "old").exists()
