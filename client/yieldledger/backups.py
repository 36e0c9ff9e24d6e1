"""A workspace as one private file: an uncompressed ZIP archive (docs/identities.md)."""

import re
import shutil
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from yieldledger.audit.evidence import replay
from yieldledger.audit.file import write_blocks
from yieldledger.errors import InputError, VerificationError
from yieldledger.ledger.checkpoint import Checkpoint
from yieldledger.ledger.config import EmbeddedConfig
from yieldledger.progress import track
from yieldledger.storage.files import PRIVATE, create, read_file, reading, sync, writing
from yieldledger.workspace import HOME, Config, Workspace
from yieldledger.workspace.founding import new_home
from yieldledger_chaincode.messages import encode

_FORMAT = 1
_INDEX, _BLOCKS, _FILES = "backup.json", "ledger.audit", "files/"
_STORE, _LEDGER, _MIRROR = "store", "ledger.db", "mirror.db"
_REBUILT = (_LEDGER, _MIRROR, "journal.db")
_SYNCS_AT_ONCE = 16
_STEP = r"(?!\.\.?(/|\Z))[^/\\:\x00-\x1f]+"
_INSIDE = rf"\A{_STEP}(/{_STEP})*\Z"
"""A path that can't leave the folder it is unpacked in, on any system."""


class _Label(msgspec.Struct, frozen=True):
    type: Literal["yieldledger-backup"]
    format: int


class _Index(_Label, frozen=True):
    checkpoint: str
    files: list[Annotated[str, msgspec.Meta(pattern=_INSIDE)]]


@dataclass(frozen=True)
class Backup:
    file: Path
    home: Path
    org: str
    files: int
    notes: list[str]
    """What lies outside the workspace, and how far the backup covers it."""
    checkpoint: str


def backup(out: str | Path, *, workspace: Workspace | None = None) -> Backup:
    """Write keys, settings, receipts, the ledger and the store to a new file. Others may write."""
    workspace, path = workspace or Workspace.open(), Path(out)
    if path.exists():
        raise InputError(f"{path} exists, and may be your only backup.", "Choose another name.")
    with writing(path, PRIVATE) as file, zipfile.ZipFile(file, "w") as archive:
        # Writers go store, ledger, receipt. Copying in the opposite order leaves no loose end.
        names = _add(archive, _own_files(workspace))
        head = _last_seen(workspace)
        with archive.open(_BLOCKS, "w", force_zip64=True) as blocks:
            write_blocks(blocks, workspace, head.height)
        names += _add(archive, _store_files(workspace))
        index = _Index("yieldledger-backup", _FORMAT, str(head), names)
        archive.writestr(_INDEX, encode(index))
    return Backup(path, workspace.home, workspace.org, len(names), _notes(workspace), str(head))


def restore(file: str | Path, folder: str | Path = ".", *, checkpoint: str | None = None) -> Backup:
    """Make a workspace from a backup, checking every block. It writes nowhere but in `folder`.

    With `checkpoint`, it refuses a backup from before that point.
    """
    known = Checkpoint.given(checkpoint)
    with _opened(Path(file)) as (archive, index), new_home(Path(folder)) as home:
        _unpack(archive, index.files, home)
        is_embedded = isinstance(Workspace(home).config.ledger, EmbeddedConfig)
        with archive.open(_BLOCKS) as blocks:
            _, journal = replay(blocks, file, home / (_LEDGER if is_embedded else _MIRROR))
        journal.require(Checkpoint.parse(index.checkpoint))
        if known:
            journal.require(known)
        del journal  # Its databases must be closed before their folder moves.
        Config.read(home).restored(home).save(Path(folder, HOME).resolve(), home)
    restored = Workspace(Path(folder, HOME))
    counted = len(index.files)
    return Backup(
        Path(file), restored.home, restored.org, counted, _notes(restored), index.checkpoint
    )


