"""A workspace: one organisation's identity, and its way to a ledger and to the stores."""

import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Literal

import msgspec

from yieldledger.errors import InputError
from yieldledger.ledger.base import Backend, Ledger
from yieldledger.ledger.config import EmbeddedConfig, FabricConfig
from yieldledger.ledger.embedded.backend import EmbeddedBackend
from yieldledger.ledger.identity import Identity
from yieldledger.storage.stores import Store, open_store
from yieldledger_chaincode.messages import NAME, ORG

HOME = ".yieldledger"
AUTHORITY_CERTIFICATE = "authority-certificate.pem"


class Config(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`config.json`. Relative paths start from the folder that holds it."""

    org: str
    ledger: EmbeddedConfig | FabricConfig
    store: str
    """A folder or URL, for every organisation that `stores` doesn't name."""
    stores: dict[str, str] = {}
    format: Literal[1] = 1


class Workspace:
    """The state in a folder's `.yieldledger`."""

    def __init__(self, home: Path) -> None:
        self.home = home.absolute()
        path = self.home / "config.json"
        try:
            self.config = msgspec.json.decode(path.read_bytes(), type=Config)
        except (OSError, ValueError) as error:
            raise InputError(f"Can't read {path}: {error}.") from error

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
            raise InputError(
                f"There is no workspace in {Path(folder).resolve()} or above it.",
                "Make one with `yieldledger init --org NAME`.",
            )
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

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.connect(self.identity), self.org, self.home / "checkpoint")

    def store(self, org: str) -> Store:
        return open_store(self.config.stores.get(org, self.config.store), self.home)

    def qualify(self, name: str) -> str:
        """Return a dataset's or model's `org/name`. A bare name is this organisation's own."""
        full = name if "/" in name else f"{self.org}/{name}"
        if not re.fullmatch(f"{ORG}/{NAME}", full):
            raise InputError(
                f"{name!r} can't be a name.",
                "Use NAME or ORG/NAME, with NAME in lower-case letters, digits, - and _.",
            )
        return full

    def own(self, name: str) -> str:
        """Qualify the name of something that this organisation is about to write."""
        full = self.qualify(name)
        if not full.startswith(f"{self.org}/"):
            raise InputError(f"Only {full.partition('/')[0]} writes to {full}; this is {self.org}.")
        return full

    def connect(self, signer: Callable[[], Identity]) -> Backend:
        ledger, journal = self.config.ledger, self.home / "journal.db"
        if isinstance(ledger, EmbeddedConfig):
            return EmbeddedBackend(self.home / ledger.path, journal, self.org, signer)
        from yieldledger.ledger.fabric.backend import FabricBackend

        return FabricBackend(ledger, self.home / "mirror.db", journal, self.org, signer)
