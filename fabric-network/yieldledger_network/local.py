"""The local network: three institutions' nodes and an auditor, in one folder and on loopback."""

import json
import random
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Literal

from msgspec import Struct

from yieldledger import HOME
from yieldledger.errors import InputError, UnreachableError
from yieldledger.problems import Problem
from yieldledger.storage.files import read_file
from yieldledger_network import health, hosting, processes, starting
from yieldledger_network.consortium import configtx, joining, proposals, voting
from yieldledger_network.consortium.proposals import Proposal
from yieldledger_network.hosting import Changed
from yieldledger_network.node import (
    LISTENERS,
    LOOPBACK,
    Node,
    NodeSettings,
    Service,
    exclusive,
    ports_from,
)
from yieldledger_network.organisations import read_json, require_name, write_json
from yieldledger_network.services import PEER_SETTINGS, write_peer_settings

INSTITUTIONS = ("statistics", "weather", "research")
MEMBERS = (*INSTITUTIONS, "auditor")

_STORE = "store"
_PORT_COUNT = len(INSTITUTIONS) * len(LISTENERS)
_PORTS = range(20_000, 32_000)
"""Below the ports that systems give to outgoing connections, which would take ours at random."""
_as_proposed = attrgetter("fingerprint")
"""One person holds every key here, and has nobody to compare a fingerprint with."""


class NetworkPlan(Struct, frozen=True):
    first_port: int
    founded: bool = False
    """Whether the first start finished. Until it has, the ledger holds nothing to keep."""
    format: Literal[1, 2] = 2
    """The first is that of 0.2.0, with one orderer and no settings for each node."""


class ServiceStatus(Struct, frozen=True):
    name: str
    address: str
    pid: int | None
    log: Path
    height: int | None


class NetworkStatus(Struct, frozen=True):
    folder: Path
    running: bool
    """Whether it is whole, and every service runs, answers and has the newest block."""
    nodes: list[ServiceStatus]
    workspaces: dict[str, Path]
    problems: list[Problem]


@dataclass(frozen=True)
class LocalNetwork:
    folder: Path
    plan: NetworkPlan

    @classmethod
    def find(cls, folder: str | Path) -> "LocalNetwork | None":
        root = Path(folder).resolve()
        path = root / "fabric" / "network.json"
        return cls(root, read_json(path, NetworkPlan, "cannot-read")) if path.is_file() else None

    @classmethod
    def open(cls, folder: str | Path) -> "LocalNetwork":
        if network := cls.find(folder):
            return network
        raise InputError("no-network", folder=Path(folder).resolve())

    def replanned(self, plan: NetworkPlan) -> "LocalNetwork":
        write_json(self.home / "network.json", plan)
        return LocalNetwork(self.folder, plan)

    @property
    def home(self) -> Path:
        """All that is Fabric's. The workspaces and their store are beside it."""
        return self.folder / "fabric"

    @property
    def store(self) -> Path:
        return self.folder / _STORE

    @property
    def orgs(self) -> list[str]:
        return sorted(path.name for path in self.home.glob("organisations/*"))

    @property
    def nodes(self) -> dict[str, Node]:
        found = _older_nodes(self) if self.plan.format == 1 else Node.all_in(self.folder)
        return {node.org: node for node in found}

    @property
    def services(self) -> dict[str, Service]:
        return {s.name: s for node in self.nodes.values() for s in node.services.values()}


def up(folder: str | Path, port: int | None = None) -> NetworkStatus:
    """Start whatever isn't running, and return once every peer can get a transaction endorsed.

    The first start makes the network, on consecutive ports from `port` or on free ones. After a
    failure, nothing that this call started is left running.
    """
    with _exclusive(LocalNetwork.find(folder) or _claim(Path(folder).resolve(), port)) as network:
        if not network.plan.founded:
            _erase(network)
            network = network.replanned(NetworkPlan(port or _free_ports()))
            _found(network)
        elif port not in (None, network.plan.first_port):
            raise InputError("ports-fixed", folder=network.folder, port=network.plan.first_port)
        elif network.plan.format == 1:
            network = _migrated(network)
        idle = [service for service in network.services.values() if not service.pid]
        try:
            starting.start(list(network.services.values()))
            _settle(network)
        except BaseException:
            starting.stop(idle)
            raise
        network.replanned(NetworkPlan(network.plan.first_port, founded=True))
    return status(folder)


