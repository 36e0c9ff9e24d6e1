"""One peer's Gateway, Deliver and Endorser services, called as one signer."""

import os
import re
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import Timer
from typing import Any, Literal, NamedTuple

import grpc
from fabric_protos.common import common_pb2 as common
from fabric_protos.common.ledger_pb2 import BlockchainInfo
from fabric_protos.gateway import gateway_pb2 as gateway
from fabric_protos.gateway.gateway_pb2_grpc import GatewayStub
from fabric_protos.orderer import ab_pb2 as ordering
from fabric_protos.peer import proposal_pb2 as proposals
from fabric_protos.peer.events_pb2_grpc import DeliverStub
from fabric_protos.peer.peer_pb2_grpc import EndorserStub
from fabric_protos.peer.transaction_pb2 import ChaincodeActionPayload, Transaction
from google.protobuf.any_pb2 import Any as Packed
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from yieldledger.ledger.config import Peer
from yieldledger.ledger.fabric.failures import Cause, PeerDownError, PeerError, PeerSilentError
from yieldledger.ledger.fabric.gateway.client import Client
from yieldledger.ledger.fabric.verification.blocks import block_hash
from yieldledger.ledger.fabric.verification.votes import QUERIES, Vote
from yieldledger.problems import Problem
from yieldledger_chaincode.contract import Call
from yieldledger_chaincode.service import CHAINCODE, GRPC_OPTIONS

_CALL_SECONDS = 180
_BYTES_A_SECOND = 50_000
"""A peer that sends blocks more slowly than this is stalling."""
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
    "Connection refused": "peer-not-listening",
    "CERTIFICATE_VERIFY_FAILED": "peer-tls-untrusted",
    "Hostname Verification": "peer-tls-misnamed",
    # Under TLS 1.3 a client is refused only after its side of the handshake, in one of these ways.
    "Unwrap failed|Socket closed|reset by peer|Broken pipe|BAD_CERTIFICATE": "peer-hung-up",
}


class Tip(NamedTuple):
    """A block that a peer claims to hold."""

    number: int
    hash: bytes

    @classmethod
    def of(cls, header: common.BlockHeader) -> "Tip":
        return cls(header.number, block_hash(header))


