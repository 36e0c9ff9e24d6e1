"""Joining a consortium that is run by other means, and staying with it as it changes."""

import pytest
from fabric_protos.peer.configuration_pb2 import AnchorPeers

from tests.fabric.foreign import HOST, ORGS, RESEARCH, STATISTICS, WEATHER, edit_msp, founded
from tests.fabric.support import RECORD, assert_work_goes_on, batch, fresh
from tests.support import invoke, yields
from yieldledger import (
    Identity,
    InputError,
    RefusedError,
    UnreachableError,
    Workspace,
    certify,
    verify,
)
from yieldledger.ledger.fabric.gateway import administration
from yieldledger.ledger.fabric.gateway.endpoints import current_peers
from yieldledger.ledger.fabric.joining import client_tls
from yieldledger_chaincode.contract import Call
from yieldledger_chaincode.messages import Page, Version


def peers_of(workspace):
    backend = workspace.ledger.backend
    channel = backend.channel()
    found = current_peers(workspace.config.ledger.peers, backend.journal, channel)
    return {peer.org: peer for peer in found}


def test_a_member_certifies_and_another_verifies(consortium, tmp_path):
    statistics, name = consortium.workspace(STATISTICS), fresh(STATISTICS)
    certify(yields(), name, public=True, workspace=statistics)
    newcomer = consortium.join(WEATHER, tmp_path, peers=[WEATHER, RESEARCH])
    assert verify(yields(), name, workspace=newcomer)
    assert set(peers_of(newcomer)) == set(ORGS)


def test_peers_that_demand_a_tls_certificate_are_given_one(any_programs, tmp_path):
    with founded(tmp_path / "nodes", any_programs, mutual_tls=True) as consortium:
        with pytest.raises(UnreachableError, match="--tls-cert"):
            consortium.join(WEATHER, tmp_path, tls_cert=None, tls_key=None)
        own = f"nodes/{WEATHER}"
        options = "--org", WEATHER, "--msp", f"{own}/client", "--channel", "harvest"
        peers = [f"--peer={org}={consortium.address(org)}" for org in ORGS]
        roots = [f"--tls-root=nodes/{org}/tls-root.pem" for org in ORGS]
        tls = "--tls-cert", f"{own}/peer/tls.crt", "--tls-key", f"{own}/peer/tls.key"
        invoke(tmp_path, "init", *options, *peers, *roots, *tls)
        assert_work_goes_on(Workspace.open(tmp_path), consortium.workspace(RESEARCH), tmp_path)


def test_a_tls_key_must_belong_to_its_certificate(tmp_path):
    for name in ("one", "other"):
        Identity.authority(name).save(tmp_path / name)
    with pytest.raises(InputError, match="doesn't belong"):
        client_tls(tmp_path / "one", tmp_path / "other")
    (tmp_path / "other").write_bytes(Identity.authority("other").pem)
    with pytest.raises(InputError, match="unencrypted private key"):
        client_tls(tmp_path / "one", tmp_path / "other")


def test_bft_orderers_refusals_are_told_as_what_they_are(fabric_programs, tmp_path):
    with founded(tmp_path, fabric_programs, bft=True) as consortium:
        statistics = consortium.workspace(STATISTICS)
        backend = statistics.ledger.backend
        reader = statistics.connect(lambda: consortium.client(STATISTICS, "peer").identity)
        with pytest.raises(RefusedError, match="isn't among its writers"):
            reader.submit([Call.of(Page(fresh(STATISTICS), [RECORD]))])

        channel = backend.channel()
        changed = administration.editable(channel)
        edit_msp(changed.groups["Application"].groups[WEATHER], lambda msp: None)
        admins = {STATISTICS: consortium.client(STATISTICS, "admin").identity}
        with pytest.raises(RefusedError, match=r"ordering service refused this: .*policy"):
            backend.reconfigure(channel, changed, admins)

        consortium.stop(consortium.orderers[-1])
        assert_work_goes_on(statistics, consortium.workspace(WEATHER), tmp_path)


def test_two_of_three_peers_may_have_joined_from_a_snapshot(own_consortium, tmp_path):
    consortium, name = own_consortium, fresh(STATISTICS)
    statistics = consortium.workspace(STATISTICS)
    statistics.ledger.submit(batch(statistics, name))
    consortium.settle()
    for org in (WEATHER, RESEARCH):
        consortium.rejoin_from_snapshot(org)

    # No block has come since, so those two hold none at all.
    assert consortium.workspace(WEATHER).ledger.view().latest(Version, name)
    with pytest.raises(InputError, match="from a snapshot, and none holds block 0"):
        consortium.join(RESEARCH, tmp_path / "short", peers=[WEATHER, RESEARCH])
    newcomer = consortium.join(RESEARCH, tmp_path / "whole")
    assert newcomer.ledger.view().latest(Version, name)
    consortium.stop(STATISTICS)
    assert_work_goes_on(newcomer, statistics, tmp_path)


def test_tls_roots_and_addresses_follow_the_configuration(own_consortium, tmp_path):
    consortium = own_consortium
    asleep, old = consortium.workspace(RESEARCH), consortium.tls[WEATHER]
    for org in (STATISTICS, WEATHER):
        new = Identity.authority(f"{org} TLS 2")
        consortium.change_msp(org, lambda msp, new=new: msp.tls_root_certs.append(new.pem))
        consortium.stop(org)
        consortium.tls[org] = new
        consortium.enrol(org)
        consortium.start_peer(org)
    consortium.change_msp(WEATHER, lambda msp: msp.tls_root_certs.remove(old.pem))

    consortium.stop(WEATHER)
    del consortium.ports[WEATHER]
    consortium.start_peer(WEATHER)

    def move(application):
        anchors = application.groups[WEATHER].values["AnchorPeers"]
        place = {"host": HOST, "port": consortium.ports[WEATHER]}
        anchors.value = AnchorPeers(anchor_peers=[place]).SerializeToString()
        anchors.version += 1

    consortium.reconfigure(move, [WEATHER])

    # This member ran nothing meanwhile, and can now reach only its own peer.
    weather = peers_of(asleep)[WEATHER]
    assert weather.address == consortium.address(WEATHER)
    assert weather.tls_root == consortium.tls[WEATHER].pem.decode()
    consortium.stop(STATISTICS)
    assert_work_goes_on(asleep, consortium.workspace(WEATHER), tmp_path)


def test_a_removed_member_s_peer_confirms_nothing(own_consortium, tmp_path):
    def remove(application):
        del application.groups[RESEARCH]
        application.version += 1

    statistics = own_consortium.workspace(STATISTICS)
    own_consortium.stop(RESEARCH)
    own_consortium.reconfigure(remove, [STATISTICS, WEATHER])
    assert set(peers_of(statistics)) == {STATISTICS, WEATHER}
    audit = assert_work_goes_on(statistics, own_consortium.workspace(WEATHER), tmp_path)
    assert [member.org for member in audit.members] == [STATISTICS, WEATHER]
