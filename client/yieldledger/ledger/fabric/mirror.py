"""Copies a channel's blocks up to a head that two organisations confirm.

A stale peer keeps answering, and nothing in a block says that it is the last. So the head is the
highest that any peer names, and a second organisation must have the same block.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from itertools import islice
from typing import NamedTuple

from fabric_protos.common.common_pb2 import Block, BlockHeader
from google.protobuf.message import DecodeError

from yieldledger.errors import UnreachableError, VerificationError
from yieldledger.ledger.fabric import blocks
from yieldledger.ledger.fabric.failures import explain
from yieldledger.ledger.fabric.peers import Connection, PeerError
from yieldledger.ledger.journal import Journal
from yieldledger.ledger.log import BlockLog

CONFIRM_SECONDS = 10.0
_GRACE_SECONDS = 1.0
"""How long the remaining peers get, once two organisations have answered."""
_BLOCKS_A_COMMIT = 32

Answers = dict[Connection, BlockHeader]


class Head(NamedTuple):
    header: BlockHeader
    witnesses: list[Connection]


def find_head(peers: Sequence[Connection], least: int) -> Head:
    """Return the newest block, which is block `least` or a later one."""
    newest, errors = _poll(peers, lambda peer: peer.header(None, CONFIRM_SECONDS), _GRACE_SECONDS)
    if not _two_orgs(newest):
        raise explain("Fewer than two organisations' peers answer", errors)
    number = max(least, *(header.number for header in newest.values()))
    highest = {peer: header for peer, header in newest.items() if header.number == number}
    return _agreed(highest) if _two_orgs(highest) else await_block(list(newest), number)


def await_block(peers: Sequence[Connection], number: int) -> Head:
    """Wait until two organisations hold a block."""
    headers, errors = _poll(peers, lambda peer: peer.header(number, CONFIRM_SECONDS), 0)
    if not _two_orgs(headers):
        behind = ", ".join(sorted({error.peer.org for error in errors}))
        raise UnreachableError(
            f"No two organisations confirm block {number}. Stale or down: {behind}.",
            "Try again when they have caught up.",
        )
    return _agreed(headers)


def extend(log: BlockLog, journal: Journal, head: Head) -> None:
    """Copy and check what is new. After a failure, no unchecked block is kept, even an old one."""
    errors: list[PeerError] = []
    for witness in head.witnesses:
        try:
            _copy(witness, log, head.header.number)
            if _header(log, head.header.number) != head.header:
                raise VerificationError(
                    f"The ledger's history has forked: block {head.header.number} isn't the one "
                    "that two organisations hold."
                )
            return journal.follow(blocks.apply)
        except PeerError as error:
            errors.append(error)
        except VerificationError as error:
            unchecked = "DELETE FROM blocks WHERE number >= ? RETURNING number"
            if not log.execute(unchecked, journal.kept()):
                raise
            asked = (*(each.peer for each in errors), witness.peer)
            senders = " or ".join(f"{peer.org} at {peer.address}" for peer in asked)
            source = f"The new blocks came from {senders}."
            raise VerificationError(error.message, error.advice or source) from error
    raise explain("No peer sent the channel's blocks", errors)


def _copy(source: Connection, log: BlockLog, last: int) -> None:
    if (first := log.height()) > last:
        return
    stream = islice(source.blocks(first, last), last + 1 - first)
    while batch := list(islice(stream, _BLOCKS_A_COMMIT)):
        with log.locked():
            for block in batch[log.height() - first :]:  # Another process may be copying too.
                log.append(block.SerializeToString())
        first += len(batch)
    if first <= last:
        raise PeerError(source.peer, f"it stopped before block {first}")


def _header(log: BlockLog, number: int) -> BlockHeader:
    try:
        return Block.FromString(log.block(number)).header
    except DecodeError as error:
        raise log.damaged(f"block {number} has changed") from error


def _agreed(headers: Answers) -> Head:
    first, *others = headers.values()
    if any(header != first for header in others):
        orgs = " and ".join(sorted({each.peer.org for each in headers}))
        raise VerificationError(
            f"The ledger's history has forked: {orgs} differ on block {first.number}."
        )
    return Head(first, list(headers))


def _two_orgs(answers: Answers) -> bool:
    return len({each.peer.org for each in answers}) >= 2


def _poll(
    peers: Sequence[Connection], ask: Callable[[Connection], BlockHeader], grace: float
) -> tuple[Answers, list[PeerError]]:
    """Ask every peer at once. Closing the connections ends the calls that are left waiting."""
    pool = ThreadPoolExecutor(len(peers))
    waiting = {pool.submit(ask, peer): peer for peer in peers}
    pool.shutdown(wait=False)
    answers: Answers = {}
    errors: list[PeerError] = []
    while done := wait(waiting, grace if _two_orgs(answers) else None, FIRST_COMPLETED).done:
        for reply in done:
            peer = waiting.pop(reply)
            try:
                answers[peer] = reply.result()
            except PeerError as error:
                errors.append(error)
    return {peer: answers[peer] for peer in peers if peer in answers}, errors
