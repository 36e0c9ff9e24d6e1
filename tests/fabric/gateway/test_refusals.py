"""What the chaincode and the channel refuse themselves, whichever client asks."""

import grpc
import pytest
from fabric_protos.common.common_pb2 import ChannelHeader, Header
from fabric_protos.peer.chaincode_shim_pb2 import ChaincodeMessage
from fabric_protos.peer.chaincode_shim_pb2_grpc import ChaincodeStub
from fabric_protos.peer.proposal_pb2 import ChaincodeHeaderExtension

from tests.fabric.support import RECORD, batch, connect, fresh
from yieldledger import RefusedError
from yieldledger.ledger.fabric.failures import PeerError
from yieldledger.ledger.identity import Identity
from yieldledger.workspace.founding import init_fabric
from yieldledger_chaincode.context import Refusal
from yieldledger_chaincode.contract import ARGUMENT_BYTES, Call
from yieldledger_chaincode.messages import PAGE_RECORDS, Input, Model, Page, RecordSeal, Target
from yieldledger_chaincode.service import proposal

TOO_MANY = [RecordSeal(f"{n:05}", 2001, "extend", "a" * 64) for n in range(PAGE_RECORDS + 1)]
UNFOUNDED = Model(
    name="millet",
    previous=None,
    hash="a" * 64,
    target=Target("statistics/absent", "yield_t_ha"),
    inputs=[Input("statistics/absent", 1, "b" * 64)],
    through=2003,
    until=None,
    exclusions=[],
    settings={},
    seed=0,
    libraries={},
    scores={},
)
CALLS = {
    "another's dataset": (Call.of(Page("statistics/millet", [RECORD])), "belongs to statistics"),
    "not JSON": (Call("CommitBatch", b"\xff{"), "malformed"),
    "repeated record": (Call.of(Page("research/x", [RECORD, RECORD])), "must be distinct"),
    "too many records": (Call.of(Page("research/x", TOO_MANY)), f"<= {PAGE_RECORDS}"),
    "too many bytes": (Call("StagePage", b" " * (ARGUMENT_BYTES + 1)), "is over"),
    "unknown function": (Call("Delete" * 5000, b"{}"), "earlier release of the contract"),
    "unfounded model": (Call.of(UNFOUNDED), "no version 1 of statistics/absent"),
}


@pytest.mark.parametrize("case", CALLS)
def test_the_chaincode_refuses(fabric_workspaces, case):
    call, message = CALLS[case]
    with pytest.raises(RefusedError, match=message):
        fabric_workspaces["research"].ledger.backend.submit([call])


def test_the_orderer_refuses_the_auditor_s_endorsed_write(fabric_workspaces):
    with connect(fabric_workspaces["auditor"]) as peer:
        endorsed = peer.endorse(Call.of(Page("auditor/notes", [RECORD])))
        with pytest.raises(PeerError, match="FORBIDDEN"):
            peer.order(*endorsed)


def test_an_unknown_authority_can_neither_write_nor_read(fabric_workspaces, tmp_path):
    statistics = fabric_workspaces["statistics"]
    impostor = Identity.authority("statistics").issue("statistics", "signer")
    with connect(statistics, impostor) as peer, pytest.raises(PeerError, match="access denied"):
        peer.endorse(Call.of(batch(statistics, fresh())))
    with pytest.raises(RefusedError, match="refuses this identity"):
        init_fabric("statistics", tmp_path, impostor, statistics.config.ledger)
    assert not any(tmp_path.iterdir())


def test_a_chaincode_process_answers_only_its_own_organisation_s_peer(fabric_network):
    def first_message(client):
        node = fabric_network.services[client].folder
        own = (node / "tls.key").read_bytes(), (node / "tls.crt").read_bytes()
        tls = grpc.ssl_channel_credentials(
            fabric_network.nodes["weather"].tls_root.read_bytes(), *own
        )
        address = fabric_network.services["weather-chaincode"].address
        with grpc.secure_channel(address, tls, [("grpc.enable_http_proxy", 0)]) as channel:
            return next(ChaincodeStub(channel).Connect(iter([]), timeout=30))

    assert first_message("weather-peer").type == ChaincodeMessage.REGISTER
    with pytest.raises(grpc.RpcError):
        first_message("research-peer")


def test_the_contract_can_t_be_called_through_other_chaincode():
    extension = ChaincodeHeaderExtension(chaincode_id={"name": "other"}).SerializeToString()
    header = Header(channel_header=ChannelHeader(extension=extension).SerializeToString())
    with pytest.raises(Refusal, match="called directly"):
        proposal.run(header, b"", state=None)
