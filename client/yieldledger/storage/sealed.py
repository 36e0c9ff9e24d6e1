"""One prefix of a store: immutable objects, each found by its seal and checked against it."""

import secrets
from dataclasses import dataclass
from typing import TypeVar

import msgspec

from yieldledger.errors import DatasetKeyError, VerificationError
from yieldledger.records.seals import PUBLIC, SealKey
from yieldledger.storage.stores import DeniedError, Store

T = TypeVar("T")

_KEY_BYTES = 32


class ObjectError(VerificationError):
    """The store doesn't give back what was sealed."""


class MissingObjectError(ObjectError):
    """It gives back nothing, as it does to a member who isn't meant to have the object."""


@dataclass(frozen=True)
class SealedStore:
    store: Store
    prefix: str
    key: SealKey = PUBLIC

    @classmethod
    def open(cls, store: Store, prefix: str, fingerprint: str | None) -> "SealedStore":
        """Open a shelf with the key that the ledger names."""
        if fingerprint is None:
            return cls(store, prefix)
        path = f"{prefix}/keys/{fingerprint}"
        advice = "Without its key, the seals prove nothing either way. Ask its owner for access."
        try:
            key = SealKey(store.get(path))
        except DeniedError as error:
            raise DatasetKeyError(f"The store keeps the key {path} from you.", advice) from error
        if key.fingerprint != fingerprint:
            problem = (
                "missing from the store" if key.secret is None else "not the key on the ledger"
            )
            raise DatasetKeyError(f"The key {path} is {problem}.", advice)
        return cls(store, prefix, key)

    @classmethod
    def keyed(cls, store: Store, prefix: str) -> "SealedStore":
        """Open a shelf with a new key, or with the one that an earlier attempt left there."""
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

    def get(self, seal: str, what: str) -> bytes:
        """Return the bytes that were sealed. `what` names them in an error."""
        content = self.store.get(self._path(seal))
        if content is None or self.key.seal_object(content) != seal:
            problem = "is missing from" if content is None else "was altered in"
            raise (MissingObjectError if content is None else ObjectError)(
                f"The object that holds {what} {problem} the store: {self._path(seal)}.",
                "Restore it from a backup.",
            )
        return content

    def load(self, seal: str, what: str, kind: type[T]) -> T:
        """Return a sealed JSON object."""
        try:
            return msgspec.json.decode(self.get(seal, what), type=kind)
        except ValueError as error:
            raise VerificationError(f"This release can't read {what}: {error}.") from error

    def _path(self, seal: str) -> str:
        return f"{self.prefix}/objects/{seal}"
