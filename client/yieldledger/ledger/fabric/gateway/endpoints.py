"""Where a channel's peers are now. A workspace names some once, and the channel moves on."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cryptography.hazmat.primitives.serialization import Encoding
from msgspec.structs import replace

from yieldledger.errors import UnreachableError
from yieldledger.ledger.config import Peer
from yieldledger.ledger.fabric.failures import PeerError
from yieldledger.ledger.fabric.gateway import calls
from yieldledger.ledger.fabric.gateway.connection import Connection
from yieldledger.ledger.fabric.verification import reconfiguration
from yieldledger.ledger.fabric.verification.blocks import is_configuration, was_retired
from yieldledger.ledger.fabric.verification.channel import Channel
from yieldledger.ledger.fabric.verification.msp import certificates
from yieldledger.ledger.journal import Journal
from yieldledger_chaincode.context import Reader

_PEM = "(?s)-----BEGIN.*?END CERTIFICATE-----"
_ANCHORS = 3
"""The most that one member can have every workspace call."""


def current_peers(named: Sequence[Peer], state: Reader, channel: Channel) -> list[Peer]:
    """Follow the anchors and TLS authorities of `channel`, which may be later than `state`'s.

    An address or a root that the channel has never listed stays, as for a peer behind a proxy.
    """
    known = Channel.of(state)

    def has_moved(peer: Peer) -> bool:
        anchors = channel.anchors(peer.org)
        dropped = was_retired(state, peer.org, peer.address)
        listed = dropped or peer.address in known.anchors(peer.org)
        return listed and bool(anchors) and peer.address not in anchors

    def with_roots(peer: Peer) -> Peer:
        given = certificates(pem.encode() for pem in re.findall(_PEM, peer.tls_root))
        roots = [root for root in given if not was_retired(state, peer.org, root)]
        roots = list(dict.fromkeys(channel.msps[peer.org].tls_authorities + roots))
        pem = b"".join(root.public_bytes(Encoding.PEM) for root in roots)
        return replace(peer, tls_root=pem.decode())

    # Under a name that is no MSP id, a peer would count a second time as its organisation's anchor.
    strangers = [p for p in named if p.org not in channel.groups and not was_retired(state, p.org)]
    peers = [peer for peer in named if peer.org in channel.groups and not has_moved(peer)]
    for org in [] if strangers else sorted(set(channel.groups) - {peer.org for peer in peers}):
        peers += [Peer(org, address, "") for address in channel.anchors(org)[:_ANCHORS]]
    return [peer for peer in map(with_roots, peers) if peer.tls_root] + strangers


def ask_configuration(peers: Sequence[Connection], journal: Journal) -> Channel | None:
    """Return a later configuration, if any peer has one. Its admins' signatures vouch for it."""
    known = Channel.of(journal)
    for peer in (each for each in peers if each.standing != "silent"):
        with suppress(PeerError):
            last = peer.newest(calls.STALL_SECONDS).number
            if last < journal.height:
                continue
            sent = peer.blocks(journal.height, last, calls.STALL_SECONDS, whole=False)
            changes = [block.data.data[0] for block in sent if is_configuration(block)]
            if (later := reconfiguration.latest(known, changes)) is not known:
                return later
    return None


def require_running(nodes: Path) -> None:
    """A copy of a local network has the original's ports and keys, and must not write to it."""
    if nodes.is_dir() and not any(map(_is_locked, nodes.glob("*-peer/pid"))):
        raise UnreachableError("network-not-running", folder=nodes.resolve().parents[1])


def _is_locked(record: Path) -> bool:
    """A node holds a lock on the file of its process id for as long as it lives."""
    import fcntl  # Windows lacks it, and has no local network either.

    try:
        with record.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
