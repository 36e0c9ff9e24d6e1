"""Copies a channel's blocks up to a head that two organisations confirm.

A stale peer keeps answering, and nothing in a block says that it is the last. So the head is the
highest that any peer names, and a second organisation must have the same block.
"""

import logging
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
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
_LOGGER = logging.getLogger("yieldledger")
_PASSED_OVER = (
    "Warning: the peer of %s sent false blocks. %s Those of %s passed every check, and were used."
)

Answers = dict[Connection, BlockHeader]


class _FalseBlocksError(VerificationError):
    """Blocks that were new to the mirror failed a check."""


class Head(NamedTuple):
    header: BlockHeader
    witnesses: list[Connection]


def find_head(peers: Sequence[Connection], least: int) -> Head:
    """Return the newest block, which is block `least` or a later one."""
    newest, errors = _poll(peers, None, _GRACE_SECONDS)
    if not _two_orgs(newest):
        raise explain("Fewer than two organisations' peers answer", errors)
    number = max(least, *(header.number for header in newest.values()))
    highest = {peer: header for peer, header in newest.items() if header.number == number}
    return _agreed(highest) if _two_orgs(highest) else await_block(list(newest), number)


def await_block(peers: Sequence[Connection], number: int) -> Head:
    """Wait until two organisations hold a block."""
    headers, errors = _poll(peers, number, 0)
    if not _two_orgs(headers):
        behind = ", ".join(sorted({error.peer.org for error in errors}))
        raise UnreachableError(
            f"No two organisations confirm block {number}. Stale or down: {behind}.",
            "Try again when they have caught up.",
        )
    return _agreed(headers)


def extend(log: BlockLog, journal: Journal, head: Head) -> list[Connection]:
    """Copy and check what is new. Return the head's witnesses, less those that failed at it.

    Blocks are checked alike whoever sends them, so after a peer's false ones another's can serve.
    """
    errors: list[PeerError] = []
    false: dict[str, VerificationError] = {}
    for tried, witness in enumerate(head.witnesses):
        try:
            if log.height() > journal.kept():  # A copy was cut short: blame nobody for its blocks.
                with suppress(_FalseBlocksError):
                    _take(witness, log, journal, head.header)
            _take(witness, log, journal, head.header)
        except PeerError as error:
            errors.append(error)
        except _FalseBlocksError as error:
            false[f"{witness.peer.org} at {witness.peer.address}"] = error
        else:
            for sender, fault in false.items():
                _LOGGER.warning(_PASSED_OVER, sender, fault.message, witness.peer.org)
            return head.witnesses[tried:]
    if false:
        fault = next(iter(false.values()))
        source = f"The new blocks came from {' and '.join(false)}."
        raise VerificationError(fault.message, fault.advice or source) from fault
    raise explain("No peer sent the channel's blocks", errors)


def _take(source: Connection, log: BlockLog, journal: Journal, head: BlockHeader) -> None:
    """After a failed check, no unchecked block is kept."""
    try:
        _copy(source, log, head.number)
        if _header(log, head.number) != head:
            raise VerificationError(
                f"The ledger's history has forked: block {head.number} isn't the one that two"
                " organisations hold."
            )
        journal.follow(blocks.apply)
    except VerificationError as error:
        if log.cut(journal.kept()):
            raise _FalseBlocksError(error.message, error.advice) from error
        raise


def _copy(source: Connection, log: BlockLog, last: int) -> None:
    if (first := log.height()) > last:
        return
    stream = islice(source.blocks(first, last), last + 1 - first)
    while batch := list(islice(stream, _BLOCKS_A_COMMIT)):
        with log.locked():
            for number, block in enumerate(batch, first):
                if number == log.height():  # Another process may be copying too.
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
    peers: Sequence[Connection], number: int | None, grace: float
) -> tuple[Answers, list[PeerError]]:
    """Ask every peer at once for a block's header, or for the newest."""
    answers: Answers = {}
    errors: list[PeerError] = []
    with ThreadPoolExecutor(len(peers)) as pool, ExitStack() as unanswered:
        waiting = {}
        for peer in peers:
            asked = peer.ask_header(number, CONFIRM_SECONDS)
            unanswered.callback(asked.cancel)
            waiting[pool.submit(asked.header)] = peer
        while done := wait(waiting, grace if _two_orgs(answers) else None, FIRST_COMPLETED).done:
            for reply in done:
                peer = waiting.pop(reply)
                try:
                    answers[peer] = reply.result()
                except PeerError as error:
                    errors.append(error)
    return {peer: answers[peer] for peer in peers if peer in answers}, errors
