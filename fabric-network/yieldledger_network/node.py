"""One organisation's node: where its keys and services are, and how far it has joined."""

import fcntl
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, structs

import yieldledger
from yieldledger.errors import InputError
from yieldledger_network import processes
from yieldledger_network.organisations import Organisation, read_json, write_json
from yieldledger_network.programs import Programs

CHANNEL = "yieldledger"
LOOPBACK = "127.0.0.1"
LISTENERS = ("orderer", "peer", "chaincode", "admin")
"""In the order of their ports. The last is the orderer's, for `osnadmin`."""
ROLES = ("orderer", "chaincode", "peer")
"""In the order in which they start."""

_SETTINGS = "node.json"
_LOOPBACK_HOSTS = re.compile(r"(.+\.)?localhost(\.localdomain)?|127\.[\d.]+", re.IGNORECASE)


class NodeSettings(Struct, frozen=True, forbid_unknown_fields=True):
    org: str
    host: str | None
    """Where the others reach it. A member that runs no services has none."""
    ports: dict[str, int]
    writer: bool = True
    store: str | None = None
    """A URL, or a path that starts from the node's folder."""
    local: bool = False
    """Whether it shares its folder with the other nodes of a local network."""
    stage: Literal["new", "joining", "joined", "restored"] = "new"
    format: Literal[1] = 1


@dataclass
class Node:
    folder: Path
    settings: NodeSettings

    @classmethod
    def all_in(cls, folder: Path) -> list["Node"]:
        files = sorted(folder.glob(f"fabric/organisations/*/{_SETTINGS}"))
        return [cls(folder, read_json(file, NodeSettings, "cannot-read")) for file in files]

    @classmethod
    def find(cls, folder: str | Path) -> "Node | None":
        """Return the node in or above a folder, unless another workspace is nearer."""
        start = Path(folder).resolve()
        above = start, *start.parents
        nodes = {node.workspace_folder: node for parent in above for node in cls.all_in(parent)}
        for parent in above:
            if parent in nodes or (parent / yieldledger.HOME).is_dir():
                return nodes.get(parent)
        return None

    @classmethod
    def open(cls, folder: str | Path) -> "Node":
        if node := cls.find(folder):
            return node
        raise InputError("no-node", folder=Path(folder).resolve())

    def save(self, **changes: Any) -> None:
        self.settings = structs.replace(self.settings, **changes)
        write_json(self.keys / _SETTINGS, self.settings)

    @property
    def org(self) -> str:
        return self.settings.org

    @property
    def home(self) -> Path:
        return self.folder / "fabric"

    @property
    def keys(self) -> Path:
        """Its authorities, and the MSP folders `msp`, `admin` and `user`."""
        return self.home / "organisations" / self.org

    @property
    def tls_root(self) -> Path:
        return self.keys / "tls-root.pem"

    @property
    def workspace_folder(self) -> Path:
        return self.folder / self.org if self.settings.local else self.folder

    @property
    def has_workspace(self) -> bool:
        return (self.workspace_folder / yieldledger.HOME).is_dir()

    def workspace(self) -> "yieldledger.Workspace":
        if not self.has_workspace:
            raise InputError("node-not-joined", folder=self.folder)
        return yieldledger.Workspace(self.workspace_folder / yieldledger.HOME)

    @property
    def services(self) -> dict[str, "Service"]:
        return {role: Service(self, role) for role in ROLES if role in self.settings.ports}

    @cached_property
    def programs(self) -> Programs:
        return Programs.obtain()

    @property
    def is_on_loopback(self) -> bool:
        return bool(_LOOPBACK_HOSTS.fullmatch(self.settings.host or LOOPBACK))

    def endpoint(self, listener: str) -> tuple[str, int]:
        """Where a listener is called. Other hosts reach only the peer and the orderer."""
        host = self.settings.host or LOOPBACK
        is_private = listener in ("chaincode", "admin") and not self.is_on_loopback
        return LOOPBACK if is_private else host, self.settings.ports[listener]

    def binding(self, listener: str) -> tuple[str, int]:
        """A name may move, and a public address is often a router's. Those take all interfaces."""
        host, port = self.endpoint(listener)
        is_own_address = re.fullmatch(r"[\d.]+", host) and processes.is_free(host, 0)
        return host if self.is_on_loopback or is_own_address else "0.0.0.0", port

    def address(self, listener: str) -> str:
        return "{}:{}".format(*self.endpoint(listener))

    def public(self) -> Organisation:
        orderer = self.services.get("orderer")
        return Organisation(
            self.org,
            (self.keys / "msp" / "cacerts" / "root.pem").read_text(),
            self.tls_root.read_text(),
            self.settings.writer,
            self.address("peer") if "peer" in self.services else None,
            orderer.address if orderer else None,
            (orderer.folder / "tls.crt").read_text() if orderer else None,
        )

    def client(self, role: str = "admin") -> "yieldledger.Client":
        return yieldledger.Client(CHANNEL, self.org, yieldledger.msp_identity(self.keys / role))


@dataclass(frozen=True)
class Service:
    """One of a node's processes."""

    node: Node
    role: str

    @property
    def name(self) -> str:
        # The local networks of 0.2.0 have one orderer, of an organisation called `orderer`.
        return self.role if self.node.org == self.role else f"{self.node.org}-{self.role}"

    @property
    def folder(self) -> Path:
        return self.node.home / "nodes" / self.name

    @property
    def address(self) -> str:
        return self.node.address(self.role)

    @property
    def listeners(self) -> list[str]:
        return [self.role, "admin"] if self.role == "orderer" else [self.role]

    @property
    def pid(self) -> int | None:
        return processes.running(self.folder)


def fabric_backend(workspace: "yieldledger.Workspace") -> "yieldledger.FabricBackend":
    backend = workspace.ledger.backend
    if not isinstance(backend, yieldledger.FabricBackend):
        raise InputError("not-on-fabric", folder=workspace.home.parent)
    return backend


def ports_from(first: int) -> dict[str, int]:
    return {listener: first + step for step, listener in enumerate(LISTENERS)}


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Keep other commands from changing the nodes in a folder."""
    try:
        with (folder / "fabric" / "lock").open("w") as lock:
            if not processes.try_lock(lock, fcntl.LOCK_EX):
                raise InputError("nodes-busy", folder=folder)
            try:
                yield
            finally:  # A process that another thread is just starting would hold it a moment more.
                fcntl.flock(lock, fcntl.LOCK_UN)
    except OSError as error:
        raise InputError("cannot-use", file=error.filename, reason=error.strerror) from error
