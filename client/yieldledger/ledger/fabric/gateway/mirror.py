"""Copies a channel's blocks, up to a confirmed head, into a log that keeps only checked ones."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from fabric_protos.common.common_pb2 import TRANSACTIONS_FILTER, Block, BlockHeader
from google.protobuf.message import DecodeError

from yieldledger.errors import UnreachableError, VerificationError
from yieldledger.ledger.fabric.failures import PeerError, explain
from yieldledger.ledger.fabric.gateway.connection import Connection
from yieldledger.ledger.fabric.gateway.heads import Head, await_block
from yieldledger.ledger.fabric.verification import blocks
from yieldledger.ledger.journal import Journal
from yieldledger.ledger.log import BlockLog

_BLOCKS_A_COMMIT = 32


class _FalseBlocksError(VerificationError):
    """Blocks that were new to the mirror failed a check."""


class Mirror:
    def __init__(self, log: BlockLog, journal: Journal) -> None:
        self._log, self._journal = log, journal

    def extend(self, head: Head, peers: Sequence[Connection]) -> list[Connection]:
        """Copy and check what is new. Return the peers that are current and haven't failed."""
        errors: list[PeerError] = []
        for tried, witness in enumerate(head.witnesses):
            try:
                if self._log.height() > self._journal.kept():
                    # An earlier copy was cut short, and this peer isn't to blame for its blocks.
                    with suppress(_FalseBlocksError):
                        self._take([witness], head.header)
                self._take([witness], head.header)
                return head.witnesses[tried:]
            except PeerError as error:
                errors.append(error)
            except _FalseBlocksError as fault:
                return self._pass_over(witness, fault, head.header, peers)
        raise explain("No peer sent the channel's blocks", errors)

    def _pass_over(
        self,
        sender: Connection,
        fault: VerificationError,
        head: BlockHeader,
        peers: Sequence[Connection],
    ) -> list[Connection]:
        """Take the blocks from two other organisations instead.

        One wouldn't do. Where Fabric and our checks judge a transaction differently, honest peers'
        flags fail, and a single peer could set the flag that passes.
        """
        named = f"{sender.peer.org} at {sender.peer.address}"
        others = [each for each in peers if each.peer.org != sender.peer.org]
        try:
            sources = await_block(others, head.number).witnesses
            self._take(sources, head)
        except (PeerError, UnreachableError, VerificationError):
            source = f"The new blocks came from {named}, and no two other members sent true ones."
            raise VerificationError(fault.message, fault.advice or source) from fault
        logging.getLogger("yieldledger").warning(
            "Warning: the peer of %s sent false blocks. %s Those of %s were used instead.",
            named,
            fault.message,
            " and ".join(sorted({each.peer.org for each in sources})),
        )
        return sources

    def _take(self, sources: Sequence[Connection], head: BlockHeader) -> None:
        """After a failed check, no unchecked block is kept."""
        try:
            self._copy(sources, head.number)
            if self._header(head.number) != head:
                raise VerificationError(
                    f"The ledger's history has forked: block {head.number} isn't the one that two"
                    " organisations hold."
                )
            self._journal.follow(blocks.apply)
        except VerificationError as error:
            if self._log.cut(self._journal.kept()):
                raise _FalseBlocksError(error.message, error.advice) from error
            raise

    def _copy(self, sources: Sequence[Connection], last: int) -> None:
        if (first := self._log.height()) > last:
            return
        stream = islice(_flagged_alike(sources, first, last), last + 1 - first)
        while batch := list(islice(stream, _BLOCKS_A_COMMIT)):
            with self._log.locked():
                for number, block in enumerate(batch, first):
                    if number == self._log.height():  # Another process may be copying too.
                        self._log.append(block.SerializeToString())
            first += len(batch)
        if first <= last:
            raise PeerError(sources[0].peer, f"it stopped before block {first}")

    def _header(self, number: int) -> BlockHeader:
        try:
            return Block.FromString(self._log.block(number)).header
        except DecodeError as error:
            raise self._log.damaged(f"block {number} has changed") from error


def _flagged_alike(sources: Sequence[Connection], first: int, last: int) -> Iterator[Block]:
    """Yield the first source's blocks. The flags are what no hash or signature covers."""
    for copies in zip(*(source.blocks(first, last) for source in sources), strict=False):
        flags = {tuple(copy.metadata.metadata[TRANSACTIONS_FILTER:][:1]) for copy in copies}
        if len(flags) > 1:
            raise PeerError(sources[0].peer, "its validity flags differ from another peer's")
        yield copies[0]
