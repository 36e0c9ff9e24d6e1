"""A workspace's way to a Fabric channel."""

import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from fabric_protos.common.configtx_pb2 import ConfigGroup

from yieldledger.errors import (
    ConflictError,
    InputError,
    RefusedError,
    UnreachableError,
    VerificationError,
)
from yieldledger.ledger.config import FabricConfig, Peer
from yieldledger.ledger.fabric.failures import UnknownOutcomeError
from yieldledger.ledger.fabric.gateway import administration, calls, committing, endpoints, heads
from yieldledger.ledger.fabric.gateway.client import Client
from yieldledger.ledger.fabric.gateway.connection import Connection
from yieldledger.ledger.fabric.gateway.mirror import Mirror
from yieldledger.ledger.fabric.joining import client_tls
from yieldledger.ledger.fabric.verification import blocks
from yieldledger.ledger.fabric.verification.channel import Channel
from yieldledger.ledger.fabric.verification.transaction import suffice
from yieldledger.ledger.identity import Identity, fingerprint, serial_of
from yieldledger.ledger.journal import Journal
from yieldledger.ledger.log import BlockLog
from yieldledger.ledger.members import AddMember, Revoke
from yieldledger.ledger.replay import BlockFormat
from yieldledger_chaincode.contract import Call

_CALLS_IN_FLIGHT = 64
_BYTES_IN_FLIGHT = 2 * 2**20
"""Little enough that a slow uplink carries it in minutes."""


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
        self.log = BlockLog(log, "mirror-damaged")
        self.journal = Journal(journal, self.log)
        self._config, self._org, self._signer = config, org, signer
        self._connections: dict[Peer, Connection] = {}
        self._confirmed = 0
        """The last block that we waited for. No head before it is believed."""
        weakref.finalize(self, _close, self._connections)

    def close(self) -> None:
        _close(self._connections)

    def refresh(self) -> None:
        with self._connected() as peers:
            try:
                self._catch_up(peers)
                return
            except UnreachableError:
                # The others may have moved, or changed their TLS roots, since we last looked.
                later = self.journal.height and endpoints.ask_configuration(peers, self.journal)
                if not later:
                    raise
        with self._connected(channel=later) as peers:
            self._catch_up(peers)

    def submit(self, calls: Sequence[Call]) -> None:
        if not calls:
            return
        size = max(1, *(len(call.argument) for call in calls))
        in_flight = min(1 + _BYTES_IN_FLIGHT // size, _CALLS_IN_FLIGHT, len(calls))
        # A failure or Ctrl-C closes the connections first, which ends the calls in flight.
        with ThreadPoolExecutor(in_flight) as pool, self._connected() as peers:
            committer = committing.Committer(peers, self._can_endorse, in_flight * size)
            last = max(pool.map(committer.commit, calls))
            self._confirmed = heads.await_block(peers, last).number

    def change_membership(self, change: AddMember | Revoke, authority: Identity) -> None:
        """Revoke a signer that this organisation's own `authority` issued."""
        if isinstance(change, AddMember):
            raise RefusedError("admins-add-members")
        # A list names serial numbers, which only our own authorities derive from the key.
        if authority.certificate.serial_number != serial_of(fingerprint(authority.certificate)):
            raise InputError("foreign-authority")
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

    def peers(self) -> list[Peer]:
        """Return where the peers were when the ledger was last read."""
        return self._endpoints(None)

    def client(self) -> Client:
        return self._client(self._signer())

    def reconfigure(
        self, channel: Channel, changed: ConfigGroup, admins: dict[str, Identity]
    ) -> None:
        """Commit a changed configuration, as this organisation's admin and signed by `admins`."""
        signers = [Client(channel.name, org, admin) for org, admin in admins.items()]
        update = administration.signed_update(channel, changed, signers)
        self.commit_update(update, admins[self._org])

    def commit_update(self, update: bytes, admin: Identity) -> None:
        """Send a signed `ConfigUpdateEnvelope`, and follow the blocks until one holds it.

        The admin reads them, as the update may revoke the usual signer.
        """
        with self._connected(admin) as peers:
            self._catch_up(peers)
            start, end = self.journal.height, time.monotonic() + calls.PATIENCE_SECONDS

            def is_in_force() -> bool:
                new = map(self.log.block, range(start, self.journal.height))
                return any(administration.carries(block, update) for block in new)

            # An update has no status to ask for, and orderers drop one in silence: when their
            # leader changes, or when another has overtaken it. Sent again, that one is refused.
            for attempt in count():
                try:
                    committing.send_update(self._ranked(peers), update)
                except RefusedError as refusal:
                    if not attempt:
                        raise
                    if self._follow_until(is_in_force, peers):
                        return
                    raise ConflictError("update-overtaken") from refusal
                if self._follow_until(is_in_force, peers):
                    return
                if time.monotonic() > end:
                    raise UnknownOutcomeError("update-outcome-unknown")

    def _follow_until(self, is_done: Callable[[], bool], peers: list[Connection]) -> bool:
        """Take blocks as they come, for a few seconds."""
        end = time.monotonic() + calls.STALL_SECONDS
        with suppress(UnreachableError):
            while not is_done() and (seconds := end - time.monotonic()) > 0:
                self._confirmed = heads.await_block(peers, self.journal.height, seconds).number
                self._catch_up(peers)
        return is_done()

    def _catch_up(self, peers: list[Connection]) -> None:
        head = heads.find_head(peers, max(self.log.height() - 1, self._confirmed))
        Mirror(self.log, self.journal, self._ranked(peers)).extend(head)

    def _can_endorse(self, orgs: Sequence[str]) -> bool:
        channel = Channel.of(self.journal)
        msps = (channel.msps[org] for org in orgs if org in channel.msps)
        return suffice([peer for msp in msps for peer in msp.anyone("peer")], channel, self.journal)

    def _ranked(self, peers: Iterable[Connection]) -> list[Connection]:
        """Put first those that have just shown themselves current, and among them our own."""
        return sorted(peers, key=lambda p: (p.standing != "current", p.peer.org != self._org))

    @contextmanager
    def _connected(
        self, signer: Identity | None = None, channel: Channel | None = None
    ) -> Iterator[list[Connection]]:
        """Connections are kept, since a write takes three visits and each handshake is dear."""
        if self._config.nodes:
            endpoints.require_running(self.log.path.parent / self._config.nodes)
        client, wanted = self._client(signer or self._signer()), self._endpoints(channel)
        for peer, kept in list(self._connections.items()):
            same = kept.client.creator == client.creator and kept.client.tls == client.tls
            if peer not in wanted or not same:
                self._connections.pop(peer).close()
        for peer in wanted:
            if peer not in self._connections:
                self._connections[peer] = Connection(peer, client)
        try:
            yield self._ranked(self._connections[peer] for peer in wanted)
        except BaseException:
            self.close()
            raise

    def _client(self, signer: Identity) -> Client:
        certificate, key = self._config.tls_cert, self._config.tls_key
        tls = client_tls(Path(certificate), Path(key)) if certificate and key else None
        return Client(self._config.channel, self._org, signer, tls)

    def _endpoints(self, channel: Channel | None) -> list[Peer]:
        # A journal that was deleted is rebuilt first. Otherwise this only opens it.
        with suppress(VerificationError):  # The mirror deals with a block that fails.
            self.journal.follow(blocks.apply, self.journal.kept() or None)
        if not self.journal.height:
            return list(self._config.peers)
        channel = channel or Channel.of(self.journal)
        return endpoints.current_peers(self._config.peers, self.journal, channel)


def _close(connections: dict[Peer, Connection]) -> None:
    while connections:
        connections.popitem()[1].close()
