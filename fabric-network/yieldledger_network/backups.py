"""A node in one encrypted file, and bringing it back on another host."""

import gzip
import shutil
import sqlite3
import tarfile
import tempfile
from contextlib import closing
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

from msgspec import Struct

from yieldledger import HOME, decrypt, encrypting
from yieldledger.errors import InputError
from yieldledger.storage.files import PRIVATE, reading, writing
from yieldledger_network import credentials, hosting, starting
from yieldledger_network.node import Node, exclusive, ports_from
from yieldledger_network.organisations import require_host

_LEFT_OUT = (
    "fabric/lock",
    *(f"fabric/nodes/*/{name}" for name in ("pid", "hold", "started", "node.log")),
    # Another command may be writing these. The mirror is copied apart, and rebuilds the journal.
    f"{HOME}/mirror.db*",
    f"{HOME}/journal.db*",
)


class NodeBackup(Struct, frozen=True):
    file: Path
    size: int


def backup(node: Node, out: Path, passphrase: str) -> NodeBackup:
    """Save keys, ledgers and workspace. The peer and the orderer pause while they are read."""
    if node.settings.local:
        raise InputError("node-is-local")
    if out.exists():
        raise InputError("node-backup-exists", file=out)
    parts = [part for part in (node.home, node.folder / HOME) if part.exists()]
    if any(out.resolve().is_relative_to(part) for part in parts):
        raise InputError("backup-inside-node", file=out)
    ledgers = [service for role, service in node.services.items() if role != "chaincode"]
    with (
        exclusive(node.folder),
        writing(out, PRIVATE) as file,
        encrypting(file, passphrase) as stream,
        gzip.open(stream, "wb", compresslevel=1) as packed,
        tarfile.open(fileobj=packed, mode="w|") as archive,
        starting.paused(ledgers),
    ):
        for part in parts:
            archive.add(part.resolve(), part.name, filter=_kept)
        _add_mirror(archive, node.folder / HOME / "mirror.db")
    return NodeBackup(out, out.stat().st_size)


def restore(
    file: Path,
    folder: Path,
    passphrase: str,
    host: str | None = None,
    port: int | None = None,
    *,
    keep_seat: bool = False,
) -> Node:
    """Unpack a node, at its old address unless another is given.

    Its orderer lacks blocks that it once acknowledged, so it stays stopped until a majority has
    seated it anew. Only where no majority is left to do so should it `keep_seat`.
    """
    if host is not None:
        require_host(host)
    if keep_seat and (host or port):
        raise InputError("seat-needs-address")
    folder = folder.resolve()
    hosting.require_room(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            node = _unpack(file, passphrase, Path(scratch))
            if node.services and not keep_seat:
                node.save(
                    host=host or node.settings.host,
                    ports=ports_from(port) if port else node.settings.ports,
                    stage="new" if node.settings.stage == "new" else "restored",
                )
                credentials.enrol_tls(node)
            for part in sorted(Path(scratch).iterdir()):
                shutil.move(part, folder)
    except OSError as error:
        raise InputError("cannot-write", file=folder, reason=error.strerror) from error
    return Node.open(folder)


def _kept(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    return None if any(fnmatch(member.name, pattern) for pattern in _LEFT_OUT) else member


def _add_mirror(archive: tarfile.TarFile, mirror: Path) -> None:
    """With it, a restored workspace finds the members that have moved since it was made."""
    if mirror.exists():
        with tempfile.TemporaryDirectory(dir=mirror.parent) as scratch:
            copy = Path(scratch, mirror.name)
            with closing(sqlite3.connect(mirror)) as source:
                source.execute("VACUUM INTO ?", [str(copy)])
            archive.add(copy, f"{HOME}/{mirror.name}")


def _unpack(file: Path, passphrase: str, to: Path) -> Node:
    with reading(file) as encrypted, tempfile.TemporaryFile(dir=to) as plain:
        decrypt(encrypted, passphrase, plain, file)
        plain.seek(0)
        try:
            with tarfile.open(fileobj=plain, mode="r|gz") as archive:
                ours = (m for m in archive if PurePosixPath(m.name).parts[0] in ("fabric", HOME))
                archive.extractall(to, ours, filter="data")
        except tarfile.TarError as error:
            raise InputError("not-a-node-backup", file=file) from error
    for node in Node.all_in(to):
        for private in to.iterdir():
            private.chmod(0o700)
        return node
    raise InputError("not-a-node-backup", file=file)
