"""One peer's Gateway and Deliver services, called as one signer."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import grpc
from fabric_protos.common import common_pb2 as common
from fabric_protos.gateway import gateway_pb2 as gateway
from fabric_protos.gateway.gateway_pb2_grpc import GatewayStub
from fabric_protos.orderer import ab_pb2 as ordering
from fabric_protos.peer import proposal_pb2 as proposals
from fabric_protos.peer.events_pb2_grpc import DeliverStub
from fabric_protos.peer.transaction_pb2 import ChaincodeActionPayload, Transaction
from google.protobuf.any_pb2 import Any as Packed
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from yieldledger.ledger.config import Peer
from yieldledger.ledger.fabric.failures import PeerDownError, PeerError
from yieldledger.ledger.fabric.gateway.client import Client
from yieldledger_chaincode.contract import Call
from yieldledger_chaincode.service import GRPC_OPTIONS

_CALL_SECONDS = 180
_OPTIONS = (
    *GRPC_OPTIONS,
    # gRPC spends its "least back-off" waiting for a connection: a silent peer costs this long.
    ("grpc.min_reconnect_backoff_ms", 5_000),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1_000),
    ("grpc.use_local_subchannel_pool", 1),
    # A connection that has lain unused, as while a model trains, may have been cut in silence.
    ("grpc.client_idle_timeout_ms", 5_000),
    # Peers hang up on clients that ping more than once a minute.
    ("grpc.keepalive_time_ms", 70_000),
)
_LOOPBACK = ("127.", "localhost:", "[::1]:")
_STATUS_DETAILS_FIELD = 3
_CONNECTION_FAULTS = {
    "Connection refused": "nothing listens there",
    "CERTIFICATE_VERIFY_FAILED": "its TLS certificate has expired, or isn't from the given root",
    "Hostname Verification": "its TLS certificate is for another host name",
}


class Delivery:
    """Blocks that a peer has been asked for. One thread may cancel what another is reading."""

    def __init__(self, peer: Peer, replies: Any) -> None:
        self._peer, self._replies = peer, replies

    def __iter__(self) -> Iterator[common.Block]:
        with _explained(self._peer):
            for reply in self._replies:
                if reply.HasField("block"):
                    yield reply.block
                elif reply.status != common.SUCCESS:
                    raise PeerError(self._peer, common.Status.Name(reply.status))

    def header(self) -> common.BlockHeader:
        """Wait for the first block, and return its header."""
        for block in self:
            return block.header
        raise PeerError(self._peer, "it sent no block")

    def cancel(self) -> None:
        self._replies.cancel()


class Connection:
    """Every method raises `PeerError`, and has a deadline or notices a dead connection."""

    def __init__(self, peer: Peer, client: Client) -> None:
        self.peer, self.client = peer, client
        os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # Its log repeats what our errors say.
        credentials = grpc.ssl_channel_credentials(peer.tls_root.encode())
        # gRPC would send even loopback through an https_proxy.
        proxied = "grpc.enable_http_proxy", not peer.address.startswith(_LOOPBACK)
        self._grpc = grpc.secure_channel(peer.address, credentials, (*_OPTIONS, proxied))
        # Both are made now: a late thread that made a stub on a closed channel would crash Python.
        self._gateway, self._events = GatewayStub(self._grpc), DeliverStub(self._grpc)

    def close(self) -> None:
        self._grpc.close()

    def endorse(self, call: Call) -> tuple[str, common.Envelope]:
        """Have the peer gather endorsements, and return the transaction signed, with its id."""
        id, proposal = self.client.propose(call)
        request = gateway.EndorseRequest(
            transaction_id=id, channel_id=self.client.channel, proposed_transaction=proposal
        )
        envelope = self._call(self._gateway.Endorse, request).prepared_transaction
        if not _is_as_proposed(envelope, proposal):
            raise PeerError(self.peer, "it prepared another transaction than the one proposed")
        envelope.signature = self.client.identity.sign(envelope.payload)
        return id, envelope

    def order(self, id: str, envelope: common.Envelope) -> None:
        """Hand a transaction to the ordering service. That isn't yet a commit."""
        request = gateway.SubmitRequest(
            transaction_id=id, channel_id=self.client.channel, prepared_transaction=envelope
        )
        self._call(self._gateway.Submit, request)

    def status(self, id: str, seconds: float) -> gateway.CommitStatusResponse:
        """Wait for a transaction to reach a block, and return the peer's verdict."""
        request = gateway.CommitStatusRequest(
            transaction_id=id, channel_id=self.client.channel, identity=self.client.creator
        ).SerializeToString()
        signed = gateway.SignedCommitStatusRequest(
            request=request, signature=self.client.identity.sign(request)
        )
        return self._call(self._gateway.CommitStatus, signed, seconds)

    def ask_header(self, number: int | None, seconds: float) -> Delivery:
        """Ask for the newest block's header, or for that of a block which may be yet to come."""
        position = {"newest": {}} if number is None else {"specified": {"number": number}}
        seek = ordering.SeekInfo(start=position, stop=position, content_type="HEADER_WITH_SIG")
        return self._deliver(seek, seconds)

    def blocks(self, first: int, last: int) -> Iterable[common.Block]:
        start, stop = ({"specified": {"number": number}} for number in (first, last))
        seek = ordering.SeekInfo(start=start, stop=stop, behavior="FAIL_IF_NOT_READY")
        return self._deliver(seek, None)

    def _deliver(self, seek: ordering.SeekInfo, seconds: float | None) -> Delivery:
        _, header = self.client.header(common.DELIVER_SEEK_INFO)
        request = self.client.envelope(header, seek.SerializeToString())
        return Delivery(self.peer, self._events.Deliver(iter([request]), timeout=seconds))

    def _call(
        self, method: grpc.UnaryUnaryMultiCallable, request: object, seconds: float = _CALL_SECONDS
    ) -> Any:
        with _explained(self.peer):
            return method(request, timeout=seconds)


@contextmanager
def _explained(peer: Peer) -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        summary = error.details() or error.code().name
        if summary.startswith("failed to connect"):
            known = (text for sign, text in _CONNECTION_FAULTS.items() if sign in summary)
            raise PeerDownError(peer, f"no connection ({next(known, summary)})") from error
        raise PeerError(peer, summary, _causes(error)) from error


def _causes(error: grpc.RpcError) -> list[str]:
    """They are in a google.rpc.Status, which isn't worth a dependency for one field."""
    status = dict(error.trailing_metadata() or ()).get("grpc-status-details-bin", b"")
    return [
        gateway.ErrorDetail.FromString(Packed.FromString(field.data).value).message
        for field in UnknownFieldSet(Empty.FromString(status))
        if field.field_number == _STATUS_DETAILS_FIELD
    ]


def _is_as_proposed(envelope: common.Envelope, signed: proposals.SignedProposal) -> bool:
    """Sign nothing that peers made up: a replay takes the call in the envelope as the signer's."""
    proposal = proposals.Proposal.FromString(signed.proposal_bytes)
    try:
        payload = common.Payload.FromString(envelope.payload)
        (action,) = Transaction.FromString(payload.data).actions
        call = ChaincodeActionPayload.FromString(action.payload).chaincode_proposal_payload
    except (DecodeError, ValueError):
        return False
    return (payload.header, call) == (common.Header.FromString(proposal.header), proposal.payload)
