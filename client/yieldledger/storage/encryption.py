"""Encrypting an object under a secret key, and wrapping that key for a reader (docs/formats.md)."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from cryptography.cobblestone import Cobblestone256Decryptor, Cobblestone256Encryptor
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes, hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from yieldledger.records.seals import SealKey

_OBJECT, _WRAPPED = b"YLO1", b"YLK1"
"""What an encrypted object and a wrapped key start with. The digit is the format's version."""
_HEADER_BYTES = len(_OBJECT) + 32
_HPKE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)


def derive(secret: bytes, purpose: bytes) -> bytes:
    return HKDF(hashes.SHA256(), 32, None, b"yieldledger " + purpose).derive(secret)


def encrypt_object(key: SealKey, path: str, content: bytes) -> bytes:
    """The path is authenticated, so the result opens in no other place."""
    assert key.fingerprint is not None
    encryptor = Cobblestone256Encryptor(_content_key(key), path.encode())
    header = _OBJECT + bytes.fromhex(key.fingerprint)
    return b"".join([header, encryptor.update(content), encryptor.finalize()])


def fingerprint_in(ciphertext: bytes) -> str | None:
    """Return the key that an object says it is encrypted under."""
    is_whole = ciphertext.startswith(_OBJECT) and len(ciphertext) >= _HEADER_BYTES
    return ciphertext[len(_OBJECT) : _HEADER_BYTES].hex() if is_whole else None


def decrypt_object(key: SealKey, path: str, ciphertext: bytes) -> bytes | None:
    """Return None for one that was cut, changed, or made for another path or key."""
    if fingerprint_in(ciphertext) != key.fingerprint:
        return None
    decryptor = Cobblestone256Decryptor(_content_key(key), path.encode())
    try:
        return decryptor.update(memoryview(ciphertext)[_HEADER_BYTES:]) + decryptor.finalize()
    except InvalidTag:
        return None


class Recipient(NamedTuple):
    """A public encryption key, and the organisation that announced it. Any may announce any."""

    org: str
    key: str

    @property
    def id(self) -> str:
        return hashlib.sha256(f"{self.org}\n{self.key}".encode()).hexdigest()[:32]


def wrap(key: SealKey, path: str, reader: str) -> bytes:
    """Encrypt a key for the holder of a public encryption key."""
    assert key.secret is not None
    public = X25519PublicKey.from_public_bytes(bytes.fromhex(reader))
    return _WRAPPED + _HPKE.encrypt(key.secret, public, path.encode())


def can_wrap_for(reader: str) -> bool:
    """A few 32-byte strings are no X25519 key, and a member may announce any."""
    try:
        wrap(SealKey(bytes(32)), "", reader)
    except (ValueError, InvalidTag):
        return False
    return True


@dataclass(frozen=True, repr=False)
class EncryptionKey:
    """The private half of the key that others encrypt for a signer with."""

    secret: bytes

    @classmethod
    def of_signer(cls, signing_secret: bytes) -> Self:
        """It follows from the signing key, so the two are rotated, saved and stolen together."""
        return cls(derive(signing_secret, b"encryption key"))

    @cached_property
    def public(self) -> str:
        return self._private.public_key().public_bytes_raw().hex()

    def unwrap(self, wrapped: bytes, path: str) -> SealKey | None:
        with suppress(InvalidTag, ValueError):
            if wrapped.startswith(_WRAPPED):
                body = wrapped.removeprefix(_WRAPPED)
                return SealKey(_HPKE.decrypt(body, self._private, path.encode()))
        return None

    def new_key(self, purpose: bytes) -> SealKey:
        """Return a key that only this signer can make, and that it makes again after a crash."""
        return SealKey(derive(self.secret, b"data key " + purpose))

    @cached_property
    def _private(self) -> X25519PrivateKey:
        return X25519PrivateKey.from_private_bytes(self.secret)


def _content_key(key: SealKey) -> bytes:
    assert key.secret is not None
    return derive(key.secret, b"content key")
