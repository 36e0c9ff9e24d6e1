"""The coordinator's end of the network: a SuperLink that serves Flower's Fleet API and no other.

The `flower-superlink` program also serves its Control API on that port, where anyone may register
a node, or upload code for every member to run. Here only the ledger admits nodes, and a run has
no code.
"""

import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn
from fastapi import FastAPI
from flwr.app import Message
from flwr.app.message import remove_content_from_message
from flwr.common.constant import NOOP_ACCOUNT_NAME, NOOP_FLWR_AID, SUPERLINK_NODE_ID
from flwr.server.superlink.linkstate import LinkStateFactory
from flwr.supercore.constant import FLWR_IN_MEMORY_DB_NAME, NOOP_FEDERATION_ID, TaskType
from flwr.supercore.error import http_error_translator
from flwr.supercore.heartbeat import HeartbeatSender
from flwr.supercore.inflatable.inflatable_object import (
    get_all_nested_objects,
    get_object_tree,
    iterate_object_tree,
)
from flwr.supercore.inflatable.inflatable_utils import inflate_object_from_contents
from flwr.supercore.object_store import NoObjectInStoreError, ObjectStoreFactory
from flwr.supercore.protobuf.translation import ProtobufTranslationMiddleware
from flwr.supercore.task_identity import TaskIdentity
from flwr.superlink.federation import NoOpFederationManager
from flwr.superlink.routers.fleet.node_auth import NodeAuthMiddleware
from flwr.superlink.routers.fleet.router import router
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware

from yieldledger import Identity, InputError
from yieldledger_ml.federation.node import POLL_SECONDS, Address


class Link:
    """One run, and the nodes that may take part in it."""

    def __init__(self) -> None:
        objects = ObjectStoreFactory(FLWR_IN_MEMORY_DB_NAME)
        self.factory = LinkStateFactory(FLWR_IN_MEMORY_DB_NAME, NoOpFederationManager(), objects)
        self._state = state = self.factory.state()
        self._run = state.create_run(
            None, None, None, {}, NOOP_FEDERATION_ID, None, NOOP_FLWR_AID, TaskType.SERVER_APP
        )
        [run] = state.get_run_info(run_ids=[self._run])
        task = run.primary_task_id
        assert task is not None
        state.claim_task(task)
        state.activate_task(task)
        self.heartbeat = HeartbeatSender(lambda: state.acknowledge_task_heartbeat(task))
        TaskIdentity.run_id, TaskIdentity.task_id = self._run, task
        TaskIdentity.node_id = SUPERLINK_NODE_ID

    def admit(self, public_key: str) -> int:
        """Let the holder of a key connect, and return its node's id."""
        key = public_key.encode()
        known = self._state.get_node_id_by_public_key(key)
        return known or self._state.create_node(NOOP_FLWR_AID, NOOP_ACCOUNT_NAME, key, 0)

    def online(self) -> set[int]:
        return self._state.get_nodes(self._run)

    def send(self, messages: Sequence[Message]) -> Callable[[float], dict[int, Message]]:
        """Send at once. What it returns waits so many seconds for the replies, by node."""
        state, nodes = self._state, {}
        for message in messages:
            id = message.metadata.__dict__["_message_id"] = message.object_id
            session = state.start_session(self._run)
            bare, objects = remove_content_from_message(message), get_all_nested_objects(message)
            _, missing = state.store_message_and_object_tree(
                bare, get_object_tree(message), session
            )
            for name in missing:
                state.store_object(self._run, session, name, objects[name].deflate())
            nodes[id] = message.metadata.dst_node_id
        return lambda seconds: self._replies(nodes, time.monotonic() + seconds)

    def _replies(self, nodes: dict[str, int], deadline: float) -> dict[int, Message]:
        """A node that is late, has gone offline or sends no message has no reply."""
        awaited, replies = set(nodes), {}
        arriving: dict[int, str] = {}
        while awaited or arriving:
            for reply in self._state.get_message_res(set(awaited), self._run):
                awaited.discard(id := reply.metadata.reply_to_message_id)
                if reply.metadata.src_node_id == nodes[id]:
                    arriving[nodes[id]] = reply.metadata.message_id
            for node, id in list(arriving.items()):
                try:
                    if whole := self._inflated(id):
                        replies[node] = whole
                        del arriving[node]
                except (NoObjectInStoreError, KeyError, TypeError, ValueError):
                    del arriving[node]
            if time.monotonic() > deadline:
                break
            time.sleep(POLL_SECONDS / 2)
        return replies

    def _inflated(self, id: str) -> Message | None:
        """A message's content follows it, as objects."""
        store = self._state.object_store
        trees = iterate_object_tree(store.get_object_tree(id))
        contents = {tree.object_id: store.get(tree.object_id) or b"" for tree in trees}
        whole = inflate_object_from_contents(id, contents) if all(contents.values()) else None
        return whole if isinstance(whole, Message) else None


@contextmanager
def serving(listen: Address, tls: Identity) -> Iterator[Link]:
    link = Link()
    middleware = [
        Middleware(BaseHTTPMiddleware, dispatch=http_error_translator),
        Middleware(ProtobufTranslationMiddleware),
        Middleware(NodeAuthMiddleware),
    ]
    app = FastAPI(openapi_url=None, middleware=middleware)
    app.state.linkstate_factory, app.state.enable_supernode_auth = link.factory, True
    app.include_router(router)
    with TemporaryDirectory() as folder:
        tls.save(file := Path(folder, "tls.pem"))
        config = uvicorn.Config(
            app, ssl_certfile=file, log_level="critical", timeout_graceful_shutdown=1
        )
        config.load()
    server = uvicorn.Server(config)
    with ExitStack() as stack:
        thread = threading.Thread(target=server.run, args=([stack.enter_context(_bound(listen))],))
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        link.heartbeat.start()
        stack.callback(link.heartbeat.stop)
        yield link


def _bound(address: Address) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        return socket.create_server(address, family=family)
    except OSError as error:
        reason = str(error.strerror).partition(" (while")[0]
        raise InputError("federation-cannot-listen", address=str(address), reason=reason) from error
