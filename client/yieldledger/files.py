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
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if os.name == "posix":  # A rename is durable once its folder is; Windows can't open folders.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


@contextmanager
def reading(path: Path) -> Iterator[BinaryIO]:
    """Open a file that the user named, or say why it can't be read."""
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from error


def read_file(path: Path) -> bytes:
    with reading(path) as file:
        return file.read()


@contextmanager
def writing(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Open a file that the user asked for, or say why it can't be written."""
    try:
        if path.exists() and not path.is_file():  # A draft must never take a device's place.
            raise InputError(f"Can't write {path}: it is a folder or a device, not a file.")
        with replacing(path.resolve(), mode) as file:
            yield file
    except OSError as error:
        raise InputError(f"Can't write {path}: {error.strerror}.") from error


def write_file(path: Path, content: bytes, mode: int = 0o666) -> None:
    with writing(path, mode) as file:
        file.write(content)
