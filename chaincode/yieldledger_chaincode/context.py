"""What a host gives the contract, and how the contract says no."""

import hashlib
import re
from dataclasses import dataclass
from typing import Literal, Protocol, Self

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


Code = Literal["malformed", "forbidden", "unknown", "conflict", "upgrade"]

REASONS: dict[str, tuple[Code, str]] = {
    "no-function": ("malformed", "the contract has no function {function}"),
    "too-large": ("malformed", "the argument is over {limit} bytes"),
    "one-argument": ("malformed", "a call is a function's name and one JSON argument"),
    "early-rules": ("malformed", "{function} needs version {since} of the rules"),
    "page-order": ("malformed", "pages overlap or are out of order"),
    "empty-page": ("malformed", "a page needs a record"),
    "record-order": ("malformed", "records must be distinct, and sorted by year and then zone"),
    "no-seal": ("malformed", "{record}: only withdrawals lack a seal"),
    "no-reason": ("malformed", "a batch that does more than add cells needs a reason"),
    "other-key": ("malformed", "a batch keeps the ledger and the key of its parent"),
    "privacy": ("malformed", "a dataset stays public, or stays private"),
    "uncited": ("malformed", "a model's target and exclusions must be among its inputs"),
    "cited-twice": ("malformed", "a dataset is cited twice"),
    "own-grant": ("malformed", "an owner needs no grant"),
    "not-members": ("malformed", "a federation needs {least} distinct members, with its proposer"),
    "unaccounted": ("malformed", "a round names each of its federation's members once"),
    "not-invited": ("forbidden", "{org} is not invited to {subject}"),
    "not-owner": ("forbidden", "{subject} belongs to {owner}, not to {org}"),
    "indirect": ("forbidden", "the contract is called directly as {chaincode}, not {called}"),
    "absent": ("unknown", "no {what} is on the ledger"),
    "no-record": ("unknown", "version {version} of {dataset} has no {record}"),
    "other-batch": ("unknown", "version {version} of {dataset} is not batch {batch}"),
    "moved": ("conflict", "{subject} has changed since this was prepared"),
    "contended": ("conflict", "what this transaction reads keeps changing"),
    "newer-rules": ("upgrade", "this release knows version {known} of the rules"),
    # An embedded ledger's. On Fabric, the channel keeps out whom these do.
    "stranger": ("forbidden", "the certificate isn't from an authority of a member {org}"),
    "read-only": ("forbidden", "{org} may only read"),
    "revoked": ("forbidden", "the certificate is revoked"),
    "expired": ("forbidden", "the certificate is valid from {start} to {end} only"),
    "not-founder": ("forbidden", "only the ledger's founder adds members"),
    "member-exists": ("forbidden", "{org} is a member with that name or authority"),
    "not-authority": ("forbidden", "only a member's certificate authority changes membership"),
}
"""A refusal leaves a peer as text. From these templates a client recovers its reason and values,
to word them in its user's language."""


class Refusal(Exception):  # noqa: N818
    """A transaction breaks a rule. Its text is `code: message`, whoever hosts the contract."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code
        self.message = message

    @classmethod
    def of(cls, reason: str, **values: object) -> Self:
        code, template = REASONS[reason]
        return cls(code, template.format(**values))

    def reason(self) -> tuple[str, dict[str, str]] | None:
        """Undo `of`. There is no reason for a JSON parser's own message."""
        for reason, (_, template) in REASONS.items():
            if match := re.fullmatch(re.sub(r"{(\w+)}", r"(?P<\1>.+?)", template), self.message):
                return reason, match.groupdict()
        return None


class UnknownRules(Exception):  # noqa: N818
    """A write follows rules from a later release. It is no refusal: nothing here can judge it."""

    def __init__(self, rules: int) -> None:
        super().__init__(rules)
        self.rules = rules
