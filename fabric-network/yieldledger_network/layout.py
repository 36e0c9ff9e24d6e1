"""Who is in the network, and where each one's files and ports are."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from yieldledger.errors import InputError
from yieldledger.ledger.config import FabricConfig, Peer
from yieldledger.storage.files import write_file

HOST = "127.0.0.1"
CHANNEL = "yieldledger"
INSTITUTIONS = ("statistics", "weather", "research")
"""Each runs a peer and a chaincode process, writes, endorses and has a vote on the membership."""
MEMBERS = (*INSTITUTIONS, "auditor")
"""Those of a new network."""
ORDERER = "orderer"

NODES = (ORDERER, *(f"{org}-{part}" for org in INSTITUTIONS for part in ("chaincode", "peer")))
ORDERER_ADMIN = "orderer-admin"
LISTENERS = (ORDERER_ADMIN, *NODES)

PEER_SETTINGS = "peer.env"
"""The file, in each member's folder, that sets up the stock `peer` command."""


class Plan(msgspec.Struct, frozen=True):
    """What is chosen once, when the network is made."""

    first_port: int
    founded: bool = False
    """Whether the first start finished. Until it has, the ledger holds nothing to keep."""
    format: Literal[1] = 1


@dataclass(frozen=True)
class Network:
    folder: Path
    plan: Plan

    @classmethod
    def find(cls, folder: str | Path) -> "Network | None":
        root = Path(folder).resolve()
        path = root / "fabric" / "network.json"
        if not path.is_file():
            return None
        try:
            return cls(root, msgspec.json.decode(path.read_bytes(), type=Plan))
        except (OSError, ValueError) as error:
            raise InputError(f"Can't read {path}: {error}.") from error

    @classmethod
    def open(cls, folder: str | Path) -> "Network":
        network = cls.find(folder)
        if network is None:
            raise InputError(
                f"There is no network in {Path(folder).resolve()}.",
                "Start one with `yieldledger network up`, or name its folder with --dir.",
            )
        return network

    def save(self) -> None:
        write_file(self.home / "network.json", msgspec.json.encode(self.plan))

    @property
    def home(self) -> Path:
        """All that is Fabric's. The workspaces and their store are beside it."""
        return self.folder / "fabric"

    @property
    def store(self) -> Path:
        return self.folder / "store"

    @property
    def package(self) -> Path:
        return self.home / "chaincode.tar.gz"

    def organisation(self, org: str) -> Path:
        return self.home / "organisations" / org

    def members(self) -> list[str]:
        return sorted(p.name for p in self.home.glob("organisations/*") if p.name != ORDERER)

    def node(self, name: str) -> Path:
        return self.home / "nodes" / name

    def port(self, listener: str) -> int:
        return self.plan.first_port + LISTENERS.index(listener)

    def address(self, listener: str) -> str:
        return f"{HOST}:{self.port(listener)}"

    def tls_root(self, org: str) -> Path:
        return self.organisation(org) / "tls-root.pem"

    def channel(self) -> FabricConfig:
        peers = [
            Peer(org, self.address(f"{org}-peer"), self.tls_root(org).read_text())
            for org in INSTITUTIONS
        ]
        return FabricConfig(CHANNEL, peers)