def down(folder: str | Path) -> NetworkStatus:
    """Stop every service. The ledger stays."""
    with _exclusive(LocalNetwork.open(folder)) as network:
        processes.stop(network.home.glob("nodes/*"))
    return status(folder)


def status(folder: str | Path) -> NetworkStatus:
    network = LocalNetwork.open(folder)
    services = list(network.services.values())
    stopped = [service.name for service in services if not service.pid]
    problems = [Problem.of("services-stopped", services=stopped)] if stopped else []
    pulses = _pulses(network) if network.plan.founded else []
    problems += [pulse.problem for pulse in pulses if pulse.problem]
    if not network.plan.founded:
        problems.append(Problem.of("network-half-made"))
    heights = {pulse.address: pulse.height for pulse in pulses}
    rows = [
        ServiceStatus(s.name, s.address, s.pid, processes.log_of(s.folder), heights.get(s.address))
        for s in services
    ]
    places = {
        org: node.workspace_folder for org, node in network.nodes.items() if node.has_workspace
    }
    return NetworkStatus(network.folder, not problems, rows, places, problems)


def wipe(folder: str | Path) -> None:
    """Stop the network, and delete its ledger, keys, store and workspaces. Other files stay."""
    with _exclusive(LocalNetwork.open(folder)) as network:
        _erase(network)
        shutil.rmtree(network.home)


def add_member(folder: str | Path, org: str, *, writer: bool = True) -> Changed:
    """Admit an organisation that runs no peer, by the institutions' votes, with a workspace."""
    require_name(org)
    with _exclusive(LocalNetwork.open(folder)) as network:
        network = _migrated(network) if network.plan.format == 1 else network
        nodes = network.nodes
        # A member that hasn't joined is an earlier attempt that was cut short, and is finished now.
        taken = {"orderer", network.home.name, _STORE} | set(nodes) - {org}
        if org.lower() in map(str.lower, taken) or (network.folder / org / HOME).exists():
            raise InputError("name-taken", org=org, folder=network.folder)
        node = nodes.get(org) or hosting.create(network.folder, _settings(org, {}, writer=writer))
        node.save(writer=writer)
        joining.accept(
            node, _admission(nodes[INSTITUTIONS[0]], nodes[INSTITUTIONS[1]], node), _as_proposed
        )
        hosting.settle(node)
        write_peer_settings(node, nodes[INSTITUTIONS[0]])
    with node.workspace() as workspace:
        return Changed.of(workspace)


def _found(network: LocalNetwork) -> None:
    """Do what each administrator of a real consortium does."""
    firsts = range(network.plan.first_port, 2**16, len(LISTENERS))
    ports = dict(zip(INSTITUTIONS, map(ports_from, firsts), strict=False))
    proposer, seconder, *_ = nodes = [
        hosting.create(network.folder, _settings(org, ports.get(org, {}), writer=org in ports))
        for org in MEMBERS
    ]
    founders, file = [node.public() for node in nodes], network.home / "founding.json"
    configtx.write_profile(network.home, founders, founders)
    voting.found(proposer, founders, file)
    voting.sign(seconder, file, _as_proposed)
    for node in nodes:
        joining.accept(node, Proposal.read(file), _as_proposed)


