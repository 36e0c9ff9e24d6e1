"""Renewing a certificate authority, on real Fabric."""

from fabric_protos.common.common_pb2 import TRANSACTIONS_FILTER, Block
from fabric_protos.peer.transaction_pb2 import ENDORSEMENT_POLICY_FAILURE

from tests.fabric import forging
from tests.fabric.foreign import CHANNEL, RESEARCH, STATISTICS, WEATHER
from tests.fabric.support import assert_work_goes_on, batch, chain_of, fresh, send
from yieldledger_chaincode.contract import Call
from yieldledger_chaincode.queries import Paged


def test_a_peer_enrolled_under_two_roots_with_one_key_counts_for_nothing(own_consortium, tmp_path):
    consortium, statistics = own_consortium, own_consortium.workspace(STATISTICS)
    renewed = forging.renewed(consortium.authorities[WEATHER], days=(-0.9, 9000))
    consortium.change_msp(WEATHER, lambda msp: msp.root_certs.append(renewed.pem))
    again = forging.issued(renewed, ["peer"])

    creator, endorsers = consortium.client(STATISTICS), [consortium.client(STATISTICS, "peer")]
    with consortium.connect(creator) as peer:
        _, write = peer.endorse(Call.of(batch(statistics, fresh(STATISTICS))))
        endorse = forging.endorsed_by([*endorsers, consortium.client(WEATHER, again)])
        flags = send(peer, forging.reworked(write, creator, endorse))
    assert flags == ["ENDORSEMENT_POLICY_FAILURE"]

    consortium.settle()
    consortium.stop(WEATHER)
    consortium.enrol_node(f"{WEATHER}/peer", WEATHER, "peer", again)
    consortium.start_peer(WEATHER)
    other = "-C", CHANNEL, "-n", "other", "-v", 1, "--sequence", 1, "--waitForEvent=false"
    height = statistics.ledger.view().checkpoint.height
    consortium.approve(WEATHER, *other)
    consortium.stop(WEATHER)
    consortium.await_block(height)
    approval = Block.FromString(chain_of(statistics)[height])
    assert list(approval.metadata.metadata[TRANSACTIONS_FILTER]) == [ENDORSEMENT_POLICY_FAILURE]
    assert assert_work_goes_on(statistics, consortium.workspace(RESEARCH), tmp_path).rulings == []


def test_an_expired_root_may_stand_before_the_one_that_names_the_roles(consortium, tmp_path):
    root, height = consortium.authorities[WEATHER], len(chain_of(consortium.workspace(WEATHER)))
    expired = forging.renewed(root, days=(-900, -9))

    def keep_both(msp):
        msp.root_certs.insert(0, expired.pem)
        for role in ("client", "peer", "admin", "orderer"):
            getattr(msp.fabric_node_ous, f"{role}_ou_identifier").certificate = root.pem

    consortium.change_msp(WEATHER, keep_both)
    with consortium.connect(consortium.client(WEATHER)) as peer:
        assert send(peer, peer.endorse(Call.of(Paged(after="~")))[1]) == ["VALID"]
    audit = assert_work_goes_on(*map(consortium.workspace, (WEATHER, RESEARCH)), tmp_path)
    assert [ruling for ruling in audit.rulings if ruling.block >= height] == []
