"""A workspace: one organisation's identity, and its way to a ledger and to the stores."""

import re
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Self

from yieldledger.errors import InputError
from yieldledger.ledger.base import Backend, Ledger
from yieldledger.ledger.config import EmbeddedConfig
from yieldledger.ledger.embedded.backend import EmbeddedBackend
from yieldledger.ledger.identity import Identity
from yieldledger.storage.stores import Store, open_store
from yieldledger.workspace.config import HOME, Config
from yieldledger_chaincode.messages import NAME, ORG

AUTHORITY_CERTIFICATE = "authority-certificate.pem"


class Workspace:
    """The state in a folder's `.yieldledger`. Threads may share it, and `with` closes it."""

    def __init__(self, home: Path, config: Config | None = None) -> None:
        self.home = home.resolve()
        self.config = config or Config.load(self.home)
        self._ledger: Ledger | None = None
        self._stores: dict[str, Store] = {}
        self._opening = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of its files and connections. A later use opens them again."""
        with self._opening:
            if self._ledger:
                self._ledger.close()
            self._ledger, self._stores = None, {}

    @classmethod
    def find(cls, folder: str | Path = ".") -> "Workspace | None":
        """Return the workspace of a folder or of the nearest folder above it."""
        start = Path(folder).resolve()
        homes = (parent / HOME for parent in (start, *start.parents))
        return next((cls(home) for home in homes if home.is_dir()), None)

    @classmethod
    def open(cls, folder: str | Path = ".") -> "Workspace":
        workspace = cls.find(folder)
        if workspace is None:
            raise InputError("no-workspace", folder=Path(folder).resolve())
        return workspace

    @property
    def org(self) -> str:
        return self.config.org

    @property
    def identity_file(self) -> Path:
        return self.home / "identity.pem"

    @property
    def authority_file(self) -> Path:
        """The key that issues and revokes this organisation's signers."""
        return self.home / "authority.pem"

    def identity(self) -> Identity:
        return Identity.load(self.identity_file)

    @property
    def ledger(self) -> Ledger:
        with self._opening:
            if self._ledger is None:
                backend = self.connect(self.identity)
                self._ledger = Ledger(backend, self.org, self.home / "checkpoint")
            return self._ledger

    def store(self, org: str | None) -> Store:
        """Return the store that holds an organisation's objects, or else the default one."""
        location = self.config.store_of(org) if org else self.config.store
        with self._opening:
            if location not in self._stores:
                self._stores[location] = open_store(location)
            return self._stores[location]

    def qualify(self, name: str) -> str:
        """Return a dataset's or model's `org/name`. A bare name is this organisation's own."""
        full = name if "/" in name else f"{self.org}/{name}"
        if not re.fullmatch(f"{ORG}/{NAME}", full):
            raise InputError("not-a-name", name=name)
        return full

    def own(self, name: str) -> str:
        """Qualify the name of something that this organisation is about to write."""
        full = self.qualify(name)
        if not full.startswith(f"{self.org}/"):
            raise InputError("not-ours", owner=full.partition("/")[0], name=full, org=self.org)
        return full

    def connect(self, signer: Callable[[], Identity]) -> Backend:
        ledger, journal = self.config.ledger, self.home / "journal.db"
        if isinstance(ledger, EmbeddedConfig):
            return EmbeddedBackend(Path(ledger.path), journal, self.org, signer)
        from yieldledger.ledger.fabric.backend import FabricBackend

        return FabricBackend(ledger, self.home / "mirror.db", journal, self.org, signer)
