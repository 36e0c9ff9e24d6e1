"""What members may do on a channel without yieldledger. None of it may stop a mirror."""

import json
from dataclasses import dataclass

import pytest
from fabric_protos.common import common_pb2 as common
from fabric_protos.common.policies_pb2 import SignaturePolicyEnvelope
from fabric_protos.msp.msp_principal_pb2 import MSPPrincipal, OrganizationUnit
from fabric_protos.peer import transaction_pb2 as codes

from tests.fabric.support import RECORD, await_every_peer, batch, connect, fresh, running
from yieldledger import ConflictError, Workspace
from yieldledger.ledger.fabric.gateway import administration, calls, committing
from yieldledger.ledger.fabric.gateway.client import Client
from yieldledger.ledger.fabric.joining import msp_identity
from yieldledger.ledger.fabric.verification.channel import satisfies
from yieldledger.ledger.identity import Identity
from yieldledger.ledger.members import Revoke
from yieldledger_chaincode import contract
from yieldledger_chaincode.contract import Call
from yieldledger_chaincode.messages import Page, Version, encode
from yieldledger_chaincode.queries import Paged
from yieldledger_network import services
from yieldledger_network.local import INSTITUTIONS
from yieldledger_network.node import CHANNEL
from yieldledger_network.package import package_id


@pytest.fixture(scope="module")
def network(fabric_programs, tmp_path_factory):
    with running(tmp_path_factory.mktemp("traffic")) as network:
        yield network


@pytest.fixture
def statistics(network):
    return Workspace.open(network.folder / "statistics")


@pytest.fixture
def stock(network, fabric_programs):
    """Run the stock `peer` command as an admin, and wait for its transaction's block."""

    def run(org, *arguments, endorsers=INSTITUTIONS):
        own = network.nodes[org]
        options = ["-C", CHANNEL, "-n", "yieldledger", "--waitForEvent", "--tls"]
        options += ["-o", own.address("orderer"), "--cafile", own.tls_root]
        for each in endorsers:
            options += ["--peerAddresses", network.services[f"{each}-peer"].address]
            options += ["--tlsRootCertFiles", network.nodes[each].tls_root]
        settings = services.peer_command_settings(own, "admin")
        fabric_programs.run("peer", *arguments, *options, settings=settings)

    return run


@dataclass(frozen=True)
class OneNonce(Client):
    """Gives all its transactions the same id."""

    nonce: bytes = b""

    def signing(self):
        return common.SignatureHeader(creator=self.creator, nonce=self.nonce)


def invocation(message):
    call = json.dumps({"Args": [Call.of(message).function, encode(message).decode()]})
    return "chaincode", "invoke", "-c", call


def assert_work_goes_on(workspace):
    name = fresh()
    workspace.ledger.submit(batch(workspace, name))
    assert workspace.ledger.view().latest(Version, name)


def test_a_submitted_query_isn_t_replayed(statistics, stock, monkeypatch):
    stock("weather", *invocation(Paged(after="~")))
    # Queries carry no version of the rules, so another release may not know this one.
    monkeypatch.delitem(contract.QUERIES, "ListDatasets")
    assert_work_goes_on(statistics)


@pytest.mark.parametrize("unnamed", [False, True], ids=["a query", "one that names no id"])
def test_a_write_whose_id_was_just_taken_doesn_t_count(statistics, unnamed):
    name = fresh()
    with connect(statistics) as peer, connect(statistics) as twin:
        twin.client = OneNonce(CHANNEL, "statistics", statistics.identity(), nonce=name.encode())
        id, first = twin.endorse(Call.of(Paged()))
        _, write = twin.endorse(Call.of(batch(statistics, name)))
        height = statistics.ledger.view().checkpoint.height
        if unnamed:
            payload = common.Payload.FromString(first.payload)
            heading = common.ChannelHeader.FromString(payload.header.channel_header)
            heading.tx_id = ""
            payload.header.channel_header = heading.SerializeToString()
            first = twin.client.envelope(payload.header, payload.data)
        peer.order(id, first)
        if unnamed:
            peer.await_block(height, 10)
        peer.order(id, write)
    assert_work_goes_on(statistics)
    log = statistics.ledger.backend.log
    blocks = [common.Block.FromString(log.block(n)) for n in range(height, log.height())]
    flags = b"".join(block.metadata.metadata[common.TRANSACTIONS_FILTER] for block in blocks)
    assert flags[1] == codes.DUPLICATE_TXID
    assert statistics.ledger.view().latest(Version, name) is None


