"""A workspace as one file: a ZIP archive, encrypted with a passphrase (docs/formats.md)."""

import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Annotated, Literal

import msgspec

from yieldledger.audit.evidence import replay
from yieldledger.audit.file import write_blocks
from yieldledger.datasets.dataset import Dataset
from yieldledger.datasets.notes import load_note
from yieldledger.errors import InputError, UnreachableError, UpgradeError, VerificationError
from yieldledger.ledger.checkpoint import Checkpoint
from yieldledger.ledger.config import EmbeddedConfig
from yieldledger.ledger.view import View
from yieldledger.problems import Problem
from yieldledger.progress import track
from yieldledger.runs.artifacts import load_forecast, model_files
from yieldledger.runs.federations import load_result, rounds_joined
from yieldledger.storage.files import PRIVATE, create, read_file, reading, sync, writing
from yieldledger.storage.passphrase import decrypt, encrypting, is_encrypted
from yieldledger.storage.stores import Store, is_url, open_store
from yieldledger.storage.windows import extended
from yieldledger.trust.policy import distinct
from yieldledger.workspace import HOME, Config, Workspace, announcements
from yieldledger.workspace.config import LEDGER, SNAPSHOTS, STORE
from yieldledger.workspace.founding import new_home
from yieldledger.workspace.objects import notes_by
from yieldledger_chaincode.messages import Forecast, Model, Version, encode

_FORMAT = 1
_INDEX, _BLOCKS, _FILES = "backup.json", "ledger.audit", "files/"
_MIRROR = "mirror.db"
_REBUILT = (LEDGER, _MIRROR, "journal.db", SNAPSHOTS)
_SYNCS_AT_ONCE = 16
_STEP = r"(?!\.\.?(/|\Z))[^/\\:\x00-\x1f]+"
_INSIDE = rf"\A{_STEP}(/{_STEP})*\Z"
"""A path that can't leave the folder it is unpacked in, on any system."""

_Sources = dict[str, Callable[[], bytes | None]]
"""How to read each file, by its path in a workspace."""


class _BackupLabel(msgspec.Struct, frozen=True):
    type: Literal["yieldledger-backup"]
    format: int


class _Index(_BackupLabel, frozen=True):
    checkpoint: str
    files: list[Annotated[str, msgspec.Meta(pattern=_INSIDE)]]


@dataclass(frozen=True)
class Backup:
    file: Path
    home: Path
    org: str
    files: int
    encrypted: bool
    damage: list[Problem]
    """What the ledger names and the backup lacks. Only `incomplete` lets there be any."""
    notes: list[Problem]
    """What lies outside the workspace, and how far the backup covers it."""
    checkpoint: str


def backup(
    out: str | Path,
    *,
    passphrase: str | None = None,
    encrypt: bool = True,
    incomplete: bool = False,
    workspace: Workspace | None = None,
) -> Backup:
    """Write keys, settings, receipts, the ledger and the store to a new file. Others may write.

    It needs a `passphrase`, unless `encrypt` is false. If any of the organisation's objects is
    missing, altered or out of reach it writes nothing, unless the backup may be `incomplete`.
    """
    workspace, path = workspace or Workspace.open(), Path(out)
    if path.exists():
        raise InputError("backup-exists", file=path)
    if encrypt != (passphrase is not None):
        raise InputError("backup-needs-passphrase" if encrypt else "passphrase-unused")
    with (
        writing(path, PRIVATE) as file,
        nullcontext(file) if passphrase is None else encrypting(file, passphrase) as stream,
        zipfile.ZipFile(stream, "w") as archive,
    ):
        # Writers go store, ledger, receipt. Copying in the opposite order leaves no loose end.
        names = _add(archive, _own_files(workspace))
        view = _last_seen(workspace)
        unreached = _unreached(workspace) if incomplete else []
        damage, unchecked = (unreached, []) if unreached else _checked(workspace, view, incomplete)
        with archive.open(_BLOCKS, "w", force_zip64=True) as blocks:
            write_blocks(blocks, workspace, view.checkpoint.height)
        names += _add(archive, {} if unreached else _objects(workspace))
        head = str(view.checkpoint)
        archive.writestr(_INDEX, encode(_Index("yieldledger-backup", _FORMAT, head, names)))
    notes = [*_notes(workspace, has_objects=not unreached), *unchecked]
    return Backup(path, workspace.home, workspace.org, len(names), encrypt, damage, notes, head)