@contextmanager
def _opened(path: Path) -> Iterator[tuple[zipfile.ZipFile, _Index]]:
    with reading(path) as file:
        if file.read(2) != b"PK":
            raise InputError(f"{path} isn't a backup.", "`yieldledger backup` writes one.")
        try:
            with zipfile.ZipFile(file) as archive:
                yield archive, _index(archive, path)
        except (zipfile.BadZipFile, KeyError, ValueError, EOFError, RuntimeError) as error:
            raise VerificationError(
                f"{path} is damaged, or isn't a backup: {error}.", "Nothing was restored."
            ) from error


def _index(archive: zipfile.ZipFile, path: Path) -> _Index:
    if sum(member.file_size for member in archive.infolist()) > path.stat().st_size:
        raise ValueError("it unpacks to more than its own size")
    content = archive.read(_INDEX)
    if (found := msgspec.json.decode(content, type=_Label).format) != _FORMAT:
        raise InputError(f"{path} has format {found}.", "Upgrade yieldledger to restore it.")
    index = msgspec.json.decode(content, type=_Index)
    if any(name.lower().startswith(_REBUILT) for name in index.files):
        raise ValueError("it holds a database, where it should hold blocks")
    return index


def _unpack(archive: zipfile.ZipFile, names: list[str], home: Path) -> None:
    for name in track(names, "Restoring", least=100):
        with archive.open(_FILES + name) as source, create(home / name, PRIVATE) as copy:
            shutil.copyfileobj(source, copy)
    (home / _STORE).mkdir(exist_ok=True)
    with ThreadPoolExecutor(_SYNCS_AT_ONCE) as pool:  # The disk then flushes many files in one go.
        list(pool.map(sync, [home, *home.rglob("*")]))


def _last_seen(workspace: Workspace) -> Checkpoint:
    """Check the local blocks without asking a peer: a backup is most wanted when they are down."""
    head = workspace.ledger.local_view().checkpoint
    for number in range(head.height):  # Or the damage would show only at the restore.
        workspace.ledger.backend.journal.check_block(number)
    return head


def _add(archive: zipfile.ZipFile, files: dict[str, Path]) -> list[str]:
    for name, path in track(files.items(), "Backing up", least=100):
        if not re.match(_INSIDE, name):
            raise InputError(f"The name of {path} can't be restored safely.", "Rename or move it.")
        archive.writestr(_FILES + name, read_file(path))
    return list(files)


def _own_files(workspace: Workspace) -> dict[str, Path]:
    found = _under(workspace.home, "")
    return {name: p for name, p in found.items() if not name.startswith((f"{_STORE}/", *_REBUILT))}


def _store_files(workspace: Workspace) -> dict[str, Path]:
    """Return the workspace's own store, and this organisation's part of one in another folder."""
    found = _under(workspace.home / _STORE, f"{_STORE}/")
    place = _own_store(workspace)
    if "://" not in place:
        workspace.store(workspace.org).names(workspace.org)  # It fails if the store isn't mounted.
        found |= _under(Path(place, workspace.org), f"{_STORE}/{workspace.org}/")
    return found


def _under(folder: Path, prefix: str) -> dict[str, Path]:
    files = (
        path for path in sorted(folder.rglob("*")) if path.suffix != ".part" and path.is_file()
    )
    return {prefix + path.relative_to(folder).as_posix(): path for path in files}


def _own_store(workspace: Workspace) -> str:
    config = workspace.config
    return config.store_of(config.org)


def _notes(workspace: Workspace) -> list[str]:
    place, ledger, notes = _own_store(workspace), workspace.config.ledger, []
    if "://" in place:
        notes.append(f"The store {place}, with your datasets' keys, is NOT in the backup.")
    elif Path(place) != workspace.home / _STORE:
        notes.append(
            f"The store is {place}. The backup has {workspace.org}'s part of it, which a restore"
            f" leaves in {HOME}/{_STORE} for you to copy back if that folder is lost."
        )
    if isinstance(ledger, EmbeddedConfig) and Path(ledger.path) != workspace.home / _LEDGER:
        notes.append(
            f"The ledger is {ledger.path}. A restore leaves a copy in {HOME}/{_LEDGER}, and goes"
            " on using the original."
        )
    return notes