def test_a_member_may_name_a_unit_in_its_own_policies(network):
    weather = Workspace.open(network.folder / "weather")
    backend, admin = weather.ledger.backend, msp_identity(network.nodes["weather"].keys / "admin")
    root = Identity.load(weather.authority_file).certificate
    unit = OrganizationUnit(
        msp_identifier="weather",
        organizational_unit_identifier="admin",
        certifiers_identifier=root.fingerprint(root.signature_hash_algorithm),
    )
    principal = MSPPrincipal(
        principal_classification=MSPPrincipal.ORGANIZATION_UNIT, principal=unit.SerializeToString()
    )
    for _ in range(2):  # The second change is judged by the first.
        channel = backend.channel()
        changed = administration.editable(channel)
        admins = changed.groups["Application"].groups["weather"].policies["Admins"]
        policy = SignaturePolicyEnvelope.FromString(admins.policy.value)
        policy.identities.append(principal)
        policy.rule.n_out_of.rules.add(signed_by=len(policy.identities) - 1)
        admins.policy.value = policy.SerializeToString()
        admins.version += 1
        backend.reconfigure(channel, changed, {"weather": admin})

    def fits(identity, principal):
        signer = backend.channel().msps["weather"].signer(identity.pem)
        alone = SignaturePolicyEnvelope(rule={"signed_by": 0}, identities=[principal])
        return satisfies(alone, [signer])

    assert fits(admin, principal)
    assert not fits(weather.identity(), principal)
    assert not fits(admin, MSPPrincipal(principal=b"\xff"))


def test_a_revocation_that_another_update_overtook_isn_t_called_done(network, monkeypatch):
    def revoke(org):
        workspace = Workspace.open(network.folder / org)
        authority = Identity.load(workspace.authority_file)
        workspace.ledger.backend.change_membership(Revoke("a" * 64), authority)

    def lose_the_race(*_):
        monkeypatch.undo()
        monkeypatch.setattr(calls, "STALL_SECONDS", 0.5)
        revoke("research")

    monkeypatch.setattr(committing, "send_update", lose_the_race)
    with pytest.raises(ConflictError, match="may not be in force"):
        revoke("statistics")
    revoke("statistics")


def test_a_new_definition_may_rest_on_default_policies_and_need_initialising(
    network, statistics, stock
):
    channel = statistics.ledger.backend.channel()
    changed = administration.editable(channel)
    application = changed.groups["Application"]
    for group, policy in [
        (application, "LifecycleEndorsement"),
        (application.groups["research"], "Endorsement"),
    ]:
        del group.policies[policy]
        group.version += 1
    admins = {org: msp_identity(network.nodes[org].keys / "admin") for org in INSTITUTIONS}
    statistics.ledger.backend.reconfigure(channel, changed, admins)

    definition = "--version", 2, "--sequence", 2, "--init-required"
    for org in INSTITUTIONS:
        package = "--package-id", package_id(services.package_of(network.nodes[org]))
        approval = "lifecycle", "chaincode", "approveformyorg", *definition, *package
        stock(org, *approval, endorsers=[org])
    await_every_peer(statistics)
    stock("weather", "lifecycle", "chaincode", "commit", *definition)
    stock("weather", *invocation(Page("weather/first", [RECORD])), "--isInit")
    assert_work_goes_on(statistics)
