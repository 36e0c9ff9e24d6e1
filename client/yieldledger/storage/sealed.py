"""One prefix of a store: objects that are found and checked by their seals, and their keys.

PREFIX/objects/SEAL.enc             an encrypted object
PREFIX/keys/FINGERPRINT.RECIPIENT   a key, wrapped for one encryption key
PREFIX/objects/SEAL                 a public object, or one from before encryption
PREFIX/keys/FINGERPRINT             a key from before encryption
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Protocol, TypeVar

import msgspec

from yieldledger.errors import DatasetKeyError, NoGrantError, VerificationError
from yieldledger.problems import Problem
from yieldledger.records.seals import PUBLIC, SealKey
from yieldledger.storage.encryption import (
    EncryptionKey,
    Recipient,
    decrypt_object,
    encrypt_object,
    fingerprint_in,
    wrap,
)
from yieldledger.storage.stores import DeniedError, Store

T = TypeVar("T")

ENCRYPTED = ".enc"


class ObjectError(VerificationError):
    """The store doesn't give back what was sealed."""


class MissingObjectError(ObjectError):
    """It gives back nothing."""


class Visitor(Protocol):
    """Whoever opens a prefix."""

    @property
    def org(self) -> str: ...

    def encryption_keys(self) -> Iterable[EncryptionKey]: ...

    def explain_absent_key(self, holders: set[str] | None) -> None:
        """Raise if a key isn't lost, but was never given to this visitor.

        `holders` are the ids of its recipients, or None if the store won't say.
        """

    def explain_absent_object(self) -> None:
        """Raise if an object isn't lost, but lies in a store that this visitor doesn't use."""


class Keys:
    """The keys of a prefix. Each is checked against its fingerprint, so none can be planted."""

    def __init__(self, store: Store, prefix: str, visitor: Visitor) -> None:
        self.store, self.prefix, self.visitor = store, prefix, visitor
        self._found: dict[str, SealKey] = {}

    def get(self, fingerprint: str | None) -> SealKey:
        if fingerprint is None:
            return PUBLIC
        if fingerprint not in self._found:
            # Encrypting wraps a clear key and then removes it, so wrapped ones are sought twice.
            holders = chain(self.visitor.encryption_keys(), [None], self.visitor.encryption_keys())
            self._found[fingerprint] = self._find(fingerprint, holders)
        return self._found[fingerprint]

    def give(self, key: SealKey, recipients: Iterable[Recipient]) -> None:
        for recipient in recipients:
            path = self.path(key.fingerprint, recipient)
            self.store.put(path, wrap(key, path, recipient.key))

    def require_wrapped(self, key: SealKey) -> None:
        """Refuse to go on unless the store gives a key back, wrapped, to this visitor."""
        self._find(key.fingerprint, list(self.visitor.encryption_keys()))

    def holders(self) -> dict[str, set[str]]:
        """Return the ids of each key's recipients. One that is in the clear has an empty id."""
        found: dict[str, set[str]] = {}
        for name in self.store.names(f"{self.prefix}/keys"):
            fingerprint, _, reader = name.partition(".")
            found.setdefault(fingerprint, set()).add(reader)
        return found

    def etags(self) -> dict[str, str]:
        """Return, by seal, a text that changes whenever a copy of that object does."""
        found: dict[str, str] = {}
        for name, etag in sorted(self.store.etags(f"{self.prefix}/objects").items()):
            seal, _, suffix = name.partition(".")
            found[seal] = f"{found.get(seal, '')}{suffix} {etag};"
        return found

    def path(self, fingerprint: str | None, recipient: Recipient | None = None) -> str:
        return f"{self.prefix}/keys/{fingerprint}" + (f".{recipient.id}" if recipient else "")

    def _find(self, fingerprint: str | None, holders: Iterable[EncryptionKey | None]) -> SealKey:
        """Try the copy for each of some encryption keys. None stands for the copy in the clear."""
        wrong: DatasetKeyError | None = None
        is_denied = False
        for own in holders:
            path = self.path(fingerprint, Recipient(self.visitor.org, own.public) if own else None)
            try:
                content = self.store.get(path)
            except DeniedError:  # S3 says so of a missing object too, to those who may not list.
                is_denied = True
                continue
            if content is not None:
                key = own.unwrap(content, path) if own else SealKey(content)
                if key and key.fingerprint == fingerprint:
                    return key
                wrong = DatasetKeyError("grant-forged" if own else "key-wrong", path=path)
        if wrong:
            raise wrong
        self.visitor.explain_absent_key(
            None if is_denied else self.holders().get(fingerprint or "", set())
        )
        if is_denied:
            raise NoGrantError("key-denied", path=self.path(fingerprint))
        raise DatasetKeyError("key-missing", path=self.path(fingerprint))


