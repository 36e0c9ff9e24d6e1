"""Asking running peers and orderers how they are. A process that exists may still be frozen."""

import re
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime

import grpc
from fabric_protos.common import common_pb2 as common
from fabric_protos.orderer.ab_pb2 import SeekInfo
from fabric_protos.orderer.ab_pb2_grpc import AtomicBroadcastStub
from msgspec import Struct, structs

from yieldledger import Client, Connection, Peer, PeerError
from yieldledger.errors import UnreachableError
from yieldledger.problems import Problem
from yieldledger_chaincode.contract import Call
from yieldledger_chaincode.queries import Paged
from yieldledger_network import processes
from yieldledger_network.node import Node, fabric_backend
from yieldledger_network.organisations import Organisation

ANSWER_SECONDS = 5.0
_GOSSIP_SECONDS, _READY_SECONDS = 15, 45
_PROBE = Call.of(Paged(after="~"))
"""A query past the last dataset, to which peers at any height give the same answer."""


class Pulse(Struct, frozen=True):
    org: str
    role: str
    address: str
    height: int | None = None
    problem: Problem | None = None

    @property
    def answers(self) -> bool:
        return self.problem is None or self.problem.code != "service-silent"


def survey(
    client: Client, peers: Sequence[Peer], members: Sequence[Organisation] = ()
) -> list[Pulse]:
    """Ask the peers and the members' orderers for their heights, and let those behind catch up."""
    targets = [("peer", peer) for peer in peers] + [
        ("orderer", Peer(each.org, each.orderer, each.tls_root)) for each in members if each.orderer
    ]

    def ask(target: tuple[str, Peer]) -> Pulse:
        role, at = target
        pulse = Pulse(at.org, role, at.address)
        try:
            return structs.replace(pulse, height=_HEIGHTS[role](client, at))
        except UnreachableError as error:
            return structs.replace(pulse, problem=error.problem)

    def caught_up() -> bool:
        for index, pulse in enumerate(pulses):
            if pulse.height and pulse.height < top:
                pulses[index] = ask(targets[index])
        return all((pulse.height or top) >= top for pulse in pulses)

    with ThreadPoolExecutor(len(targets) or 1) as pool:
        pulses = list(pool.map(ask, targets))
    top = max((pulse.height or 0 for pulse in pulses), default=0)
    processes.wait(caught_up, ANSWER_SECONDS)
    return [_judged(pulse, top) for pulse in pulses]


def own_peer(node: Node) -> Peer:
    return Peer(node.org, node.address("peer"), node.tls_root.read_text())


def endorsement_problem(node: Node, others: Sequence[Peer] = ()) -> Problem | None:
    """Try a node's peer, its chaincode service and its way to the other members, all at once.

    A peer that starts while another is down may not hear of the rest until the next block, for
    Fabric's gossip drops a list of peers at the first that it doesn't know. It still endorses, so
    it is enough that one of the `others` gathers a majority.
    """
    client, own = node.client(), own_peer(node)
    refusal = _refusal(client, own)
    if refusal is None or (
        others
        and not _refusal(client, own, [node.org])
        and any(not _refusal(client, peer) for peer in others if peer.org != node.org)
    ):
        return None
    return Problem.of("cannot-endorse", org=node.org, reason=refusal.problem)


def await_ready(node: Node) -> None:
    """A service listens long before it has found the others, and can do nothing until it has."""
    client, problems = node.client(), list[Problem | None]()

    def is_ready(others: Sequence[Peer] = ()) -> bool:
        problems[:] = (pulse.problem for pulse in survey(client, [], [node.public()]))
        if not any(problems) and "peer" in node.services:
            problems[:] = [endorsement_problem(node, others)]
        return not any(problems)

    if processes.wait(is_ready, _GOSSIP_SECONDS):
        return
    peers = []
    if node.has_workspace:
        with node.workspace() as workspace:
            peers = fabric_backend(workspace).peers()
    if not processes.wait(lambda: is_ready(peers), _READY_SECONDS):
        raise UnreachableError("node-not-ready", reason=problems[0], logs=node.home / "nodes")


def clock_lead(client: Client, peer: Peer) -> float | None:
    """Return by how many seconds a peer's clock is ahead of ours, if it says.

    Fabric has no call for the time, but a peer names it when it refuses a proposal as too old.
    """
    refusal = _refusal(_Late(client.channel, client.org, client.identity, client.tls), peer)
    if named := re.search(r"peer time (\S+),", refusal.said if refusal else ""):
        return datetime.fromisoformat(named[1]).timestamp() - int(time.time())
    return None


@dataclass(frozen=True)
class _Late(Client):
    def header(self, kind: int, extension: bytes = b"") -> tuple[str, common.Header]:
        id, header = super().header(kind, extension)
        heading = common.ChannelHeader.FromString(header.channel_header)
        heading.timestamp.seconds = 1
        header.channel_header = heading.SerializeToString()
        return id, header


def _refusal(client: Client, peer: Peer, orgs: Sequence[str] = ()) -> PeerError | None:
    try:
        with closing(Connection(peer, client)) as connection:
            connection.endorse(_PROBE, orgs, 3 * ANSWER_SECONDS)
    except PeerError as error:
        return error
    return None


def _judged(pulse: Pulse, top: int) -> Pulse:
    if pulse.height and pulse.height < top:
        behind = Problem.of("service-behind", org=pulse.org, role=pulse.role, by=top - pulse.height)
        return structs.replace(pulse, problem=behind)
    return pulse


def _peer_height(client: Client, peer: Peer) -> int:
    try:
        with closing(Connection(peer, client)) as connection:
            return connection.newest(ANSWER_SECONDS).number + 1
    except PeerError as error:
        if error.said:
            raise _refusing(peer, "peer", error.said) from error
        raise _silent(peer, "peer", error.summary) from error


def _orderer_height(client: Client, orderer: Peer) -> int:
    newest = SeekInfo(start={"newest": {}}, stop={"newest": {}}, content_type="HEADER_WITH_SIG")
    request = client.envelope(
        client.header(common.DELIVER_SEEK_INFO)[1], newest.SerializeToString()
    )
    credentials = grpc.ssl_channel_credentials(orderer.tls_root.encode())
    options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    try:
        with grpc.secure_channel(f"dns:///{orderer.address}", credentials, options) as way:
            reply = next(AtomicBroadcastStub(way).Deliver(iter([request]), timeout=ANSWER_SECONDS))
    except grpc.RpcError as error:
        raise _silent(orderer, "orderer", error.details()) from error
    if reply.HasField("block"):
        return int(reply.block.header.number) + 1
    if reply.status == common.SERVICE_UNAVAILABLE:
        raise UnreachableError("orderer-without-leader", org=orderer.org)
    raise _refusing(orderer, "orderer", common.Status.Name(reply.status))


def _silent(at: Peer, role: str, reason: str | Problem) -> UnreachableError:
    return UnreachableError("service-silent", org=at.org, role=role, reason=reason)


def _refusing(at: Peer, role: str, status: str) -> UnreachableError:
    return UnreachableError("service-refuses", org=at.org, role=role, status=status)


_HEIGHTS = {"peer": _peer_height, "orderer": _orderer_height}
