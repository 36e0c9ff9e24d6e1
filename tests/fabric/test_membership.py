"""Joining a channel, and identities over the years."""

import json
from datetime import UTC, datetime

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding

from tests.fabric.support import RECORD, batch, connect, fresh, running
from tests.support import invoke, yields
from yieldledger import InputError, RefusedError, UnreachableError, Workspace, certify, verify
from yieldledger.ledger.fabric.failures import PeerError
from yieldledger.ledger.fabric.gateway.administration import revocation_list
from yieldledger.ledger.fabric.joining import channel_config, msp_identity
from yieldledger.ledger.identity import Identity, fingerprint
from yieldledger.ledger.members import Revoke
from yieldledger.workspace.founding import init_fabric
from yieldledger_chaincode.contract import Call
from yieldledger_chaincode.messages import Page
from yieldledger_network import credentials, hosting, local
from yieldledger_network.local import INSTITUTIONS


@pytest.fixture
def network(fabric_network):
    return fabric_network


def member(network, org):
    return Workspace.open(network.folder / org)


def join(network, org, folder, *more, code=0, msp=None):
    peers = [f"--peer={o}={network.services[f'{o}-peer'].address}" for o in INSTITUTIONS]
    roots = [f"--tls-root={network.nodes[o].tls_root}" for o in INSTITUTIONS]
    msp = "--msp", msp or network.nodes[org].keys / "user"
    options = "--org", org, *msp, *peers, *roots, "--store", network.store
    return invoke(folder, "init", *options, *more, code=code)


def test_init_joins_from_an_msp_folder_and_holds_to_a_checkpoint(network, tmp_path):
    known = member(network, "auditor").ledger.view().checkpoint
    wrong = f"{'0' * 64}:1:{'0' * 64}"
    assert (
        "another ledger" in join(network, "weather", tmp_path, "--checkpoint", wrong, code=1).stderr
    )
    assert "no such channel" in join(network, "weather", tmp_path, "--channel", "x", code=2).stderr
    join(network, "weather", tmp_path, "--checkpoint", known)
    name = fresh("weather")
    certify(yields(), name, public=True, workspace=Workspace.open(tmp_path))
    assert verify(yields(), name, workspace=member(network, "auditor"))


def test_a_peer_must_hold_a_certificate_from_its_own_tls_root(network, tmp_path):
    peers = [f"{org}={network.services[f'{org}-peer'].address}" for org in INSTITUTIONS]
    config = channel_config("yieldledger", peers, [network.nodes["weather"].tls_root])
    with pytest.raises(UnreachableError, match=r"statistics at .* isn't from the given root"):
        init_fabric("weather", tmp_path, member(network, "weather").identity(), config)


def test_a_revoked_key_writes_no_more_and_its_records_stay(network):
    statistics, name = member(network, "statistics"), fresh()
    certify(yields(), name, public=True, workspace=statistics)
    authority, old = Identity.load(statistics.authority_file), statistics.identity()
    unused = authority.issue("statistics", "spare")
    with connect(statistics) as peer:
        endorsed_before = peer.endorse(Call.of(batch(statistics, fresh())))

    invoke(statistics.home.parent, "identity", "rotate")
    for each in (old, unused):
        invoke(statistics.home.parent, "identity", "revoke", fingerprint(each.certificate))

    for each in (old, unused):
        with connect(statistics, each) as peer, pytest.raises(PeerError, match="access denied"):
            peer.endorse(Call.of(Page(name, [RECORD])))
    with connect(statistics) as peer, pytest.raises(PeerError, match="FORBIDDEN"):
        peer.order(*endorsed_before)
    certify(yields({("Kolda", 2004): 0.7}), name, public=True, workspace=statistics)
    assert verify(yields({("Kolda", 2004): 0.7}), name, workspace=member(network, "auditor"))


