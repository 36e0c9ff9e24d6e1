"""A workspace's `config.json`, and how its paths follow a folder that is copied or moved."""

import os
from collections.abc import Callable
from contextlib import suppress
from itertools import product
from pathlib import Path

import msgspec
from msgspec.structs import replace

from yieldledger.errors import InputError, UpgradeError
from yieldledger.ledger.config import EmbeddedConfig, FabricConfig
from yieldledger.storage.files import read_file, write_file
from yieldledger.storage.stores import is_url

HOME = ".yieldledger"
LEDGER, STORE = "ledger.db", "store"
"""Where a workspace keeps a ledger and a store of its own."""
SNAPSHOTS = "snapshots"

_FILE = "config.json"
_FORMAT = 2


class _Format(msgspec.Struct):
    format: int = 1


class Config(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Paths are absolute once it is loaded. In the file, those within one tree are relative."""

    org: str
    ledger: EmbeddedConfig | FabricConfig
    store: str
    """A folder or URL, for every organisation that `stores` doesn't name."""
    stores: dict[str, str] = {}
    origin: str | None = None
    """The folder that held the file when it was written."""
    format: int = _FORMAT

    @classmethod
    def load(cls, home: Path) -> "Config":
        saved = cls.read(home)
        if saved.format == 1:
            return saved.with_paths(lambda path: _from_format_1(home, home / path))
        return saved.with_paths(lambda path: _follow(home, path, saved.origin))

    @classmethod
    def read(cls, home: Path) -> "Config":
        """Return the file as it is written."""
        content = read_file(path := home / _FILE)
        try:
            if (found := msgspec.json.decode(content, type=_Format).format) > _FORMAT:
                raise UpgradeError("newer-format", file=path, format=found)
            return msgspec.json.decode(content, type=cls)
        except ValueError as error:
            raise InputError("cannot-read", file=path, reason=str(error)) from error

    def save(self, home: Path, draft: Path | None = None) -> None:
        """Write the file for `home`. A workspace that is still being made is in `draft`."""
        saved = self.with_paths(lambda path: _relative(home, home / path))
        content = msgspec.json.encode(replace(saved, origin=str(home), format=_FORMAT))
        write_file((draft or home) / _FILE, msgspec.json.format(content) + b"\n")

    def restored(self, home: Path) -> "Config":
        """Take a backup's file to `home`. What isn't found from there stays where it was."""

        def found(saved: str) -> Path:
            path = normal(home / saved)
            if path.is_relative_to(home):
                return Path(saved)
            return path if _exists(path) or not self.origin else normal(Path(self.origin, saved))

        return self.with_paths(found)

    def store_of(self, org: str) -> str:
        return self.stores.get(org, self.store)

    def with_paths(self, change: Callable[[str], Path]) -> "Config":
        def changed(location: str) -> str:
            return location if is_url(location) else change(location).as_posix()

        ledger = self.ledger
        if isinstance(ledger, EmbeddedConfig):
            ledger = EmbeddedConfig(changed(ledger.path))
        elif ledger.tls_cert and ledger.tls_key:
            ledger = replace(
                ledger, tls_cert=changed(ledger.tls_cert), tls_key=changed(ledger.tls_key)
            )
        stores = {org: changed(location) for org, location in self.stores.items()}
        return replace(self, ledger=ledger, store=changed(self.store), stores=stores)


def normal(path: Path) -> Path:
    """Remove each `..`, and follow no link: a link may be how a store is mounted."""
    return Path(os.path.normpath(path))


def _relative(home: Path, path: Path) -> Path:
    """Two paths are in one tree if they share more than the root."""
    shares = len(path.parts) > 1 and path.parts[:2] == home.parts[:2]
    return Path(os.path.relpath(path, home)) if shares else path


def _follow(home: Path, saved: str, origin: str | None) -> Path:
    """A workspace that moved out of its tree keeps to that tree. A copy never reaches back."""
    path = normal(home / saved)
    if origin and not path.is_relative_to(home) and not _exists(path) and not _exists(Path(origin)):
        return before if _exists(before := normal(Path(origin, saved))) else path
    return path


def _from_format_1(home: Path, path: Path) -> Path:
    """Format 1 wrote absolute paths. Find one's counterpart in a tree that was copied or moved."""
    path = normal(path)
    if path.is_relative_to(home):
        return path
    for root, old_root in product(home.parents, path.parents):
        here = root / path.relative_to(old_root)
        if here == path:
            break
        if _exists(here) and not here.is_relative_to(home):
            was_moved = not _exists(old_root) and _is_ours(here)
            if was_moved or _is_copy(home, old_root / home.relative_to(root)):
                return here
    return path


def _is_copy(home: Path, original: Path) -> bool:
    with suppress(InputError):
        return Config.read(original) == Config.read(home)
    return False


def _is_ours(path: Path) -> bool:
    """Tell a ledger or a store from a folder that only has its name."""
    return HOME in path.parts or any(path.glob("*/datasets"))


def _exists(path: Path) -> bool:
    with suppress(OSError):
        return path.exists()
    return True  # We are kept out of it, so something is there.
