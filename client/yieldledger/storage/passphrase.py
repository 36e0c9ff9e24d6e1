"""A file encrypted with a passphrase: a line of JSON, then a Cobblestone-256 stream."""

import io
import secrets
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Annotated, Any, Literal

import msgspec
from cryptography.cobblestone import Cobblestone256Decryptor, Cobblestone256Encryptor
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id

from yieldledger.errors import InputError, UpgradeError, VerificationError

SHORTEST = 10

_FORMAT = 1
_START = b'{"type":"yieldledger-encrypted"'
_HEADER_BYTES = 200
_CHUNK_BYTES = 2**20

_Hex16 = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{32}\Z")]


class _Label(msgspec.Struct, frozen=True):
    type: Literal["yieldledger-encrypted"]
    format: int


class _Header(_Label, frozen=True):
    salt: _Hex16
    check: _Hex16
    """Tells a wrong passphrase from a damaged file."""


class _Encrypting(io.RawIOBase):
    def __init__(self, file: IO[bytes], encryptor: Cobblestone256Encryptor) -> None:
        self._file, self._encryptor = file, encryptor

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        self._file.write(self._encryptor.update(content))
        return len(content)


@contextmanager
def encrypting(file: IO[bytes], passphrase: str) -> Iterator[IO[bytes]]:
    """Yield a stream, which can't seek, whose bytes reach `file` encrypted."""
    if len(passphrase) < SHORTEST:
        raise InputError("passphrase-too-short", least=SHORTEST)
    salt = secrets.token_hex(16)
    key, check = _stretch(passphrase, salt)
    header = msgspec.json.encode(_Header("yieldledger-encrypted", _FORMAT, salt, check)) + b"\n"
    encryptor = Cobblestone256Encryptor(key, header)
    file.write(header)
    with io.BufferedWriter(_Encrypting(file, encryptor), _CHUNK_BYTES) as stream:
        yield stream
    file.write(encryptor.finalize())


def is_encrypted(file: IO[bytes]) -> bool:
    """Look at the start of a file, and go back to it."""
    start = file.read(len(_START))
    file.seek(0)
    return start == _START


def decrypt(file: IO[bytes], passphrase: str, into: IO[bytes], name: object) -> None:
    """Copy a file's content. It is whole only once this has returned. `name` is for messages."""
    line = file.readline(_HEADER_BYTES)
    try:
        if (found := msgspec.json.decode(line, type=_Label).format) != _FORMAT:
            raise UpgradeError("newer-format", file=name, format=found)
        header = msgspec.json.decode(line, type=_Header)
        key, check = _stretch(passphrase, header.salt)
        if check != header.check:
            raise InputError("passphrase-wrong", file=name)
        decryptor = Cobblestone256Decryptor(key, line)
        while chunk := file.read(_CHUNK_BYTES):
            into.write(decryptor.update(chunk))
        into.write(decryptor.finalize())
    except (ValueError, InvalidTag) as error:
        raise VerificationError("encrypted-file-damaged", file=name) from error


def _stretch(passphrase: str, salt: str) -> tuple[bytes, str]:
    """RFC 9106's second recommended setting. Keyboards differ in how they spell an accent."""
    kdf = Argon2id(salt=bytes.fromhex(salt), length=48, iterations=3, lanes=4, memory_cost=2**16)
    derived = kdf.derive(unicodedata.normalize("NFC", passphrase).encode(errors="surrogateescape"))
    return derived[:32], derived[32:].hex()