def restore(
    file: str | Path,
    folder: str | Path = ".",
    *,
    passphrase: str | None = None,
    checkpoint: str | None = None,
    incomplete: bool = False,
) -> Backup:
    """Make a workspace from a backup, checking every block and object. It writes only in `folder`.

    With `checkpoint`, it refuses a backup from before that point. It refuses one in which an object
    is missing or altered, unless the workspace may be `incomplete`.
    """
    path, known, final = Path(file), Checkpoint.given(checkpoint), Path(folder).resolve() / HOME
    encrypted = needs_passphrase(path)
    with new_home(Path(folder)) as home, _opened(path, passphrase, home) as (archive, index):
        _unpack(archive, index.files, extended(home))
        config = Config.read(home).restored(home)
        config.save(final, home)
        log = home / (LEDGER if isinstance(config.ledger, EmbeddedConfig) else _MIRROR)
        with archive.open(_BLOCKS) as blocks:
            _, journal = replay(blocks, file, log)
        for each in filter(None, [Checkpoint.parse(index.checkpoint), known]):
            journal.require(each)
        # 0.2.0 saved no object from S3, and nor does a backup that couldn't reach it.
        has_objects = (home / STORE / config.org).exists() or not is_url(
            config.store_of(config.org)
        )
        journal.close()
        ledger = EmbeddedConfig(str(log)) if log.name == LEDGER else config.ledger
        with Workspace(home, Config(config.org, ledger, str(home / STORE))) as copy:
            view = copy.ledger.local_view()
            damage, unchecked = _checked(copy, view, incomplete) if has_objects else ([], [])
    notes, count = [*_notes(Workspace(final), has_objects), *unchecked], len(index.files)
    return Backup(path, final, config.org, count, encrypted, damage, notes, index.checkpoint)


def needs_passphrase(file: str | Path) -> bool:
    """Whether a backup is encrypted."""
    with reading(Path(file)) as content:
        return is_encrypted(content)


@contextmanager
def _opened(
    path: Path, passphrase: str | None, scratch: Path
) -> Iterator[tuple[zipfile.ZipFile, _Index]]:
    with ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(path.open("rb"))
        if is_encrypted(file):
            if passphrase is None:
                raise InputError("restore-needs-passphrase", file=path)
            ciphertext, file = file, stack.enter_context(tempfile.TemporaryFile(dir=scratch))
            decrypt(ciphertext, passphrase, file, path)
        elif file.read(2) != b"PK":
            raise InputError("not-a-backup", file=path)
        try:
            with zipfile.ZipFile(file) as archive:
                yield archive, _index(archive, path)
        except (zipfile.BadZipFile, KeyError, ValueError, EOFError, RuntimeError) as error:
            raise VerificationError("backup-damaged", file=path, reason=str(error)) from error


def _index(archive: zipfile.ZipFile, path: Path) -> _Index:
    if sum(member.file_size for member in archive.infolist()) > path.stat().st_size:
        raise VerificationError("backup-damaged", file=path, reason=Problem.of("backup-inflates"))
    content = archive.read(_INDEX)
    if (found := msgspec.json.decode(content, type=_BackupLabel).format) != _FORMAT:
        raise UpgradeError("newer-format", file=path, format=found)
    index = msgspec.json.decode(content, type=_Index)
    if any(name.lower().startswith(_REBUILT) for name in index.files):
        raise VerificationError("backup-damaged", file=path, reason=Problem.of("backup-database"))
    return index


def _unpack(archive: zipfile.ZipFile, names: list[str], home: Path) -> None:
    for name in track(names, Problem.of("restoring"), least=100):
        with archive.open(_FILES + name) as source, create(home / name, PRIVATE) as copy:
            shutil.copyfileobj(source, copy)
    (home / STORE).mkdir(exist_ok=True)
    # Not all that is in `home`: Windows won't open the decrypted backup a second time.
    paths = [Path(name) for name in (*names, STORE)]
    written = {home / one for path in paths for one in (path, *path.parents)}
    with ThreadPoolExecutor(_SYNCS_AT_ONCE) as pool:  # The disk then flushes many files in one go.
        list(pool.map(sync, written))


