"""What a host gives the contract, and how the contract says no."""

import hashlib
from dataclasses import dataclass
from typing import Literal, Protocol

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.types import CertificatePublicKeyTypes
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat


class Reader(Protocol):
    """A ledger's key-value state."""

    def get(self, key: str) -> bytes | None: ...

    def scan(self, prefix: str, after: str, limit: int) -> list[tuple[str, bytes]]:
        """Return up to `limit` keys that start with `prefix` and sort after `after`, in order.

        Only queries scan. Writing transactions read by key, so that a replay can recheck them.
        """


class State(Reader, Protocol):
    """State that a transaction can write. As on Fabric, it doesn't see its own writes."""

    def put(self, key: str, value: bytes) -> None: ...


@dataclass(frozen=True)
class Caller:
    """Who signed a transaction. The host has checked the signature and the membership."""

    org: str
    name: str
    signing_key: str

    @classmethod
    def of(cls, org: str, certificate_pem: bytes) -> "Caller":
        certificate = x509.load_pem_x509_certificate(certificate_pem)
        names = certificate.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)
        name = str(names[0].value) if names else ""
        return cls(org, name, key_name(certificate.public_key()))


def key_name(key: CertificatePublicKeyTypes) -> str:
    """Name a signer by its public key.

    A certificate's own hash wouldn't do: anyone can rewrite the ECDSA signature in it, and get a
    second valid certificate for the same key.
    """
    encoded = key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    return hashlib.sha256(encoded).hexdigest()


@dataclass(frozen=True)
class Context:
    state: State
    caller: Caller
    time: int
    """Whole seconds since 1970, as the caller claims them. No rule depends on it."""


Code = Literal["malformed", "forbidden", "unknown", "conflict"]


class Refusal(Exception):  # noqa: N818
    """A transaction breaks a rule. Its text is `code: message`, whoever hosts the contract."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code
        self.message = message