class Connection:
    """Every method raises `PeerError`, and none waits for ever."""

    def __init__(self, peer: Peer, client: Client) -> None:
        self.peer, self.client = peer, client
        self.standing: Literal["current", "behind", "silent", "false"] = "current"
        """How it answered when last asked for the head."""
        self.first_block = 0
        """The first that it holds, as far as is known. A snapshot comes without its blocks."""
        os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # Its log repeats what our errors say.
        own = (client.tls.key, client.tls.chain) if client.tls else ()
        credentials = grpc.ssl_channel_credentials(peer.tls_root.encode(), *own)
        # gRPC would send even loopback through an https_proxy.
        proxied = "grpc.enable_http_proxy", not peer.address.startswith(_LOOPBACK)
        target = f"dns:///{peer.address}"  # Or an anchor on a host named `unix` would be a socket.
        self._grpc = grpc.secure_channel(target, credentials, (*_OPTIONS, proxied))
        # All are made now: a late thread that made a stub on a closed channel would crash Python.
        self._gateway, self._events = GatewayStub(self._grpc), DeliverStub(self._grpc)
        self._endorser = EndorserStub(self._grpc)

    def close(self) -> None:
        self._grpc.close()

    def endorse(
        self, call: Call, orgs: Sequence[str] = (), seconds: float = _CALL_SECONDS
    ) -> tuple[str, common.Envelope]:
        """Have the peer gather endorsements, from `orgs` or from whom it likes, and sign."""
        id, proposal = self.client.propose(CHAINCODE, *call)
        request = gateway.EndorseRequest(
            transaction_id=id,
            channel_id=self.client.channel,
            proposed_transaction=proposal,
            endorsing_organizations=orgs,
        )
        envelope = self._call(self._gateway.Endorse, request, seconds).prepared_transaction
        if not _is_as_proposed(envelope, proposal):
            raise PeerError(self.peer, Problem.of("peer-swapped-call"))
        envelope.signature = self.client.identity.sign(envelope.payload)
        return id, envelope

    def order(self, id: str, envelope: common.Envelope, seconds: float = _CALL_SECONDS) -> None:
        """Hand a transaction to the ordering service. That isn't yet a commit."""
        request = gateway.SubmitRequest(
            transaction_id=id, channel_id=self.client.channel, prepared_transaction=envelope
        )
        self._call(self._gateway.Submit, request, seconds)

    def status(self, id: str, seconds: float) -> gateway.CommitStatusResponse:
        """Wait for a transaction to reach a block, and return the peer's verdict."""
        request = gateway.CommitStatusRequest(
            transaction_id=id, channel_id=self.client.channel, identity=self.client.creator
        ).SerializeToString()
        signed = gateway.SignedCommitStatusRequest(
            request=request, signature=self.client.identity.sign(request)
        )
        return self._call(self._gateway.CommitStatus, signed, seconds)

    def newest(self, seconds: float) -> Tip:
        """Return the peer's last block, even if it has that only as the end of a snapshot."""
        try:
            answer = self._query("GetChainInfo", seconds=seconds).response.payload
            info = BlockchainInfo.FromString(answer)
        except (PeerDownError, PeerSilentError):
            raise
        except (PeerError, DecodeError):
            # The channel may keep queries to admins. If the fault is ours, Deliver names it better.
            return self._header({"newest": {}}, seconds)
        if info.HasField("bootstrappingSnapshotInfo"):
            self.first_block = info.bootstrappingSnapshotInfo.lastBlockInSnapshot + 1
        return Tip(max(info.height - 1, 0), info.currentBlockHash)

    def await_block(self, number: int, seconds: float) -> Tip:
        """Deliver waits only for a peer's very next block, so this may take several steps."""
        end = time.monotonic() + seconds
        tip = self.newest(seconds)
        while tip.number != number:
            wanted = min(tip.number + 1, number)
            tip = self._header({"specified": {"number": wanted}}, end - time.monotonic())
        return tip

    def vote(self, number: int, seconds: float) -> Vote:
        """Return the peer's signed copy of a block."""
        reply = self._query("GetBlockByNumber", str(number).encode(), seconds=seconds)
        return Vote(reply.endorsement.endorser, reply.payload, reply.endorsement.signature)

    def blocks(
        self, first: int, last: int, stall: float, *, whole: bool = True
    ) -> Generator[common.Block, None, None]:
        """Yield blocks, or only their headers and flags, unless the peer falls `stall` s behind."""
        start, stop = ({"specified": {"number": number}} for number in (first, last))
        content = "BLOCK" if whole else "HEADER_WITH_SIG"
        seek = ordering.SeekInfo(start=start, stop=stop, content_type=content)
        with self._delivery(seek, None) as replies:
            credit = stall
            for _ in range(first, last + 1):
                watchdog, asked = Timer(credit, replies.cancel), time.monotonic()
                watchdog.start()
                try:
                    block = self._next_block(replies)
                finally:
                    watchdog.cancel()
                earned = block.ByteSize() / _BYTES_A_SECOND
                credit = min(stall, credit + earned - (time.monotonic() - asked))
                yield block

    def _header(self, position: object, seconds: float) -> Tip:
        seek = ordering.SeekInfo(start=position, stop=position, content_type="HEADER_WITH_SIG")
        with self._delivery(seek, seconds) as replies:
            return Tip.of(self._next_block(replies).header)

    @contextmanager
    def _delivery(self, seek: ordering.SeekInfo, seconds: float | None) -> Iterator[Any]:
        _, header = self.client.header(common.DELIVER_SEEK_INFO)
        request = self.client.envelope(header, seek.SerializeToString())
        with self._explained():
            replies = self._events.Deliver(iter([request]), timeout=seconds)
            try:
                yield replies
            finally:
                replies.cancel()

    def _next_block(self, replies: Any) -> common.Block:
        reply = next(replies, None)
        if reply is not None and reply.HasField("block"):
            return reply.block
        if reply is None or reply.status == common.SUCCESS:
            raise PeerError(self.peer, Problem.of("peer-stopped-early"))
        raise PeerError(self.peer, common.Status.Name(reply.status))

    def _query(self, function: str, *arguments: bytes, seconds: float) -> Any:
        channel = self.client.channel.encode()
        _, proposal = self.client.propose(QUERIES, function, channel, *arguments)
        reply = self._call(self._endorser.ProcessProposal, proposal, seconds)
        if reply.response.status != common.SUCCESS:
            raise PeerError(self.peer, reply.response.message)
        return reply

    def _call(self, method: grpc.UnaryUnaryMultiCallable, request: object, seconds: float) -> Any:
        with self._explained():
            return method(request, timeout=seconds)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:  # It was closed, or the peer sent a status that Fabric lacks.
            problem = Problem.of("peer-unconnected", reason=str(error))
            raise PeerDownError(self.peer, problem) from error
        except grpc.RpcError as error:
            if error.code() in (grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.CANCELLED):
                raise PeerSilentError(self.peer, Problem.of("peer-silent")) from error
            summary = error.details() or error.code().name
            if summary.startswith(("failed to connect", "errors resolving", "DNS resolution")):
                known = (
                    code for sign, code in _CONNECTION_FAULTS.items() if re.search(sign, summary)
                )
                problem = Problem.of(next(known, "peer-unconnected"), reason=summary)
                raise PeerDownError(self.peer, problem) from error
            raise PeerError(self.peer, summary, _causes(error)) from error


def _causes(error: grpc.RpcError) -> list[Cause]:
    """They are in a google.rpc.Status, which isn't worth a dependency for one field."""
    status = dict(error.trailing_metadata() or ()).get("grpc-status-details-bin", b"")
    with suppress(DecodeError, TypeError):
        details = [
            gateway.ErrorDetail.FromString(Packed.FromString(field.data).value)
            for field in UnknownFieldSet(Empty.FromString(status))
            if field.field_number == _STATUS_DETAILS_FIELD
        ]
        return [Cause(detail.msp_id, detail.message) for detail in details]
    return []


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