def _admission(proposer: Node, seconder: Node, newcomer: Node) -> Proposal:
    file = newcomer.keys / "admission.json"
    with proposer.workspace() as workspace:
        admitted = newcomer.org in proposals.consortium(workspace)[0].groups
    if not admitted:
        voting.admit(proposer, newcomer.public(), file)
        voting.sign(seconder, file, _as_proposed)
    return Proposal.read(file)


def _settle(network: LocalNetwork) -> None:
    nodes = network.nodes
    with ThreadPoolExecutor() as pool:
        list(pool.map(hosting.settle, [node for node in nodes.values() if node.services]))
    for node in nodes.values():
        if not node.services and node.settings.stage != "new":
            hosting.settle(node)
            write_peer_settings(node, nodes[INSTITUTIONS[0]])


def _pulses(network: LocalNetwork) -> list[health.Pulse]:
    """Ask only those that run: another network may be listening where the rest would."""
    nodes, running = network.nodes, [each for each in network.services.values() if each.pid]
    peers = [health.own_peer(each.node) for each in running if each.role == "peer"]
    ordering = [each.node.public() for each in running if each.role == "orderer"]
    return health.survey(nodes[INSTITUTIONS[0]].client(), peers, ordering) if running else []


def _settings(org: str, ports: dict[str, int], *, writer: bool) -> NodeSettings:
    return NodeSettings(org, LOOPBACK if ports else None, ports, writer, _STORE, local=True)


def _older_nodes(network: LocalNetwork) -> list[Node]:
    """Describe a network of 0.2.0. It keeps its one orderer, and the ports that it had."""
    first = network.plan.first_port
    ports = {"orderer": {"admin": first, "orderer": first + 1}} | {
        org: {"chaincode": first + 2 * number, "peer": first + 2 * number + 1}
        for number, org in enumerate(INSTITUTIONS, 1)
    }
    settings = (_settings(o, ports.get(o, {}), writer=o in INSTITUTIONS) for o in network.orgs)
    return [Node(network.folder, each) for each in settings]


def _migrated(network: LocalNetwork) -> LocalNetwork:
    """Give each node of 0.2.0 its settings, and tie each workspace to this folder alone."""
    for node in network.nodes.values():
        if node.has_workspace:
            file = node.workspace_folder / HOME / "config.json"
            config = json.loads(read_file(file))
            config["ledger"]["nodes"] = joining.LOCAL_SERVICES
            if Path(config["store"]).is_absolute() and Path(config["store"]).name == _STORE:
                config["store"] = f"../../{_STORE}"
            write_json(file, config)
        node.save(stage="joined" if node.has_workspace or node.services else "new")
    return network.replanned(NetworkPlan(network.plan.first_port, network.plan.founded))


@contextmanager
def _exclusive(network: LocalNetwork) -> Iterator[LocalNetwork]:
    """Yield the network as it is once no other command can change it."""
    with exclusive(network.folder):
        yield LocalNetwork.open(network.folder)


def _claim(folder: Path, port: int | None) -> LocalNetwork:
    """Take a folder only where a later wipe would delete nothing of anyone else's."""
    network = LocalNetwork(folder, NetworkPlan(port or 0))
    for path in (network.home, *_belongings(network, MEMBERS)):
        if path.exists():
            raise InputError("in-the-way", file=path)
    try:
        network.home.mkdir(0o700, parents=True)
    except OSError as error:
        raise InputError("cannot-write", file=network.home, reason=error.strerror) from error
    return network.replanned(network.plan)


def _belongings(network: LocalNetwork, members: Sequence[str]) -> list[Path]:
    names = HOME, PEER_SETTINGS
    return [network.store, *(network.folder / org / name for org in members for name in names)]


def _erase(network: LocalNetwork) -> None:
    processes.stop(network.home.glob("nodes/*"))
    members = [org for org in network.orgs if org != "orderer"]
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
        if all(processes.is_free(LOOPBACK, first + step) for step in range(_PORT_COUNT)):
            return first
    raise UnreachableError("no-free-ports", count=_PORT_COUNT)
