"""Reading a file, and writing one whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from yieldledger.errors import InputError

PRIVATE = 0o600


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Open a draft that takes the place of `path`, durably, only if the block succeeds."""
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with create(draft, mode) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync(path.parent)  # A rename is durable once its folder is.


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
        with replacing(path.resolve(), mode) as file:
            yield file
    except OSError as error:
        raise InputError("cannot-write", file=path, reason=error.strerror) from error


def write_file(path: Path, content: bytes, mode: int = 0o666) -> None:
    with writing(path, mode) as file:
        file.write(content)