def _last_seen(workspace: Workspace) -> View:
    """Check the local blocks without asking a peer: a backup is most wanted when they are down."""
    view = workspace.ledger.local_view()
    for number in range(view.checkpoint.height):  # Or the damage would show only at the restore.
        workspace.ledger.backend.journal.check_block(number)
    return view


def _unreached(workspace: Workspace) -> list[Problem]:
    """The keys and the ledger are worth saving even while the store is down."""
    try:
        workspace.store(workspace.org).names(f"{workspace.org}/{announcements.FOLDER}")
    except UnreachableError as error:
        return [error.problem]
    return []


def _checked(
    workspace: Workspace, view: View, incomplete: bool
) -> tuple[list[Problem], list[Problem]]:
    """Return what is damaged, and notes on what this workspace can't check."""
    found = [(each, _excuse(each, workspace.org)) for each in _unreadable(workspace, view)]
    damage = distinct([problem for problem, excuse in found if excuse is None])
    if damage and not incomplete:
        raise VerificationError("backup-incomplete", count=len(damage), damage=damage[:20])
    return damage, distinct([excuse for _, excuse in found if excuse])


def _excuse(problem: Problem, org: str) -> Problem | None:
    """Return the note to give instead, if what can't be read was never this workspace's to lose."""
    notes = {
        "key-held-elsewhere": Problem.of("backup-unchecked", org=org),
        "result-not-kept": problem,  # The member may have stopped before the result reached it.
    }
    return notes.get(problem.code)


def _unreadable(workspace: Workspace, view: View) -> Iterator[Problem]:
    """Read all that the organisation has sealed on the ledger, and yield what isn't as sealed."""
    org = workspace.org
    for head in track(view.heads(Version, f"{org}/"), Problem.of("checking-objects"), least=10):
        yield from Dataset(workspace, view, head.subject).damage().values()
    reads: list[Callable[[], object]] = [
        *(partial(model_files, workspace, e) for e in view.all(Model) if e.org == org),
        *(partial(load_forecast, workspace, e) for e in view.all(Forecast) if e.org == org),
        *(partial(load_result, workspace, round) for round, _ in rounds_joined(view, org)),
        *(partial(load_note, workspace, entry) for entry in notes_by(view, org)),
    ]
    for read in track(reads, Problem.of("checking-objects"), least=100):
        try:
            read()
        except VerificationError as error:
            yield error.problem


def _add(archive: zipfile.ZipFile, sources: _Sources) -> list[str]:
    for name, read in track(sources.items(), Problem.of("backing-up"), least=100):
        if not re.match(_INSIDE, name):
            raise InputError("backup-unsafe-name", name=name)
        if (content := read()) is None:
            raise VerificationError("backup-overtaken", name=name)
        archive.writestr(_FILES + name, content)
    return list(sources)


def _own_files(workspace: Workspace) -> _Sources:
    home = extended(workspace.home)
    tops = (top for top in home.iterdir() if top.name != STORE)
    paths = (path for top in tops for path in (top, *top.rglob("*")) if path.is_file())
    named = {path.relative_to(home).as_posix(): path for path in sorted(paths)}
    return {
        name: partial(read_file, path)
        for name, path in named.items()
        if path.suffix != ".part" and not name.startswith(_REBUILT)
    }


def _objects(workspace: Workspace) -> _Sources:
    """Return the workspace's own store, and this organisation's part of one that lies elsewhere."""

    def under(store: Store, org: str) -> _Sources:
        store.tidy(org)
        return {f"{STORE}/{org}/{n}": partial(store.get, f"{org}/{n}") for n in store.names(org)}

    inside, found = workspace.home / STORE, _Sources()
    for folder in sorted(inside.glob("*/")):
        found |= under(open_store(str(inside)), folder.name)
    return found | under(workspace.store(workspace.org), workspace.org)


def _notes(workspace: Workspace, has_objects: bool) -> list[Problem]:
    org, ledger, notes = workspace.org, workspace.config.ledger, []
    store = workspace.config.store_of(org)
    if not has_objects:
        notes.append(Problem.of("backup-lacks-store", store=store))
    elif Path(store) != workspace.home / STORE:
        notes.append(Problem.of("backup-copies-store", store=store, org=org))
    if isinstance(ledger, EmbeddedConfig) and Path(ledger.path) != workspace.home / LEDGER:
        notes.append(Problem.of("backup-copies-ledger", file=ledger.path))
    return notes
