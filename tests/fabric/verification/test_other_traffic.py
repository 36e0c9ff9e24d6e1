"""What members may do on a channel without yieldledger. None of it may stop a mirror."""

import json
from dataclasses import dataclass

import pytest
from fabric_protos.common import common_pb2 as common
from fabric_protos.common.policies_pb2 import SignaturePolicyEnvelope
from fabric_protos.msp.identities_pb2 import SerializedIdentity
from fabric_protos.msp.msp_principal_pb2 import MSPPrincipal, OrganizationUnit

from tests.fabric import forging
from tests.fabric.foreign import CHANNEL, ORGS, RESEARCH, STATISTICS, WEATHER, edit_msp
from tests.fabric.support import RECORD, assert_work_goes_on, batch, chain_of, checked, fresh, send
from yieldledger import Client, ConflictError
from yieldledger.ledger.fabric.gateway import administration, committing
from yieldledger.ledger.fabric.verification.channel import satisfies
from yieldledger.ledger.members import Revoke
from yieldledger_chaincode import contract
from yieldledger_chaincode.contract import Call
from yieldledger_chaincode.messages import Page, Version, encode
from yieldledger_chaincode.queries import Paged


@pytest.fixture
def goes_on(tmp_path):
    """Check that work goes on, and return the rulings that a consortium has needed since."""

    def check(consortium, height=0):
        audit = assert_work_goes_on(*map(consortium.workspace, (STATISTICS, RESEARCH)), tmp_path)
        return [ruling for ruling in audit.rulings if ruling.block >= height]

    return check


@dataclass(frozen=True)
class OneNonce(Client):
    """Gives all its transactions the same id."""

    nonce: bytes = b""

    def signing(self):
        return common.SignatureHeader(creator=self.creator, nonce=self.nonce)


def stock_invoke(consortium, message, *options):
    call = json.dumps({"Args": [Call.of(message).function, encode(message).decode()]})
    command = "chaincode", "invoke", "-C", CHANNEL, "-n", "yieldledger", "-c", call, *options
    reach = *consortium.endorsers(), *consortium.ordering()
    consortium.peer(WEATHER, *command, *reach, "--waitForEvent")


def test_a_submitted_query_isn_t_replayed(consortium, goes_on, monkeypatch):
    consortium.settle()
    height = consortium.height()
    stock_invoke(consortium, Paged(after="~"))
    # Queries carry no version of the rules, so another release may not know this one.
    monkeypatch.delitem(contract.QUERIES, "ListDatasets")
    assert goes_on(consortium, height) == []


def test_another_chaincode_s_traffic_is_passed_over_whoever_signs_it(consortium, goes_on):
    height = consortium.height()
    consortium.define("other")
    odd = forging.beyond_our_parser(consortium.authorities[WEATHER], "client")
    peers = [consortium.client(org, "peer") for org in ORGS]
    results = {"other": {"writes": [{"key": "id/00:0", "value": b"theirs"}]}}
    theirs = forging.made_up(consortium.client(WEATHER, odd), peers, results, chaincode="other")
    with consortium.connect(consortium.client(WEATHER)) as peer:
        assert send(peer, theirs) == ["VALID"]
    assert goes_on(consortium, height) == []

    class Anonymous(Client):
        """Like an Idemix client, it has no certificate at all."""

        creator = SerializedIdentity(mspid="IdemixMSP", id_bytes=b"nym").SerializeToString()

    chain = chain_of(consortium.workspace(RESEARCH))
    envelope = forging.made_up(Anonymous(CHANNEL, "", odd), peers, results, chaincode="other")
    block = forging.ordered(envelope, chain[-1], consortium.orderer())
    assert checked([*chain, block.SerializeToString()]).state.get("id/00:0") is None


