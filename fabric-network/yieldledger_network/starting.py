"""Bringing a laid-out network's nodes up, as far as a transaction's endorsement."""

from contextlib import closing
from pathlib import Path

from yieldledger import Client, Connection, PeerError, msp_identity
from yieldledger.errors import InputError, UnreachableError
from yieldledger_chaincode.contract import Call
from yieldledger_chaincode.queries import Paged
from yieldledger_network import founding, nodes, processes
from yieldledger_network.layout import (
    CHANNEL,
    INSTITUTIONS,
    MEMBERS,
    NODES,
    ORDERER,
    ORDERER_ADMIN,
    Network,
    Plan,
)
from yieldledger_network.programs import Programs

_START_SECONDS = 60
_PROBE = Call.of(Paged(after="~"))
"""A query past the last dataset, to which peers at any height give the same answer."""


def start(network: Network, programs: Programs) -> None:
    """Start whatever isn't running. After a failure, none of that is left running."""
    if not processes.running(network.node(ORDERER)):
        # A peer that has lost the orderer can wait two minutes before it sends to it again.
        processes.stop(network.node(f"{org}-peer") for org in INSTITUTIONS)
    idle = [name for name in NODES if not processes.running(network.node(name))]
    try:
        _launch(network, programs, idle)
        if not network.plan.founded:
            _found(network, programs)
        _await_endorsements(network)
    except BaseException:
        processes.stop(map(network.node, idle))
        raise


def _launch(network: Network, programs: Programs, names: list[str]) -> None:
    listeners = {name: name for name in names}
    if ORDERER in names:
        listeners[ORDERER_ADMIN] = ORDERER
    for listener in listeners:
        if not processes.is_free(network.port(listener)):
            raise InputError(
                f"Port {network.port(listener)}, for {listener}, is in use by another program.",
                "Stop that program" + ("." if network.plan.founded else ", or choose with --port."),
            )
    for name in names:
        processes.start(network.node(name), *nodes.prepare(network, programs, name))
    for listener, name in listeners.items():
        _await_listener(network.port(listener), network.node(name))


def _await_listener(port: int, node: Path) -> None:
    processes.wait(
        lambda: processes.is_listening(port) or not processes.running(node), _START_SECONDS
    )
    if not processes.is_listening(port):
        log = processes.log_of(node)
        lines = log.read_text(errors="replace").strip().splitlines() or ["nothing"]
        said = next((line for line in reversed(lines) if line.startswith("panic")), lines[-1])
        raise UnreachableError(f"{node.name} didn't start. It said: {said}", f"Its log is {log}.")


def _found(network: Network, programs: Programs) -> None:
    founding.deploy(network, programs)
    for org in MEMBERS:
        founding.make_workspace(network, org)
    Network(network.folder, Plan(network.plan.first_port, founded=True)).save()


def _await_endorsements(network: Network) -> None:
    """A peer listens long before it has found the others, and can do nothing until it has."""
    errors = []

    def endorses(connection: Connection) -> bool:
        try:
            connection.endorse(_PROBE)
        except PeerError as error:
            errors.append(error)
            return False
        return True

    for peer in network.channel().peers:
        client = Client(CHANNEL, peer.org, msp_identity(network.organisation(peer.org) / "admin"))
        with closing(Connection(peer, client)) as connection:
            if not processes.wait(lambda: endorses(connection), _START_SECONDS):
                raise UnreachableError(
                    f"The network started, but can't endorse ({errors[-1]}).",
                    f"The logs are under {network.home / 'nodes'}.",
                )
