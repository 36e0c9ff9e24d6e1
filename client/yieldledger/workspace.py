"""A workspace: one organisation's identity, and its way to a ledger and to the stores."""

import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import msgspec

from yieldledger.config import Config, EmbeddedConfig
from yieldledger.errors import InputError
from yieldledger.files import write_file
from yieldledger.identity import Identity
from yieldledger.ledger.base import Backend, Ledger
from yieldledger.ledger.embedded.backend import EmbeddedBackend
from yieldledger.store import Store, open_store
from yieldledger_chaincode.messages import NAME, ORG

HOME = ".yieldledger"
AUTHORITY_CERTIFICATE = "authority-certificate.pem"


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
        return Ledger(self.connect(self.identity), self.home / "checkpoint")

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


@contextmanager
def new_home(folder: Path) -> Iterator[Path]:
    """Yield a private draft folder that becomes `folder`'s workspace only if the block succeeds."""
    if (folder / HOME).exists():
        raise InputError(f"{folder.resolve()} is already a workspace.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f"{HOME}-", dir=folder) as scratch:
            draft = Path(scratch, HOME)
            draft.mkdir(mode=0o700)
            yield draft
            draft.rename(folder / HOME)
    except OSError as error:
        raise InputError(f"Can't make a workspace in {folder}: {error.strerror}.") from error


def furnish(
    home: Path, config: Config, identity: Identity, authority: Identity | None
) -> Workspace:
    """Give a new home its configuration and signer, and keep it out of version control."""
    write_file(home / "config.json", msgspec.json.format(msgspec.json.encode(config)) + b"\n")
    write_file(home / ".gitignore", b"*\n")
    workspace = Workspace(home)
    identity.save(workspace.identity_file)
    if authority:
        authority.save(workspace.authority_file)
        write_file(home / AUTHORITY_CERTIFICATE, authority.pem)
    workspace.store(config.org).prepare()
    return workspace
