"""Seals: what the ledger holds in place of digests, which a few guesses would reverse."""

import hashlib
import hmac
from dataclasses import dataclass, field
from functools import cached_property


@dataclass(frozen=True)
class SealKey:
    """A dataset's key. Open data has none, and its seals are bare digests."""

    secret: bytes | None = field(repr=False)

    @cached_property
    def fingerprint(self) -> str | None:
        derived = self._derive("fingerprint")
        return derived.hex() if derived else None

    def record_key(self, zone: str, year: int | None, revision: int) -> bytes | None:
        """Return the key of one revision of one record. It opens no other."""
        return self._derive(f"record\n{zone}\n{year or ''}\n{revision}")

    def seal_object(self, content: bytes) -> str:
        return seal(hashlib.sha256(content).digest(), self._derive("object"))

    def _derive(self, purpose: str) -> bytes | None:
        return None if self.secret is None else hmac.digest(self.secret, purpose.encode(), "sha256")


PUBLIC = SealKey(None)


def seal(digest: bytes, key: bytes | None) -> str:
    return (digest if key is None else hmac.digest(key, digest, "sha256")).hex()
