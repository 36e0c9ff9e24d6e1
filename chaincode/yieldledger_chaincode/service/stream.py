"""One peer's connection: Fabric's chaincode protocol over a two-way stream."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread

import grpc
from fabric_protos.common.common_pb2 import Header
from fabric_protos.ledger.queryresult.kv_query_result_pb2 import KV
from fabric_protos.peer import chaincode_shim_pb2 as shim
from fabric_protos.peer.chaincode_pb2 import ChaincodeID
from fabric_protos.peer.chaincode_shim_pb2 import ChaincodeMessage as Message
from fabric_protos.peer.proposal_pb2 import Proposal
from fabric_protos.peer.proposal_response_pb2 import Response

from yieldledger_chaincode.context import Refusal, UnknownRules
from yieldledger_chaincode.messages import RULES
from yieldledger_chaincode.service.proposal import run

_LAST_CHARACTER = "\U0010ffff"
_MESSAGE_LENGTH = 500
"""A refusal can quote its input, and travels in a gRPC trailer of a few kilobytes."""


class PeerState:
    """The peer's state as one transaction sees it. The peer allows one open request at a time."""

    def __init__(self, transaction: Message, send: Callable[[Message], None]) -> None:
        self._transaction = transaction
        self._send = send
        self.replies: SimpleQueue[Message] = SimpleQueue()

    def get(self, key: str) -> bytes | None:
        return self._ask(Message.GET_STATE, shim.GetState(key=key).SerializeToString()) or None

    def put(self, key: str, value: bytes) -> None:
        self._ask(Message.PUT_STATE, shim.PutState(key=key, value=value).SerializeToString())

    def scan(self, prefix: str, after: str, limit: int) -> list[tuple[str, bytes]]:
        start, end = max(prefix, after + "\0"), prefix + _LAST_CHARACTER
        if start >= end:  # LevelDB panics on such a range once its data fills several files.
            return []
        request = shim.GetStateByRange(
            startKey=start,
            endKey=end,
            # Paged, a range comes in one reply. Unpaged, it silently stops at the peer's limit.
            metadata=shim.QueryMetadata(pageSize=limit).SerializeToString(),
        )
        reply = self._ask(Message.GET_STATE_BY_RANGE, request.SerializeToString())
        results = shim.QueryResponse.FromString(reply).results
        return [(kv.key, kv.value) for kv in (KV.FromString(r.resultBytes) for r in results)]

    def tell(self, kind: int, payload: bytes) -> None:
        asked = self._transaction
        self._send(
            Message(type=kind, payload=payload, txid=asked.txid, channel_id=asked.channel_id)
        )

    def _ask(self, kind: int, payload: bytes) -> bytes:
        self.tell(kind, payload)
        reply = self.replies.get()
        if reply.type != Message.RESPONSE:
            raise ConnectionError(reply.payload.decode(errors="replace"))
        return bytes(reply.payload)


class Stream:
    """Runs each transaction in its own thread. One queue orders all that they send."""

    def __init__(self, package_id: str) -> None:
        self._outbox: SimpleQueue[Message | None] = SimpleQueue()
        self._running: dict[tuple[str, str], PeerState] = {}
        name = ChaincodeID(name=package_id).SerializeToString()
        self._outbox.put(Message(type=Message.REGISTER, payload=name))

    def answer(self, incoming: Iterator[Message]) -> Iterator[Message]:
        Thread(target=self._listen, args=[incoming], daemon=True).start()
        while message := self._outbox.get():
            yield message

    def _listen(self, incoming: Iterator[Message]) -> None:
        with suppress(grpc.RpcError):  # The peer has gone. It connects anew when it is back.
            for message in incoming:
                self._dispatch(message)
        self._outbox.put(None)
        for state in list(self._running.values()):
            state.replies.put(Message(type=Message.ERROR, payload=b"the peer has disconnected"))

    def _dispatch(self, message: Message) -> None:
        key = message.channel_id, message.txid
        if message.type in (Message.TRANSACTION, Message.INIT):
            state = self._running[key] = PeerState(message, self._outbox.put)
            Thread(target=self._execute, args=[message, state], daemon=True).start()
        elif message.type == Message.KEEPALIVE:
            self._outbox.put(message)
        elif waiting := self._running.get(key):
            waiting.replies.put(message)

    def _execute(self, message: Message, state: PeerState) -> None:
        """Always answer: a peer commits nothing on the channel while a call is open."""
        try:
            proposal = Proposal.FromString(message.proposal.proposal_bytes)
            result = run(Header.FromString(proposal.header), proposal.payload, state)
            response = Response(status=200, payload=result)
        except Refusal as refusal:
            response = Response(status=400, message=str(refusal)[:_MESSAGE_LENGTH])
        except UnknownRules:
            response = Response(status=400, message=str(Refusal.of("newer-rules", known=RULES)))
        except Exception as error:
            logging.exception("Transaction %s failed", message.txid)
            response = Response(status=500, message=repr(error)[:_MESSAGE_LENGTH])
        self._running.pop((message.channel_id, message.txid), None)
        state.tell(Message.COMPLETED, response.SerializeToString())
