"""Reading a file, and writing one whole or not at all."""

import os
import re
import secrets
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from yieldledger.errors import InputError
from yieldledger.storage.windows import restrict

if sys.platform != "win32":
    import fcntl

PRIVATE = 0o600

_DRAFT = re.compile(r"\.[0-9a-f]{16}\.part")
_DAY = 24 * 3600
_OPEN_FILES_ARE_LOCKED = sys.platform == "win32"
_PAUSES = (0.01, 0.05, 0.2, 0.5, 1.0)


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Open a draft that takes the place of `path`, durably, only if the block succeeds."""
    with _draft(path.parent, lambda name: name.touch(mode, exist_ok=False)) as draft:
        if mode == PRIVATE:
            restrict(draft)
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _move(draft.replace, path)
    sync(path.parent)  # A rename is durable once its folder is.


@contextmanager
def making_folder(path: Path) -> Iterator[Path]:
    """Yield a private draft that becomes the folder `path` only if the block succeeds."""
    remove_abandoned(path.parent)
    with _draft(path.parent, lambda name: name.mkdir(0o700)) as draft:
        restrict(draft)
        yield draft
        _move(draft.rename, path)
    sync(path.parent)


def _move(move: Callable[[Path], object], path: Path) -> None:
    """On Windows, wait out a reader or a virus scanner that has either end open for a moment."""
    for pause in _PAUSES if _OPEN_FILES_ARE_LOCKED else ():
        with suppress(PermissionError):
            move(path)
            return
        time.sleep(pause)
    move(path)


def remove_abandoned(folder: Path) -> None:
    """Remove the drafts that killed processes left in a folder. A live one holds a lock."""
    with suppress(OSError):
        for name in filter(_DRAFT.fullmatch, os.listdir(folder)):  # noqa: PTH208 (It is faster.)
            with suppress(OSError), _locking(draft := folder / name) as is_locked:
                # Where there are no locks, only age tells a dead draft from a live one.
                if is_locked or time.time() - draft.stat().st_mtime > _DAY:
                    _remove(draft)


@contextmanager
def _draft(folder: Path, make: Callable[[Path], None]) -> Iterator[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    while True:
        make(draft := folder / f".{secrets.token_hex(8)}.part")
        is_held = False
        try:
            with _locking(draft):
                draft.stat()
                is_held = True
                yield draft
                return
        except (BlockingIOError, FileNotFoundError):
            if is_held:
                raise  # Otherwise another process took it for abandoned, before it was locked.
        finally:
            _remove(draft)


@contextmanager
def _locking(path: Path) -> Iterator[bool]:
    """Hold a lock that dies with this process, and yield whether the system has such locks."""
    if sys.platform == "win32":
        yield False
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_locked = True
        except BlockingIOError:
            raise
        except OSError:
            is_locked = False
        yield is_locked
    finally:
        os.close(descriptor)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def create(path: Path, mode: int) -> BinaryIO:
    """Open a new file, in a folder that is made if need be."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode))


def sync(path: Path) -> None:
    """Wait until a file's bytes, or a folder's names, are on the disk."""
    is_folder = path.is_dir()
    if os.name == "posix" or not is_folder:  # Windows can't open folders.
        descriptor = os.open(path, os.O_RDONLY if is_folder else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def reading(path: Path) -> Iterator[BinaryIO]:
    """Open a file that the user named, or say why it can't be read."""
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise InputError("cannot-read", file=path, reason=error.strerror) from error


def read_file(path: Path) -> bytes:
    with reading(path) as file:
        return file.read()


@contextmanager
def writing(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Open a file that the user asked for, or say why it can't be written."""
    try:
        if path.exists() and not path.is_file():  # A draft must never take a device's place.
            raise InputError("not-a-file", file=path)
        if _OPEN_FILES_ARE_LOCKED:
            _require_unlocked(path)
        remove_abandoned(path.resolve().parent)
        with replacing(path.resolve(), mode) as file:
            yield file
    except OSError as error:
        raise InputError("cannot-write", file=path, reason=error.strerror) from error


def _require_unlocked(path: Path) -> None:
    """Stop before any work is done for a file that Excel won't let us replace."""
    try:
        path.open("r+b").close()
    except FileNotFoundError:
        pass
    except PermissionError as error:
        raise InputError("file-in-use", file=path) from error


def write_file(path: Path, content: bytes, mode: int = 0o666) -> None:
    with writing(path, mode) as file:
        file.write(content)
