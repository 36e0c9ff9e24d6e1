"""Starting, stopping, inspecting and wiping a network."""

import random
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from yieldledger.errors import InputError, UnreachableError
from yieldledger.workspace import HOME
from yieldledger_network import processes
from yieldledger_network.layout import (
    HOST,
    LISTENERS,
    MEMBERS,
    NODES,
    PEER_SETTINGS,
    Network,
    Plan,
)
from yieldledger_network.programs import Programs

_PORTS = range(20_000, 32_000)
"""Below the ports that systems give to outgoing connections, which would take ours at random."""


class Node(Struct, frozen=True):
    name: str
    address: str
    pid: int | None
    log: Path


class Status(Struct, frozen=True):
    folder: Path
    running: bool
    """Whether every node is."""
    nodes: list[Node]
    workspaces: dict[str, Path]


def up(folder: str | Path, port: int | None = None) -> Status:
    """Start whatever isn't running, and return once every peer can get a transaction endorsed.

    The first start makes the network, on consecutive ports from `port` or on free ones.
    """
    # These load gRPC, which the other commands don't need.
    from yieldledger_network import founding, starting

    programs = Programs.obtain()
    with exclusive(Network.find(folder) or _claim(Path(folder).resolve(), port)) as network:
        if not network.plan.founded:
            _erase(network)
            network = Network(network.folder, Plan(port or _free_ports()))
            network.save()
            founding.lay_out(network, programs)
        elif port not in (None, network.plan.first_port):
            raise InputError(
                f"The network in {network.folder} has the ports from {network.plan.first_port}.",
                "They are in its channel's configuration. Leave --port out, or use another --dir.",
            )
        starting.start(network, programs)
    return status(folder)


def down(folder: str | Path) -> Status:
    """Stop every node. The ledger stays."""
    with exclusive(Network.open(folder)) as network:
        processes.stop(map(network.node, NODES))
    return status(folder)


def status(folder: str | Path) -> Status:
    network = Network.open(folder)
    found = [
        Node(name, network.address(name), processes.running(path), processes.log_of(path))
        for name, path in zip(NODES, map(network.node, NODES), strict=True)
    ]
    places = {org: network.folder / org for org in network.members()}
    workspaces = {org: place for org, place in places.items() if (place / HOME).is_dir()}
    return Status(network.folder, all(node.pid for node in found), found, workspaces)


def wipe(folder: str | Path) -> None:
    """Stop the network, and delete its ledger, keys, store and workspaces. Other files stay."""
    with exclusive(Network.open(folder)) as network:
        _erase(network)
        shutil.rmtree(network.home)


@contextmanager
def exclusive(network: Network) -> Iterator[Network]:
    """Keep other commands from changing the network, and yield it as it is by then."""
    try:
        with (network.home / "lock").open("w") as lock:
            if not processes.try_lock(lock):
                raise InputError(f"Another command is changing the network in {network.folder}.")
            yield Network.open(network.folder)
    except OSError as error:
        raise InputError(f"Can't use {error.filename}: {error.strerror}.") from error


def _claim(folder: Path, port: int | None) -> Network:
    """Take a folder only where a later wipe would delete nothing of anyone else's."""
    network = Network(folder, Plan(port or 0))
    for path in (network.home, *_belongings(network, MEMBERS)):
        if path.exists():
            raise InputError(f"{path} is in the way of a new network.", "Choose another --dir.")
    try:
        network.home.mkdir(0o700, parents=True)
    except OSError as error:
        raise InputError(f"Can't make {network.home}: {error.strerror}.") from error
    network.save()
    return network


def _belongings(network: Network, members: Sequence[str]) -> list[Path]:
    names = HOME, PEER_SETTINGS
    return [network.store, *(network.folder / org / name for org in members for name in names)]


def _erase(network: Network) -> None:
    processes.stop(map(network.node, NODES))
    members = network.members()
    own = network.home / "nodes", network.home / "organisations"
    for path in (*_belongings(network, members), *own):
        if path.is_dir():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
    for place in (network.folder / org for org in members):
        if place.is_dir() and not any(place.iterdir()):
            place.rmdir()


def _free_ports() -> int:
    for first in random.sample(_PORTS, 100):
        if all(processes.is_free(first + step) for step in range(len(LISTENERS))):
            return first
    raise UnreachableError(f"Can't listen on {HOST}: no run of {len(LISTENERS)} ports is free.")
