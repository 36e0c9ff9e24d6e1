"""Reading what a consortium hands a member: an MSP folder, peers' addresses and TLS files."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)

from yieldledger.errors import InputError
from yieldledger.ledger.config import FabricConfig, Peer
from yieldledger.ledger.fabric.gateway.client import ClientTls
from yieldledger.ledger.fabric.verification.channel import ADDRESS
from yieldledger.ledger.identity import Identity
from yieldledger.storage.files import read_file
from yieldledger_chaincode.messages import ORG


def msp_identity(folder: Path) -> Identity:
    """Return the identity in `signcerts`. A re-enrolled `keystore` holds its older keys too."""
    certificates, keys = (
        sorted(folder.glob(f"{part}/[!.]*")) for part in ("signcerts", "keystore")
    )
    if len(certificates) != 1 or not keys:
        raise InputError("not-an-msp-folder", file=folder)
    certificate = read_file(certificates[0])
    for key in keys:
        with suppress(InputError):
            return Identity.parse(b"\n".join([certificate, read_file(key)]), key)
    raise InputError("msp-without-key", file=folder / "keystore", certificate=certificates[0])


def channel_config(
    channel: str,
    peers: Sequence[str],
    tls_roots: Sequence[Path],
    tls_cert: str | Path | None = None,
    tls_key: str | Path | None = None,
) -> FabricConfig:
    """Take peers as `ORG=HOST:PORT`, with a file of TLS roots for each, or one for all."""
    if not re.fullmatch("[a-z][a-z0-9.-]{0,248}", channel):
        raise InputError("not-a-channel-name", name=channel)
    if len(tls_roots) not in (1, len(peers)):
        raise InputError("tls-roots-unmatched", peers=len(peers), roots=len(tls_roots))
    roots = [_pem(_certificates(path)).decode() for path in tls_roots]
    found = [_peer(text, roots[number % len(roots)]) for number, text in enumerate(peers)]
    if min(len({peer.org for peer in found}), len({peer.address for peer in found})) < 2:
        raise InputError("too-few-peers")
    if bool(tls_cert) != bool(tls_key):
        raise InputError("tls-pair-incomplete")
    own = (str(Path(file).absolute()) if file else None for file in (tls_cert, tls_key))
    return FabricConfig(channel, found, *own)


def client_tls(certificate: Path, key: Path) -> ClientTls:
    """Read a TLS certificate and its key. gRPC would only say that it can't connect."""
    chain = _certificates(certificate)
    try:
        private = load_pem_private_key(read_file(key), password=None)
    except (ValueError, TypeError) as error:
        raise InputError("tls-key-unreadable", file=key) from error
    if private.public_key() != chain[0].public_key():
        raise InputError("tls-key-mismatched", file=key, certificate=certificate)
    plain = private.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return ClientTls(plain, _pem(chain), chain[0].fingerprint(SHA256()))


def _peer(text: str, tls_root: str) -> Peer:
    match = re.fullmatch(rf"({ORG})=(?:grpcs://)?({ADDRESS})", text)
    if match is None:
        raise InputError("not-a-peer", text=text)
    return Peer(match[1], match[2], tls_root)


def _certificates(path: Path) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(read_file(path))
    except ValueError as error:
        raise InputError("no-certificate-in-file", file=path) from error


def _pem(certificates: list[x509.Certificate]) -> bytes:
    return b"".join(each.public_bytes(Encoding.PEM) for each in certificates)
