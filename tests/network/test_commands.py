"""The network's life, through the command line."""

import json
import socket
import subprocess

import pytest

from tests.support import run, yields
from yieldledger_network import control, processes
from yieldledger_network.layout import LISTENERS, Network

pytestmark = pytest.mark.usefixtures("fabric_programs")


@pytest.fixture
def here(tmp_path):
    """A folder whose name a careless script would trip over."""
    folder = tmp_path / "l'été 2027"
    folder.mkdir()
    yield folder
    if Network.find(folder / "network"):
        control.down(folder / "network")


def network(folder, *arguments, **options):
    return run(folder, "network", *arguments, **options)


def pids(folder, code=0):
    status = json.loads(network(folder, "status", "--json", code=code).stdout)
    return [node["pid"] for node in status["nodes"] if node["pid"]]


def test_up_twice_down_and_up_keep_the_ledger_and_wipe_needs_consent(here):
    # Settings left in the shell for another network must not reach ours.
    network(here, "up", env={"CORE_PEER_LOCALMSPID": "Org1MSP", "FABRIC_CFG_PATH": "/nowhere"})
    statistics, auditor = here / "network" / "statistics", here / "network" / "auditor"
    yields().write_csv(statistics / "millet.csv")
    run(statistics, "certify", "millet.csv", "--dataset", "millet")
    check = "verify", statistics / "millet.csv", "--dataset", "statistics/millet"

    first = pids(here)
    network(here, "up")
    assert pids(here) == first
    network(here, "down")
    assert pids(here, code=3) == []
    assert "no connection" in run(auditor, *check, code=3).stderr

    taken = Network.open(here / "network").port("weather-peer")
    with socket.create_server(("127.0.0.1", taken)):
        assert f"Port {taken}, for weather-peer" in network(here, "up", code=2).stderr
    assert pids(here, code=3) == []
    network(here, "up")
    run(auditor, *check)

    assert "--yes" in network(here, "wipe", code=2).stderr
    assert len(pids(here)) == len(first)
    network(here, "wipe", "--yes")
    assert processes.is_free(taken)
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
    network(here, "up")


def test_a_busy_port_stops_a_new_network(here):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port}" in network(here, "up", "--port", port, code=2).stderr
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
    assert len(keys) > len(LISTENERS)
    assert [path for path in keys if path.stat().st_mode & 0o077] == []
