"""Copies a channel's blocks, up to a confirmed head, into a log that keeps only checked ones.

One peer sends each block, and another organisation's peer sends its header and flags, which must
agree. Flags are unsigned, so a single peer could otherwise show each mirror what it liked.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import product

from fabric_protos.common.common_pb2 import TRANSACTIONS_FILTER, Block
from google.protobuf.message import DecodeError

from yieldledger.errors import InputError, VerificationError, YieldLedgerError
from yieldledger.ledger.fabric.failures import PeerDownError, PeerError, PeerSilentError, explain
from yieldledger.ledger.fabric.gateway import calls
from yieldledger.ledger.fabric.gateway.connection import Connection, Tip
from yieldledger.ledger.fabric.gateway.heads import warn
from yieldledger.ledger.fabric.verification import blocks, votes
from yieldledger.ledger.fabric.verification.channel import Channel
from yieldledger.ledger.journal import Journal
from yieldledger.ledger.log import BlockLog
from yieldledger.problems import Problem

_BLOCKS_A_COMMIT = 32
_SLOW_LINK = (1, 5, 40)
"""Multiples of the wait for a stalling peer. If all of them stall, the link is what is slow."""


class Mirror:
    """One catching-up of a log and its journal. `peers` come in the order to try them."""

    def __init__(self, log: BlockLog, journal: Journal, peers: Sequence[Connection]) -> None:
        self._log, self._journal, self._peers = log, journal, peers
        self._senders: dict[int, Connection] = {}
        self._faults: dict[Connection, Problem] = {}
        """The peers whose blocks have failed a check, and how."""
        self._differing: dict[frozenset[Connection], dict[Connection, Block]] = {}
        """The pairs of peers that disagree on a block, and what each of them sent."""
        self._configurations: dict[int, bytes] | None = None

    def extend(self, head: Tip) -> None:
        """Copy and check what is new. After a failed check, no unchecked block is kept."""
        # A copy that was cut short may have left false blocks, for which no peer is to blame.
        for retries in reversed(range(len(self._peers) + 1)):
            self._copy(head.number)
            try:
                self._check_links(head)
                self._check(head)
                break
            except VerificationError as fault:
                if not self._log.cut(self._journal.kept()) or not retries:
                    raise
                self._configurations = None
                if sender := self._senders.get(fault.problem.place.get("block", -1)):
                    self._faults[sender] = fault.problem
        for copies in self._differing.values():
            for peer, block in copies.items():
                self._compare(peer, block)
        for peer, problem in self._faults.items():
            warn(peer, Problem.of("false-blocks-sent", fault=problem))

    def _copy(self, last: int) -> None:
        errors: dict[Connection, PeerError] = {}
        for factor in _SLOW_LINK:
            errors = {p: e for p, e in errors.items() if not isinstance(e, PeerSilentError)}
            while plan := self._plan(self._log.height(), last, errors):
                sources, until = plan
                try:
                    self._append(sources, until, factor * calls.STALL_SECONDS)
                except PeerError as error:
                    errors |= {peer: error for peer in sources if peer.peer == error.peer}
        if self._log.height() <= last:
            raise self._failure(self._log.height(), list(errors.values()))

    def _plan(
        self, number: int, last: int, failed: Collection[Connection]
    ) -> tuple[list[Connection], int] | None:
        """Choose who sends the blocks from `number`, who confirms them, and up to which block."""
        if number > last:
            return None
        able = [p for p in self._peers if p not in failed and p.first_block <= number]
        senders = [peer for peer in able if peer not in self._faults]
        for pair in product(senders, able):
            if pair[0].peer.org != pair[1].peer.org and frozenset(pair) not in self._differing:
                return list(pair), last
        # Peers that joined from a snapshot can't confirm earlier flags. The hash chain still holds.
        for sender in [] if self._differing else senders:
            others = (peer for peer in self._peers if peer.peer.org != sender.peer.org)
            if later := [peer.first_block for peer in others if peer.first_block > number]:
                return [sender], min(last, min(later) - 1)
        return None

    def _append(self, sources: list[Connection], last: int, stall: float) -> None:
        first, batch = self._log.height(), list[Block]()
        try:
            for block in self._agreed(sources, first, last, stall):
                del block.metadata.metadata[votes.FABRIC_SLOTS :]
                batch.append(block)
                if len(batch) == _BLOCKS_A_COMMIT:
                    self._keep(batch, sources[0])
        finally:
            self._keep(batch, sources[0])

    def _agreed(
        self, sources: list[Connection], first: int, last: int, stall: float
    ) -> Iterator[Block]:
        with ExitStack() as stack:
            streams = {
                peer: stack.enter_context(
                    closing(peer.blocks(first, last, stall, whole=peer is sources[0]))
                )
                for peer in sources
            }
            for number in range(first, last + 1):
                copies = {peer: next(stream) for peer, stream in streams.items()}
                for peer, copy in copies.items():
                    if copy.header.number != number:
                        raise PeerError(peer.peer, Problem.of("peer-sent-another-block"))
                if not votes.is_alike(copies[sources[0]], copies[sources[-1]]):
                    self._differing[frozenset(sources)] = copies
                    return
                yield copies[sources[0]]

    def _keep(self, batch: list[Block], sender: Connection) -> None:
        with self._log.locked():
            for block in batch:
                if block.header.number == self._log.height():  # Another process may be copying too.
                    self._log.append(block.SerializeToString())
                    self._senders[block.header.number] = sender
        batch.clear()

    def _check_links(self, head: Tip) -> None:
        """Keep nothing that doesn't lead to the head: one member's orderer can sign a fork."""
        expected = head.hash
        for number in range(head.number, max(self._journal.kept() - 2, -1), -1):
            header = self._block(number).header
            if blocks.block_hash(header) != expected:
                raise VerificationError("mirror-forked", block=number)
            expected = header.previous_hash

    def _check(self, head: Tip) -> None:
        put_to_vote = set()
        while True:
            try:
                return self._journal.follow(blocks.apply, head.number + 1)
            except blocks.DisputedError as fault:
                # Nobody has confirmed the orderers' signatures, so another's copy is tried first.
                if fault.problem.code == "block-unordered" and not self._faults:
                    raise
                number = fault.problem.place["block"]
                self._journal.follow(blocks.apply, number)
                if number in put_to_vote or not self._put_to_vote(number, fault.problem):
                    raise
                put_to_vote.add(number)

    def _put_to_vote(self, number: int, dispute: Problem) -> bool:
        """Give a block the flags that a majority signs for, and their signatures."""
        sent, block, channel = self._block(number), self._block(number), Channel.of(self._journal)
        asked = calls.Calls[Connection, votes.Vote](
            lambda p: p.vote(number, calls.PATIENCE_SECONDS)
        )
        asked.start(*self._peers)
        cast: list[votes.Vote] = []
        absent: list[PeerError] = []
        while ended := asked.next():
            if isinstance(vote := ended[1], PeerError):
                absent += [vote] if isinstance(vote, PeerDownError | PeerSilentError) else []
                continue
            cast.append(vote)
            copy = vote.block()
            alike = [each for each in cast if votes.is_alike(each.block(), copy)]
            if len(alike) < 2 or copy.header != sent.header:
                continue
            slots = block.metadata.metadata
            slots[:] = [*slots[:TRANSACTIONS_FILTER], *copy.metadata.metadata[TRANSACTIONS_FILTER:]]
            votes.attach(block, alike, [])
            if not votes.majority(block, channel):
                votes.attach(block, alike, self._configurations_after(number))
            if votes.majority(block, channel):
                self._log.replace(number, block.SerializeToString())
                if sender := self._senders.get(number):
                    self._compare(sender, sent)
                return True
        if absent:
            self._log.cut(number)
            raise explain(Problem.of("ruling-awaited", dispute=dispute), absent)
        return False

    def _configurations_after(self, number: int) -> list[bytes]:
        if self._configurations is None:
            later = map(self._block, range(number + 1, self._log.height()))
            found = filter(blocks.is_configuration, later)
            self._configurations = {block.header.number: block.data.data[0] for block in found}
        return [change for at, change in self._configurations.items() if at > number]

    def _compare(self, peer: Connection, sent: Block) -> None:
        """Blame a peer if what it sent isn't what the log holds in the end."""
        if not votes.is_alike(sent, self._block(sent.header.number)):
            self._faults.setdefault(peer, Problem.of("block-unlike", block=sent.header.number))

    def _failure(self, number: int, errors: list[PeerError]) -> YieldLedgerError:
        if self._faults:
            first, fault = next(iter(self._faults.items()))
            org, address = first.peer.org, first.peer.address
            return VerificationError("no-true-blocks", fault=fault, org=org, address=address)
        if self._differing:
            orgs = sorted({each.peer.org for pair in self._differing for each in pair})
            return VerificationError("peers-differ", block=number, orgs=orgs)
        if all(peer.first_block > number for peer in self._peers):
            earliest = min(peer.first_block for peer in self._peers)
            return InputError("only-snapshots", block=number, first=earliest)
        return explain(Problem.of("no-blocks-sent", block=number), errors)

    def _block(self, number: int) -> Block:
        try:
            return Block.FromString(self._log.block(number))
        except DecodeError as error:
            raise self._log.damaged(Problem.of("log-block-changed", block=number)) from error
