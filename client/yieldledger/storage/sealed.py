"""One prefix of a store: immutable objects, each found by its seal and checked against it."""

import secrets
from dataclasses import dataclass
from typing import TypeVar

import msgspec

from yieldledger.errors import DatasetKeyError, NoGrantError, VerificationError
from yieldledger.problems import Problem
from yieldledger.records.seals import PUBLIC, SealKey
from yieldledger.storage.stores import DeniedError, Store

T = TypeVar("T")

_KEY_BYTES = 32


class ObjectError(VerificationError):
    """The store doesn't give back what was sealed."""


class MissingObjectError(ObjectError):
    """It gives back nothing."""


@dataclass(frozen=True)
class SealedStore:
    store: Store
    prefix: str
    key: SealKey = PUBLIC

    @classmethod
    def open(cls, store: Store, prefix: str, fingerprint: str | None) -> "SealedStore":
        """Open a prefix with the key that the ledger names."""
        if fingerprint is None:
            return cls(store, prefix)
        path = f"{prefix}/keys/{fingerprint}"
        try:
            key = SealKey(store.get(path))
        except DeniedError as error:
            raise NoGrantError("key-denied", path=path) from error
        if key.secret is None:
            raise DatasetKeyError("key-missing", path=path)
        if key.fingerprint != fingerprint:
            raise DatasetKeyError("key-wrong", path=path)
        return cls(store, prefix, key)

    @classmethod
    def keyed(cls, store: Store, prefix: str) -> "SealedStore":
        """Open a prefix with a new key, or with the one that an earlier attempt left there."""
        if found := store.names(f"{prefix}/keys"):
            return cls.open(store, prefix, found[0])
        secret = secrets.token_bytes(_KEY_BYTES)
        key = SealKey(secret)
        store.put(f"{prefix}/keys/{key.fingerprint}", secret)
        return cls(store, prefix, key)

    def put(self, content: bytes) -> str:
        """Keep an object, and return its seal."""
        seal = self.key.seal_object(content)
        self.store.put(self._path(seal), content)
        return seal

    def get(self, seal: str, what: Problem | str) -> bytes:
        """Return the bytes that were sealed. `what` names them in an error."""
        content = self.store.get(path := self._path(seal))
        if content is None:
            raise MissingObjectError("object-missing", what=what, path=path)
        if self.key.seal_object(content) != seal:
            raise ObjectError("object-altered", what=what, path=path)
        return content

    def load(self, seal: str, what: Problem | str, kind: type[T]) -> T:
        """Return a sealed JSON object."""
        try:
            return msgspec.json.decode(self.get(seal, what), type=kind)
        except ValueError as error:
            raise VerificationError("object-unreadable", what=what, reason=str(error)) from error

    def _path(self, seal: str) -> str:
        return f"{self.prefix}/objects/{seal}"