def test_another_tool_s_authority_can_t_seem_to_revoke(network, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("yieldledger.ledger.identity.serial_of", lambda key: 7)
        foreign = Identity.authority("weather")
    with pytest.raises(InputError, match="publish-crl"):
        member(network, "weather").ledger.backend.change_membership(Revoke("a" * 64), foreign)


def test_an_authority_s_own_list_is_checked_before_it_is_published(network, tmp_path):
    research, authority = (
        member(network, "research"),
        credentials.authority_of(network.nodes["research"]),
    )
    admin, file = network.nodes["research"].keys / "admin", tmp_path / "crl.pem"
    now = datetime.now(UTC)
    unnamed = x509.CertificateRevocationListBuilder(authority.certificate.subject, now, now)
    refused = {
        unnamed.sign(authority.key, SHA256()).public_bytes(Encoding.PEM): "Key Identifier",
        revocation_list(Identity.authority("research"), {1}): "No authority of research",
        revocation_list(authority, {msp_identity(admin).certificate.serial_number}): "the admin",
        b"serial,date\n": "isn't a certificate revocation list",
    }
    before = research.ledger.view().checkpoint
    for content, message in refused.items():
        file.write_bytes(content)
        with pytest.raises(InputError, match=message):
            hosting.publish_revocations(research, file, admin)
    assert research.ledger.view().checkpoint == before

    user = authority.issue("research", "leaver")
    for part in ("signcerts", "keystore"):
        user.save(tmp_path / "msp" / part / "user.pem")
    file.write_bytes(revocation_list(authority, {user.certificate.serial_number}))
    with pytest.raises(RefusedError, match="policy"):
        hosting.publish_revocations(research, file, admin.with_name("user"))
    invoke(research.home.parent, "network", "publish-crl", file, "--admin", admin)
    assert "revoked" in join(network, "research", tmp_path, code=2, msp=tmp_path / "msp").stderr


@pytest.fixture
def own_network(fabric_programs, tmp_path):
    with running(tmp_path) as network:
        yield network


def test_new_members_write_or_only_read(own_network):
    network = own_network
    added = invoke(network.folder, "network", "add-member", "markets", "--dir", ".", "--json")
    markets = Workspace.open(json.loads(added.stdout)["workspace"])
    press = Workspace.open(local.add_member(network.folder, "press", writer=False).workspace)
    certify(yields(), "prices", public=True, workspace=markets)
    assert verify(yields(), "markets/prices", workspace=press)
    with pytest.raises(RefusedError, match="isn't among its writers"):
        press.ledger.submit(Page("press/notes", [RECORD]))
    for name in ("markets", "Weather", "orderer", "store", "../up", "a_b"):
        with pytest.raises(InputError):
            local.add_member(network.folder, name)


def test_an_msp_folder_may_hold_older_keys(tmp_path):
    authority = Identity.authority("weather")
    current = authority.issue("weather", "user")
    authority.issue("weather", "user").save(tmp_path / "keystore" / "a_sk")
    (tmp_path / "signcerts").mkdir()
    (tmp_path / "signcerts" / "cert.pem").write_bytes(current.pem.replace(b"\n", b"\r\n"))
    with pytest.raises(InputError, match="no readable, unencrypted ECDSA key"):
        msp_identity(tmp_path)
    current.save(tmp_path / "keystore" / "b_sk")
    assert msp_identity(tmp_path).certificate == current.certificate
    with pytest.raises(InputError, match="isn't a user's MSP folder"):
        msp_identity(tmp_path / "keystore")


@pytest.mark.parametrize(
    ("peers", "roots", "message"),
    [
        (["a=one:7051", "a=two:7051"], 1, "two organisations"),
        (["a=one:7051", "b=one:7051"], 1, "two organisations"),
        (["a=one:7051", "two:7051"], 1, "ORG=HOST:PORT"),
        (["a=one:7051", "b=unix:/run/socket"], 1, "ORG=HOST:PORT"),
        (["a=one:1", "b=two:1", "c=three:1"], 2, "3 peers and 2 TLS roots"),
    ],
)
def test_peers_that_can_t_confirm_each_other_or_be_parsed_are_refused(
    tmp_path, peers, roots, message
):
    (tmp_path / "root.pem").write_bytes(Identity.authority("a").pem)
    with pytest.raises(InputError, match=message):
        channel_config("yieldledger", peers, [tmp_path / "root.pem"] * roots)
