"""Reading what a consortium hands a member: an MSP folder, peers' addresses and TLS roots."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from yieldledger.errors import InputError
from yieldledger.ledger.config import FabricConfig, Peer
from yieldledger.ledger.identity import Identity
from yieldledger.storage.files import read_file
from yieldledger_chaincode.messages import ORG


def msp_identity(folder: Path) -> Identity:
    """Return the identity in `signcerts`. A re-enrolled `keystore` holds its older keys too."""
    certificates, keys = (
        sorted(folder.glob(f"{part}/[!.]*")) for part in ("signcerts", "keystore")
    )
    if len(certificates) != 1 or not keys:
        raise InputError(
            f"{folder} isn't a user's MSP folder.",
            "That has one certificate in signcerts/, and its key in keystore/.",
        )
    certificate = read_file(certificates[0])
    for key in keys:
        with suppress(InputError):
            return Identity.parse(b"\n".join([certificate, read_file(key)]), key)
    raise InputError(
        f"{folder / 'keystore'} has no readable, unencrypted ECDSA key for {certificates[0]}."
    )


def channel_config(channel: str, peers: Sequence[str], tls_roots: Sequence[Path]) -> FabricConfig:
    """Take peers as `ORG=HOST:PORT`, with a file of TLS roots for each, or one for all."""
    if not re.fullmatch("[a-z][a-z0-9.-]{0,248}", channel):
        raise InputError(f"{channel!r} can't be the name of a Fabric channel.")
    if len(tls_roots) not in (1, len(peers)):
        raise InputError(
            f"There are {len(peers)} peers and {len(tls_roots)} TLS roots.",
            "Give --tls-root once for each --peer, in the same order, or once for all of them.",
        )
    roots = [_tls_root(path) for path in tls_roots]
    found = [_peer(text, roots[number % len(roots)]) for number, text in enumerate(peers)]
    if min(len({peer.org for peer in found}), len({peer.address for peer in found})) < 2:
        raise InputError(
            "Name peers of at least two organisations.",
            "A peer that has fallen behind still answers, so a second one must confirm its head.",
        )
    return FabricConfig(channel, found)


def _peer(text: str, tls_root: str) -> Peer:
    match = re.fullmatch(rf"({ORG})=(?:grpcs://)?((?:[\w.-]+|\[[0-9a-fA-F:]+\]):\d{{1,5}})", text)
    if match is None:
        raise InputError(
            f"{text!r} doesn't name a peer.",
            "Write ORG=HOST:PORT, as in weather=peer0.example:7051.",
        )
    return Peer(match[1], match[2], tls_root)


def _tls_root(path: Path) -> str:
    try:
        certificates = x509.load_pem_x509_certificates(read_file(path))
    except ValueError as error:
        raise InputError(f"{path} doesn't hold a PEM certificate.") from error
    return b"".join(each.public_bytes(Encoding.PEM) for each in certificates).decode()
