"""A node over the years: its first day, its certificates, systemd and `doctor`."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import timedelta
from threading import Event, Thread
from types import SimpleNamespace

import pytest

from tests.network.support import new_node, refuses
from tests.support import invoke, yields
from yieldledger import certify, init, verify
from yieldledger.ledger import identity
from yieldledger_network import credentials, health, hosting, processes
from yieldledger_network.doctor import doctor
from yieldledger_network.node import Node, NodeSettings, ports_from
from yieldledger_network.units import write_units


def troubles(node):
    checks = doctor(node.folder).checks
    return {(c.kind, c.subject): c.problem.code for c in checks if c.state != "ok"}


@contextmanager
def supervised(service):
    """Start a service again whenever it ends, as its unit has systemd do."""
    stopping = Event()

    def supervise():
        while not stopping.wait(0.2):
            command = [sys.executable, "-m", "yieldledger_network", service.role]
            subprocess.run(command, cwd=service.node.folder, capture_output=True)

    thread = Thread(target=supervise)
    thread.start()
    try:
        assert processes.wait(lambda: processes.is_supervised(service.folder), 60)
        yield
    finally:
        stopping.set()
        while thread.is_alive():
            processes.stop([service.folder])
            thread.join(0.2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--org", "météo"], "can't name an organisation"),
        (["--org", "a", "--host", "a.example:7050"], "A port goes in --port"),
        (["--org", "a", "--host", "0"], "isn't a host's name"),
        (["--org", "a", "--host", "localhost", "--read-only"], "also writes and votes"),
        (["--org", "a", "--store", "ftp://somewhere"], "a folder or an s3://"),
    ],
)
def test_a_mistaken_first_command_leaves_nothing(tmp_path, options, message):
    assert message in invoke(tmp_path, "node", "init", *options, code=2).stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("host", "bound"),
    [
        ("LocalHost", "LocalHost"),
        ("weather.localhost", "weather.localhost"),
        ("192.0.2.1", "192.0.2.1"),
        ("192.0.2.2", "0.0.0.0"),
        ("weather.example", "0.0.0.0"),
    ],
)
def test_a_node_given_an_address_of_its_own_listens_on_no_other(tmp_path, monkeypatch, host, bound):
    monkeypatch.setattr(processes, "is_free", lambda address, _: address == "192.0.2.1")
    node = Node(tmp_path, NodeSettings("weather", host, ports_from(7050)))
    assert [node.binding(each)[0] for each in ("orderer", "peer")] == [bound, bound]


def test_a_second_init_keeps_the_keys_and_a_node_must_join_before_it_starts(root):
    node = new_node(root, "weather")
    member = node.public()
    options = "--org", "weather", "--host", node.settings.host, "--store", root / "store"
    assert "in the way" in invoke(node.folder, "node", "init", "--org", "other", code=2).stderr
    assert "node join" in invoke(node.folder, "node", "up", code=2).stderr
    again = invoke(node.folder, "node", "init", *options)
    assert member.fingerprint in again.stdout
    assert node.public() == member
    assert b"PRIVATE" not in (node.folder / "weather.json").read_bytes()


def test_systemd_accepts_the_units(root):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not on PATH")
    units = write_units(new_node(root / "l'été à 100%", "weather"), root / "units")
    checked = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert (checked.returncode, "yieldledger" in checked.stderr) == (0, False), checked.stderr


def test_doctor_checks_an_embedded_workspace_too(tmp_path):
    init("statistics", tmp_path / "own", store=str(tmp_path / "store"))
    assert json.loads(invoke(tmp_path / "own", "doctor", "--json").stdout)["state"] == "ok"
    assert "expires on" in invoke(tmp_path / "own", "doctor", "--warn-days", 9999, code=4).stdout
    shutil.rmtree(tmp_path / "store")
    invoke(tmp_path / "own", "doctor", code=3)


def test_doctor_names_a_frozen_peer_and_a_stopped_service(consortium, monkeypatch):
    statistics, weather, _ = consortium.values()
    assert troubles(statistics) == {}
    monkeypatch.setattr(health, "ANSWER_SECONDS", 1.5)
    frozen = weather.services["peer"].pid
    os.kill(frozen, signal.SIGSTOP)
    try:
        processes.stop([statistics.services["chaincode"].folder])
        assert troubles(statistics).keys() == {
            ("height", "weather-peer"),
            ("service", "statistics-chaincode"),
            ("endorsement", "statistics"),
        }
    finally:
        os.kill(frozen, signal.SIGCONT)
        monkeypatch.undo()
        hosting.up(statistics)


def test_doctor_compares_the_peers_clocks_with_ours(consortium, monkeypatch):
    monkeypatch.setattr(health, "time", SimpleNamespace(time=lambda: time.time() - 300))
    clocks = [
        check for check in doctor(consortium["weather"].folder).checks if check.kind == "clock"
    ]
    assert [(c.state, round(c.value, -2)) for c in clocks] == [("warning", 300)] * 3


def test_expired_certificates_are_renewed_and_the_node_endorses_again(consortium, monkeypatch):
    statistics, weather, research = consortium.values()
    certify(yields(), "trials", workspace=research.workspace())
    with monkeypatch.context() as patch:
        patch.setattr(identity, "_SIGNER_LIFE", timedelta(hours=-1))
        credentials.renew(research)
        signer = research.workspace().identity()
        credentials.authority_of(research).renew(signer).save(research.workspace().identity_file)
    hosting.down(research)
    assert list(troubles(research).values()).count("certificate-expired") == 8

    invoke(research.folder, "node", "renew")
    assert troubles(research) == {}
    hosting.down(weather)  # So the renewed peer and orderer can't be done without.
    certify(yields(), "after", workspace=statistics.workspace())
    assert verify(yields(), "trials", workspace=research.workspace())
    hosting.up(weather)


def test_renewed_authorities_reach_the_others_and_old_signers_still_count(consortium, monkeypatch):
    statistics, weather, research = consortium.values()
    monkeypatch.setattr(identity, "_AUTHORITY_LIFE", timedelta(days=10))
    hosting.renew(weather, authorities=True)
    assert troubles(statistics).keys() == {
        ("expiry", "weather authority"),
        ("expiry", "weather tls"),
    }
    monkeypatch.undo()
    hosting.renew(weather, authorities=True)
    assert troubles(statistics) == {}
    hosting.down(research)
    certify(yields(), "rain", workspace=weather.workspace())
    hosting.up(research)


def test_a_supervisor_takes_a_service_over_and_keeps_it_through_a_renewal(consortium):
    weather = consortium["weather"]
    peer = weather.services["peer"]
    with supervised(peer):
        first = peer.pid
        with refuses("node-supervised"):
            hosting.down(weather)
        hosting.renew(weather)
        assert peer.pid != first
        assert processes.is_supervised(peer.folder)
    hosting.up(weather)
