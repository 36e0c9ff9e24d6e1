"""A workspace's way to a Fabric channel."""

import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from fabric_protos.common.configtx_pb2 import ConfigGroup

from yieldledger.errors import ConflictError, InputError, RefusedError
from yieldledger.ledger.config import FabricConfig, Peer
from yieldledger.ledger.fabric.gateway import administration, committing, heads
from yieldledger.ledger.fabric.gateway.client import Client
from yieldledger.ledger.fabric.gateway.connection import Connection
from yieldledger.ledger.fabric.gateway.mirror import Mirror
from yieldledger.ledger.fabric.verification import blocks
from yieldledger.ledger.fabric.verification.channel import Channel
from yieldledger.ledger.identity import Identity, fingerprint, serial_of
from yieldledger.ledger.journal import Journal
from yieldledger.ledger.log import BlockLog
from yieldledger.ledger.members import AddMember, Revoke
from yieldledger.ledger.replay import BlockFormat
from yieldledger_chaincode.contract import Call

_CALLS_IN_FLIGHT = 64
_BYTES_IN_FLIGHT = 2 * 2**20
"""Little enough that a slow uplink carries it within a call's deadline."""


class FabricBackend:
    blocks: BlockFormat = blocks

    def __init__(
        self,
        config: FabricConfig,
        log: Path,
        journal: Path,
        org: str,
        signer: Callable[[], Identity],
    ) -> None:
        self.log = BlockLog(log, "Delete it and the journal beside it: both are fetched again.")
        self.journal = Journal(journal, self.log)
        self._mirror = Mirror(self.log, self.journal)
        self._channel, self._org, self._signer = config.channel, org, signer
        self._peers = sorted(config.peers, key=lambda peer: peer.org != org)
        self._connections: dict[Peer, Connection] = {}
        weakref.finalize(self, _close, self._connections)

    def refresh(self) -> None:
        with self._connected() as peers:
            head = heads.find_head(peers, self.log.height() - 1)
            current = [witness.peer for witness in self._mirror.extend(head, peers)]
        # Submissions go first to the peers that have just shown themselves alive and current.
        self._peers.sort(key=lambda peer: peer not in current)

    def submit(self, calls: Sequence[Call]) -> None:
        if not calls:
            return
        fitting = _BYTES_IN_FLIGHT // max(1, *(len(call.argument) for call in calls))
        in_flight = min(1 + fitting, _CALLS_IN_FLIGHT)
        # A failure or Ctrl-C closes the connections first, which ends the calls in flight.
        with ThreadPoolExecutor(in_flight) as pool, self._connected() as peers:
            last = max(pool.map(partial(committing.commit, peers), calls))
            heads.await_block(peers, last)

    def change_membership(self, change: AddMember | Revoke, authority: Identity) -> None:
        """Revoke a signer that this organisation's own `authority` issued."""
        if isinstance(change, AddMember):
            raise RefusedError(
                "On Fabric, a majority of the organisations' admins add a member.",
                "On the local network, run `yieldledger network add-member`.",
            )
        # A list names serial numbers, which only our own authorities derive from the key.
        if authority.certificate.serial_number != serial_of(fingerprint(authority.certificate)):
            raise InputError(
                "yieldledger didn't make this authority, so it can't write its revocation list.",
                "Have the authority make one, and run `yieldledger network publish-crl`.",
            )
        admin = authority.issue(self._org, "admin", "admin")
        serials = self.channel().msps[self._org].revoked(authority.certificate)
        serials.add(serial_of(change.signing_key))
        self.revoke(administration.revocation_list(authority, serials), admin)

    def revoke(self, revocations: bytes, admin: Identity) -> None:
        """Put an authority's revocation list, given as PEM, in the channel's configuration."""
        channel = self.channel()
        changed = administration.with_revocations(channel, self._org, revocations, admin)
        self.reconfigure(channel, changed, {self._org: admin})

    def channel(self) -> Channel:
        self.refresh()
        return Channel.of(self.journal)

    def reconfigure(
        self, channel: Channel, changed: ConfigGroup, admins: dict[str, Identity]
    ) -> None:
        """Commit a changed configuration, as this organisation's admin and signed by `admins`."""
        signers = [Client(self._channel, org, admin) for org, admin in admins.items()]
        with self._connected(admins[self._org]) as peers:
            administration.send_update(
                peers, administration.signed_update(channel, changed, signers)
            )
            # An update has no status to ask for: follow the blocks until one has changed the
            # configuration. The admin reads them, as the usual signer may just have been revoked.
            while Channel.of(self.journal).config == channel.config:
                head = heads.await_block(peers, self.journal.height)
                self._mirror.extend(head, peers)
        # The orderer drops, in silence, an update that another has overtaken in its queue.
        if Channel.of(self.journal).config.channel_group != changed:
            raise ConflictError(
                "Someone else changed the channel's configuration at the same moment.",
                "Your change may not be in force. Run the command again.",
            )

    @contextmanager
    def _connected(self, signer: Identity | None = None) -> Iterator[list[Connection]]:
        """Connections are kept, since a write takes three visits and each handshake is dear."""
        client = Client(self._channel, self._org, signer or self._signer())
        if any(each.client.creator != client.creator for each in self._connections.values()):
            _close(self._connections)
        if not self._connections:
            self._connections.update({peer: Connection(peer, client) for peer in self._peers})
        try:
            yield [self._connections[peer] for peer in self._peers]
        except BaseException:
            _close(self._connections)
            raise


def _close(connections: dict[Peer, Connection]) -> None:
    while connections:
        connections.popitem()[1].close()
