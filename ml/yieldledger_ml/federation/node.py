"""A member's end of the network: a SuperNode's connection, with no way to fetch or run an app."""

import re
import ssl
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self

import httpx
import tenacity
from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey
from flwr.app import Message
from flwr.app.message import remove_content_from_message
from flwr.common.constant import HEARTBEAT_DEFAULT_INTERVAL
from flwr.common.serde import message_to_proto
from flwr.proto import fleet_pb2 as fleet
from flwr.proto.heartbeat_pb2 import SendNodeHeartbeatRequest
from flwr.proto.node_pb2 import Node
from flwr.supercore.heartbeat import HeartbeatSender
from flwr.supercore.inflatable import inflatable_protobuf_utils as calls
from flwr.supercore.inflatable.inflatable_object import get_all_nested_objects, get_object_tree
from flwr.supercore.inflatable.inflatable_utils import (
    ObjectPullError,
    ObjectPushError,
    pull_and_inflate_object_from_tree,
    push_objects,
)
from flwr.supercore.primitives.asymmetric import public_key_to_bytes
from flwr.supernode.fleet_http_client import FleetHttpClient
from flwr.supernode.node_auth_http_interceptor import NodeAuthHttpInterceptor

from yieldledger import InputError, UnreachableError, VerificationError

POLL_SECONDS = 0.2
ADMISSION_SECONDS = 60
"""The coordinator admits a node once it has seen the node's key on the ledger."""
OUTAGE_SECONDS = 10


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"(?:([A-Za-z0-9.-]+)|\[([0-9A-Fa-f:]+)\]):([0-9]{1,5})", text)
        if not match or not 0 < int(match[3]) < 2**16:
            raise InputError("federation-bad-address", address=text)
        return cls(match[1] or match[2], int(match[3]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def attend(
    address: Address,
    authority: str,
    key: EllipticCurvePrivateKey,
    answer: Callable[[Message], Message],
    is_done: Callable[[], bool],
) -> None:
    """Answer the messages of the coordinator that `authority` vouches for, and of no other."""
    signer = NodeAuthHttpInterceptor(key, key.public_key())
    try:
        client = FleetHttpClient.from_server_address(
            str(address), False, authority.encode("ascii", "replace"), [signer]
        )
        with client:
            _attend(client, public_key_to_bytes(key.public_key()), answer, is_done)
    except (httpx.HTTPError, ssl.SSLError, ObjectPullError, ObjectPushError, ValueError) as error:
        if _is_untrusted(error):
            raise VerificationError("coordinator-untrusted", address=str(address)) from error
        reason = str(error).partition("\n")[0] or type(error).__name__
        raise UnreachableError(
            "coordinator-unreachable", address=str(address), reason=reason
        ) from error


def _attend(
    client: FleetHttpClient,
    public_key: bytes,
    answer: Callable[[Message], Message],
    is_done: Callable[[], bool],
) -> None:
    interval = HEARTBEAT_DEFAULT_INTERVAL
    activation = fleet.ActivateNodeRequest(public_key=public_key, heartbeat_interval=interval)
    admitted = _retrying(httpx.HTTPStatusError, ADMISSION_SECONDS)
    node = Node(node_id=admitted(client.ActivateNode, activation).node_id)
    heartbeat = HeartbeatSender(partial(_beat, client, node))
    heartbeat.start()
    try:
        while not is_done():
            if message := _receive(client, node):
                _send(client, node, answer(message))
            else:
                time.sleep(POLL_SECONDS)
    finally:
        heartbeat.stop()


def _receive(client: FleetHttpClient, node: Node) -> Message | None:
    patiently = _retrying(httpx.TransportError, OUTAGE_SECONDS)
    pulled = patiently(client.PullMessages, fleet.PullMessagesRequest(node=node))
    if not pulled.messages_list:
        return None
    metadata = pulled.messages_list[0].metadata
    message = pull_and_inflate_object_from_tree(
        pulled.message_object_trees[0],
        calls.make_pull_object_fn_protobuf(client.PullObject, node, metadata.run_id),
        calls.make_confirm_message_received_fn_protobuf(
            client.ConfirmMessageReceived, node, metadata.run_id
        ),
        return_type=Message,
    )
    message.metadata.__dict__["_message_id"] = metadata.message_id
    return message


def _send(client: FleetHttpClient, node: Node, reply: Message) -> None:
    reply.metadata.__dict__["_message_id"] = reply.object_id
    bare = remove_content_from_message(reply) if reply.has_content() else reply
    request = fleet.PushMessagesRequest(
        node=node,
        messages_list=[message_to_proto(bare)],
        message_object_trees=[get_object_tree(reply)],
    )
    pushed, run = client.PushMessages(request), reply.metadata.run_id
    push_objects(
        get_all_nested_objects(reply),
        calls.make_push_object_fn_protobuf(client.PushObject, node, run, pushed.session_id),
        object_ids_to_push=set(pushed.objects_to_push),
    )


def _beat(client: FleetHttpClient, node: Node) -> bool:
    request = SendNodeHeartbeatRequest(node=node, heartbeat_interval=HEARTBEAT_DEFAULT_INTERVAL)
    try:
        return bool(client.SendNodeHeartbeat(request).success)
    except httpx.HTTPError:
        return False


def _retrying(after: type[Exception], seconds: float) -> tenacity.Retrying:
    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(after),
        stop=tenacity.stop_after_delay(seconds),
        wait=tenacity.wait_fixed(POLL_SECONDS),
        reraise=True,
    )


def _is_untrusted(error: BaseException | None) -> bool:
    return error is not None and (
        isinstance(error, ssl.SSLCertVerificationError)
        or _is_untrusted(error.__cause__ or error.__context__)
    )
