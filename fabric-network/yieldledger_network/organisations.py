"""What members know of each other: public certificates and addresses, and no key."""

import hashlib
import re
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec
from cryptography import x509
from msgspec import Meta, Struct

from yieldledger.errors import InputError
from yieldledger.storage.files import read_file, write_file

T = TypeVar("T")

NAME = "[A-Za-z0-9][A-Za-z0-9.-]{0,63}"
HOST = r"[A-Za-z0-9](?:[A-Za-z0-9.-]{0,251}[A-Za-z0-9])?"
_Address = Annotated[str, Meta(pattern=rf"\A{HOST}:[0-9]{{1,5}}\Z")]


class Organisation(Struct, frozen=True, forbid_unknown_fields=True):
    """A member file. One that runs a peer endorses, and has a vote."""

    org: Annotated[str, Meta(pattern=rf"\A{NAME}\Z")]
    authority: str
    tls_root: str
    writer: bool
    peer: _Address | None = None
    orderer: _Address | None = None
    orderer_certificate: str | None = None
    format: Literal[1] = 1

    @classmethod
    def read(cls, path: Path) -> "Organisation":
        return read_json(path, cls, "not-a-member-file")

    @property
    def fingerprint(self) -> str:
        return fingerprint(self)

    @property
    def addresses(self) -> Iterator[str]:
        return filter(None, (self.peer, self.orderer))


def fingerprint(public: Struct) -> str:
    """Return 128 bits to read aloud. They don't depend on how an editor saved the file."""
    digest = hashlib.sha256(msgspec.json.encode(public)).hexdigest()
    return "-".join(textwrap.wrap(digest[:32], 4))


def require_name(org: str) -> None:
    if not re.fullmatch(NAME, org):
        raise InputError("bad-fabric-name", org=org)


def require_host(host: str) -> None:
    if not re.fullmatch(HOST, host) or not host.strip("0."):  # `0` stands for 0.0.0.0 too.
        raise InputError("bad-host", host=host)


def require_whole(member: Organisation) -> None:
    """Refuse a newcomer that would vote and not order, or order and not vote."""
    services = member.peer, member.orderer, member.orderer_certificate
    pems = member.authority, member.tls_root, member.orderer_certificate or member.tls_root
    try:
        for pem in pems:
            x509.load_pem_x509_certificate(pem.encode())
    except ValueError as error:
        raise InputError("member-file-faulty", org=member.org) from error
    if any(services) and not (all(services) and member.writer):
        raise InputError("member-file-faulty", org=member.org)


def require_distinct(members: Sequence[Organisation]) -> None:
    claims = [claim.lower() for each in members for claim in (each.org, *each.addresses)]
    if twice := next((claim for claim in claims if claims.count(claim) > 1), None):
        raise InputError("claimed-twice", claim=twice)


def read_json(path: Path, kind: type[T], code: str) -> T:
    """Read a file that may have been through mail and editors. `code` says what it should be."""
    try:
        return msgspec.json.decode(read_file(path).decode("utf-8-sig"), type=kind)
    except ValueError as error:
        raise InputError(code, file=path, reason=str(error)) from error


def write_json(path: Path, content: object, mode: int = 0o666) -> None:
    write_file(path, msgspec.json.format(msgspec.json.encode(content)) + b"\n", mode)