@dataclass(frozen=True)
class SealedStore:
    keys: Keys
    key: SealKey = PUBLIC
    """It seals objects, and encrypts them."""
    cipher: SealKey | None = None
    """The key that encrypts new objects whose seals are bare hashes, as a model's are."""

    def put(self, content: bytes) -> str:
        """Keep an object, and return its seal."""
        seal = self.key.seal_object(content)
        self.keep(seal, content)
        return seal

    def keep(self, seal: str, content: bytes) -> None:
        """As `put`, for one whose seal is known."""
        path, key = self.path(seal), self.cipher or self.key
        if key is PUBLIC:
            self.keys.store.put(path, content)
        elif not (self.cipher and self._is_encrypted(seal)):  # Or its first readers would lose it.
            self.keys.store.put(path + ENCRYPTED, encrypt_object(key, path, content))

    def replace_clear(self, seal: str, content: bytes) -> None:
        """Encrypt an object that is in the clear. One that was altered is kept as it is, too."""
        store, path, key = self.keys.store, self.path(seal), self.cipher or self.key
        is_true = self.key.seal_object(content) == seal
        if not self._is_encrypted(seal) and (is_true or store.get(path + ENCRYPTED) is None):
            store.put(path + ENCRYPTED, encrypt_object(key, path, content))
            if decrypt_object(key, path, store.get(path + ENCRYPTED) or b"") != content:
                raise ObjectError("write-not-kept", path=path + ENCRYPTED)
        store.remove(path)

    def get(self, seal: str, what: Problem) -> bytes:
        """Return the bytes that were sealed. `what` names them in an error."""
        path, errors = self.path(seal), list[VerificationError | DeniedError]()
        # Encrypting a clear object puts one copy and then removes the other: so look a second time.
        for suffix in ("", ENCRYPTED) if self.key is PUBLIC else (ENCRYPTED, "", ENCRYPTED):
            try:
                if (content := self._read(seal, suffix, what)) is not None:
                    return content
            except (VerificationError, DeniedError) as error:
                errors.append(error)
        if errors:
            raise min(errors, key=lambda error: isinstance(error, DeniedError))
        self.keys.visitor.explain_absent_object()
        raise MissingObjectError("object-missing", what=what, path=path)

    def load(self, seal: str, what: Problem, kind: type[T]) -> T:
        """Return a sealed JSON object."""
        try:
            return msgspec.json.decode(self.get(seal, what), type=kind)
        except ValueError as error:
            raise VerificationError("object-unreadable", what=what, reason=str(error)) from error

    def path(self, seal: str) -> str:
        return f"{self.keys.prefix}/objects/{seal}"

    def _read(self, seal: str, suffix: str, what: Problem | None) -> bytes | None:
        path = self.path(seal)
        if (content := self.keys.store.get(path + suffix)) is None:
            return None
        if suffix:
            key = self._key_of(content)
            content = None if key is PUBLIC else decrypt_object(key, path, content)
            if content is None:
                raise ObjectError("ciphertext-altered", what=what, path=path + suffix)
        if self.key.seal_object(content) != seal:
            raise ObjectError("object-altered", what=what, path=path + suffix)
        return content

    def _key_of(self, ciphertext: bytes) -> SealKey:
        fingerprint = fingerprint_in(ciphertext)
        if self.key is PUBLIC:
            return self.keys.get(fingerprint)
        if fingerprint != self.key.fingerprint:
            with suppress(DatasetKeyError):  # It was encrypted at a time when its own key was lost.
                return self.keys.get(fingerprint)
        return self.key

    def _is_encrypted(self, seal: str) -> bool:
        with suppress(VerificationError, DeniedError):
            return self._read(seal, ENCRYPTED, None) is not None
        return False