@pytest.mark.parametrize("unnamed", [False, True], ids=["a query", "one that names no id"])
def test_a_write_whose_id_was_just_taken_doesn_t_count(consortium, goes_on, unnamed):
    name, statistics, height = (
        fresh(STATISTICS),
        consortium.workspace(STATISTICS),
        consortium.height(),
    )
    twin = OneNonce(CHANNEL, STATISTICS, statistics.identity(), nonce=name.encode())
    with consortium.connect(twin) as peer:
        _, first = peer.endorse(Call.of(Paged(after="~")))
        _, write = peer.endorse(Call.of(batch(statistics, name)))
    with consortium.connect(consortium.client(STATISTICS)) as peer:
        if unnamed:
            payload = common.Payload.FromString(first.payload)
            heading = common.ChannelHeader.FromString(payload.header.channel_header)
            heading.tx_id = ""
            payload.header.channel_header = heading.SerializeToString()
            send(peer, twin.envelope(payload.header, payload.data))
        assert send(peer, *([write] if unnamed else [first, write]))[-1] == "DUPLICATE_TXID"
    assert goes_on(consortium, height) == []
    assert statistics.ledger.view().latest(Version, name) is None


def test_a_member_may_name_a_unit_in_its_own_policies(consortium):
    root = consortium.authorities[RESEARCH].certificate
    unit = OrganizationUnit(
        msp_identifier=RESEARCH,
        organizational_unit_identifier="admin",
        certifiers_identifier=root.fingerprint(root.signature_hash_algorithm),
    )
    principal = MSPPrincipal(
        principal_classification=MSPPrincipal.ORGANIZATION_UNIT, principal=unit.SerializeToString()
    )

    def name_the_unit(application):
        admins = application.groups[RESEARCH].policies["Admins"]
        policy = SignaturePolicyEnvelope.FromString(admins.policy.value)
        policy.identities.append(principal)
        policy.rule.n_out_of.rules.add(signed_by=len(policy.identities) - 1)
        admins.policy.value = policy.SerializeToString()
        admins.version += 1

    for _ in range(2):  # The second change is judged by the first.
        consortium.reconfigure(name_the_unit, [RESEARCH])

    def fits(role, principal):
        msp = consortium.workspace(RESEARCH).ledger.backend.channel().msps[RESEARCH]
        alone = SignaturePolicyEnvelope(rule={"signed_by": 0}, identities=[principal])
        return satisfies(alone, [msp.signer(consortium.client(RESEARCH, role).identity.pem)])

    assert fits("admin", principal)
    assert not fits("client", principal)
    assert not fits("admin", MSPPrincipal(principal=b"\xff"))


def test_a_member_may_put_what_we_can_t_read_in_its_own_definition(consortium, goes_on):
    height, admin = consortium.height(), consortium.client(RESEARCH, "admin")
    channel = consortium.workspace(RESEARCH).ledger.backend.channel()
    changed = administration.editable(channel)
    group = changed.groups["Application"].groups[RESEARCH]
    odd = forging.beyond_our_parser(consortium.authorities[RESEARCH], "admin")
    edit_msp(group, lambda msp: msp.admins.append(odd.pem))
    group.values["MSP"].value += forging.NESTED
    group.policies["Writers"].policy.value += forging.NESTED
    group.policies["Writers"].version += 1
    update = administration.signed_update(channel, changed, [admin]) + forging.NESTED
    consortium.workspace(RESEARCH).ledger.backend.commit_update(update, admin.identity)
    assert goes_on(consortium, height) == []


def test_a_revocation_that_another_update_overtook_isn_t_called_done(consortium, hurried):
    def revoke(org):
        ledger = consortium.workspace(org).ledger
        ledger.change_membership(Revoke("a" * 64), consortium.authorities[org])

    def lose_the_race(*_):
        patch.undo()
        revoke(RESEARCH)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(committing, "send_update", lose_the_race)
        with pytest.raises(ConflictError, match="may not be in force"):
            revoke(STATISTICS)
    revoke(STATISTICS)


def test_a_new_definition_may_rest_on_default_policies_and_need_initialising(
    own_consortium, goes_on
):
    def drop_policies(application):
        for group, policy in [
            (application, "LifecycleEndorsement"),
            (application.groups[RESEARCH], "Endorsement"),
        ]:
            del group.policies[policy]
            group.version += 1

    own_consortium.reconfigure(drop_policies, ORGS)
    own_consortium.define("yieldledger", "--init-required", sequence=2)
    stock_invoke(own_consortium, Page(f"{WEATHER}/first", [RECORD]), "--isInit")
    assert goes_on(own_consortium) == []
